/* Keeps the store up to date. The informer watches each kind at its storage version, which needs no
 * conversion webhook. It adapts when a CRD is created, is deleted or changes its versions. */
#ifndef BATON_SIDECAR_STORE_INFORMER_H
#define BATON_SIDECAR_STORE_INFORMER_H

#include "kube/discovery/discovery.h"
#include "sidecar/store/resources.h"

/* Discovery must already be loaded. The callback `listed` runs when a list completes, or when a
 * kind turns out not to be served. */
struct informer *informer_new(struct kube *kube, struct discovery *discovery, struct store *store,
                              void (*listed)(void *arg), void *arg);
void informer_free(struct informer *informer); /* accepts NULL */

enum kind_state { KIND_PENDING, KIND_NOT_SERVED, KIND_LISTED };
/* A kind that has reached KIND_LISTED stays there through later relists and failed watches. */
enum kind_state informer_kind_state(const struct informer *informer,
                                    const struct managed_kind *kind);
/* Repeats discovery for a kind that is not served. The kind is KIND_PENDING meanwhile. */
void informer_rediscover(struct informer *informer, const struct managed_kind *kind);
/* Moves each watch to its CRD's storage version, if an upgrade has changed that. */
void informer_follow_storage_versions(struct informer *informer);

void informer_relist(struct informer *informer);
/* True if no list is in progress. */
bool informer_listed(const struct informer *informer);
bool informer_all_served(const struct informer *informer);
/* Returns the error of the last list or watch that failed, or "". */
const char *informer_problem(const struct informer *informer);
/* Adds the resourceVersion that each watch has reached to the report's `positions`. Unless `sure`
 * is set, every position is 0. */
void informer_positions(const struct informer *informer, bool sure, json_t *positions);

/* Updates the store from an object in a reply. Other shapes, such as a Table, are ignored. */
void informer_record(struct informer *informer, struct managed_kind *kind, struct span object);
/* Returns the Accept header that makes a reply usable by informer_record(). */
const char *informer_accept(const struct managed_kind *kind);
/* Updates the store from the reply to a GET of the resource. `version_before` is the store's
 * resourceVersion when the GET was sent. Returns false if the GET failed. */
bool informer_record_reply(struct informer *informer, struct resource *resource,
                           int64_t version_before, const struct kube_reply *reply);

#endif
