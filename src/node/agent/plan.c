#include "node/agent/plan.h"

#include "base/backoff.h"
#include "base/text.h"

/* A failed check is retried after one second. The delay then doubles, up to this limit. */
#define MAX_CHECK_BACKOFF (4096 * SECOND)
/* The longest retry delay for the check after an update. It is short because the node stays
 * cordoned until that check succeeds. */
#define MAX_VERIFY_DELAY (15 * SECOND)

struct agent_pass {
    const struct node_update *update;
    const struct agent_memory *memory;
    int64_t now;
    struct agent_plan plan;
};

/* True if the spec still allows the attempt that the status describes. */
static bool attempt_is_wanted(const struct agent_pass *pass)
{
    return pass->update->action != ALLOW_WAIT && !is_empty(pass->update->attempt) &&
           same(pass->update->attempt, pass->plan.status.attempt);
}

/* Returns the result of `job` in the current attempt, or NULL if this process has not seen it
 * end. */
static const struct host_result *result_of(const struct agent_pass *pass, enum host_job job)
{
    const struct agent_memory *memory = pass->memory;
    return memory->command.job == job && same(memory->command.attempt, pass->plan.status.attempt)
               ? &memory->command.result
               : NULL;
}

static struct update_target checked_for(const struct agent_memory *memory)
{
    return (struct update_target){ memory->check.target_version, memory->check.no_reboot };
}

/* True if this process has a check's result, and that check was for the spec's target. */
static bool has_checked(const struct agent_pass *pass)
{
    struct update_target target = checked_for(pass->memory);
    return pass->memory->check.ended_at && update_target_same(&target, &pass->update->target);
}

static void reset_attempt(struct node_update_status *status, const char *attempt,
                          enum update_step step)
{
    status->attempt = attempt;
    status->step = step;
    status->reason = status->reboot_from = status->updated_from = status->message = NULL;
}

static void end_attempt(struct node_update_status *status, const char *reason, const char *message)
{
    status->step = UPDATE_FAILED;
    status->reason = reason;
    status->message = message;
}

static void notice_new_boot(struct node_update_status *status)
{
    status->due = DUE_UNKNOWN;
    status->current_version = status->target_version = NULL;
    /* A reboot may undo a prepared update. Bottlerocket, for example, keeps that state in
     * memory. */
    if (status->step == UPDATE_PREPARING || status->step == UPDATE_PREPARED)
        reset_attempt(status, NULL, UPDATE_NOT_STARTED);
}

static void record_command(struct agent_pass *pass)
{
    struct node_update_status *status = &pass->plan.status;
    const struct host_result *result;
    if (status->step == UPDATE_PREPARING && (result = result_of(pass, HOST_PREPARE))) {
        status->step = UPDATE_PREPARED;
        if (*result->current)
            status->current_version = result->current;
        if (*result->failure)
            end_attempt(status, "PrepareFailed", result->failure);
    } else if (status->step == UPDATE_PREPARING && !attempt_is_wanted(pass)) {
        reset_attempt(status, NULL, UPDATE_NOT_STARTED);
    } else if (status->step == UPDATE_APPLYING && (result = result_of(pass, HOST_APPLY))) {
        if (*result->failure)
            end_attempt(status, "ApplyFailed", result->failure);
    } else if (status->step == UPDATE_REBOOTING && (result = result_of(pass, HOST_REBOOT))) {
        /* The host may be rebooting although the command failed, so the attempt continues. */
        if (*result->failure)
            status->message = result->failure;
    }
}

static void record_check(struct agent_pass *pass)
{
    struct node_update_status *status = &pass->plan.status;
    const struct host_result *result = &pass->memory->check.result;
    if (!pass->memory->check.ended_at)
        return;
    status->recheck_token = pass->memory->check.recheck_token;
    status->checked_for = checked_for(pass->memory);
    if (*result->current)
        status->current_version = result->current;
    if (*result->failure) {
        status->due = DUE_UNKNOWN;
        status->target_version = NULL;
        /* Keep the message of a failed attempt until the controller has read it and ended the
         * attempt. */
        if (status->step != UPDATE_FAILED || !attempt_is_wanted(pass))
            status->message = result->failure;
        return;
    }
    status->due = result->due ? DUE_YES : DUE_NO;
    status->target_version =
        *result->target || !result->due ? result->target : status->checked_for.version;
    if (after_prefix(status->message, CHECK_FAILED))
        status->message = NULL;
}

/* Plans a check if one is due, or else a wake-up for the next one. Returns true if a check
 * starts. */
static bool plan_check(struct agent_pass *pass, int64_t max_retry_delay)
{
    const struct agent_memory *memory = pass->memory;
    int64_t delay = memory->check_interval;
    if (memory->check.failures) {
        int64_t retry = backoff_after(memory->check.failures, SECOND, MAX_CHECK_BACKOFF);
        delay = MIN(delay, MIN(retry, max_retry_delay));
    }
    if (has_checked(pass) && pass->now < memory->check.ended_at + delay &&
        same(memory->check.recheck_token, pass->update->recheck_token)) {
        pass->plan.wake_at = memory->check.ended_at + delay;
        return false;
    }
    pass->plan.job = HOST_CHECK;
    return true;
}

