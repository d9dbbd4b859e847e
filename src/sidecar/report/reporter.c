#include "sidecar/report/reporter.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/ownership.h"

const char *wait_reason(enum move_wait wait)
{
    static const char *const reasons[] = {
        [WAIT_BUSY] = "Busy",
        [WAIT_TUNNEL] = "TunnelOpen",
        [WAIT_QUIET] = "NotQuiet",
        [WAIT_WRITES] = "WritesInFlight",
        [WAIT_UNKNOWN_WRITE] = "WriteOutcomeUnknown",
        [WAIT_TERMINATING] = "Terminating",
        [WAIT_BLOCKED] = "ReleaseRefused",
        [WAIT_STORAGE_VERSION] = "StorageVersionUnknown",
        [WAIT_TAKEOVER] = "TakingOver",
        [WAIT_RESTART] = "AwaitingRestart",
    };
    return reasons[wait];
}

void reporter_step(struct reporter *reporter, const struct resource *resource, enum move_step step,
                   const char *from, const char *to)
{
    struct events *events = reporter->sidecar->events;
    struct object_ref ref = resource_object(resource);
    reporter->steps[step]++;
    if (step == MOVE_CLAIM)
        events_emit(events, &ref, EVENT_NORMAL, baton_step_reason(BATON_STEP_CLAIM),
                    "%s is ready to take this resource", reporter->sidecar->me);
    else if (step == MOVE_RELEASE)
        events_emit(events, &ref, EVENT_NORMAL, baton_step_reason(BATON_STEP_HAND_OFF),
                    "handed from %s to %s", from, to);
    else if (step == MOVE_TAKE_OVER)
        events_emit(events, &ref, EVENT_NORMAL, "OperatorOwnerTakenOver",
                    "%s took this resource over from %s, which is not running", to, from);
    else if (step == MOVE_LABEL)
        log_debug("%s: labelled as %s's", resource->key, to);
}

static bool is_busy(const struct resource *resource, const void *unused UNUSED)
{
    return resource->api.busy != NULL;
}

static char *explain_busy(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct resource *busy = family_find(resource, is_busy, NULL);
    bool dependent = busy && busy != resource;
    return format("%s keeps the resource while %s holds%s%s, for up to %s", sidecar->me,
                  busy ? busy->api.busy : "a busy expression", dependent ? " of " : "",
                  dependent ? busy->key : "", format_duration(sidecar->options->busy_timeout).text);
}

char *wait_explain(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct sidecar_options *options = sidecar->options;
    switch (resource->move.wait) {
    case WAIT_BUSY:
        return explain_busy(sidecar, resource);
    case WAIT_TUNNEL:
        return format(
            "%s keeps the resource while an exec, attach or port-forward is open, for up to %s",
            sidecar->me, format_duration(options->busy_timeout).text);
    case WAIT_QUIET:
        return format("%s keeps the resource until it has had no write for %s, for up to %s",
                      sidecar->me, format_duration(options->quiet_period).text,
                      format_duration(options->quiet_timeout).text);
    case WAIT_WRITES:
    case WAIT_UNKNOWN_WRITE:
        return format("a write by %s may still land, for up to %s", sidecar->me,
                      format_duration(options->write_timeout).text);
    case WAIT_TERMINATING:
        return format(
            "the resource is being deleted, so it stays with %s, which knows its finalizers",
            sidecar->me);
    case WAIT_BLOCKED:
        return format("%s cannot change the owner label, and keeps trying: %.300s", sidecar->me,
                      or_empty(resource->move.blocked));
    case WAIT_STORAGE_VERSION:
        return format("%s patches the resource once it has read the storage version from its CRD",
                      sidecar->me);
    case WAIT_RESTART:
        return format("the operator of %s was once shown the resource as deleted, so that process "
                      "is restarted before the resource comes back",
                      sidecar->me);
    case WAIT_TAKEOVER:
    case WAIT_NONE:
        break;
    }
    return format("%s is not running; %s takes its Lease and waits out its last writes",
                  or_empty(resource->api.marks.owner), sidecar->me);
}

void reporter_wait(struct reporter *reporter, const struct resource *resource, bool overdue)
{
    struct sidecar *sidecar = reporter->sidecar;
    struct object_ref ref = resource_object(resource);
    enum move_wait wait = resource->move.wait;
    if (overdue)
        events_emit(sidecar->events, &ref, EVENT_WARNING, "HandoffOverdue",
                    "the resource is still busy after %s; %s hands it off regardless",
                    format_duration(sidecar->options->busy_timeout).text, sidecar->me);
    owner_lease_report(sidecar->lease);
    /* WAIT_QUIET and WAIT_WRITES get no Event, because nearly every move goes through them. */
    if (wait != WAIT_NONE && wait != WAIT_QUIET && wait != WAIT_WRITES) {
        AUTO_FREE char *message = wait_explain(sidecar, resource);
        events_emit(sidecar->events, &ref, EVENT_NORMAL, "HandoffWaiting", "%s", message);
    }
}

