#include "sidecar/journal.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"

#define MAX_COMPARISONS 8 /* under way at once */

static const char *const wait_reasons[] = {
    [WAIT_BUSY] = "Busy",
    [WAIT_TUNNEL] = "TunnelOpen",
    [WAIT_QUIET] = "NotQuiet",
    [WAIT_WRITES] = "WritesInFlight",
    [WAIT_UNKNOWN_WRITE] = "WriteOutcomeUnknown",
    [WAIT_TERMINATING] = "Terminating",
    [WAIT_BLOCKED] = "ReleaseRefused",
    [WAIT_TAKEOVER] = "TakingOver",
};

static const char *const cause_names[] = {
    [CAUSE_NOT_OWNER] = "not_owner",
    [CAUSE_MOVING] = "moving",
    [CAUSE_FALSE_ABSENCE] = "false_absence",
    [CAUSE_NO_LEASE] = "no_lease",
    [CAUSE_SHARED] = "shared",
};

static const char *const step_names[] = {
    [MOVE_LABEL] = "label",     [MOVE_CLAIM] = "claim",        [MOVE_WITHDRAW] = "withdraw",
    [MOVE_RELEASE] = "release", [MOVE_TAKE_OVER] = "takeover", [MOVE_NUDGE] = "nudge",
};

struct journal {
    struct sidecar *sidecar;
    json_t *refusals, *shared; /* as in the report, newest first */
    size_t steps[COUNT(step_names)], refused[COUNT(cause_names)], dry_runs;
    struct vec comparisons;
};

struct comparison {
    struct journal *journal;
    struct kube_call *call;
    char *object;
    json_t *result;
};

struct journal *journal_new(struct sidecar *sidecar)
{
    struct journal *journal = NEW(struct journal);
    *journal =
        (struct journal){ .sidecar = sidecar, .refusals = json_array(), .shared = json_array() };
    return journal;
}

static void comparison_free(struct comparison *comparison)
{
    vec_remove(&comparison->journal->comparisons, comparison);
    kube_cancel(comparison->call);
    json_decref(comparison->result);
    free(comparison->object);
    free(comparison);
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    while (journal->comparisons.count)
        comparison_free(journal->comparisons.items[0]);
    vec_free(&journal->comparisons);
    json_decref(journal->refusals);
    json_decref(journal->shared);
    free(journal);
}

void journal_step(struct journal *journal, const struct resource *resource, enum move_step step,
                  const char *from, const char *heir)
{
    struct events *events = journal->sidecar->events;
    struct object_ref ref = resource_ref(resource);
    journal->steps[step]++;
    if (step == MOVE_CLAIM)
        events_emit(events, &ref, EVENT_NORMAL, baton_step_reason(BATON_STEP_CLAIM),
                    "%s is ready to take it", journal->sidecar->me);
    else if (step == MOVE_RELEASE)
        events_emit(events, &ref, EVENT_NORMAL, baton_step_reason(BATON_STEP_HAND_OFF),
                    "handed from %s to %s", from, heir);
    else if (step == MOVE_TAKE_OVER)
        events_emit(events, &ref, EVENT_NORMAL, "OperatorOwnerTakenOver",
                    "%s took it over from %s, which is not running", heir, from);
    else
        log_debug("%s: %s %s", resource->key, step_names[step], or_empty(heir));
}

