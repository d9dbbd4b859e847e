#include "sidecar/policy/write.h"

static const struct write_decision pass = { .result = WRITE_PASS };

static struct write_decision rule(enum write_result result, enum refusal_cause cause)
{
    return (struct write_decision){ .result = result, .cause = cause };
}

/* Returns the stricter decision, or `a` if they are equally strict. */
static struct write_decision stricter(struct write_decision a, struct write_decision b)
{
    return b.result > a.result ? b : a;
}

static bool changes_only_owners(const struct write_view *write)
{
    return write->effect == EFFECT_OWNERS_ADDED || write->effect == EFFECT_OWNERS_REMOVED;
}

/* Removing an ownerReference counts as destructive, because the garbage collector may then delete
 * the object. */
static bool is_destructive(const struct write_view *write)
{
    return write->action == ACTION_DELETE || write->effect == EFFECT_SCALE_TO_ZERO ||
           write->effect == EFFECT_OWNERS_REMOVED ||
           (write->may_remove_owner && write->effect != EFFECT_UNKNOWN);
}

static bool needs_probe(const struct write_view *write)
{
    return (write->may_scale_to_zero || write->may_remove_owner) && write->effect == EFFECT_UNKNOWN;
}

/* Refuses a destructive write from a process that may wrongly believe that a resource is gone.
 *
 * A process that only missed the resource in a list has no teardown queued, but may be deleting
 * objects that it takes for orphans. It may still delete pods, so that its rolling updates go on,
 * and objects that it created later, which that clean-up cannot include. */
static struct write_decision fence_false_absence(const struct write_view *write, enum misled misled)
{
    bool exempt = misled == MISLED_BY_LIST && (write->pod || write->created_by_operator);
    if (misled == NOT_MISLED || exempt)
        return pass;
    if (is_destructive(write))
        return rule(WRITE_REFUSE, CAUSE_FALSE_ABSENCE);
    return needs_probe(write) ? rule(WRITE_PROBE, CAUSE_NONE) : pass;
}

static struct write_decision fence_subject(const struct write_view *write,
                                           const struct subject_view *subject)
{
    if (!subject->mine && !subject->arriving)
        return rule(WRITE_REFUSE, CAUSE_NOT_OWNER);
    if (subject->mine && subject->gone)
        return pass;
    if (subject->closed)
        return rule(WRITE_REFUSE, CAUSE_MOVING);
    if (subject->undelivered)
        return rule(WRITE_REFUSE, CAUSE_UNDELIVERED);
    return stricter(fence_false_absence(write, subject->misled),
                    subject->mine ? pass : rule(WRITE_HOLD, CAUSE_NOT_OWNER));
}

/* Returns the strictest decision over the subjects. Sets *ret_any_mine if this owner has at least
 * one subject together with all of that subject's parents. */
static struct write_decision fence_subjects(const struct write_view *write, bool *ret_any_mine)
{
    struct write_decision strictest = pass;
    bool family_mine = false;
    *ret_any_mine = false;
    for (size_t i = 0; i < write->subject_count; i++) {
        const struct subject_view *subject = &write->subjects[i];
        struct write_decision decision = fence_subject(write, subject);
        decision.blocker = subject;
        /* Which refusal is kept matters: its cause decides whether the operator is restarted, and
         * whether the rules for shared objects apply. */
        bool refused = decision.result == WRITE_REFUSE;
        bool of_parent = refused && subject->is_parent && decision.cause == CAUSE_NOT_OWNER;
        bool of_own =
            refused && !subject->is_parent && subject->mine && strictest.cause == CAUSE_NOT_OWNER;
        if (decision.result > strictest.result || of_parent || of_own)
            strictest = decision;
        family_mine = (!subject->is_parent || family_mine) && subject->mine;
        if (i + 1 == write->subject_count || !write->subjects[i + 1].is_parent)
            *ret_any_mine |= family_mine;
    }
    return strictest;
}

static struct write_decision fence_lease(enum lease_state lease)
{
    return lease == LEASE_ACTIVE
               ? pass
               : rule(lease == LEASE_PENDING ? WRITE_HOLD : WRITE_REFUSE, CAUSE_NO_LEASE);
}

/* Decides whether this version may change a shared object. `eligible` is false for an object that
 * is tied only to another version's resources. */
static struct write_decision fence_writer(const struct write_view *write, bool eligible)
{
    const struct shared_view *shared = &write->shared;
    bool declared = shared->rule != SHARED_UNDECLARED;
    bool needs_full_view = !declared || is_destructive(write);
    if ((!declared && !eligible) || (shared->hidden && (needs_full_view || shared->unreadable)))
        return rule(WRITE_REFUSE, CAUSE_SHARED);
    if (shared->writer_unknown)
        return rule(WRITE_HOLD, CAUSE_SHARED);
    if (!shared->is_writer)
        return rule(WRITE_REFUSE, CAUSE_SHARED);
    /* The operator may have rendered the object from a view that lacked resources. A restart fixes
     * that. */
    if (!declared && shared->misled && write->can_restart && write->action == ACTION_UPDATE)
        return rule(WRITE_REFUSE, CAUSE_FALSE_ABSENCE);
    if (shared->hidden && needs_probe(write))
        return rule(WRITE_PROBE, CAUSE_NONE);
    return fence_false_absence(write, shared->misled);
}

static struct write_decision fence_shared(const struct write_view *write, bool any_mine)
{
    const struct shared_view *shared = &write->shared;
    bool declared = shared->rule != SHARED_UNDECLARED;
    struct write_decision lease = fence_lease(write->lease);
    if (write->action == ACTION_CREATE)
        return stricter(
            shared->unreadable && shared->hidden ? rule(WRITE_REFUSE, CAUSE_SHARED) : pass, lease);

    struct write_decision decision =
        stricter(fence_writer(write, write->untied || (write->co_owned && any_mine)), lease);
    if (decision.result <= WRITE_PROBE || write->action != ACTION_UPDATE || shared->unreadable ||
        shared->no_dry_run)
        return decision;
    if (write->effect == EFFECT_UNKNOWN)
        return rule(WRITE_PROBE, CAUSE_NONE);
    /* An update that changes nothing passes, unless it is only for another owner's resource:
     * nothing but a refusal stops some operators from reconciling that resource. */
    if (write->effect == EFFECT_NONE && (write->untied || any_mine || declared))
        return (struct write_decision){ .result = WRITE_PASS, .conditional = true };
    if (decision.result == WRITE_REFUSE && declared && !is_destructive(write))
        decision.result = WRITE_DRY_RUN;
    return decision;
}

struct write_decision decide_write(const struct write_view *write)
{
    bool any_mine;
    struct write_decision tied = fence_subjects(write, &any_mine);
    if (changes_only_owners(write)) {
        tied = stricter(tied, fence_lease(write->lease));
        tied.conditional = true;
        return tied;
    }
    bool other_owner = tied.result == WRITE_REFUSE && tied.cause == CAUSE_NOT_OWNER;
    bool spans_owners =
        other_owner && write->action != ACTION_DELETE &&
        (any_mine || (write->action == ACTION_UPDATE &&
                      (write->co_owned || write->shared.rule != SHARED_UNDECLARED)));
    if (!write->untied && !spans_owners)
        return stricter(tied, fence_lease(write->lease));

    struct write_decision shared = fence_shared(write, any_mine);
    shared.shared = true;
    if (spans_owners && shared.result == WRITE_REFUSE && !any_mine)
        return tied;
    return spans_owners ? shared : stricter(shared, tied);
}
