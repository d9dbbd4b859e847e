#include "sidecar/report/faults.h"

#include "base/clock.h"
#include "base/text.h"
#include "kube/client/server_message.h"
#include "sidecar/owner/lease.h"
#include "sidecar/policy/fault.h"
#include "sidecar/report/reporter.h"

#define MAX_RECORDS 20000
#define CHANGE_MEMORY (5 * SECOND)
#define REJECTION_MEMORY (20 * MINUTE) /* controller-runtime backs off for up to 1000 s */

/* One request that the operator repeats. */
struct fault_record {
    char *key;
    char *resource; /* the key of the family's root; NULL for a list or a watch */
    char *pattern;  /* identifies the fault across resources and operator versions */
    char *message;
    struct repetition repetition;
    int64_t forget_at;
};

struct faults {
    struct sidecar *sidecar;
    struct map records;
    json_t *common; /* NULL until the first report */
};

static void record_drop(struct faults *faults, struct fault_record *record)
{
    if (!record)
        return;
    map_remove(&faults->records, record->key);
    free(record->key);
    free(record->resource);
    free(record->pattern);
    free(record->message);
    free(record);
}

/* Finds or creates the record for `key`. Returns NULL if there are already MAX_RECORDS. */
static struct fault_record *record_for(struct faults *faults, const char *key, const char *resource)
{
    struct fault_record *record = map_get(&faults->records, key);
    if (record || faults->records.count == MAX_RECORDS)
        return record;
    record = NEW(struct fault_record);
    *record = (struct fault_record){ xstrdup(key), .resource = xstrdup(resource) };
    map_put(&faults->records, record->key, record);
    return record;
}

/* Sets the record's pattern and message, and takes ownership of both strings. */
static void describe(struct faults *faults, struct fault_record *record, char *pattern,
                     char *message)
{
    if (!record->pattern)
        owner_lease_report(faults->sidecar->lease);
    free(record->pattern);
    free(record->message);
    record->pattern = pattern;
    record->message = message;
}

static void note_rejection(struct faults *faults, const char *key, const char *resource,
                           const char *verb, const struct route *route,
                           const struct kube_reply *reply)
{
    bool webhook_failed = reply->status == 500 && server_says_webhook_failed(reply->body);
    if (kube_ok(reply))
        record_drop(faults, map_get(&faults->records, key));
    struct fault_record *record = status_is_rejection(reply->status, webhook_failed)
                                      ? record_for(faults, key, resource)
                                      : NULL;
    if (!record)
        return;
    record->forget_at = clock_now() + REJECTION_MEMORY;
    repetition_rejected(&record->repetition, clock_now());
    if (!record->repetition.fault_until)
        return;
    struct error err;
    kube_explain(reply, &err);
    AUTO_FREE char *kind = route_kind_name(route), *target = route_describe(route);
    describe(faults, record, format("%s %s %d", verb, kind, reply->status),
             format("the API server keeps rejecting %s %s: %s", verb, target, err.message));
}

static void note_change(struct faults *faults, const char *key, const char *resource,
                        const struct route *route)
{
    struct fault_record *record = record_for(faults, key, resource);
    if (!record)
        return;
    record->forget_at = clock_now() + CHANGE_MEMORY;
    repetition_changed(&record->repetition, clock_now());
    if (!record->repetition.fault_until || record->pattern)
        return;
    AUTO_FREE char *kind = route_kind_name(route), *target = route_describe(route);
    describe(faults, record, format("loop %s", kind),
             format("the operator writes %s in a loop", target));
}

void faults_note_write(struct faults *faults, const struct resource *resource,
                       const struct exchange *exchange, const char *object_name,
                       int64_t version_before, const struct kube_reply *reply)
{
    const struct route *route = &exchange->route;
    resource = family_root(resource);
    AUTO_FREE char *target = route_describe(route);
    AUTO_FREE char *key = format("%s\n%s\n%s", resource->key, target, object_name);
    AUTO_FREE char *rejected = join_with(exchange->method, " ", key);
    note_rejection(faults, rejected, resource->key, exchange->method, route, reply);

    /* Many operators send the same status or the same apply on each pass, which changes nothing. */
    struct meta after;
    bool unchanged = exchange->action == ACTION_UPDATE &&
                     (!meta_read(reply->body, &after) || after.version == version_before);
    if (kube_ok(reply) && !unchanged)
        note_change(faults, key, resource->key, route);
}

