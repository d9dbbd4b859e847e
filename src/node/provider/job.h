/* The jobs that a provider runs on a host, and their results. */
#ifndef BATON_NODE_PROVIDER_JOB_H
#define BATON_NODE_PROVIDER_JOB_H

#include <stdbool.h>

/* An agent that is restarted during a job runs the job again, so each must be safe to repeat. */
enum host_job {
    HOST_IDLE,    /* No job runs. */
    HOST_CHECK,   /* Find out whether an update is due. */
    HOST_PREPARE, /* Do the work that does not disturb pods, such as a download, before the drain.
                   */
    HOST_APPLY,   /* Install the update, after the drain. */
    HOST_REBOOT,  /* Ask the host to reboot. */
    HOST_JOBS
};

#define HOST_VERSION_SIZE 129

struct host_result {
    char failure[1024]; /* why the job failed; "" if it succeeded */
    bool due;           /* A check has found an update. */
    /* The version that the host runs, and the version of the update. Each is "" if unknown. */
    char current[HOST_VERSION_SIZE], target[HOST_VERSION_SIZE];
};

#endif
