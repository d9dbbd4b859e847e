/* What the agent writes and runs next. Pure: the same record, memory and time give the same plan.
 */
#ifndef BATON_NODE_AGENT_PLAN_H
#define BATON_NODE_AGENT_PLAN_H

#include "base/duration.h"
#include "node/agent_record.h"

/* A host that has just ended the agent may be shutting down already. */
#define REBOOT_AGAIN_DELAY (5 * SECOND)
/* Tells a check's message, which the next check clears, from a step's. */
#define CHECK_FAILED "cannot check for an update: "

enum host_job { HOST_IDLE, HOST_CHECK, HOST_PREPARE, HOST_APPLY, HOST_REBOOT, HOST_JOBS };

#define HOST_VERSION_SIZE 129

/* How a job ended. Its strings are "" where there is nothing to say. */
struct host_result {
    char failure[1024];
    bool due;
    char current[HOST_VERSION_SIZE], target[HOST_VERSION_SIZE];
};

/* What one process knows. A process lives within one boot. */
struct agent_memory {
    const char *provider, *boot_id;
    int64_t started_at, check_interval;
    enum host_job running;
    struct {
        int64_t ended_at; /* 0: none has */
        int failures;     /* in a row */
        char *roll_call;  /* the spec's when it began */
        struct host_result result;
    } check;
    /* The last other job that has ended. */
    struct {
        enum host_job job;
        char *attempt;
        struct host_result result;
    } command;
};

struct agent_plan {
    struct agent_status status; /* borrows from the record and the memory */
    /* Any job but a check starts only once `status` has been written, even if it is unchanged, on
     * the condition that the record is still the one planned from. */
    enum host_job job;
    int64_t wake_at; /* 0: on the next change */
};

struct agent_plan agent_decide(const struct agent_record *record, const struct agent_memory *memory,
                               int64_t now);

#endif
