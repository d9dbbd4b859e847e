#include "sidecar/filters/refusal.h"

#include "base/text.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/reporter.h"

static char *explain_owner(const struct sidecar *sidecar, const struct resource *resource)
{
    if (resource->api.presence == PRESENCE_GONE && resource->api.last_owner)
        return format("%s was deleted, and cleaning up is left to its last owner, %s",
                      resource->key, resource->api.last_owner);
    if (is_empty(resource->api.marks.owner))
        return format("%s has no owner yet; retry once a sidecar has labelled it", resource->key);
    return format("%s is owned by %s, not by %s", resource->key, resource->api.marks.owner,
                  sidecar->me);
}

static char *explain_false_absence(const struct sidecar *sidecar, const struct resource *resource)
{
    AUTO_FREE char *advice = restarter_advice(sidecar->restarter);
    if (!resource)
        return format("a resource whose kind may not be served now was hidden from this operator "
                      "process, which may believe that the resource is gone; %s",
                      advice);
    return format("%s still exists, but this operator process was shown %s and may believe that it "
                  "is gone; %s",
                  resource->key,
                  ownership_misled(resource) == MISLED_BY_DELETED ? "DELETED for it"
                                                                  : "a list without it",
                  advice);
}

static char *advise_on_untied(const struct write_lookups *lookups)
{
    const struct route *route = &lookups->exchange->route;
    struct meta meta;
    meta_read(buf_span(&lookups->attribution.target), &meta);
    AUTO_FREE char *tie = reporter_suggest_tie(lookups->sidecar, route->namespace, &meta);
    AUTO_FREE char *resource = route_kind_name(route);
    if (!lookups->attribution.untied && !lookups->attribution.co_owned)
        return xstrdup("Give --child-label or --child-annotation as RESOURCE=KEY if one key ties "
                       "objects of several kinds");
    return format("Tie it to its resource with %s, or declare it with --shared %s/%s=newest",
                  tie ? tie : "--child-label or --child-annotation", resource,
                  route->name ? route->name : "NAME");
}

static char *explain_shared(const struct write_lookups *lookups,
                            const struct write_evaluation *evaluation)
{
    const struct shared_view *shared = &evaluation->view.shared;
    const char *me = lookups->sidecar->me;
    const char *hidden = evaluation->gaps.hidden ? evaluation->gaps.hidden->key : "a resource";
    const char *role = shared->rule == SHARED_NEWEST ? "the newest version" : "the default owner";
    if (shared->unreadable && shared->hidden)
        return format(
            "the object could not be read, and may belong to a resource that is hidden from %s: %s",
            me, lookups->attribution.failure.message);
    if (shared->rule != SHARED_UNDECLARED && shared->is_writer)
        return format("the object is shared, and cannot be deleted or scaled to zero while %s is "
                      "hidden from %s. Finish the rollout first",
                      hidden, me);
    if (shared->rule != SHARED_UNDECLARED)
        return format("the object is shared, and only %s, %s, may change it", role,
                      evaluation->writer ? evaluation->writer : "which is not known yet");
    AUTO_FREE char *advice = advise_on_untied(lookups);
    const char *what = evaluation->view.untied ? "the object is not tied to any resource"
                                               : "the object belongs to resources of two versions";
    if (shared->hidden)
        return format("%s, and %s is hidden from %s. %s", what, hidden, me, advice);
    return format("%s, so only the default owner may change it. %s", what, advice);
}

char *refusal_explain(const struct write_lookups *lookups,
                      const struct write_evaluation *evaluation)
{
    const struct sidecar *sidecar = lookups->sidecar;
    const struct resource *blocker = write_evaluation_blocker(evaluation);
    switch (evaluation->decision.cause) {
    case CAUSE_NOT_OWNER:
        return explain_owner(sidecar, blocker);
    case CAUSE_MOVING:
        return format("%s is being handed from %s to %s, which will reconcile it", blocker->key,
                      sidecar->me, or_empty(blocker->api.marks.desired));
    case CAUSE_UNDELIVERED:
        if (ownership_misled(blocker) == MISLED_BY_DELETED)
            return explain_false_absence(sidecar, blocker);
        return format("the write is based on a copy of %s from when another version owned it; read "
                      "the resource again and retry",
                      blocker->key);
    case CAUSE_FALSE_ABSENCE:
        return explain_false_absence(sidecar, blocker ? blocker : evaluation->gaps.misled);
    case CAUSE_SHARED:
        return explain_shared(lookups, evaluation);
    case CAUSE_NO_LEASE:
    case CAUSE_OWN_ADDRESS:
    case CAUSE_NONE:
        break;
    }
    AUTO_FREE char *why = owner_lease_explain(sidecar->lease);
    return format("this pod may not write for %s: %s", sidecar->me, why);
}
