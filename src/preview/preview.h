/* `baton preview`: runs a new version of an operator so that it can change nothing, and reports
 * what it would do to each resource.
 *
 *   model/    the overlay, diffs and verdicts; pure
 *   engine/   the proxy that the operator talks to
 *   crd/      the comparison of the new CRDs with the installed ones
 *   run/      running the operator in isolation, as a local program or as a pod
 */
#ifndef BATON_PREVIEW_PREVIEW_H
#define BATON_PREVIEW_PREVIEW_H

#include "preview/model/summary.h"
#include "preview/model/verdict.h"
#include "profile/profile.h"

/* Everything is borrowed. Strings are NULL if their flag was not given. */
struct preview_options {
    struct profile_flags rules;
    const char *key_prefix, *image, *workload, *container;
    json_t *manifest;          /* an array of the manifest's objects; may be empty */
    const struct vec *command; /* a local program and its arguments; empty to run a pod */
    bool crds_only;
    int64_t quiet_period, start_timeout, timeout;
    /* Runs a few times a second. `state` is the result of engine_poll(), or NULL. */
    void (*progress)(const char *step, const json_t *state, void *arg);
    void *arg;
};

/* Runs the loop until the preview has ended and all that it started is gone, also after a signal.
 * Returns the result that docs/preview.md describes. If the operator ran but did not finish, the
 * result has a "failure". */
json_t *preview_run(struct kube *kube, const struct discovery *discovery,
                    const struct preview_options *options, struct error *err);

/* The rest runs in the pods of a preview. */

/* Serves the engine to the operator's pod, until the command has stopped asking for its state. */
int preview_proxy_run(const char *settings_file, const char *pod_ip, struct error *err);
/* With `check`, fails unless this pod's NetworkPolicy is seen to work. Otherwise it sends samples
 * of the pod's activity to the proxy, until the pod is deleted. */
int preview_guard_run(const char *kubeconfig, const char *proxy_ip, bool check, struct error *err);

#endif
