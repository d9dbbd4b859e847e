#include "handoff/diagnosis.h"

#include "base/text.h"

/* Fills in the diagnosis. Always returns true, so that a check can return the call's result. */
static PRINTF(4, 5) bool conclude(struct diagnosis *ret, const char *reason, const char *way_out,
                                  const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    text_vformat(ret->message, sizeof ret->message, template, arguments);
    va_end(arguments);
    text_copy(ret->reason, sizeof ret->reason, reason);
    text_copy(ret->way_out, sizeof ret->way_out, way_out);
    return true;
}

static const char *describe_down(const struct owner *owner, int64_t now)
{
    if (!owner)
        return "has no Lease";
    return owner_liveness(owner, now) == OWNER_STOPPED ? "has stopped"
                                                       : "no longer renews its Lease";
}

static bool unlabelled(const struct operator_view *view, int64_t now, struct diagnosis *ret)
{
    const char *way_out = "give it an owner with \"baton handoff --to ID\"";
    const char *id = view->default_ownership.owner;
    const struct owner *new_owner = owner_leases_find(&view->owner_leases, id);
    if (operator_shares_unowned(view))
        return conclude(ret, "Unlabelled", way_out,
                        "it has no owner label, so every version reconciles it");
    if (is_empty(id))
        return conclude(ret, "Unlabelled", way_out,
                        "it has no owner label, and no default owner is known that would adopt it");
    if (!operator_id_is_alive(view, id, now))
        return conclude(ret, "Unlabelled", way_out,
                        "it has no owner label, and the default owner %s %s", id,
                        describe_down(new_owner, now));
    return conclude(ret, "Unlabelled", way_out,
                    "it has no owner label yet; the default owner %s adopts it once its operator "
                    "has a watch open that matches it",
                    id);
}

static const char *way_out_of_wait(const char *reason)
{
    if (same(reason, "ReleaseRefused"))
        return "fix what refuses the change of label, most often an admission webhook; or call the "
               "move off by handing the resource back to its owner";
    if (same(reason, "AwaitingRestart"))
        return "wait, as restarts are limited in rate and wait for busy resources; if this lasts, "
               "look in the sidecar's log";
    if (same(reason, "StorageVersionUnknown"))
        return "if this lasts, look in the sidecar's log for what it cannot read";
    return "wait, as the owner lets go at its deadline; or call the move off by handing the "
           "resource back to it";
}

/* True if the owner reports that it is holding up the resource's move. With `only_reason`, a wait
 * for any other reason does not count. */
static bool held_by(const struct subject *subject, const struct owner *owner,
                    const char *only_reason, struct diagnosis *ret)
{
    if (!owner)
        return false;
    AUTO_FREE char *resource = report_name(subject->kind, subject->namespace, subject->name);
    struct span entry = report_entry(owner->report, "waits", resource);
    AUTO_FREE char *reason = scan_dup(scan_get(entry, "reason"));
    AUTO_FREE char *message = scan_dup(scan_get(entry, "message"));
    if (is_empty(reason) || (only_reason && !same(reason, only_reason)))
        return false;
    scan_copy(scan_get(entry, "since"), ret->since, sizeof ret->since);
    return conclude(ret, reason, way_out_of_wait(reason), "%s is holding it: %s", owner->id,
                    is_empty(message) ? reason : message);
}

static bool awaits_restart(const struct subject *subject, const struct owner *owner, int64_t now,
                           struct diagnosis *ret)
{
    if (owner_liveness(owner, now) == OWNER_RESTARTING ||
        (owner && span_is(report_get(owner->report, "restarting"), "true")))
        return conclude(ret, "AwaitingRestart", "if this lasts, look at that version's pod",
                        "the operator of %s is being restarted", owner->id);
    return held_by(subject, owner, "AwaitingRestart", ret);
}

static bool owner_gone(const char *id, const struct operator_view *view, int64_t now,
                       struct diagnosis *ret)
{
    const char *new_owner = view->default_ownership.owner;
    if (is_empty(new_owner) || !operator_id_is_alive(view, new_owner, now))
        return conclude(
            ret, "OwnerGone",
            "start a version, and make it the default owner with \"baton handoff --all\"",
            "nothing reconciles it: its owner %s has no Lease, and no default owner is "
            "running to take it over",
            id);
    return conclude(ret, "OwnerGone",
                    "wait; or, if that id speaks the protocol itself, give every sidecar "
                    "--native-owner",
                    "its owner %s has no Lease, so the default owner %s takes it over after one "
                    "Lease duration",
                    id, new_owner);
}

static bool at_rest(const struct subject *subject, const struct operator_view *view, int64_t now,
                    struct diagnosis *ret)
{
    const struct ownership_keys *marks = subject->marks;
    const struct owner *owner = owner_leases_find(&view->owner_leases, marks->owner);
    if (is_empty(marks->owner))
        return unlabelled(view, now, ret);
    if (operator_id_is_gone(view, marks->owner))
        return owner_gone(marks->owner, view, now, ret);
    if (!owner_alive(owner, now))
        return conclude(ret, "OwnerDown",
                        "start the owner again, or hand the resource to an id that is running",
                        "nothing reconciles it: its owner %s %s", marks->owner,
                        describe_down(owner, now));
    return awaits_restart(subject, owner, now, ret) ||
           conclude(ret, "Settled", "", "%s owns it, and no move is asked for", marks->owner);
}

