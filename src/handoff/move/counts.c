/* How far a move has come, and what holds it up. */
#include "base/clock.h"
#include "base/text.h"
#include "handoff/move/state.h"

struct move_counts move_counts(const struct move *move)
{
    struct move_counts counts = { .covers = move->covers,
                                  .webhook_down = move->webhook_down,
                                  .trouble = move->trouble };
    VEC_FOREACH (const struct item *, item, &move->items) {
        if (item->gone) {
            counts.covers &= item != move->default_item;
            continue;
        }
        enum item_state state = item_state(item);
        if (!counts.first_failure)
            counts.first_failure = item->failure;
        if (item == move->default_item) {
            counts.default_pending = state == ITEM_PENDING;
            continue;
        }
        counts.total++;
        counts.patched += item->patched;
        counts.done += state == ITEM_DONE;
        counts.pending += state == ITEM_PENDING;
        counts.failed += state == ITEM_FAILED;
    }
    return counts;
}

size_t move_blockers(const struct move *move, bool grouped, struct blocker *ret, size_t room)
{
    size_t count = 0, budget = grouped ? MOVE_DIAGNOSES : room;
    int64_t now = clock_now();
    VEC_FOREACH (const struct item *, item, &move->items) {
        if (item->gone || !item->asked || item_state(item) != ITEM_PENDING)
            continue;
        if (!budget--)
            break;
        struct subject subject = { item->kind, item->namespace, item->name, &item->marks,
                                   item->terminating };
        struct diagnosis why;
        diagnose(&subject, move->view, now, &why);
        size_t at = 0;
        while (at < count && !(grouped && same(ret[at].why.reason, why.reason)))
            at++;
        if (at < count) {
            ret[at].count++;
        } else if (count < room) {
            AUTO_FREE char *title = item_title(item);
            ret[count] = (struct blocker){ .count = 1, .why = why };
            text_copy(ret[count++].name, sizeof ret->name, title);
        }
    }
    return count;
}
