/* Tests single decisions of agent_decide(). */
#include "node/agent/plan.h"
#include "unit.h"

#define NOW (100 * SECOND)
#define INTERVAL MINUTE

/* Returns a NodeUpdate whose status was written in the boot "old", by an agent that had found an
 * update. */
static struct node_update update_at(enum allowed_action action, enum update_step step)
{
    bool applied = step >= UPDATE_APPLYING;
    return (struct node_update){ .generation = 2,
                                 .action = action,
                                 .attempt = "a",
                                 .status = { .observed_generation = 2,
                                             .due = DUE_YES,
                                             .step = step,
                                             .provider = "exec",
                                             .boot_id = "old",
                                             .attempt = step ? "a" : NULL,
                                             .reboot_from = applied ? "old" : NULL } };
}

static struct agent_memory just_started(const char *boot_id)
{
    return (struct agent_memory){
        .provider = "exec", .boot_id = boot_id, .started_at = NOW, .check_interval = INTERVAL
    };
}

static struct agent_memory checked(const char *boot_id, struct host_result result)
{
    struct agent_memory memory = just_started(boot_id);
    memory.check.ended_at = NOW;
    memory.check.failures = *result.failure ? 1 : 0;
    memory.check.result = result;
    return memory;
}

static struct agent_memory after(enum host_job job, const char *failure)
{
    struct agent_memory memory = checked("old", (struct host_result){ .due = true });
    memory.command.job = job;
    memory.command.attempt = "a";
    text_copy(memory.command.result.failure, sizeof memory.command.result.failure, failure);
    return memory;
}

TEST(each_step_leads_to_the_next_only_as_far_as_the_action_allows)
{
    static const struct {
        enum allowed_action action;
        enum update_step step;
        enum host_job ended;
        enum update_step next;
        enum host_job job;
    } cases[] = {
        { ALLOW_WAIT, UPDATE_NOT_STARTED, HOST_IDLE, UPDATE_NOT_STARTED, HOST_IDLE },
        { ALLOW_PREPARE, UPDATE_NOT_STARTED, HOST_IDLE, UPDATE_PREPARING, HOST_PREPARE },
        { ALLOW_UPDATE, UPDATE_NOT_STARTED, HOST_IDLE, UPDATE_PREPARING, HOST_PREPARE },
        { ALLOW_WAIT, UPDATE_PREPARING, HOST_IDLE, UPDATE_NOT_STARTED, HOST_IDLE },
        { ALLOW_PREPARE, UPDATE_PREPARING, HOST_IDLE, UPDATE_PREPARING, HOST_PREPARE },
        { ALLOW_PREPARE, UPDATE_PREPARING, HOST_PREPARE, UPDATE_PREPARED, HOST_IDLE },
        { ALLOW_WAIT, UPDATE_PREPARED, HOST_PREPARE, UPDATE_PREPARED, HOST_IDLE },
        { ALLOW_PREPARE, UPDATE_PREPARED, HOST_PREPARE, UPDATE_PREPARED, HOST_IDLE },
        { ALLOW_UPDATE, UPDATE_PREPARED, HOST_IDLE, UPDATE_APPLYING, HOST_APPLY },
        { ALLOW_UPDATE, UPDATE_APPLYING, HOST_PREPARE, UPDATE_APPLYING, HOST_APPLY },
        { ALLOW_PREPARE, UPDATE_APPLYING, HOST_IDLE, UPDATE_APPLYING, HOST_IDLE },
        { ALLOW_WAIT, UPDATE_APPLYING, HOST_APPLY, UPDATE_APPLYING, HOST_IDLE },
        { ALLOW_UPDATE, UPDATE_APPLYING, HOST_APPLY, UPDATE_REBOOTING, HOST_REBOOT },
        { ALLOW_UPDATE, UPDATE_REBOOTING, HOST_IDLE, UPDATE_REBOOTING, HOST_REBOOT },
        { ALLOW_WAIT, UPDATE_REBOOTING, HOST_IDLE, UPDATE_REBOOTING, HOST_IDLE },
        { ALLOW_UPDATE, UPDATE_REBOOTING, HOST_REBOOT, UPDATE_REBOOTING, HOST_IDLE },
        { ALLOW_UPDATE, UPDATE_REBOOTED, HOST_IDLE, UPDATE_REBOOTED, HOST_IDLE },
        { ALLOW_UPDATE, UPDATE_FAILED, HOST_IDLE, UPDATE_FAILED, HOST_IDLE },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct node_update update = update_at(cases[i].action, cases[i].step);
        struct agent_memory memory = after(cases[i].ended, "");
        struct agent_plan plan = agent_decide(&update, &memory, NOW + REBOOT_AGAIN_DELAY);
        if (plan.status.step != cases[i].next || plan.job != cases[i].job)
            fail_msg("case %zu gives step %d and job %d", i, plan.status.step, plan.job);
    }
}