static char *explain_wait(const struct sidecar *sidecar, const struct resource *resource)
{
    const struct sidecar_options *options = sidecar->options;
    switch (resource->wait) {
    case WAIT_BUSY:
        return format("%s keeps it while %s holds, for up to %s", sidecar->me,
                      or_empty(resource->busy), format_duration(options->busy_timeout).text);
    case WAIT_TUNNEL:
        return format("%s keeps it while an exec, attach or port-forward is open, for up to %s",
                      sidecar->me, format_duration(options->busy_timeout).text);
    case WAIT_QUIET:
        return format("%s keeps it until it has had no write for %s, for up to %s", sidecar->me,
                      format_duration(options->quiet_period).text,
                      format_duration(options->quiet_timeout).text);
    case WAIT_WRITES:
    case WAIT_UNKNOWN_WRITE:
        return format("a write of %s's may still land, for up to %s", sidecar->me,
                      format_duration(options->write_timeout).text);
    case WAIT_TERMINATING:
        return format("it is being deleted, so it stays with %s, which knows its finalizers",
                      sidecar->me);
    case WAIT_BLOCKED:
        return format("%s cannot move the label, and keeps trying: %.300s", sidecar->me,
                      or_empty(resource->blocked));
    case WAIT_TAKEOVER:
    case WAIT_NONE:
        break;
    }
    return format("%s is not running; %s takes its Lease and waits out its last writes",
                  or_empty(resource->marks.owner), sidecar->me);
}

