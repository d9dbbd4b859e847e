#include "sidecar/observer.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"

#define MAX_NOTES 500 /* of each sort */
#define MAX_LISTED 20
#define MAX_FIELD_DEPTH 4
#define PRINT_DELAY (2 * SECOND)

/* An object that was written and belongs to no resource. */
struct stray {
    char *name;
    struct vec labels; /* the keys whose value names a resource */
    bool deleted, covered;
};

struct observer {
    struct sidecar *sidecar;
    struct vec watched, namespaces, leases, followers, problems; /* strings */
    bool watches_everywhere;
    struct vec strays;
    struct timer *printer;
    char *printed;
};

static void on_print(void *arg)
{
    observer_print(arg);
}

struct observer *observer_new(struct sidecar *sidecar)
{
    struct observer *observer = NEW(struct observer);
    observer->sidecar = sidecar;
    observer->printer = timer_new(kube_loop(sidecar->kube), on_print, observer);
    return observer;
}

void observer_free(struct observer *observer)
{
    if (!observer)
        return;
    VEC_FOREACH (struct stray *, stray, &observer->strays) {
        free(stray->name);
        vec_free_all(&stray->labels);
    }
    struct vec *lists[] = { &observer->watched,   &observer->namespaces, &observer->leases,
                            &observer->followers, &observer->problems,   &observer->strays };
    for (size_t i = 0; i < COUNT(lists); i++)
        vec_free_all(lists[i]);
    timer_free(observer->printer);
    free(observer->printed);
    free(observer);
}

static void note(struct observer *observer, struct vec *list, const char *text)
{
    if (list->count < MAX_NOTES && strings_add(list, text))
        timer_by(observer->printer, clock_now() + PRINT_DELAY);
}

static bool is_custom(const char *group)
{
    return strchr(group, '.') && !has_suffix(group, ".k8s.io");
}

void observer_note_read(struct observer *observer, const struct route *route)
{
    if (!route->watch)
        return;
    AUTO_FREE char *kind = route_kind_name(route);
    note(observer, &observer->watched, kind);
    if (!ledger_source(&observer->sidecar->ledger, route->group, route->plural))
        return;
    if (route->namespace)
        note(observer, &observer->namespaces, route->namespace);
    observer->watches_everywhere |= !route->namespace;
}

static bool names_resource(const struct observer *observer, const char *namespace,
                           struct span value)
{
    const struct ledger *ledger = &observer->sidecar->ledger;
    char name[NAME_SIZE];
    if (!scan_copy(value, name, sizeof name))
        return false;
    MAP_FOREACH (const struct resource *, resource, &ledger->resources)
        if (resource->uid && !resource->source->follows && same(resource->name, name) &&
            (!namespace || !*resource->namespace || same(resource->namespace, namespace)))
            return true;
    return false;
}

/* Extends `path` to the first field under `value` that names a resource. */
static bool find_field(const struct observer *observer, const char *namespace, struct span value,
                       struct buf *path, int depth)
{
    for (struct scan it = scan_object(value); depth < MAX_FIELD_DEPTH && scan_next(&it);) {
        size_t before = path->size;
        AUTO_FREE char *member = scan_dup(it.key);
        if (!is_label_value(member) || strchr(member, '.'))
            continue;
        buf_printf(path, ".%s", member);
        if (names_resource(observer, namespace, it.value) ||
            find_field(observer, namespace, it.value, path, depth + 1))
            return true;
        buf_truncate(path, before);
    }
    return false;
}

static bool note_follower(struct observer *observer, const struct route *route, struct span object)
{
    AUTO_FREE char *kind = route_kind_name(route);
    AUTO_BUF struct buf flag = { 0 };
    buf_printf(&flag, "%s=.spec", kind);
    bool found = is_custom(route->group) && strings_have(&observer->watched, kind) &&
                 find_field(observer, route->namespace, scan_get(object, "spec"), &flag, 0);
    if (found)
        note(observer, &observer->followers, buf_text(&flag));
    return found;
}

static void note_stray(struct observer *observer, const char *name, enum action action,
                       struct span labels)
{
    struct stray *stray = NULL;
    VEC_FOREACH (struct stray *, known, &observer->strays)
        stray = same(known->name, name) ? known : stray;
    if (!stray && observer->strays.count == MAX_NOTES)
        return;
    if (!stray) {
        stray = NEW(struct stray);
        stray->name = xstrdup(name);
        vec_push(&observer->strays, stray);
    }
    stray->deleted |= action == ACTION_DELETE;
    for (struct scan it = scan_object(labels); scan_next(&it);) {
        AUTO_FREE char *key = scan_dup(it.key);
        if (is_label_key(key) && names_resource(observer, NULL, it.value))
            note(observer, &stray->labels, key);
    }
    timer_by(observer->printer, clock_now() + PRINT_DELAY);
}

