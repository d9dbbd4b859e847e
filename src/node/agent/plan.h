/* Decides which status the agent writes and which job it runs next. The decision is pure: the same
 * NodeUpdate, memory and time always give the same plan. */
#ifndef BATON_NODE_AGENT_PLAN_H
#define BATON_NODE_AGENT_PLAN_H

#include "base/duration.h"
#include "node/node_update.h"
#include "node/provider/job.h"

/* How long a restarted agent waits before it repeats the reboot command. The host may have stopped
 * the previous agent because it is already shutting down. */
#define REBOOT_AGAIN_DELAY (5 * SECOND)
/* The prefix of status.message after a failed check. The next successful check clears a message
 * with this prefix, and keeps the message of a failed update step. */
#define CHECK_FAILED "cannot check for an update: "

/* The state that an agent process keeps only in memory. A process never outlives a boot. */
struct agent_memory {
    const char *provider, *boot_id;
    int64_t started_at, check_interval;
    bool verifies; /* --verify-command is given */
    enum host_job running;
    struct {
        int64_t ended_at;     /* 0 if no check has ended since the start or the last apply */
        int failures;         /* consecutive failed checks */
        char *recheck_token;  /* the value of spec.rollCall when the last check began */
        char *target_version; /* the spec's target when the last check began */
        bool no_reboot;
        struct host_result result;
    } check;
    /* The last prepare, apply or reboot job that has ended. */
    struct {
        enum host_job job;
        char *attempt;
        struct host_result result;
    } command;
};

struct agent_plan {
    /* The status borrows its strings from the NodeUpdate and the memory. */
    struct node_update_status status;
    /* The job to start. Any job except a check starts only after `status` has been written, even if
     * the status is unchanged. That write has a resourceVersion precondition, so it proves that the
     * controller still allows the job. */
    enum host_job job;
    int64_t wake_at; /* when to decide again; 0 to wait for the next change */
};

struct agent_plan agent_decide(const struct node_update *update, const struct agent_memory *memory,
                               int64_t now);

#endif
