#include "handoff/diagnosis.h"

#include "base/text.h"

/* Always true, for the checks below to return. */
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

static const char *downfall(const struct owner *owner, int64_t now)
{
    return owner_liveness(owner, now) == OWNER_STOPPED ? "has stopped"
                                                       : "no longer renews its Lease";
}

static bool is_shared(const struct operator_view *view)
{
    VEC_FOREACH (const struct owner *, owner, &view->roster.owners)
        if (scan_equals(report_get(owner->report, "unowned"), "shared"))
            return true;
    return !view->roster.owners.count && keys_share_unowned(&view->keys);
}

static bool unlabelled(const struct operator_view *view, int64_t now, struct diagnosis *ret)
{
    const char *way_out = "give it an owner with \"baton handoff --to ID\"";
    const char *id = view->default_marks.owner;
    const struct owner *heir = roster_find(&view->roster, id);
    if (is_shared(view))
        return conclude(ret, "Unlabelled", way_out,
                        "it has no owner label, so every version reconciles it");
    if (is_empty(id))
        return conclude(ret, "Unlabelled", way_out,
                        "it has no owner label, and no default owner is known that would adopt it");
    if (!owner_alive(heir, now))
        return conclude(ret, "Unlabelled", way_out,
                        "it has no owner label, and the default owner %s %s", id,
                        downfall(heir, now));
    return conclude(ret, "Unlabelled", way_out,
                    "it has no owner label yet; the default owner %s adopts it once its operator "
                    "has a watch open that matches it",
                    id);
}

static bool at_rest(const struct marks *marks, const struct operator_view *view, int64_t now,
                    struct diagnosis *ret)
{
    const struct owner *owner = roster_find(&view->roster, marks->owner);
    if (is_empty(marks->owner))
        return unlabelled(view, now, ret);
    if (!owner_alive(owner, now))
        return conclude(ret, "OwnerDown",
                        "start the owner again, or hand the resource to an id that is running",
                        "nothing reconciles it: its owner %s %s", marks->owner,
                        downfall(owner, now));
    return conclude(ret, "Settled", "", "%s owns it, and no move is asked for", marks->owner);
}

static bool is_out_of_sight(const struct subject *subject, const struct operator_view *view,
                            const struct owner *heir)
{
    AUTO_STRINGS struct vec namespaces = { 0 };
    if (!heir->report || subject->kind == &kind_lease)
        return false;
    if (!report_covers(heir->report, subject->kind) && !operator_follows(view, subject->kind))
        return true;
    return owner_namespaces(heir, subject->kind, &namespaces) &&
           !strings_have(&namespaces, or_empty(subject->namespace));
}

static bool unclaimed(const struct subject *subject, const struct operator_view *view,
                      struct diagnosis *ret)
{
    const char *id = subject->marks->desired;
    const struct owner *heir = roster_find(&view->roster, id);
    if (view->hidden)
        return conclude(ret, "AwaitingClaim", "check that the desired owner is running",
                        "%s has not claimed it, and its Lease cannot be read", id);
    if (!heir)
        return conclude(ret, "DesiredOwnerUnknown",
                        "start that version, or hand the resource to an id that \"baton status\" "
                        "shows as Running",
                        "%s has no Lease and has not claimed it", id);
    if (span_is(report_get(heir->report, "watching"), "false"))
        return conclude(ret, "NotWatching",
                        "look in that operator's log: it may be starting, or waiting to be leader",
                        "the operator of %s has no watch open, so %s claims nothing", id, id);
    if (is_out_of_sight(subject, view, heir))
        return conclude(ret, "NoMatchingWatch",
                        "check that version's --resource and --watch-namespace",
                        "%s does not watch this kind in this namespace", id);
    return conclude(ret, "AwaitingClaim",
                    "if this lasts, check that the operator's namespaces and selectors match the "
                    "resource",
                    "%s has not claimed it yet; it does once its operator has a matching watch",
                    id);
}

static bool held_by(const struct subject *subject, const struct owner *owner, struct diagnosis *ret)
{
    if (!owner)
        return false;
    AUTO_FREE char *resource = report_name(subject->kind, subject->namespace, subject->name);
    struct span entry = report_entry(owner->report, "waits", resource);
    AUTO_FREE char *reason = scan_dup(scan_get(entry, "reason"));
    AUTO_FREE char *message = scan_dup(scan_get(entry, "message"));
    if (is_empty(reason))
        return false;
    scan_copy(scan_get(entry, "since"), ret->since, sizeof ret->since);
    const char *way_out =
        same(reason, "ReleaseRefused")
            ? "mend what refuses the change of label, most often an admission webhook; or call the "
              "move off by handing the resource back to its owner"
            : "wait, as the owner lets go at its deadline; or call the move off by handing the "
              "resource back to it";
    return conclude(ret, reason, way_out, "%s is holding it: %s", owner->id,
                    is_empty(message) ? reason : message);
}

static bool moving(const struct subject *subject, const struct operator_view *view, int64_t now,
                   struct diagnosis *ret)
{
    const struct marks *marks = subject->marks;
    const struct owner *owner = roster_find(&view->roster, marks->owner);
    const struct owner *heir = roster_find(&view->roster, marks->desired);
    if (subject->terminating && !is_empty(marks->owner) && owner_alive(owner, now))
        return conclude(ret, "Terminating", "if this lasts, look at its finalizers",
                        "it is being deleted, and stays with %s until it is gone", marks->owner);
    if (!owner_alive(heir, now))
        return conclude(ret,
                        owner_liveness(heir, now) == OWNER_STOPPED ? "DesiredOwnerStopped"
                                                                   : "DesiredOwnerSilent",
                        "start that version again, or hand the resource to an id that is running",
                        "the desired owner %s %s", marks->desired, downfall(heir, now));
    if (!marks_claimed(marks))
        return unclaimed(subject, view, ret);
    if (is_empty(marks->owner))
        return conclude(ret, "AwaitingLabel", "",
                        "it has no owner label yet; %s has claimed it and labels it next",
                        marks->desired);
    if (!owner_alive(owner, now))
        return conclude(ret, "TakingOver", "",
                        "its owner %s %s; %s takes over once no write of %s can still land",
                        marks->owner, downfall(owner, now), marks->desired, marks->owner);
    if (held_by(subject, owner, ret))
        return true;
    if (!owner && !view->hidden)
        return conclude(ret, "AwaitingRelease",
                        "an id without a Lease is never taken over: if that version is gone for "
                        "good, set the owner label by hand",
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
    if (marks_moving(subject->marks))
        moving(subject, view, now, ret);
    else
        at_rest(subject->marks, view, now, ret);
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
