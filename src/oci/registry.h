/* A client for one repository of an OCI registry. It sends one request at a time, logs in, and
 * follows redirects. */
#ifndef BATON_OCI_REGISTRY_H
#define BATON_OCI_REGISTRY_H

#include "oci/reference.h"
#include "oci/refusal.h"
#include "runtime/fetch.h"

struct registry;

struct registry_options {
    const struct reference *reference;
    const char *docker_config; /* This is the text of Docker's config.json, or NULL. */
    bool pushes;
    /* This runs from the loop, once for each request, with either a refusal or a reply. A reply's
     * outcome is FETCH_ANSWERED or FETCH_TOO_LARGE. The callback may send the next request or free
     * the registry. */
    void (*done)(const struct fetch_reply *reply, const struct refusal *refusal, void *arg);
    void *arg;
};

/* Creates a client. All of the client's requests share one deadline, which starts now. */
struct registry *registry_new(struct event_base *loop, const struct registry_options *options,
                              struct refusal *refusal);
void registry_free(struct registry *registry); /* accepts NULL */

/* Sends a request. Its URL is a result of registry_location(), or a path below the repository such
 * as "blobs/DIGEST". The URL is copied, but all else that the request points to must stay valid
 * until `done` runs. */
void registry_send(struct registry *registry, const struct fetch_request *request);
/* Returns the absolute URL in the last reply's Location header. The caller frees the URL. */
char *registry_location(const struct registry *registry, const struct fetch_reply *reply,
                        struct refusal *refusal);
/* Fills in the refusal for a last reply whose HTTP status the caller did not expect. */
void registry_explain(const struct registry *registry, const struct fetch_reply *reply,
                      struct refusal *refusal);

#endif
