/* Previews a version for the controller. `baton preview` waits for each answer, so it runs as a
 * child process. */
#ifndef BATON_MANAGED_CONTROLLER_PREVIEWS_H
#define BATON_MANAGED_CONTROLLER_PREVIEWS_H

#include "managed/model/spec.h"
#include "runtime/part.h"

/* A zeroed struct has no preview. */
struct preview_job {
    struct task *task;
    char *id; /* the version that is, or was, previewed */
    struct process *process;
    int manifest, profile; /* files in memory, which the child reads */
    json_t *result;        /* NULL while the preview runs */
};

/* Starts a preview of the version in `record`, unless the job has that version already. */
void preview_job_ensure(struct preview_job *job, struct task *task, const struct managed_spec *spec,
                        const json_t *record);
/* Forgets the result. A preview that still runs is killed, and Kubernetes deletes its pods. */
void preview_job_stop(struct preview_job *job);

#endif
