#include "kube/object/edit.h"

#include <inttypes.h>

#include "base/scan.h"

/* Sets one member of the JSON object in the buffer. An absent value removes the member. */
static void set_member(struct buf *object, const char *name, struct span value)
{
    struct buf edited = { 0 };
    buf_add_json_with(&edited, buf_span(object), name, value);
    buf_replace(object, &edited);
}

static void set_string_member(struct buf *object, const char *name, const char *value)
{
    AUTO_BUF struct buf text = { 0 };
    if (value)
        buf_add_json_string(&text, span_of(value));
    set_member(object, name, (struct span){ text.data, text.size });
}

static void edit_map(struct buf *metadata, const char *name, const struct pair pairs[EDIT_PAIRS])
{
    AUTO_BUF struct buf map = { 0 };
    bool changed = false;
    buf_add_span(&map, scan_get(buf_span(metadata), name));
    for (size_t i = 0; i < EDIT_PAIRS && pairs[i].key; i++) {
        if (pairs[i].value || scan_get(buf_span(&map), pairs[i].key).data) {
            set_string_member(&map, pairs[i].key, pairs[i].value);
            changed = true;
        }
    }
    if (changed)
        set_member(metadata, name, span_is(buf_span(&map), "{}") ? span_of(NULL) : buf_span(&map));
}

void buf_add_edited_json(struct buf *out, struct span object, const struct meta_edit *edit)
{
    struct span old = scan_get(object, "metadata");
    AUTO_BUF struct buf metadata = { 0 };
    buf_add_span(&metadata, old);
    if (edit->name)
        set_string_member(&metadata, "name", edit->name);
    if (edit->version)
        set_string_member(&metadata, "resourceVersion", edit->version);
    edit_map(&metadata, "labels", edit->labels);
    edit_map(&metadata, "annotations", edit->annotations);

    if (old.data) {
        buf_add_span(out, span_between(object.data, old.data));
        buf_add_span(out, buf_span(&metadata));
        buf_add_span(out, span_between(span_end(old), span_end(object)));
    } else if (metadata.size) {
        buf_add_json_with(out, object, "metadata", buf_span(&metadata));
    } else {
        buf_add_span(out, object);
    }
}

char *metadata_patch(json_t *metadata, int64_t version)
{
    if (version)
        json_object_set_new(metadata, "resourceVersion", json_sprintf("%" PRId64, version));
    json_auto_t *patch = json_build("{s:o}", "metadata", metadata);
    return json_text(patch);
}