void observer_note_write(struct observer *observer, enum action action,
                         const struct attribution *attribution)
{
    const struct route *route = attribution->route;
    if (attribution->blind || attribution->failed_status)
        note(observer, &observer->problems, attribution->failure.message);
    if (!attribution->shared || attribution->source ||
        (attribution->missing && action != ACTION_UPDATE))
        return;

    struct meta meta;
    struct span object = buf_span(&attribution->target);
    if (attribution->collection)
        object = span_of(NULL);
    if (attribution->missing || !meta_read(object, &meta)) {
        object = buf_span(&attribution->body->bytes);
        meta = attribution->body->meta;
    }
    const char *name = route->name ? route->name : meta.name;
    if (route_is(route, kind_lease.group, kind_lease.plural) && is_dns_subdomain(name)) {
        note(observer, &observer->leases, name);
        return;
    }
    if (note_follower(observer, route, object))
        return;
    AUTO_FREE char *kind = route_kind_name(route), *key = object_key(route->namespace, name);
    AUTO_FREE char *described = format("%s %s", kind, key);
    note_stray(observer, described, action, meta.labels);
    if (scan_get(meta.annotations, "control-plane.alpha.kubernetes.io/leader").data ||
        has_suffix(route->plural, "kopfpeerings")) {
        AUTO_FREE char *problem = format(
            "%s is a lock but no Lease: give each version its own, or turn it off", described);
        note(observer, &observer->problems, problem);
    }
}

/* The label that ties the most strays that no earlier one did, or NULL. */
static const char *next_child_label(const struct observer *observer)
{
    const char *best = NULL;
    size_t most = 0;
    VEC_FOREACH (const struct stray *, candidate, &observer->strays) {
        VEC_FOREACH (const char *, key, &candidate->labels) {
            size_t count = 0;
            VEC_FOREACH (const struct stray *, stray, &observer->strays)
                count +=
                    !candidate->covered && !stray->covered && strings_have(&stray->labels, key);
            if (count > most)
                best = key, most = count;
        }
    }
    VEC_FOREACH (struct stray *, stray, &observer->strays)
        stray->covered |= best && strings_have(&stray->labels, best);
    return best;
}

static void add_flags(struct buf *out, const char *flag, const struct vec *values)
{
    VEC_FOREACH (const char *, value, values) {
        buf_printf(out, " --%s ", flag);
        buf_add_printable(out, value);
    }
}

static void add_section(struct buf *out, const char *title, const struct vec *lines)
{
    if (lines->count)
        buf_printf(out, "%s:\n", title);
    for (size_t i = 0; i < MIN(lines->count, MAX_LISTED); i++) {
        buf_add_text(out, "  ");
        buf_add_printable(out, lines->items[i]);
        buf_add_char(out, '\n');
    }
    if (lines->count > MAX_LISTED)
        buf_printf(out, "  and %zu more\n", lines->count - MAX_LISTED);
}

void observer_print(struct observer *observer)
{
    const struct sidecar_options *options = observer->sidecar->options;
    AUTO_STRINGS struct vec labels = { 0 }, shared = { 0 };
    VEC_FOREACH (struct stray *, stray, &observer->strays)
        stray->covered = false;
    for (const char *key; (key = next_child_label(observer));)
        strings_add(&labels, key);
    VEC_FOREACH (const struct stray *, stray, &observer->strays)
        if (!stray->covered)
            vec_push(&shared, format("%s%s", stray->name, stray->deleted ? " (deleted)" : ""));

    AUTO_BUF struct buf out = { 0 };
    buf_add_text(&out, "Flags for this operator:\n ");
    add_flags(&out, "resource", &options->resources);
    add_flags(&out, "follower", &options->followers);
    add_flags(&out, "follower", &observer->followers);
    add_flags(&out, "child-label", &options->child_labels);
    add_flags(&out, "child-label", &labels);
    add_flags(&out, "election-lease", &observer->leases);
    if (!observer->watches_everywhere)
        add_flags(&out, "watch-namespace", &observer->namespaces);
    buf_add_char(&out, '\n');
    add_section(&out, "Kinds that it watches", &observer->watched);
    add_section(
        &out,
        "Shared objects that it wrote (while two versions run, one updates them and neither "
        "deletes them)",
        &shared);
    add_section(&out, "To mend first", &observer->problems);
    if (same(buf_text(&out), observer->printed))
        return;
    set_string(&observer->printed, buf_text(&out));
    printf("%s\n", buf_text(&out));
    fflush(stdout);
}
