/* The state of one preview in the command's process. */
#ifndef BATON_PREVIEW_RUN_RUN_H
#define BATON_PREVIEW_RUN_RUN_H

#include "preview/preview.h"

struct event;

struct preview {
    struct kube *kube;
    const struct discovery *discovery;
    const struct preview_options *options;
    const char *namespace;              /* the operator's */
    const json_t *workload, *container; /* NULL for a local program */
    struct profile profile;
    json_t *settings; /* see engine.h */
    struct vec notes;
    struct event *signals[3];
    bool interrupted;
};

/* progress.c */

/* From now on SIGINT, SIGTERM and SIGHUP set `interrupted`, so that the preview can clean up. */
void preview_catch_signals(struct preview *preview);
void preview_release_signals(struct preview *preview);
/* Reports progress, and runs the loop for a moment. Fails if a signal has arrived. */
int preview_tick(struct preview *preview, const char *step, const json_t *state, struct error *err);

/* settings.c */

/* Builds the engine's settings. `live_crds` has the installed CRDs of the manifest, by name. */
json_t *preview_settings(const struct preview *preview, const json_t *live_crds, struct error *err);

/* local.c and pod.c: each returns engine_result(), with a "failure" if there was one. */

json_t *preview_locally(struct preview *preview, struct error *err);
json_t *preview_in_pod(struct preview *preview, struct error *err);

#endif
