/* The rule by which a store of objects takes in a fresh list.
 *
 * A list overrules whatever the store received before the list was requested, regardless of
 * resourceVersions, because those go back when etcd is restored from a backup. Whatever the store
 * received later, such as the reply to a write, may be newer than the list and is kept.
 *
 * The store stamps each entry with clock_now() whenever it receives the object. Listed objects get
 * a new stamp too, so an entry that still has an old stamp when the list ends was deleted. So was
 * one that the list lacks although the list is newer than the entry's resourceVersion. */
#ifndef BATON_KUBE_INFORMER_RELIST_H
#define BATON_KUBE_INFORMER_RELIST_H

#include "kube/informer/watch.h"

struct relist {
    bool pending;         /* a list is wanted or under way */
    int64_t requested_at; /* when the latest list that has begun was requested */
    int64_t version;      /* of the last list that has ended */
};

/* Makes the watch list again, and marks the list as pending. */
void relist_request(struct relist *relist, struct watch *watch);
/* Call these from the watch's `list_begin` and `list_end`. */
void relist_begin(struct relist *relist, const struct watch *watch);
void relist_end(struct relist *relist, const struct watch *watch);

/* True if the object that the watch is delivering replaces an entry with the stamp `received_at`,
 * whatever their resourceVersions. */
bool relist_overrules(const struct relist *relist, int64_t received_at);
/* For use after relist_end(). True if an entry must be deleted. `listed` says whether the watch
 * delivered it while the list was pending. */
bool relist_omitted(const struct relist *relist, int64_t received_at, int64_t version, bool listed);

#endif
