/* Keeps the store up to date. The informer watches each kind at its profile's version, or else at
 * its storage version, which needs no conversion webhook. It adapts when a CRD is created, is
 * deleted or changes its versions. */
#ifndef BATON_SIDECAR_STORE_INFORMER_H
#define BATON_SIDECAR_STORE_INFORMER_H

#include "kube/discovery/discovery.h"
#include "sidecar/store/resources.h"

struct informer_handler {
    void (*listed)(void *arg); /* a list has completed, or a kind has turned out not to be served */
    void (*checked)(void *arg); /* informer_is_checking() has become false for a kind */
};

/* Discovery must already be loaded. */
struct informer *informer_new(struct kube *kube, struct discovery *discovery, struct store *store,
                              const struct informer_handler *handler, void *arg);
void informer_free(struct informer *informer); /* accepts NULL */

enum kind_state { KIND_PENDING, KIND_NOT_SERVED, KIND_LISTED };
/* A kind that has reached KIND_LISTED stays there through later relists and failed watches. */
enum kind_state informer_kind_state(const struct informer *informer,
                                    const struct managed_kind *kind);
/* Repeats discovery for a kind that is not served. The kind is KIND_PENDING meanwhile. */
void informer_rediscover(struct informer *informer, const struct managed_kind *kind);
/* Looks up each kind's storage version again, because an upgrade may have changed it. */
void informer_check_storage_versions(struct informer *informer);
/* True until that lookup has ended. No resource of the kind may be patched meanwhile. */
bool informer_is_checking(const struct informer *informer, const struct managed_kind *kind);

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
