/* Finds the objects in a reply (a single object, a list item, a Table or a watch event), and lets
 * an editor change or omit each. Does no I/O. */
#ifndef BATON_PROXY_ITEMS_H
#define BATON_PROXY_ITEMS_H

#include "base/buf.h"

enum item_event {
    ITEM_BY_NAME, /* the reply to a GET by name or to a write, which cannot be omitted */
    ITEM_LISTED,
    ITEM_ADDED,
    ITEM_MODIFIED,
    ITEM_DELETED,
};

enum item_result {
    ITEM_KEPT,
    ITEM_OMITTED,
    /* The watch event, and every event after it, waits and is offered to the editor again. */
    ITEM_POSTPONED,
};

struct item_editor {
    /* Appends the object as the operator should see it. May change a watch event's type. */
    enum item_result (*edit)(struct buf *out, struct span object, enum item_event *event,
                             void *arg);
    void *arg;
};

/* Both functions append the edited item to `out`, and append nothing unless they return
 * ITEM_KEPT. */
enum item_result items_add_object(struct buf *out, const struct item_editor *editor,
                                  struct span object, enum item_event event);
enum item_result items_add_event(struct buf *out, const struct item_editor *editor,
                                 struct span event);

#endif
