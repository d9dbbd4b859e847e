/* Requests to one repository of an OCI registry, one at a time: logs in, and follows redirects. */
#ifndef BATON_HOSTED_REGISTRY_H
#define BATON_HOSTED_REGISTRY_H

#include "hosted/fetch.h"
#include "hosted/reference.h"
#include "hosted/release.h"

struct registry;

struct registry_options {
    const struct reference *reference;
    const char *docker_config; /* optional */
    bool pushes;
    /* Runs from the loop, once for each request, with the refusal or else the reply, which is
     * FETCH_ANSWERED or FETCH_TOO_LARGE. It may send the next request, or free the registry. */
    void (*done)(const struct fetch_reply *reply, const struct refusal *refusal, void *arg);
    void *arg;
};

/* All its requests share one deadline, which starts now. */
struct registry *registry_new(struct event_base *loop, const struct registry_options *options,
                              struct refusal *refusal);
void registry_free(struct registry *registry); /* accepts NULL */

/* The URL is what registry_location() gave, or else a path below the repository: "blobs/DIGEST".
 * It is copied; the rest must last until `done`. */
void registry_send(struct registry *registry, const struct fetch_request *request);
/* Where the last reply points, to be freed. */
char *registry_location(const struct registry *registry, const struct fetch_reply *reply,
                        struct refusal *refusal);
/* Explains a status in the last reply that the caller has no use for. */
void registry_explain(const struct registry *registry, const struct fetch_reply *reply,
                      struct refusal *refusal);

#endif