TEST(a_quiet_agent_writes_nothing_and_checks_at_the_interval)
{
    struct node_update update = update_at(ALLOW_WAIT, UPDATE_NOT_STARTED);
    struct agent_memory memory = after(HOST_IDLE, "");
    struct agent_plan plan = agent_decide(&update, &memory, NOW + INTERVAL - 1);
    assert_true(node_update_status_same(&plan.status, &update.status));
    assert_int_equal(plan.wake_at, NOW + INTERVAL);
    assert_int_equal(agent_decide(&update, &memory, NOW + INTERVAL).job, HOST_CHECK);
}

TEST(nothing_is_written_before_the_first_check_has_ended)
{
    struct node_update update = update_at(ALLOW_UPDATE, UPDATE_REBOOTING);
    struct agent_memory memory = just_started("new");
    struct agent_plan plan = agent_decide(&update, &memory, NOW);
    assert_int_equal(plan.job, HOST_CHECK);
    assert_true(node_update_status_same(&plan.status, &update.status));
}

TEST(a_recheck_request_is_answered_only_by_a_check_that_began_after_it)
{
    struct node_update update = update_at(ALLOW_WAIT, UPDATE_NOT_STARTED);
    struct agent_memory memory = after(HOST_IDLE, "");
    update.recheck_token = "second";
    memory.check.recheck_token = "first";
    struct agent_plan plan = agent_decide(&update, &memory, NOW);
    assert_int_equal(plan.job, HOST_CHECK);
    assert_string_equal(plan.status.recheck_token, "first");
    memory.check.recheck_token = "second";
    plan = agent_decide(&update, &memory, NOW);
    assert_int_equal(plan.job, HOST_IDLE);
    assert_string_equal(plan.status.recheck_token, "second");
}

TEST(there_is_no_check_in_mid_update)
{
    for (enum update_step step = UPDATE_PREPARING; step <= UPDATE_REBOOTING; step++) {
        struct node_update update = update_at(ALLOW_PREPARE, step);
        struct agent_memory memory = just_started("old");
        update.recheck_token = "new";
        assert_int_not_equal(agent_decide(&update, &memory, NOW + HOUR).job, HOST_CHECK);
        update.action = ALLOW_WAIT;
        assert_int_equal(agent_decide(&update, &memory, NOW).job, HOST_CHECK);
    }
}

TEST(a_failed_check_is_no_answer_and_is_tried_again_ever_later)
{
    struct node_update update = update_at(ALLOW_WAIT, UPDATE_NOT_STARTED);
    struct agent_memory memory = checked("old", (struct host_result){ .failure = CHECK_FAILED });
    struct agent_plan plan = agent_decide(&update, &memory, NOW);
    assert_int_equal(plan.status.due, DUE_UNKNOWN);
    assert_string_equal(plan.status.message, CHECK_FAILED);
    assert_int_equal(plan.wake_at, NOW + SECOND);
    memory.check.failures = 1000;
    assert_int_equal(agent_decide(&update, &memory, NOW).wake_at, NOW + INTERVAL);

    update.status = plan.status;
    struct agent_memory fixed = after(HOST_IDLE, "");
    assert_null(agent_decide(&update, &fixed, NOW).status.message);
}

TEST(a_failed_step_keeps_its_message_through_checks)
{
    struct node_update update = update_at(ALLOW_UPDATE, UPDATE_APPLYING);
    struct agent_memory memory = after(HOST_APPLY, "no space");
    update.status = agent_decide(&update, &memory, NOW).status;
    assert_string_equal(update.status.reason, "ApplyFailed");
    assert_string_equal(agent_decide(&update, &memory, NOW).status.message, "no space");
    struct agent_memory later = checked("old", (struct host_result){ .failure = CHECK_FAILED });
    assert_string_equal(agent_decide(&update, &later, NOW).status.message, "no space");

    update.attempt = "b";
    struct agent_plan plan = agent_decide(&update, &memory, NOW);
    assert_int_equal(plan.job, HOST_PREPARE);
    assert_true(!plan.status.reason && !plan.status.message && !plan.status.reboot_from);
}

