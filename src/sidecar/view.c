#include "sidecar/view.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "sidecar/election.h"
#include "sidecar/hidden.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"

void view_narrow(const struct ledger *ledger, struct route *route)
{
    AUTO_BUF struct buf selector = { 0 };
    if (!ledger->share_unowned) {
        buf_printf(&selector, "%s=%s", ledger->keys->owner, ledger->me);
    } else if (ledger->other_ids.count) {
        /* A selector cannot say "mine or nobody's", only "none of these". */
        AUTO_FREE char *others = strings_join(&ledger->other_ids, ",");
        buf_printf(&selector, "%s notin (%s)", ledger->keys->owner, others);
    }
    struct span own = span_trim(span_of(route_get(route, "labelSelector")));
    if (own.size) {
        buf_separate(&selector, ",");
        buf_add_span(&selector, own);
    }
    route_set(route, "labelSelector", selector.data);
}

static void add_as_json(struct buf *accept, struct span range)
{
    struct span part, name;
    span_split(&range, ';', &part);
    buf_add_text(accept, TYPE_JSON);
    while (span_split(&range, ';', &part)) {
        struct span parameter = span_trim(part), value = parameter;
        span_split(&value, '=', &name);
        if (span_is(name, "as") || span_is(name, "g") || span_is(name, "v"))
            buf_printf(accept, ";%.*s", SPAN_ARG(parameter));
    }
}

char *view_accept(const struct vec *headers, bool as_json)
{
    struct buf accept = { 0 };
    VEC_FOREACH (const char *, line, headers) {
        if (strncasecmp(line, "Accept:", 7) != 0 || strpbrk(line, "\r\n"))
            continue;
        for (struct span rest = span_of(line + 7), range; span_split(&rest, ',', &range);) {
            buf_separate(&accept, ",");
            if (as_json)
                add_as_json(&accept, range);
            else
                buf_add_span(&accept, span_trim(range));
        }
    }
    return buf_take(&accept);
}

enum showing { SHOWN_BY_NAME, SHOWN_PRESENT, SHOWN_DELETED };

/* Adds the text of `whole` up to a part of it, or from the end of that part on. */
static void add_before(struct buf *out, struct span whole, struct span part)
{
    buf_add_span(out, span_between(whole.data, part.data));
}

static void add_after(struct buf *out, struct span whole, struct span part)
{
    buf_add_span(out, span_between(span_end(part), span_end(whole)));
}

static bool add_resource(struct buf *out, const struct exchange *exchange, struct span object,
                         enum showing showing)
{
    struct sidecar *sidecar = exchange->sidecar;
    struct meta meta;
    meta_read(object, &meta);
    if (exchange->election) {
        election_add_renamed(out, exchange->election, object, &meta);
        return true;
    }
    char owner[LABEL_VALUE_SIZE];
    scan_copy(scan_get(meta.labels, sidecar->keys.owner), owner, sizeof owner);
    /* With --unowned shared, an id that the selector did not name yet. */
    if (showing != SHOWN_BY_NAME && *owner && !same(owner, sidecar->me)) {
        ledger_note_id(&sidecar->ledger, owner);
        return false;
    }
    if (showing != SHOWN_BY_NAME &&
        sight_show(sidecar->sight, exchange->source, &meta, showing == SHOWN_DELETED))
        tenure_report(sidecar->tenure);
    buf_add_without_keys(out, &sidecar->keys, object);
    return true;
}

/* A resource, or a Table's row, which may hold one. */
static bool add_entry(struct buf *out, const struct exchange *exchange, struct span entry,
                      enum showing showing)
{
    if (scan_get(entry, "metadata").data)
        return add_resource(out, exchange, entry, showing);
    struct span object = scan_get(entry, "object");
    if (!scan_is_object(object)) {
        buf_add_span(out, entry);
        return true;
    }
    add_before(out, entry, object);
    bool shown = add_resource(out, exchange, object, showing);
    add_after(out, entry, object);
    return shown;
}

static bool add_whole(struct buf *out, const struct exchange *exchange, struct span object,
                      enum showing showing)
{
    bool table = scan_equals(scan_get(object, "kind"), "Table");
    struct span rows = table ? scan_get(object, "rows") : span_of(NULL);
    if (!rows.data)
        return add_entry(out, exchange, object, showing);
    const char *copied = object.data;
    bool shown = true;
    for (struct scan it = scan_array(rows); scan_next(&it); copied = span_end(it.value)) {
        buf_add_span(out, span_between(copied, it.value.data));
        shown &= add_entry(out, exchange, it.value, showing);
    }
    buf_add_span(out, span_between(copied, span_end(object)));
    return shown;
}

void view_add_object(struct buf *out, const struct exchange *exchange, struct span object)
{
    add_whole(out, exchange, object, SHOWN_BY_NAME);
}

bool view_add_item(struct buf *out, const struct exchange *exchange, struct span item)
{
    return add_entry(out, exchange, item,
                     exchange->action == ACTION_READ ? SHOWN_PRESENT : SHOWN_BY_NAME);
}

static void rewind_to(struct exchange *exchange, struct span object)
{
    struct meta meta;
    meta_read(object, &meta);
    AUTO_FREE char *just_before = format("%" PRId64, meta.version - 1);
    view_narrow(&exchange->sidecar->ledger, &exchange->route);
    route_set(&exchange->route, "resourceVersion", just_before);
    route_set(&exchange->route, "resourceVersionMatch", NULL);
    route_set(&exchange->route, "sendInitialEvents", NULL);
}

bool view_add_event(struct buf *out, struct exchange *exchange, struct span event)
{
    struct span type = scan_get(event, "type"), object = scan_get(event, "object");
    size_t before = out->size;
    if (!object.data || scan_equals(type, "ERROR") || scan_equals(type, "BOOKMARK")) {
        buf_add_span(out, event);
        buf_add_char(out, '\n');
        return true;
    }
    add_before(out, event, object);
    if (add_whole(out, exchange, object,
                  scan_equals(type, "DELETED") ? SHOWN_DELETED : SHOWN_PRESENT)) {
        add_after(out, event, object);
        buf_add_char(out, '\n');
        return true;
    }
    buf_truncate(out, before);
    if (!scan_equals(type, "MODIFIED"))
        return true;
    rewind_to(exchange, object);
    return false;
}
