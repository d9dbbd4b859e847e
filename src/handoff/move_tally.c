/* How far a move has come, and what holds it up. */
#include "base/clock.h"
#include "base/text.h"
#include "handoff/move_state.h"

struct move_tally move_tally(const struct move *move)
{
    struct move_tally tally = { .covers = move->covers, .trouble = move->trouble };
    VEC_FOREACH (const struct item *, item, &move->items) {
        if (item->gone) {
            tally.covers &= item != move->default_item;
            continue;
        }
        enum item_state state = item_state(item);
        if (!tally.first_failure)
            tally.first_failure = item->failure;
        if (item == move->default_item) {
            tally.default_pending = state == ITEM_PENDING;
            continue;
        }
        tally.total++;
        tally.patched += item->patched;
        tally.done += state == ITEM_DONE;
        tally.pending += state == ITEM_PENDING;
        tally.failed += state == ITEM_FAILED;
    }
    return tally;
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
