#include "sidecar/report/document.h"

#include "base/clock.h"
#include "base/text.h"
#include "sidecar/owner/election.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/ownership.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/faults.h"
#include "sidecar/report/peers.h"
#include "sidecar/report/reporter.h"
#include "sidecar/store/informer.h"
#include "sidecar/store/watches.h"

static void add_wait(const struct sidecar *sidecar, const struct resource *resource, json_t *waits)
{
    if (!resource->move.wait || json_array_size(waits) == REPORT_ENTRIES)
        return;
    AUTO_FREE char *message = wait_explain(sidecar, resource);
    int64_t waited = resource->move.state.began ? clock_now() - resource->move.state.began : 0;
    json_array_append_new(
        waits, json_build("{s:o,s:s,s:o,s:s}", "resource", json_printable(resource->key), "reason",
                          wait_reason(resource->move.wait), "message", report_excerpt(message),
                          "since", format_time(clock_wall() - waited).text));
}

static bool is_in_pinned_family(const struct resource *resource)
{
    return scan_get(span_of(family_root(resource)->api.labels), PINNED_LABEL).data != NULL;
}

static void add_owned(const struct store *store, json_t *owned)
{
    size_t counts[PROFILE_MAX_KINDS] = { 0 };
    MAP_FOREACH (const struct resource *, resource, &store->resources)
        counts[resource->kind - store->kinds] += resource_lives(resource) &&
                                                 same(resource->api.marks.owner, store->me) &&
                                                 !is_in_pinned_family(resource);
    for (size_t i = 0; i < store->profile->kind_count; i++)
        if (counts[i])
            json_object_set_new(owned, store->profile->kinds[i].resource,
                                json_integer((json_int_t)counts[i]));
}

static void add_resources(const struct sidecar *sidecar, json_t *report)
{
    json_t *unseen = json_ensure_array(report, "unseen"),
           *waits = json_ensure_array(report, "waits");
    json_int_t unseen_count = 0;
    add_wait(sidecar, sidecar->store.default_owner, waits);
    MAP_FOREACH (const struct resource *, resource, &sidecar->store.resources) {
        if (resource_lives(resource) && store_is_mine(&sidecar->store, resource) &&
            !resource_is_dependent(resource) && !ownership_is_shown(sidecar, resource) &&
            ++unseen_count <= REPORT_ENTRIES)
            json_array_append_new(unseen, json_printable(resource->key));
        add_wait(sidecar, resource, waits);
    }
    json_object_set_new(report, "unseenCount", json_integer(unseen_count));
}

static void add_settings(const struct sidecar *sidecar, json_t *report)
{
    const struct store *store = &sidecar->store;
    const struct profile *profile = &sidecar->profile;
    for (size_t i = 0; i < profile->kind_count; i++)
        if (store->kinds[i].kind)
            json_array_append_new(
                json_object_get(report, profile->kinds[i].follower ? "followers" : "resources"),
                json_string(profile->kinds[i].resource));
    json_object_set_new(report, "profile",
                        json_build("{s:s*,s:O}", "name", profile->name, "kinds",
                                   json_object_get(profile->document, "kinds")));
    VEC_FOREACH (const char *, id, &sidecar->options->native_owners)
        json_array_append_new(json_ensure_array(report, "nativeOwners"), json_string(id));
    if (sidecar->options->workload)
        json_object_set_new(report, "workload", json_printable(sidecar->options->workload));
    if (profile->election_leases.count)
        elections_report(sidecar->elections, json_ensure_array(report, "electionLeases"));
    if (same(store->removing, sidecar->me))
        json_object_set_new(report, "removing", json_true());
}

char *report_document(struct sidecar *sidecar, const char *previous)
{
    const struct reporter *reporter = sidecar->reporter;
    size_t refused = 0;
    for (size_t i = 0; i < COUNT(reporter->refused); i++)
        refused += reporter->refused[i];
    json_auto_t *report = json_build(
        "{s:[],s:[],s:s,s:s,s:I,s:I,s:O,s:O,s:O}", "resources", "followers", "keyPrefix",
        sidecar->keys.prefix, "unowned", sidecar->store.share_unowned ? "shared" : "adopt",
        "refused", (json_int_t)refused, "dryRuns", (json_int_t)reporter->dry_runs, "refusals",
        reporter->refusals, "shared", reporter->shared, "untied", reporter->untied);
    add_settings(sidecar, report);
    restarter_report(sidecar->restarter, report, previous);
    faults_report(sidecar->faults, report, previous);
    json_object_set_new(report, "watching",
                        json_boolean(watches_any(sidecar->watches) ||
                                     watches_reconnecting(sidecar->watches) ||
                                     restarter_awaits_operator(sidecar->restarter)));
    const struct election *unfenced = elections_held_without_sidecar(sidecar->elections);
    const char *peer = peers_without_sidecar(sidecar->peers);
    if (peer || unfenced)
        json_object_set_new(report, "withoutSidecar",
                            json_printable(peer ? peer : unfenced->bare.holder));
    /* Until its lists are complete, the sidecar cannot claim to have seen any resourceVersion. */
    bool sure =
        owner_lease_state(sidecar->lease) == LEASE_ACTIVE && informer_listed(sidecar->informer);
    informer_positions(sidecar->informer, sure, json_ensure_object(report, "positions"));
    add_resources(sidecar, report);
    add_owned(&sidecar->store, json_ensure_object(report, "owned"));
    return json_text(report);
}
