/* What the files of the engine share.
 *
 *   engine.c       starts and stops the engine, and dispatches each request
 *   requests.c     records which requests count as activity
 *   completion.c   decides when the operator has finished
 *   forward.c      requests that are passed on unchanged
 *   new_kinds.c    adds the CRDs that are not installed to discovery
 *   reads.c        reads of one object
 *   lists.c        lists and watches
 *   write.h        writes; it lists its own files
 *   present.c      how an object is shown to the operator
 */
#ifndef BATON_PREVIEW_ENGINE_STATE_H
#define BATON_PREVIEW_ENGINE_STATE_H

#include "handoff/handoff.h"
#include "preview/engine/engine.h"
#include "preview/model/overlay.h"
#include "preview/model/resources.h"

/* A made-up resource that is shown to the operator once it seems to have finished. A write that
 * mentions it proves that the operator is reconciling this kind, and has reached the end of its
 * work queue. */
struct test_resource {
    char name[32]; /* "" until it is shown */
    bool answered;
};

struct engine {
    struct kube *kube;
    const struct discovery *discovery;
    json_t *settings;
    struct profile profile;
    struct keys keys;
    struct server *server;
    struct overlay overlay;
    struct previewed_resources resources;
    struct vec watches; /* the open watches; see lists.c */
    struct vec notes;   /* sentences for the user */
    char *problem;      /* what was in the operator's way, if it concerns no single resource */
    bool has_changes;   /* the operator has changed more than a status */

    /* The fields below belong to requests.c and completion.c. */
    struct test_resource tests[PROFILE_MAX_KINDS];
    json_t *seen_requests; /* its keys are digests */
    size_t new_in_flight;  /* unanswered requests that the operator had not sent before */
    size_t repeated_reads; /* since the last activity */
    char *last_activity;
    int64_t started_at, active_at, sampled_at;
    struct activity_sample first_sample, last_sample;
    char *failure;
    bool done;
};

/* requests.c */

/* Counts a request as activity until request_end(), unless the operator has sent it before. Returns
 * whether it is new, which request_end() must be given. */
bool request_begin(struct engine *engine, const struct exchange *exchange);
void request_end(struct engine *engine, bool is_new);
/* Restarts the quiet period. The text says what the operator did, such as "changed pods a/b". */
void note_activity(struct engine *engine, const char *template, ...) PRINTF(2, 3);
/* Returns true, and records the answer, if the write mentions a test resource. */
bool answers_test_resource(struct engine *engine, const struct exchange *exchange);

/* forward.c */

void serve_forwarded(struct engine *engine, struct exchange *exchange);

/* new_kinds.c */

/* Returns the entry of newKinds for the request's kind, or NULL. */
const json_t *new_kind_of(const struct engine *engine, const struct route *route);
/* Answers a discovery request that needs the new kinds added. Returns false for any other. */
bool serve_discovery(struct engine *engine, struct exchange *exchange);

/* present.c */

/* Appends an object that came from the API server as the new version would see it. With
 * `is_stored`, a resource of the operator is also recorded as shown. */
void present_object(struct engine *engine, struct buf *out, const struct route *route,
                    struct span object, bool is_stored);
/* True if the request asks only for metadata. */
bool wants_metadata(const struct exchange *exchange);
void buf_add_metadata_only(struct buf *out, struct span object);
/* These answer the operator, and free the exchange. */
void reply_object(struct exchange *exchange, int status, struct span object);
void reply_not_found(struct exchange *exchange, const char *name);
void reply_failure(struct exchange *exchange, const struct kube_reply *reply);
/* Records a failed read as a problem, unless it only says that the object does not exist. */
void note_failed_read(struct engine *engine, const struct route *route,
                      const struct kube_reply *reply);
/* Sends a GET for JSON with the operator's impersonation, as the exchange's call. */
void exchange_get(struct exchange *exchange, const char *path, const struct kube_handler *handler,
                  void *arg);
/* Returns the namespace of the request's object, or NULL if its kind is cluster-scoped. */
const char *route_namespace(const struct route *route);

/* reads.c */

void serve_get(struct engine *engine, struct exchange *exchange);
/* True for a Lease that belongs to no resource, and so is taken to be for leader election. */
bool is_election_lease(const struct engine *engine, const char *resource, struct span object);

/* lists.c */

void serve_list(struct engine *engine, struct exchange *exchange);
/* True if the object matches the namespace, name and selectors of a list, watch or
 * deletecollection. */
bool route_selects(const struct route *route, struct span object);
/* Returns the path that lists what the request selects, all at once. The caller frees it. */
char *route_list_path(const struct route *route);
/* Sends the entry's latest change to the open watches. `before` is the object as the operator saw
 * it until now, or is absent. */
void publish_change(struct engine *engine, const struct overlay_entry *entry, struct span before);

#endif