void faults_note_list(struct faults *faults, const struct route *route,
                      const struct kube_reply *reply)
{
    const char *verb = route->watch ? "WATCH" : "LIST";
    AUTO_FREE char *target = route_describe(route), *key = join_with(verb, " ", target);
    if (reply->status == 403 || kube_ok(reply))
        note_rejection(faults, key, NULL, verb, route, reply);
}

/* True if the fault is still active, and concerns a list or a resource that this version owns. */
static bool is_current(const struct faults *faults, const struct fault_record *record)
{
    const struct store *store = &faults->sidecar->store;
    const struct resource *resource = record->resource ? store_get(store, record->resource) : NULL;
    return clock_now() < record->repetition.fault_until &&
           (!record->resource || (resource_lives(resource) && store_is_mine(store, resource)));
}

static size_t count_roots(const struct store *store, const struct managed_kind *kind)
{
    size_t count = 0;
    MAP_FOREACH (const struct resource *, resource, &store->resources)
        count +=
            resource->kind == kind && resource_lives(resource) && !resource_is_dependent(resource);
    return count;
}

/* True if the record's pattern affects more than half of the resources of its kind, whoever owns
 * them. */
static bool is_common(const struct faults *faults, const struct fault_record *one,
                      const struct vec *current)
{
    const struct store *store = &faults->sidecar->store;
    AUTO(map_free) struct map concerned = { 0 };
    if (!one->resource)
        return true;
    VEC_FOREACH (struct fault_record *, record, current)
        if (record->resource && same(record->pattern, one->pattern))
            map_put(&concerned, record->resource, record);
    return 2 * concerned.count > count_roots(store, store_get(store, one->resource)->kind);
}

static void note_common(struct faults *faults, const struct vec *current)
{
    AUTO_STRINGS struct vec looked_at = { 0 };
    VEC_FOREACH (const struct fault_record *, record, current)
        if (json_array_size(faults->common) < REPORT_ENTRIES &&
            !json_array_has(faults->common, record->pattern) &&
            strings_add(&looked_at, record->pattern) && is_common(faults, record, current))
            json_array_append_new(faults->common, json_printable(record->pattern));
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct fault_record *const *)a)->key, (*(struct fault_record *const *)b)->key);
}

/* Lists the faults, taking one from each pattern in turn, so that a harmless fault that every
 * resource has cannot crowd out the others. */
static json_t *list_faults(const struct vec *current)
{
    json_t *list = json_array();
    json_auto_t *by_pattern = json_object();
    VEC_FOREACH (const struct fault_record *, record, current) {
        json_t *entries = json_ensure_array(by_pattern, record->pattern);
        if (json_array_size(entries) < REPORT_ENTRIES)
            json_array_append_new(
                entries, json_build("{s:o*,s:o,s:o}", "resource",
                                    record->resource ? json_printable(record->resource) : NULL,
                                    "pattern", json_printable(record->pattern), "message",
                                    report_excerpt(record->message)));
    }
    for (size_t turn = 0; turn < REPORT_ENTRIES; turn++) {
        for (void *it = json_object_iter(by_pattern); it;
             it = json_object_iter_next(by_pattern, it))
            if (json_array_size(list) < REPORT_ENTRIES)
                json_array_append(list, json_array_get(json_object_iter_value(it), turn));
    }
    return list;
}

void faults_report(struct faults *faults, json_t *report, const char *previous)
{
    AUTO(vec_free) struct vec current = { 0 };
    if (!faults->common) {
        json_auto_t *before = json_parse(report_get(previous, "commonFaults"));
        faults->common = json_is_array(before) ? take(&before) : json_array();
    }
    MAP_FOREACH (struct fault_record *, record, &faults->records) {
        if (is_current(faults, record))
            vec_push(&current, record);
        else if (clock_now() > record->forget_at)
            record_drop(faults, record);
    }
    vec_sort(&current, by_key);
    note_common(faults, &current);
    if (current.count)
        json_object_set_new(report, "faults", list_faults(&current));
    if (json_array_size(faults->common))
        json_object_set(report, "commonFaults", faults->common);
}

struct faults *faults_new(struct sidecar *sidecar)
{
    struct faults *faults = NEW(struct faults);
    faults->sidecar = sidecar;
    return faults;
}

void faults_free(struct faults *faults)
{
    if (!faults)
        return;
    MAP_FOREACH (struct fault_record *, record, &faults->records)
        record_drop(faults, record);
    map_free(&faults->records);
    json_decref(faults->common);
    free(faults);
}