void journal_wait(struct journal *journal, struct resource *resource, enum move_wait wait,
                  bool overdue)
{
    struct sidecar *sidecar = journal->sidecar;
    struct object_ref ref = resource_ref(resource);
    if (overdue)
        events_emit(sidecar->events, &ref, EVENT_WARNING, "HandoffOverdue",
                    "still busy after %s; %s hands it off regardless",
                    format_duration(sidecar->options->busy_timeout).text, sidecar->me);
    if (wait == resource->wait)
        return;
    resource->wait = wait;
    tenure_report(sidecar->tenure);
    /* These two are part of nearly every move. */
    if (wait != WAIT_NONE && wait != WAIT_QUIET && wait != WAIT_WRITES) {
        AUTO_FREE char *message = explain_wait(sidecar, resource);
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

/* The list's entry of that name, made if need be, and moved to the front. */
static json_t *raise_entry(json_t *list, const char *member, const char *name)
{
    size_t index;
    json_t *entry = json_incref(find_entry(list, member, name, &index));
    if (entry)
        json_array_remove(list, index);
    else
        entry = json_build("{s:o}", member, json_printable(name));
    if (json_array_size(list) == REPORT_ENTRIES) {
        /* A rollout waits on those that would change something, so they are the last to go. */
        size_t last = REPORT_ENTRIES - 1;
        while (last && json_is_true(json_object_get(json_array_get(list, last), "wouldChange")))
            last--;
        json_array_remove(list, last);
    }
    json_array_insert_new(list, 0, entry);
    return entry;
}

static json_t *excerpt(const char *text)
{
    char start[400];
    text_copy(start, sizeof start, text);
    return json_printable(start);
}

void journal_refusal(struct journal *journal, enum cause cause, const char *request,
                     const char *why, const struct resource *resource)
{
    journal->refused[cause]++;
    if (!resource)
        return;
    json_t *entry = raise_entry(journal->refusals, "resource", resource->key);
    json_object_set_new(entry, "write", excerpt(request));
    json_object_set_new(entry, "message", excerpt(why));
    json_object_set_new(entry, "time", json_string(format_time(clock_wall()).text));
    tenure_report(journal->sidecar->tenure);

    /* A reconcile that a move cuts short is expected, and so is a standby's; a delete is not. */
    struct object_ref ref = resource_ref(resource);
    if (cause != CAUSE_NO_LEASE)
        events_emit(journal->sidecar->events, &ref,
                    after_prefix(request, "DELETE") ? EVENT_WARNING : EVENT_NORMAL, "WriteRefused",
                    "%s by %s: %s", request, journal->sidecar->me, why);
}

static char *object_name(const struct route *route)
{
    char name[400];
    AUTO_FREE char *whole = route_describe(route);
    text_copy(name, sizeof name, whole);
    return xstrdup(name);
}

static void count_shared(struct journal *journal, const char *object, const char *counter)
{
    json_t *entry = raise_entry(journal->shared, "object", object);
    json_int_t count = json_integer_value(json_object_get(entry, counter));
    json_object_set_new(entry, counter, json_integer(count + 1));
    if (count)
        return;
    log_warning("held back from the shared object %s; see `baton status`", object);
    tenure_report(journal->sidecar->tenure);
}

void journal_shared_refusal(struct journal *journal, const struct route *route)
{
    AUTO_FREE char *object = object_name(route);
    count_shared(journal, object, "refused");
}

static void set_would_change(struct journal *journal, const char *object, bool would_change)
{
    size_t index;
    json_t *entry = find_entry(journal->shared, "object", object, &index);
    if (entry && json_is_true(json_object_get(entry, "wouldChange")) != would_change) {
        json_object_set_new(entry, "wouldChange", json_boolean(would_change));
        tenure_report(journal->sidecar->tenure);
    }
}

static json_t *parse_substance(struct span object)
{
    json_t *tree = json_parse(object), *metadata = json_object_get(tree, "metadata");
    json_object_del(metadata, "resourceVersion");
    json_object_del(metadata, "generation");
    json_object_del(metadata, "managedFields");
    return tree;
}

static void on_compared(const struct kube_reply *reply, void *arg)
{
    struct comparison *comparison = arg;
    json_auto_t *live = kube_ok(reply) ? parse_substance(reply->body) : NULL;
    comparison->call = NULL;
    set_would_change(comparison->journal, comparison->object,
                     !json_equal(live, comparison->result));
    comparison_free(comparison);
}

void journal_dry_run(struct journal *journal, const struct route *route, struct span result)
{
    AUTO_FREE char *object = object_name(route), *path = route_path(route);
    journal->dry_runs++;
    count_shared(journal, object, "dryRuns");
    if (journal->comparisons.count == MAX_COMPARISONS) {
        set_would_change(journal, object, true); /* not known to be harmless */
        return;
    }
    bool partial = scan_equals(scan_get(result, "kind"), "PartialObjectMetadata");
    struct kube_request request = { .path = path, .accept = partial ? ACCEPT_METADATA : NULL };
    struct comparison *comparison = NEW(struct comparison);
    *comparison =
        (struct comparison){ journal,
                             kube_fetch(journal->sidecar->kube, &request, on_compared, comparison),
                             take(&object), parse_substance(result) };
    vec_push(&journal->comparisons, comparison);
}

void journal_landed(struct journal *journal, const struct route *route)
{
    if (!json_array_size(journal->shared))
        return;
    AUTO_FREE char *object = object_name(route);
    set_would_change(journal, object, false);
}

static bool is_owned(const struct sidecar *sidecar, const struct resource *resource)
{
    return resource->presence == PRESENCE_LIVING && resource != sidecar->ledger.default_owner &&
           ledger_is_mine(&sidecar->ledger, resource);
}

static void report_resources(const struct sidecar *sidecar, json_t *report)
{
    json_t *unseen = json_ensure_array(report, "unseen"),
           *waits = json_ensure_array(report, "waits");
    json_int_t unseen_count = 0;
    MAP_FOREACH (struct resource *, resource, &sidecar->ledger.resources) {
        if (is_owned(sidecar, resource) && !resource->source->follows &&
            !sight_shown(sidecar->sight, resource) && ++unseen_count <= REPORT_ENTRIES)
            json_array_append_new(unseen, json_printable(resource->key));
        if (!resource->wait || json_array_size(waits) == REPORT_ENTRIES)
            continue;
        AUTO_FREE char *message = explain_wait(sidecar, resource);
        int64_t waited = resource->move.began ? clock_now() - resource->move.began : 0;
        json_array_append_new(
            waits, json_build("{s:o,s:s,s:o,s:s}", "resource", json_printable(resource->key),
                              "reason", wait_reasons[resource->wait], "message", excerpt(message),
                              "since", format_time(clock_wall() - waited).text));
    }
    json_object_set_new(report, "unseenCount", json_integer(unseen_count));
}

char *journal_report(const struct journal *journal)
{
    const struct sidecar *sidecar = journal->sidecar;
    const struct ledger *ledger = &sidecar->ledger;
    size_t refused = 0;
    for (size_t i = 0; i < COUNT(journal->refused); i++)
        refused += journal->refused[i];
    json_auto_t *report =
        json_build("{s:[],s:[],s:s,s:s,s:b,s:I,s:I,s:O,s:O}", "resources", "followers", "keyPrefix",
                   sidecar->keys.prefix, "unowned", ledger->share_unowned ? "shared" : "adopt",
                   "watching", sight_watching(sidecar->sight) || sight_reconnecting(sidecar->sight),
                   "refused", (json_int_t)refused, "dryRuns", (json_int_t)journal->dry_runs,
                   "refusals", journal->refusals, "shared", journal->shared);
    VEC_FOREACH (const struct source *, source, &ledger->sources)
        if (source != ledger->default_owner->source)
            json_array_append_new(
                json_object_get(report, source->follows ? "followers" : "resources"),
                json_string(source->name));
    VEC_FOREACH (const char *, key, &sidecar->options->child_labels)
        json_array_append_new(json_ensure_array(report, "childLabels"), json_string(key));
    /* Before its lists have ended, it cannot vouch for any version. */
    bool sure = tenure_standing(sidecar->tenure) == STANDING_ACTIVE && ledger_listed(ledger);
    ledger_positions(ledger, sure, json_ensure_object(report, "positions"));
    report_resources(sidecar, report);
    return json_text(report);
}

static void add_counters(struct buf *out, const char *name, const char *help, const char *label,
                         const char *const *values, const size_t *counts, size_t count)
{
    metric_head(out, name, "counter", help);
    for (size_t i = 0; i < count; i++)
        if (values[i])
            metric_line(out, name, (double)counts[i], label, values[i], NULL);
}

void journal_metrics(const struct journal *journal, struct buf *out)
{
    const struct sidecar *sidecar = journal->sidecar;
    size_t owned = 0, others = 0, unclaimed = 0, waits[COUNT(wait_reasons)] = { 0 };
    int64_t now = clock_now(), oldest = now;
    MAP_FOREACH (const struct resource *, resource, &sidecar->ledger.resources) {
        if (resource->presence == PRESENCE_LIVING && resource != sidecar->ledger.default_owner)
            ++*(is_owned(sidecar, resource) ? &owned : &others);
        unclaimed +=
            is_owned(sidecar, resource) && marks_moving(&resource->marks) && !resource->move.began;
        waits[resource->wait]++;
        oldest = earlier(oldest, resource->move.began);
    }
    metric(out, "baton_sidecar_active", "gauge", "1 while this pod may write for its owner id.",
           tenure_standing(sidecar->tenure) == STANDING_ACTIVE);
    metric(out, "baton_sidecar_owned_resources", "gauge", "Resources in the operator's view.",
           (double)owned);
    metric(out, "baton_sidecar_hidden_resources", "gauge", "Resources outside it.", (double)others);
    metric(out, "baton_sidecar_unclaimed_resources", "gauge",
           "Owned resources that are to move, but that their desired owner has not claimed.",
           (double)unclaimed);
    metric_head(out, "baton_sidecar_waiting_resources", "gauge", "Moves that are waiting here.");
    for (size_t i = 1; i < COUNT(waits); i++)
        metric_line(out, "baton_sidecar_waiting_resources", (double)waits[i], "reason",
                    wait_reasons[i], NULL);
    metric(out, "baton_sidecar_longest_wait_seconds", "gauge",
           "The age of the oldest of those waits.", (double)(now - oldest) / SECOND);
    add_counters(out, "baton_sidecar_steps_total", "The sidecar's own writes to resources.", "step",
                 step_names, journal->steps, COUNT(step_names));
    add_counters(out, "baton_sidecar_refused_writes_total", "Writes that the fence refused.",
                 "cause", cause_names, journal->refused, COUNT(cause_names));
    metric(out, "baton_sidecar_dry_runs_total", "counter",
           "Updates of shared objects that were made dry runs.", (double)journal->dry_runs);
}
