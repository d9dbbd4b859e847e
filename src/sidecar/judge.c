#include "sidecar/judge.h"

#include "base/clock.h"
#include "base/text.h"
#include "sidecar/mover.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"

static void hold(struct judgement *judgement, struct resource *resource)
{
    if (!vec_has(&judgement->held, resource))
        vec_push(&judgement->held, resource);
}

static struct verdict judge_one(struct sidecar *sidecar, struct resource *resource,
                                enum action action)
{
    struct subject_view view = {
        .gone = resource->presence != PRESENCE_LIVING,
        .mine = ledger_is_mine(&sidecar->ledger, resource),
        .closed = resource->move.closed,
        .false_absence = action == ACTION_DELETE && sight_false_absence(sidecar->sight, resource),
    };
    const struct resource *leader = resource->source->follows ? resource->parent : NULL;
    view.arriving = resource->presence == PRESENCE_UNKNOWN ||
                    (leader && leader->presence == PRESENCE_UNKNOWN) ||
                    (!view.mine && mover_expects(sidecar->mover, resource));
    return fence_subject(&view, action);
}

/* Returns whether the resource, and its leader if it has one, let the write pass. */
static bool judge_subject(struct sidecar *sidecar, struct resource *resource, enum action action,
                          struct judgement *judgement)
{
    struct resource *chain[] = { mover_leader(sidecar->mover, resource), resource };
    bool passes = true;
    for (size_t i = 0; i < COUNT(chain); i++) {
        struct verdict verdict =
            chain[i] ? judge_one(sidecar, chain[i], action) : (struct verdict){ 0 };
        passes &= verdict.ruling == RULING_PASS;
        if (verdict.ruling > judgement->verdict.ruling) {
            judgement->verdict = verdict;
            judgement->culprit = chain[i];
        }
    }
    for (size_t i = 0; passes && i < COUNT(chain); i++)
        if (chain[i])
            hold(judgement, chain[i]);
    return passes;
}

static struct verdict judge_shared(struct sidecar *sidecar, const struct attribution *attribution,
                                   enum action action, struct judgement *judgement)
{
    struct resource *lease = sidecar->ledger.default_owner;
    struct blind_spots spots = sight_blind_spots(sidecar->sight);
    bool crd = route_is(attribution->route, kind_crd.group, kind_crd.plural);
    judgement->shared = true;
    judgement->spot = spots.hidden           ? spots.hidden
                      : spots.falsely_absent ? spots.falsely_absent
                                             : spots.unconfirmed;
    judgement->writer = crd ? roster_newest(tenure_roster(sidecar->tenure)) : lease->marks.owner;

    struct shared_view view = {
        .hidden = spots.hidden != NULL,
        .false_absence = spots.falsely_absent != NULL,
        .writer = same(judgement->writer, sidecar->me) && (crd || !lease->move.closed),
        .blind = attribution->blind,
        .outranked = crd && judgement->writer && !same(judgement->writer, sidecar->me) &&
                     owner_alive(roster_find(tenure_roster(sidecar->tenure), judgement->writer),
                                 clock_now()),
    };
    /* Until this pod holds its Lease, it may be about to become the newest or the default owner. */
    view.unsure =
        action == ACTION_DELETE
            ? spots.unconfirmed || !ledger_current(&sidecar->ledger)
            : is_empty(judgement->writer) || tenure_standing(sidecar->tenure) == STANDING_PENDING;
    if (view.hidden && view.writer && !crd && action != ACTION_CREATE)
        hold(judgement, lease);
    return fence_shared(&view, action);
}

void judge(struct sidecar *sidecar, const struct attribution *attribution, enum action action,
           struct judgement *ret)
{
    *ret = (struct judgement){ 0 };
    if (attribution) {
        bool any_passes = false;
        VEC_FOREACH (struct resource *, subject, &attribution->subjects)
            any_passes |= judge_subject(sidecar, subject, action, ret);
        /* A child of two owners' resources would otherwise be neither's to write. */
        bool split = any_passes && ret->verdict.cause == CAUSE_NOT_OWNER &&
                     ret->verdict.ruling == RULING_REFUSE && action != ACTION_DELETE;
        if (split)
            ret->verdict = (struct verdict){ 0 };
        if (split || attribution->shared)
            ret->verdict = stricter(ret->verdict, judge_shared(sidecar, attribution, action, ret));
    }
    ret->verdict = stricter(ret->verdict,
                            fence_standing(tenure_standing(sidecar->tenure), action, ret->shared));
}

static char *explain_owner(const struct sidecar *sidecar, const struct resource *resource)
{
    if (resource->presence == PRESENCE_GONE && resource->last_owner)
        return format("%s was deleted, and cleaning up is left to its last owner, %s",
                      resource->key, resource->last_owner);
    if (is_empty(resource->marks.owner))
        return format("%s has no owner yet", resource->key);
    return format("%s is owned by %s, not by %s", resource->key, resource->marks.owner,
                  sidecar->me);
}

static char *explain_shared(const struct sidecar *sidecar, const struct attribution *attribution,
                            const struct judgement *judgement, enum action action)
{
    const char *spot = judgement->spot ? judgement->spot->key : "a resource";
    if (attribution->blind)
        return format("it may belong to a resource that is hidden from %s: %s", sidecar->me,
                      attribution->failure.message);
    if (!judgement->spot && action != ACTION_DELETE)
        return format("%s is a newer version, so only it may change a CRD",
                      or_empty(judgement->writer));
    if (action == ACTION_DELETE)
        return format("it belongs to no one resource, and %s may take %s for gone; if a label ties "
                      "it to a resource, name that with --child-label",
                      sidecar->me, spot);
    return format(
        "it belongs to no one resource, and while %s is hidden from %s only %s may change it", spot,
        sidecar->me, judgement->writer ? judgement->writer : "the default owner");
}

char *judgement_explain(const struct sidecar *sidecar, const struct attribution *attribution,
                        const struct judgement *judgement, enum action action)
{
    const struct resource *culprit = judgement->culprit;
    switch (judgement->verdict.cause) {
    case CAUSE_NOT_OWNER:
        return explain_owner(sidecar, culprit);
    case CAUSE_MOVING:
        return format("%s is being handed from %s to %s", culprit->key, sidecar->me,
                      or_empty(culprit->marks.desired));
    case CAUSE_FALSE_ABSENCE:
        return format(
            "%s still exists, though it was out of %s's view; deletes for it resume after "
            "the operator's next create or update for it",
            culprit->key, sidecar->me);
    case CAUSE_SHARED:
        return explain_shared(sidecar, attribution, judgement, action);
    case CAUSE_NO_LEASE:
    case CAUSE_NONE:
        break;
    }
    AUTO_FREE char *why = tenure_explain(sidecar->tenure);
    return format("this pod may not write for %s: %s", sidecar->me, why);
}

void judgement_free(struct judgement *judgement)
{
    vec_free(&judgement->held);
}
