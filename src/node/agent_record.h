/* A NodeUpdate, as the agent reads and writes it. */
#ifndef BATON_NODE_AGENT_RECORD_H
#define BATON_NODE_AGENT_RECORD_H

#include "base/json.h"

enum agent_action { AGENT_WAIT, AGENT_PREPARE, AGENT_UPDATE };
enum agent_finding { FOUND_UNKNOWN, FOUND_CURRENT, FOUND_DUE };
enum agent_step {
    AT_REST,
    AT_PREPARING,
    AT_PREPARED,
    AT_APPLYING,
    AT_REBOOTING,
    AT_REBOOTED,
    AT_FAILED,
};

/* Strings are borrowed. NULL and "" both mean that the field is left out. */
struct agent_status {
    int64_t observed_generation;
    enum agent_finding finding;
    enum agent_step step;
    const char *roll_call, *provider, *boot_id, *current_version, *target_version;
    const char *attempt, *reason, *reboot_from, *updated_from, *message;
};

struct agent_record {
    int64_t generation;
    enum agent_action action;
    const char *attempt, *roll_call;
    struct agent_status status;
};

struct agent_record agent_record_read(const json_t *object);
/* For a merge patch: what is left out is null. */
json_t *agent_status_json(const struct agent_status *status);
bool agent_status_same(const struct agent_status *a, const struct agent_status *b);

#endif