static json_t *find_entry(const json_t *list, const char *member, const char *name,
                          size_t *ret_index)
{
    json_auto_t *wanted = json_printable(name);
    for (*ret_index = 0; *ret_index < json_array_size(list); ++*ret_index)
        if (json_equal(json_object_get(json_array_get(list, *ret_index), member), wanted))
            return json_array_get(list, *ret_index);
    return NULL;
}

/* Finds or creates the list's entry with that name, and moves it to the front. */
static json_t *move_entry_to_front(json_t *list, const char *member, const char *name)
{
    size_t index;
    json_t *entry = json_incref(find_entry(list, member, name, &index));
    if (entry)
        json_array_remove(list, index);
    else
        entry = json_build("{s:o}", member, json_printable(name));
    if (json_array_size(list) == REPORT_ENTRIES) {
        /* Entries with wouldChange are evicted last, because a rollout waits for them. */
        size_t last = REPORT_ENTRIES - 1;
        while (last && json_is_true(json_object_get(json_array_get(list, last), "wouldChange")))
            last--;
        json_array_remove(list, last);
    }
    json_array_insert_new(list, 0, entry);
    return entry;
}

json_t *report_excerpt(const char *text)
{
    char start[400];
    text_copy(start, sizeof start, text);
    return json_printable(start);
}

void reporter_refusal(struct reporter *reporter, enum refusal_cause cause, const char *request,
                      const char *why, const struct resource *resource)
{
    reporter->refused[cause]++;
    if (!resource)
        return;
    json_t *entry = move_entry_to_front(reporter->refusals, "resource", resource->key);
    json_object_set_new(entry, "write", report_excerpt(request));
    json_object_set_new(entry, "message", report_excerpt(why));
    json_object_set_new(entry, "time", json_string(format_time(clock_wall()).text));
    owner_lease_report(reporter->sidecar->lease);

    /* Refusals are expected on a standby, and when a move interrupts a reconcile. Only a refused
     * delete is a Warning. */
    struct object_ref ref = resource_object(resource);
    if (cause != CAUSE_NO_LEASE)
        events_emit(reporter->sidecar->events, &ref,
                    after_prefix(request, "DELETE") ? EVENT_WARNING : EVENT_NORMAL, "WriteRefused",
                    "%s by %s: %s", request, reporter->sidecar->me, why);
}

/* Returns a name such as "configmaps shop/routes", without any subresource. The caller frees it. */
static char *object_name(const struct route *route, const char *name)
{
    char text[400];
    AUTO_FREE char *kind = route_kind_name(route),
                   *key = object_key(route->namespace, or_empty(name));
    AUTO_FREE char *whole = name ? format("%s %s", kind, key) : route_describe(route);
    text_copy(text, sizeof text, whole);
    return xstrdup(text);
}

static void count_held_back(struct reporter *reporter, const struct route *route,
                            const char *counter)
{
    AUTO_FREE char *object = object_name(route, route->name);
    json_t *entry = move_entry_to_front(reporter->shared, "object", object);
    json_int_t count = json_integer_at(entry, counter);
    bool known = json_is_true(json_object_get(entry, "wouldChange"));
    json_object_set_new(entry, counter, json_integer(count + 1));
    json_object_set_new(entry, "wouldChange", json_true());
    if (count && known)
        return;
    log_warning("a write to the shared object %s was not stored, because this version may not "
                "change it now; see `baton status`",
                object);
    owner_lease_report(reporter->sidecar->lease);
}

void reporter_shared_refusal(struct reporter *reporter, const struct route *route)
{
    count_held_back(reporter, route, "refused");
}

void reporter_dry_run(struct reporter *reporter, const struct route *route)
{
    reporter->dry_runs++;
    count_held_back(reporter, route, "dryRuns");
}

static json_t *find_shared(const struct reporter *reporter, const struct route *route)
{
    if (!json_array_size(reporter->shared))
        return NULL;
    size_t index;
    AUTO_FREE char *object = object_name(route, route->name);
    return find_entry(reporter->shared, "object", object, &index);
}

void reporter_shared_stored(struct reporter *reporter, const struct route *route)
{
    json_t *entry = find_shared(reporter, route);
    if (json_is_true(json_object_get(entry, "wouldChange"))) {
        json_object_set_new(entry, "wouldChange", json_false());
        owner_lease_report(reporter->sidecar->lease);
    }
}

