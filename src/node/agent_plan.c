#include "node/agent_plan.h"

#include "base/text.h"

/* A failed check is tried again after a second, and then half as often each time. */
#define MAX_DOUBLINGS 12
/* The node is cordoned until the check after a reboot succeeds. */
#define MAX_VERIFY_DELAY (15 * SECOND)

struct pass {
    const struct agent_record *record;
    const struct agent_memory *memory;
    int64_t now;
    struct agent_plan plan;
};

/* Whether the spec still wants the attempt that the status is of. */
static bool wanted(const struct pass *pass)
{
    return pass->record->action != AGENT_WAIT && !is_empty(pass->record->attempt) &&
           same(pass->record->attempt, pass->plan.status.attempt);
}

/* How this attempt's job ended, or NULL if this process has not seen it end. */
static const struct host_result *result_of(const struct pass *pass, enum host_job job)
{
    const struct agent_memory *memory = pass->memory;
    return memory->command.job == job && same(memory->command.attempt, pass->plan.status.attempt)
               ? &memory->command.result
               : NULL;
}

static void reset_attempt(struct agent_status *status, const char *attempt, enum agent_step step)
{
    status->attempt = attempt;
    status->step = step;
    status->reason = status->reboot_from = status->updated_from = status->message = NULL;
}

static void end_attempt(struct agent_status *status, const char *reason, const char *message)
{
    status->step = AT_FAILED;
    status->reason = reason;
    status->message = message;
}

static void notice_new_boot(struct agent_status *status)
{
    status->finding = FOUND_UNKNOWN;
    status->current_version = status->target_version = NULL;
    /* What was prepared may have been in memory, as Bottlerocket's state is. */
    if (status->step == AT_PREPARING || status->step == AT_PREPARED)
        reset_attempt(status, NULL, AT_REST);
}

static void record_command(struct pass *pass)
{
    struct agent_status *status = &pass->plan.status;
    const struct host_result *result;
    if (status->step == AT_PREPARING && (result = result_of(pass, HOST_PREPARE))) {
        status->step = AT_PREPARED;
        if (*result->current)
            status->current_version = result->current;
        if (*result->failure)
            end_attempt(status, "PrepareFailed", result->failure);
    } else if (status->step == AT_PREPARING && !wanted(pass)) {
        reset_attempt(status, NULL, AT_REST);
    } else if (status->step == AT_APPLYING && (result = result_of(pass, HOST_APPLY))) {
        if (*result->failure)
            end_attempt(status, "ApplyFailed", result->failure);
    } else if (status->step == AT_REBOOTING && (result = result_of(pass, HOST_REBOOT))) {
        /* The host may be going down all the same, so the attempt goes on. */
        if (*result->failure)
            status->message = result->failure;
    }
}

static void record_check(struct pass *pass)
{
    struct agent_status *status = &pass->plan.status;
    const struct host_result *result = &pass->memory->check.result;
    if (!pass->memory->check.ended_at)
        return;
    status->roll_call = pass->memory->check.roll_call;
    if (*result->current)
        status->current_version = result->current;
    if (*result->failure) {
        status->finding = FOUND_UNKNOWN;
        status->target_version = NULL;
        /* The controller has yet to read why the attempt failed. */
        if (status->step != AT_FAILED || !wanted(pass))
            status->message = result->failure;
        return;
    }
    status->finding = result->due ? FOUND_DUE : FOUND_CURRENT;
    status->target_version = result->target;
    if (after_prefix(status->message, CHECK_FAILED))
        status->message = NULL;
}

/* Returns whether a check starts. */
static bool plan_check(struct pass *pass, int64_t max_retry_delay)
{
    const struct agent_memory *memory = pass->memory;
    int64_t delay = memory->check_interval;
    if (memory->check.failures) {
        int64_t retry = SECOND << MIN(memory->check.failures - 1, MAX_DOUBLINGS);
        delay = MIN(delay, MIN(retry, max_retry_delay));
    }
    if (memory->check.ended_at && pass->now < memory->check.ended_at + delay &&
        same(memory->check.roll_call, pass->record->roll_call)) {
        pass->plan.wake_at = memory->check.ended_at + delay;
        return false;
    }
    pass->plan.job = HOST_CHECK;
    return true;
}

