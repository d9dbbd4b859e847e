/* The proxy that a previewed operator talks to. It sends each write as a dry run, keeps the result
 * in an overlay, and shows that overlay in reads and watches.
 *
 * `settings` is a JSON object, because in a pod the engine runs in another process:
 *
 *   profile, keyPrefix   the operator's profile document, and the prefix of the ownership keys
 *   localApis            the apiVersions that the API server serves itself
 *   newKinds             [{group, version, plural, kind, namespaced}]: CRDs that are not installed
 *   changedCrds          the names of the installed CRDs that the new version changes
 *   defaults             by CRD name and version: the new schema_defaults(), where they differ
 *   rules                the RBAC rules of the manifest's roles
 *   objects              [{resource, object}]: the new version's configuration, from its manifest
 *   quietPeriod, startTimeout, timeout   in milliseconds
 */
#ifndef BATON_PREVIEW_ENGINE_ENGINE_H
#define BATON_PREVIEW_ENGINE_ENGINE_H

#include "base/json.h"
#include "kube/discovery/discovery.h"
#include "preview/engine/activity.h"
#include "proxy/server.h"

/* In a pod, the guard POSTs each sample to this path of the proxy, as {"cpu", "blocked"}. */
#define ACTIVITY_PATH "/baton/activity"

struct engine;

/* `discovery` must be loaded. It and `proxy` are borrowed. */
struct engine *engine_start(struct kube *kube, const struct discovery *discovery, json_t *settings,
                            const struct proxy_options *proxy, struct error *err);
void engine_stop(struct engine *engine); /* accepts NULL */
const struct server *engine_server(const struct engine *engine);

/* Takes a sample of the operator's activity. The first sample starts the timeouts. */
void engine_sample(struct engine *engine, const struct activity_sample *sample);
/* Advances the preview, and must be called a few times a second. Returns {"resources", "written",
 * "idle" (milliseconds), "done"}. */
json_t *engine_poll(struct engine *engine);
/* Ends the preview with a failure, unless it is done already. */
void engine_abort(struct engine *engine, const char *failure);
/* Returns preview_result(), with "notes" and any "failure". */
json_t *engine_result(const struct engine *engine);

#endif
