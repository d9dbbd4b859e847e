#include "sidecar/policy/view.h"

static int64_t newest_version(const struct delivered *delivered)
{
    return MAX(delivered->shown_version, delivered->withheld_version);
}

/* Returns whether the resource was withheld at `version`, or the value of `unknown` if the record
 * does not go back that far. */
static bool was_withheld_at(const struct delivered *delivered, int64_t version, bool unknown)
{
    int64_t shown = delivered->shown_since <= version ? delivered->shown_since : 0;
    int64_t withheld = delivered->withheld_since <= version ? delivered->withheld_since : 0;
    return shown || withheld ? withheld > shown : unknown;
}

static struct item_decision present(const struct item_view *item, const struct delivered *delivered,
                                    bool was_withheld, bool withheld)
{
    struct item_decision decision = { ITEM_KEPT, item->event, .delivered = *delivered };
    decision.marked = withheld && item->view == VIEW_PAUSED;
    if (item->view != VIEW_HIDDEN || item->event == ITEM_BY_NAME)
        return decision;
    if (item->event == ITEM_MODIFIED && withheld != was_withheld)
        decision.event = withheld ? ITEM_DELETED : ITEM_ADDED;
    else if (withheld)
        decision.result = ITEM_OMITTED;
    return decision;
}

static bool may_show(const struct item_view *item, const struct delivered *delivered)
{
    if (!item->owned || item->view == VIEW_VISIBLE)
        return item->owned;
    /* The operator process may still have a teardown queued, which the fence would let through once
     * the resource was shown again. */
    if (delivered->shown_deleted && item->can_restart)
        return false;
    return !delivered->withheld || !item->dependent_withheld;
}

/* Records the ways in which this delivery may mislead the operator process. No later delivery can
 * undo them. */
static void note_misleading(const struct item_view *item, struct item_decision *decision,
                            bool was_in_view)
{
    bool may_hide =
        item->view == VIEW_HIDDEN && item->event != ITEM_DELETED && item->event != ITEM_BY_NAME;
    bool absent = may_hide && (decision->result == ITEM_OMITTED || decision->event == ITEM_DELETED);
    decision->delivered.listed |= may_hide && !absent;
    decision->delivered.marked |= decision->marked;
    decision->delivered.missed |= absent;
    /* When a list lacks a resource that an informer has cached, the informer reports it as
     * deleted. */
    was_in_view |= decision->delivered.listed && item->event == ITEM_LISTED;
    decision->delivered.shown_deleted |= absent && (was_in_view || decision->event == ITEM_DELETED);
}

/* Decides on a resourceVersion that another list or watch of the same process has already passed.
 * The two must agree. */
static struct item_decision repeat(const struct item_view *item, const struct delivered *delivered)
{
    bool withheld = !may_show(item, delivered);
    /* A list that was taken before the gain must not make the resource disappear again. */
    bool stays = item->version == delivered->shown_version || item->view == VIEW_HIDDEN;
    if (item->event != ITEM_LISTED)
        withheld = was_withheld_at(delivered, item->version, withheld);
    else if (stays && !delivered->withheld)
        withheld = false;
    /* After a crash of the sidecar, it is not known whether the DELETED arrived, so it is sent
     * again. */
    bool lost_here = delivered->shown_deleted &&
                     (item->version == delivered->withheld_since || !delivered->withheld_since);
    bool was_withheld = was_withheld_at(delivered, item->version - 1, withheld && !lost_here);
    struct item_decision decision = present(item, delivered, was_withheld, withheld);
    note_misleading(item, &decision, false);
    return decision;
}

static struct item_decision advance(const struct item_view *item, const struct delivered *delivered)
{
    bool withheld = !may_show(item, delivered);
    /* A MODIFIED event with no record means that the sidecar restarted, and that the operator
     * process was shown the resource before that. */
    bool was_in_view = !delivered->withheld && (delivered->shown_version || delivered->gained ||
                                                delivered->listed || item->event == ITEM_MODIFIED);
    if (withheld && was_in_view && item->parent_shown && item->event == ITEM_MODIFIED)
        return (struct item_decision){ ITEM_POSTPONED, item->event, .delivered = *delivered };

    struct item_decision decision = present(item, delivered, delivered->withheld, withheld);
    struct delivered *next = &decision.delivered;
    decision.gained = delivered->withheld && !withheld;
    decision.lost = was_in_view && withheld;
    note_misleading(item, &decision, was_in_view);
    if (withheld != delivered->withheld || !newest_version(delivered))
        *(withheld ? &next->withheld_since : &next->shown_since) = item->version;
    *(withheld ? &next->withheld_version : &next->shown_version) = item->version;
    next->withheld = withheld;
    next->gained |= decision.gained;
    return decision;
}

struct item_decision decide_item(const struct item_view *item)
{
    struct delivered fresh = { .uid_hash = item->uid_hash };
    bool same_object = item->delivered.uid_hash == item->uid_hash;
    bool newer = item->version > newest_version(&item->delivered);
    const struct delivered *delivered = same_object ? &item->delivered : &fresh;
    struct item_decision decision;
    if (item->event == ITEM_DELETED) {
        /* A real deletion goes to every operator that had the resource in view, and to the owner,
         * which cleans up. */
        bool hidden = item->view == VIEW_HIDDEN;
        decision =
            present(item, delivered, false, !item->owned && (!hidden || delivered->withheld));
    } else if (item->event == ITEM_BY_NAME) {
        decision = present(item, delivered, false, !may_show(item, delivered));
        note_misleading(item, &decision, false);
    } else {
        decision = newer ? advance(item, delivered) : repeat(item, delivered);
    }
    /* A late event about an earlier resource of this name leaves the record as it is. */
    if (!same_object && !newer)
        decision.delivered = item->delivered;
    return decision;
}
