/* The name and the state of one resource in a move. */
#include "base/text.h"
#include "handoff/move/state.h"

char *item_title(const struct item *item)
{
    const struct move *move = item->move;
    if (item == move->default_item)
        return format("the default owner (Lease %s)", item->name);
    if (item->kind != move->request.kind)
        return xstrdup(item->key);
    return object_key(move->request.namespace ? NULL : item->namespace, item->name);
}

bool item_has_arrived(const struct item *item)
{
    return same(item->marks.owner, item->move->request.to) && !ownership_keys_moving(&item->marks);
}

enum item_state item_state(const struct item *item)
{
    if (item->failure)
        return ITEM_FAILED;
    if (!item->asked)
        return ITEM_PENDING;
    return !item->move->request.wait || item_has_arrived(item) ? ITEM_DONE : ITEM_PENDING;
}
