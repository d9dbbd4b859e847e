/* Lists a collection in pages and then follows it, through bookmarks, expiry, restarts and dead
 * connections. It keeps no objects: the caller picks what it needs out of each one's JSON text. */
#ifndef BATON_KUBE_WATCH_H
#define BATON_KUBE_WATCH_H

#include "kube/client.h"
#include "kube/kind.h"

struct watch;

/* Copied by watch_start(). NULL strings mean "all". */
struct watch_options {
    const struct kind *kind;
    const char *namespace, *label_selector, *field_selector;
    bool metadata_only;
    bool list_only; /* stop after `list_end` */
    /* The server is asked to end each watch after between this and twice this, and one that is
     * still open a little later counts as dead. 0: five minutes. */
    int64_t period_ms;
    /* Optional. Of the watches that share this, only a few list at a time, so that a watch of every
     * kind does not swamp the server. It starts empty, and must outlive them. */
    struct vec *line;
};

/* All but `object` are optional. None runs before watch_start() returns, and each may stop or
 * relist this or any other watch. */
struct watch_handler {
    /* A consistent list begins. It may begin again without having ended. */
    void (*list_begin)(void *arg);
    /* An item of that list, or a later change. `gone`: deleted, or no longer selected. */
    void (*object)(struct span object, bool gone, void *arg);
    /* What was not passed since `list_begin` does not exist. */
    void (*list_end)(void *arg);
    /* A list or a watch failed, and will be tried again. */
    void (*failed)(const struct error *err, void *arg);
    /* After that, it watches again where it was, with no list. */
    void (*resumed)(void *arg);
};

struct watch *watch_start(struct kube *kube, const struct watch_options *options,
                          const struct watch_handler *handler, void *arg);
/* Drops what is under way and lists again now. */
void watch_relist(struct watch *watch);
/* Cuts a back-off short, for a caller who knows that the server is back. */
void watch_retry(struct watch *watch);
/* The resourceVersion up to which every change has been passed; "" until a list has ended. */
const char *watch_position(const struct watch *watch);
/* When the latest list was asked for, by clock_now(). What was learned elsewhere since may be newer
 * than the list. */
int64_t watch_list_asked_at(const struct watch *watch);
/* Whether it has listed, and its last attempt to list or watch did not fail. */
bool watch_current(const struct watch *watch);
void watch_stop(struct watch *watch); /* accepts NULL */

/* One paged list, running the loop until it ends or first fails. `failed` is not used. */
int watch_list(struct kube *kube, const struct watch_options *options,
               const struct watch_handler *handler, void *arg, struct error *err);

#endif