TEST(another_attempts_result_does_not_count)
{
    struct node_update update = update_at(ALLOW_UPDATE, UPDATE_APPLYING);
    struct agent_memory memory = after(HOST_APPLY, "");
    memory.command.attempt = "earlier";
    assert_int_equal(agent_decide(&update, &memory, NOW).job, HOST_APPLY);
}

TEST(a_restarted_agent_waits_before_it_asks_for_the_reboot_again)
{
    struct node_update update = update_at(ALLOW_UPDATE, UPDATE_REBOOTING);
    struct agent_memory memory = just_started("old");
    struct agent_plan plan = agent_decide(&update, &memory, NOW + REBOOT_AGAIN_DELAY - 1);
    assert_int_equal(plan.job, HOST_IDLE);
    assert_int_equal(plan.wake_at, NOW + REBOOT_AGAIN_DELAY);
}

TEST(a_new_boot_is_verified_by_versions_or_else_by_what_is_due)
{
    static const struct {
        const char *from;
        struct host_result found;
        enum update_step next;
    } cases[] = {
        { "1", { .current = "2" }, UPDATE_REBOOTED },
        { "2", { .current = "1" }, UPDATE_REBOOTED },
        { "1", { .current = "2", .due = true }, UPDATE_REBOOTED },
        { "1", { .current = "1" }, UPDATE_FAILED },
        { NULL, { .due = false }, UPDATE_REBOOTED },
        { NULL, { .due = true }, UPDATE_FAILED },
        { "1", { .current = "1", .failure = "down" }, UPDATE_APPLYING },
    };
    for (enum allowed_action action = ALLOW_WAIT; action <= ALLOW_UPDATE; action++) {
        for (size_t i = 0; i < COUNT(cases); i++) {
            struct node_update update = update_at(action, UPDATE_APPLYING);
            struct agent_memory memory = checked("new", cases[i].found);
            update.status.updated_from = cases[i].from;
            struct agent_plan plan = agent_decide(&update, &memory, NOW);
            if (plan.status.step != cases[i].next || plan.job)
                fail_msg("case %zu gives step %d and job %d", i, plan.status.step, plan.job);
        }
    }
}

TEST(a_new_boot_undoes_a_preparation_even_while_it_is_revoked)
{
    struct node_update update = update_at(ALLOW_WAIT, UPDATE_PREPARED);
    struct agent_memory memory = checked("new", (struct host_result){ .due = true });
    update.status = agent_decide(&update, &memory, NOW).status;
    update.action = ALLOW_UPDATE;
    assert_int_equal(agent_decide(&update, &memory, NOW).job, HOST_PREPARE);
}

TEST(a_permission_starts_nothing_unless_the_last_check_found_an_update)
{
    struct node_update update = update_at(ALLOW_UPDATE, UPDATE_NOT_STARTED);
    struct host_result results[] = { { .due = false }, { .failure = "no answer" } };
    for (size_t i = 0; i < COUNT(results); i++) {
        struct agent_memory memory = checked("new", results[i]);
        struct agent_plan plan = agent_decide(&update, &memory, NOW);
        assert_int_equal(plan.job, HOST_IDLE);
        assert_int_equal(plan.status.step, UPDATE_NOT_STARTED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_leads_to_the_next_only_as_far_as_the_action_allows),
        cmocka_unit_test(a_quiet_agent_writes_nothing_and_checks_at_the_interval),
        cmocka_unit_test(nothing_is_written_before_the_first_check_has_ended),
        cmocka_unit_test(a_recheck_request_is_answered_only_by_a_check_that_began_after_it),
        cmocka_unit_test(there_is_no_check_in_mid_update),
        cmocka_unit_test(a_failed_check_is_no_answer_and_is_tried_again_ever_later),
        cmocka_unit_test(a_failed_step_keeps_its_message_through_checks),
        cmocka_unit_test(another_attempts_result_does_not_count),
        cmocka_unit_test(a_restarted_agent_waits_before_it_asks_for_the_reboot_again),
        cmocka_unit_test(a_new_boot_is_verified_by_versions_or_else_by_what_is_due),
        cmocka_unit_test(a_new_boot_undoes_a_preparation_even_while_it_is_revoked),
        cmocka_unit_test(a_permission_starts_nothing_unless_the_last_check_found_an_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
