#include "proxy/items.h"

#include "base/scan.h"

static const char *const event_types[] = {
    [ITEM_ADDED] = "ADDED", [ITEM_MODIFIED] = "MODIFIED", [ITEM_DELETED] = "DELETED"
};

/* Edits an entry, which is either an object or a Table row that may contain an object. */
static enum item_result add_entry(struct buf *out, const struct item_editor *editor,
                                  struct span entry, enum item_event *event)
{
    if (scan_get(entry, "metadata").data)
        return editor->edit(out, entry, event, editor->arg);
    struct span object = scan_get(entry, "object");
    if (!scan_is_object(object)) {
        buf_add_span(out, entry);
        return ITEM_KEPT;
    }
    buf_add_span(out, span_between(entry.data, object.data));
    enum item_result result = editor->edit(out, object, event, editor->arg);
    buf_add_span(out, span_between(span_end(object), span_end(entry)));
    return result;
}

/* Edits an object or a whole Table. A Table arrives whole only as the reply to a GET by name or as
 * a watch event, so it has one row. */
static enum item_result add_whole(struct buf *out, const struct item_editor *editor,
                                  struct span object, enum item_event *event)
{
    bool table = *event != ITEM_LISTED && scan_equals(scan_get(object, "kind"), "Table");
    struct scan rows = scan_array(table ? scan_get(object, "rows") : span_of(NULL));
    if (!scan_next(&rows))
        return add_entry(out, editor, object, event);
    buf_add_span(out, span_between(object.data, rows.value.data));
    enum item_result result = add_entry(out, editor, rows.value, event);
    buf_add_span(out, span_between(span_end(rows.value), span_end(object)));
    return result;
}

enum item_result items_add_object(struct buf *out, const struct item_editor *editor,
                                  struct span object, enum item_event event)
{
    size_t before = out->size;
    enum item_result result = add_whole(out, editor, object, &event);
    if (result != ITEM_KEPT)
        buf_truncate(out, before);
    return result;
}

enum item_result items_add_event(struct buf *out, const struct item_editor *editor,
                                 struct span event)
{
    struct span type = scan_get(event, "type"), object = scan_get(event, "object");
    enum item_event given = ITEM_BY_NAME;
    for (enum item_event each = ITEM_ADDED; each <= ITEM_DELETED; each++)
        given = scan_equals(type, event_types[each]) ? each : given;
    if (!object.data || given == ITEM_BY_NAME) {
        buf_add_span(out, event); /* an error or a bookmark */
        buf_add_char(out, '\n');
        return ITEM_KEPT;
    }
    AUTO_BUF struct buf edited = { 0 };
    enum item_result result = add_whole(&edited, editor, object, &given);
    if (result == ITEM_KEPT) {
        buf_printf(out, "{\"type\":\"%s\",\"object\":", event_types[given]);
        buf_add_span(out, buf_span(&edited));
        buf_add_text(out, "}\n");
    }
    return result;
}