void reporter_dry_run_pending(struct reporter *reporter, const struct route *route)
{
    json_t *entry = find_shared(reporter, route);
    if (json_is_false(json_object_get(entry, "wouldChange"))) {
        json_object_set_new(entry, "wouldChange", json_true());
        owner_lease_report(reporter->sidecar->lease);
    }
}

void reporter_dry_run_settled(struct reporter *reporter, const struct route *route)
{
    if (!json_integer_at(find_shared(reporter, route), "refused"))
        reporter_shared_stored(reporter, route);
}

/* Returns the first key of a label or annotation map whose value names a resource, or NULL. The
 * caller frees it. */
static char *key_naming_resource(const struct store *store, const char *namespace, struct span map)
{
    for (struct scan it = scan_object(map); scan_next(&it);) {
        char name[NAME_SIZE];
        if (!scan_copy(it.value, name, sizeof name))
            continue;
        for (size_t i = 0; i < store->profile->kind_count; i++)
            if (!store->kinds[i].rules->follower &&
                resource_lives(store_find(store, &store->kinds[i], namespace, name)))
                return scan_dup(it.key);
    }
    return NULL;
}

char *reporter_suggest_tie(const struct sidecar *sidecar, const char *namespace,
                           const struct meta *meta)
{
    AUTO_FREE char *label = key_naming_resource(&sidecar->store, namespace, meta->labels);
    AUTO_FREE char *annotation = key_naming_resource(&sidecar->store, namespace, meta->annotations);
    if (label)
        return format("--child-label %s", label);
    return annotation ? format("--child-annotation %s", annotation) : NULL;
}

void reporter_untied(struct reporter *reporter, const struct route *route, const struct meta *meta,
                     bool created)
{
    AUTO_FREE char *hint = reporter_suggest_tie(reporter->sidecar, route->namespace, meta);
    if (created && !hint)
        return;
    size_t index;
    AUTO_FREE char *object = object_name(route, *meta->name ? meta->name : route->name);
    /* A full list keeps its oldest entries, so that it stays stable while a rollout's status quotes
     * it. */
    if (find_entry(reporter->untied, "object", object, &index) || index == REPORT_ENTRIES)
        return;
    json_array_append_new(reporter->untied,
                          json_build("{s:o,s:o*}", "object", json_printable(object), "hint",
                                     hint ? report_excerpt(hint) : NULL));
    owner_lease_report(reporter->sidecar->lease);
}

bool reporter_is_orphaned(const struct sidecar *sidecar, const struct resource *resource)
{
    const char *owner = resource->api.marks.owner;
    if (!resource_lives(resource) || (is_empty(owner) && store_shares_unowned(&sidecar->store)))
        return false;
    if (is_empty(owner))
        owner = sidecar->store.default_owner->api.marks.owner;
    return !is_empty(owner) && !same(owner, sidecar->me) &&
           !owner_lease_is_alive(sidecar->lease, owner);
}

/* Warns of resources without a running owner, but only from the second check in a row, so that a
 * takeover or a restart has time to finish. */
static void check_orphans(void *arg)
{
    struct reporter *reporter = arg;
    const struct sidecar *sidecar = reporter->sidecar;
    bool active = owner_lease_state(sidecar->lease) == LEASE_ACTIVE;
    size_t count = 0;
    MAP_FOREACH (const struct resource *, resource, &sidecar->store.resources) {
        if (!active || resource->move.takeover || !reporter_is_orphaned(sidecar, resource))
            continue;
        struct object_ref ref = resource_object(resource);
        const char *owner = resource->api.marks.owner;
        if (++count <= REPORT_ENTRIES && reporter->had_orphans)
            events_emit(sidecar->events, &ref, EVENT_WARNING, "NoLivingOwner",
                        "nothing reconciles this resource, because %s is not running; start that "
                        "version, or run `baton handoff --to %s`",
                        is_empty(owner) ? "the default owner" : owner, sidecar->me);
    }
    reporter->had_orphans = count > 0;
    timer_after(reporter->orphan_check, sidecar->options->lease_duration);
}

struct reporter *reporter_new(struct sidecar *sidecar)
{
    struct reporter *reporter = NEW(struct reporter);
    *reporter = (struct reporter){ sidecar, json_array(), json_array(), json_array(),
                                   .orphan_check = timer_new(kube_loop(sidecar->kube),
                                                             check_orphans, reporter) };
    timer_after(reporter->orphan_check, sidecar->options->lease_duration);
    return reporter;
}

void reporter_free(struct reporter *reporter)
{
    if (!reporter)
        return;
    timer_free(reporter->orphan_check);
    json_decref(reporter->refusals);
    json_decref(reporter->shared);
    json_decref(reporter->untied);
    free(reporter);
}
