/* What the files behind move.h share. */
#ifndef BATON_HANDOFF_MOVE_STATE_H
#define BATON_HANDOFF_MOVE_STATE_H

#include "base/map.h"
#include "handoff/move.h"

struct item {
    struct move *move;
    const struct kind *kind;
    char *key; /* as in a report */
    char *namespace, *name, *uid;
    struct marks marks;
    int64_t version;
    struct kube_call *call;
    char *failure; /* "NAME: why"; it ends the item's part in the move */
    unsigned attempts;
    bool asked; /* it needs no patch, or no more */
    bool patched, diverted, terminating, listed, gone;
};

struct move {
    struct kube *kube;
    struct move_request request;
    struct operator_view *view;
    const struct move_handler *handler;
    void *arg;

    struct vec items; /* owns them, the gone too */
    struct map living;
    struct item *default_item;
    bool covers;

    struct vec queue, retries;
    size_t queue_at, in_flight;
    int64_t retry_at, deadline;
    bool offline; /* send nothing until `retry_at` */

    struct watch *resources, *leases;
    bool polls_leases; /* the user may list them, but not watch them */
    int64_t poll_at;
    struct timer *ticker;
    enum { INTAKE_OPEN, INTAKE_LAST_LIST, INTAKE_CLOSED } intake;
    bool default_listed, finished;
    char *trouble;
};

enum item_state { ITEM_PENDING, ITEM_DONE, ITEM_FAILED };

enum item_state item_state(const struct item *item);
/* Its name, as short as the command's scope allows. To be freed. */
char *item_title(const struct item *item);

/* Takes a resource in, and queues its patch if it needs one. */
struct item *move_add(struct move *move, const struct kind *kind, const struct meta *meta);
struct item *move_find(const struct move *move, const struct kind *kind, const struct meta *meta);
PRINTF(3, 4)
void move_remark(const struct move *move, const char *label, const char *template, ...);

#endif
