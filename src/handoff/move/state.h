/* What the files behind move.h share. */
#ifndef BATON_HANDOFF_MOVE_STATE_H
#define BATON_HANDOFF_MOVE_STATE_H

#include "base/map.h"
#include "handoff/lease_watch.h"
#include "handoff/move/move.h"

struct item {
    struct move *move;
    const struct kind *kind;
    char *key;        /* in the form of report_name() */
    const char *name; /* points into `key` */
    char *namespace, *uid;
    struct ownership_keys marks;
    int64_t version;
    struct kube_call *call;
    char *failure; /* "NAME: why"; a failed item takes no further part in the move */
    unsigned attempts;
    bool asked; /* the item needs no further patch */
    bool patched, overridden, terminating, gone;
};

struct move {
    struct kube *kube;
    struct move_request request;
    struct operator_view *view;
    const struct move_handler *handler;
    void *arg;

    struct vec items; /* owns the items, deleted ones included */
    struct map living;
    struct item *default_item;
    bool covers;

    struct vec queue, retries;
    size_t queue_at, in_flight;
    int64_t retry_at, deadline;
    bool offline; /* send nothing until `retry_at` */

    struct cache *resources;
    struct lease_watch leases;
    bool polls_leases; /* the user may list the Leases, but not watch them */
    int64_t poll_at;
    struct timer *ticker;
    enum { INTAKE_OPEN, INTAKE_LAST_LIST, INTAKE_CLOSED } intake;
    bool finished, webhook_down;
    char *trouble;
};

enum item_state { ITEM_PENDING, ITEM_DONE, ITEM_FAILED };

enum item_state item_state(const struct item *item);
/* True if the desired owner of the move owns the item. */
bool item_has_arrived(const struct item *item);
/* Returns the item's name, as short as the command's scope allows. The caller frees it. */
char *item_title(const struct item *item);

/* Adds a resource to the move, and queues its patch if it needs one. */
struct item *move_add(struct move *move, const struct kind *kind, const struct meta *meta);
struct item *move_find(const struct move *move, const struct kind *kind, const struct meta *meta);
PRINTF(3, 4)
void move_remark(const struct move *move, const char *label, const char *template, ...);

#endif