/* Returns the result of a successful check after the update. Until there is one, plans a check and
 * returns NULL. */
static const struct host_result *await_check(struct agent_pass *pass)
{
    const struct host_result *result = &pass->memory->check.result;
    record_check(pass);
    if (has_checked(pass) && !*result->failure)
        return result;
    plan_check(pass, MAX_VERIFY_DELAY);
    return NULL;
}

static void verify_without_reboot(struct agent_pass *pass)
{
    struct node_update_status *status = &pass->plan.status;
    const struct host_result *result = await_check(pass);
    if (result && result->due) {
        end_attempt(status, "ApplyFailed", "the update was applied, and is still due");
    } else if (result) {
        status->step = UPDATE_UPDATED;
        status->message = NULL;
    }
}

static void verify_reboot(struct agent_pass *pass)
{
    struct node_update_status *status = &pass->plan.status;
    const struct host_result *result = await_check(pass);
    if (!result)
        return;
    bool has_versions = *result->current && !is_empty(status->updated_from);
    if (result->due && pass->memory->verifies) {
        /* The controller uncordons a node that has RolledBack, and this one is not verified. */
        end_attempt(status, "ApplyFailed",
                    "the host has rebooted, and an update is still due, so it was not verified");
    } else if (result->due && !has_versions && status->step == UPDATE_APPLYING) {
        end_attempt(status, "ApplyFailed",
                    "the host has rebooted during the apply, and an update is still due");
    } else if (has_versions && same(result->current, status->updated_from)) {
        end_attempt(status, "RolledBack",
                    "the host has rebooted into the version that it had before the update");
    } else if (!has_versions && result->due) {
        end_attempt(status, "RolledBack", "the host has rebooted, and an update is still due");
    } else {
        status->step = UPDATE_REBOOTED;
        status->message = NULL;
    }
}

static void continue_attempt(struct agent_pass *pass)
{
    struct agent_plan *plan = &pass->plan;
    struct node_update_status *status = &plan->status;
    if (status->step == UPDATE_PREPARING) {
        plan->job = HOST_PREPARE;
    } else if (pass->update->action != ALLOW_UPDATE) {
        return;
    } else if (status->step == UPDATE_PREPARED) {
        status->step = UPDATE_APPLYING;
        status->reboot_from = status->boot_id;
        status->updated_from = status->current_version;
        plan->job = HOST_APPLY;
    } else if (status->step == UPDATE_APPLYING && !result_of(pass, HOST_APPLY)) {
        plan->job = HOST_APPLY;
    } else if (pass->update->target.no_reboot) {
        status->step = UPDATE_VERIFYING;
        verify_without_reboot(pass);
    } else if (status->step == UPDATE_APPLYING) {
        status->step = UPDATE_REBOOTING;
        plan->job = HOST_REBOOT;
    } else if (!result_of(pass, HOST_REBOOT)) {
        int64_t again_at = pass->memory->started_at + REBOOT_AGAIN_DELAY;
        if (pass->now < again_at)
            plan->wake_at = again_at;
        else
            plan->job = HOST_REBOOT;
    }
}

static void check_or_begin(struct agent_pass *pass)
{
    const struct node_update *update = pass->update;
    struct node_update_status *status = &pass->plan.status;
    record_check(pass);
    bool begin = update->action != ALLOW_WAIT && !is_empty(update->attempt) &&
                 (!attempt_is_wanted(pass) || status->step == UPDATE_NOT_STARTED);
    /* The controller may have allowed the attempt because of an old check, so begin only if this
     * process's last check found an update. Otherwise a host that has been updated since would be
     * rebooted. The attempt goes before the next periodic check, because a short check interval
     * could otherwise postpone it for ever. */
    if (begin && has_checked(pass) && status->due == DUE_YES) {
        reset_attempt(status, update->attempt, UPDATE_PREPARING);
        pass->plan.job = HOST_PREPARE;
    } else {
        plan_check(pass, pass->memory->check_interval);
    }
}

struct agent_plan agent_decide(const struct node_update *update, const struct agent_memory *memory,
                               int64_t now)
{
    struct agent_pass pass = { update, memory, now, { .status = update->status } };
    struct node_update_status *status = &pass.plan.status;
    if (memory->running == HOST_CHECK)
        return pass.plan;
    status->observed_generation = update->generation;
    status->provider = memory->provider;
    status->boot_id = memory->boot_id;
    if (memory->running)
        return pass.plan;
    if (!same(update->status.boot_id, memory->boot_id))
        notice_new_boot(status);
    record_command(&pass);

    bool applied = status->step >= UPDATE_APPLYING && status->step <= UPDATE_REBOOTING;
    bool under_way = applied || status->step == UPDATE_PREPARING || status->step == UPDATE_PREPARED;
    if (applied && !same(status->reboot_from, memory->boot_id))
        verify_reboot(&pass);
    else if (under_way && attempt_is_wanted(&pass))
        continue_attempt(&pass);
    else
        check_or_begin(&pass);
    /* Write no status until this process's first check has ended. An earlier write would make the
     * previous process's result look fresh. */
    if (pass.plan.job == HOST_CHECK && !memory->check.ended_at && !memory->command.job)
        *status = update->status;
    return pass.plan;
}