static bool is_unwatched(const struct subject *subject, const struct operator_view *view,
                         const struct owner *new_owner)
{
    AUTO_STRINGS struct vec namespaces = { 0 };
    if (!new_owner->report || subject->kind == &kind_lease)
        return false;
    if (!report_covers(new_owner->report, subject->kind) && !operator_follows(view, subject->kind))
        return true;
    return owner_namespaces(new_owner, subject->kind, &namespaces) &&
           !strings_have(&namespaces, or_empty(subject->namespace));
}

static bool unclaimed(const struct subject *subject, const struct operator_view *view,
                      struct diagnosis *ret)
{
    const char *id = subject->marks->desired;
    const struct owner *new_owner = owner_leases_find(&view->owner_leases, id);
    if (view->hidden)
        return conclude(ret, "AwaitingClaim", "check that the desired owner is running",
                        "%s has not claimed it, and its Lease cannot be read", id);
    if (!new_owner)
        return conclude(ret, "DesiredOwnerUnknown",
                        "start that version, or hand the resource to an id that \"baton status\" "
                        "shows as Running",
                        "%s has no Lease and has not claimed it", id);
    if (span_is(report_get(new_owner->report, "watching"), "false"))
        return conclude(ret, "NotWatching",
                        "look in that operator's log: it may be starting, or waiting to be leader",
                        "the operator of %s has no watch open, so %s claims nothing", id, id);
    if (is_unwatched(subject, view, new_owner))
        return conclude(ret, "NoMatchingWatch",
                        "check that version's --resource and --watch-namespace",
                        "%s does not watch this kind in this namespace", id);
    return conclude(ret, "AwaitingClaim",
                    "if this lasts, check that the operator's namespaces and selectors match the "
                    "resource",
                    "%s has not claimed it yet; it does once its operator has a matching watch",
                    id);
}

static bool moving(const struct subject *subject, const struct operator_view *view, int64_t now,
                   struct diagnosis *ret)
{
    const struct ownership_keys *marks = subject->marks;
    const struct owner *owner = owner_leases_find(&view->owner_leases, marks->owner);
    const struct owner *new_owner = owner_leases_find(&view->owner_leases, marks->desired);
    bool owner_lives = operator_id_is_alive(view, marks->owner, now);
    if (subject->terminating && !is_empty(marks->owner) && owner_lives)
        return conclude(ret, "Terminating", "if this lasts, look at its finalizers",
                        "it is being deleted, and stays with %s until it is gone", marks->owner);
    if (!owner_alive(new_owner, now))
        return conclude(ret,
                        owner_liveness(new_owner, now) == OWNER_STOPPED ? "DesiredOwnerStopped"
                                                                        : "DesiredOwnerSilent",
                        "start that version again, or hand the resource to an id that is running",
                        "the desired owner %s %s", marks->desired, describe_down(new_owner, now));
    if (awaits_restart(subject, new_owner, now, ret))
        return true;
    if (!ownership_keys_claimed(marks))
        return unclaimed(subject, view, ret);
    if (is_empty(marks->owner))
        return conclude(ret, "AwaitingLabel", "",
                        "it has no owner label yet; %s has claimed it and labels it next",
                        marks->desired);
    if (!owner_lives)
        return conclude(ret, "TakingOver", "",
                        "its owner %s %s; %s takes over once no write of %s can still land",
                        marks->owner, describe_down(owner, now), marks->desired, marks->owner);
    if (awaits_restart(subject, owner, now, ret) || held_by(subject, owner, NULL, ret))
        return true;
    if (!owner && !view->hidden)
        return conclude(ret, "AwaitingRelease",
                        "an id that speaks the protocol itself is never taken over: if that "
                        "version is gone for good, set the owner label by hand",
                        "%s has claimed it, and waits for %s, which has no Lease, to let go",
                        marks->desired, marks->owner);
    return conclude(ret, "AwaitingRelease", "",
                    "%s has claimed it, and %s lets go once its writes have ended", marks->desired,
                    marks->owner);
}

void diagnose(const struct subject *subject, const struct operator_view *view, int64_t now,
              struct diagnosis *ret)
{
    ret->since[0] = '\0';
    if (ownership_keys_moving(subject->marks))
        moving(subject, view, now, ret);
    else
        at_rest(subject, view, now, ret);
}

void diagnose_controller(const struct subject *subject, const char *controller,
                         struct diagnosis *diagnosis)
{
    struct diagnosis before = *diagnosis;
    AUTO_FREE char *way_out = format("hand off %s instead", controller);
    conclude(diagnosis, before.reason,
             ownership_keys_moving(subject->marks) && !ownership_keys_claimed(subject->marks)
                 ? way_out
                 : before.way_out,
             "%s; it moves with its controller, %s, and never by itself", before.message,
             controller);
}

void diagnose_finalizers(const struct subject *subject, struct span finalizers,
                         struct diagnosis *diagnosis)
{
    AUTO_BUF struct buf names = { 0 };
    for (struct scan it = scan_array(finalizers); subject->terminating && scan_next(&it);) {
        AUTO_FREE char *name = scan_dup(it.value);
        buf_separate(&names, ", ");
        buf_add_text(&names, or_empty(name));
    }
    if (!names.size)
        return;
    struct diagnosis before = *diagnosis;
    if (same(before.reason, "Settled") || same(before.reason, "Terminating"))
        conclude(
            diagnosis, "Terminating",
            "if this lasts, the finalizer may be an earlier version's: do the clean-up that it "
            "stands for, then remove it by hand; Baton never does",
            "it is being deleted, and stays with %s until its finalizers are removed: %s",
            subject->marks->owner, buf_text(&names));
    else
        conclude(diagnosis, before.reason, before.way_out,
                 "%s; its deletion waits for the finalizers %s", before.message, buf_text(&names));
}