static void verify(struct pass *pass)
{
    struct agent_status *status = &pass->plan.status;
    const struct host_result *result = &pass->memory->check.result;
    record_check(pass);
    if (!pass->memory->check.ended_at || *result->failure) {
        plan_check(pass, MAX_VERIFY_DELAY);
        return;
    }
    bool has_versions = *result->current && !is_empty(status->updated_from);
    if (has_versions && same(result->current, status->updated_from)) {
        end_attempt(status, "RolledBack", "the host has rebooted into the version that it had");
    } else if (!has_versions && result->due) {
        end_attempt(status, "RolledBack", "the host has rebooted, and an update is still due");
    } else {
        status->step = AT_REBOOTED;
        status->message = NULL;
    }
}

static void carry_on(struct pass *pass)
{
    struct agent_plan *plan = &pass->plan;
    struct agent_status *status = &plan->status;
    if (status->step == AT_PREPARING) {
        plan->job = HOST_PREPARE;
    } else if (pass->record->action != AGENT_UPDATE) {
        return;
    } else if (status->step == AT_PREPARED) {
        status->step = AT_APPLYING;
        status->reboot_from = status->boot_id;
        status->updated_from = status->current_version;
        plan->job = HOST_APPLY;
    } else if (status->step == AT_APPLYING && !result_of(pass, HOST_APPLY)) {
        plan->job = HOST_APPLY;
    } else if (status->step == AT_APPLYING) {
        status->step = AT_REBOOTING;
        plan->job = HOST_REBOOT;
    } else if (!result_of(pass, HOST_REBOOT)) {
        int64_t again_at = pass->memory->started_at + REBOOT_AGAIN_DELAY;
        if (pass->now < again_at)
            plan->wake_at = again_at;
        else
            plan->job = HOST_REBOOT;
    }
}

static void rest_or_begin(struct pass *pass)
{
    const struct agent_record *record = pass->record;
    struct agent_status *status = &pass->plan.status;
    record_check(pass);
    bool begin = record->action != AGENT_WAIT && !is_empty(record->attempt) &&
                 (!wanted(pass) || status->step == AT_REST);
    /*
     * The grant may rest on an older answer: a host that has been updated since is not rebooted.
     * Later checks give way, or a short interval could put the attempt off for ever.
     */
    if (begin && pass->memory->check.ended_at && status->finding == FOUND_DUE) {
        reset_attempt(status, record->attempt, AT_PREPARING);
        pass->plan.job = HOST_PREPARE;
    } else {
        plan_check(pass, pass->memory->check_interval);
    }
}

struct agent_plan agent_decide(const struct agent_record *record, const struct agent_memory *memory,
                               int64_t now)
{
    struct pass pass = { record, memory, now, { .status = record->status } };
    struct agent_status *status = &pass.plan.status;
    if (memory->running == HOST_CHECK)
        return pass.plan;
    status->observed_generation = record->generation;
    status->provider = memory->provider;
    status->boot_id = memory->boot_id;
    if (memory->running)
        return pass.plan;
    if (!same(record->status.boot_id, memory->boot_id))
        notice_new_boot(status);
    record_command(&pass);

    bool applied = status->step == AT_APPLYING || status->step == AT_REBOOTING;
    bool under_way = applied || status->step == AT_PREPARING || status->step == AT_PREPARED;
    if (applied && !same(status->reboot_from, memory->boot_id))
        verify(&pass);
    else if (under_way && wanted(&pass))
        carry_on(&pass);
    else
        rest_or_begin(&pass);
    /* The first write has the first check's answer, so no stale one is passed off as fresh. */
    if (pass.plan.job == HOST_CHECK && !memory->check.ended_at && !memory->command.job)
        *status = record->status;
    return pass.plan;
}
