#include "node/agent_plan.h"
#include "unit.h"

#define NOW (100 * SECOND)
#define INTERVAL MINUTE

/* The record was last written in the boot "old", by an agent that had found an update due. */
static struct agent_record record_at(enum agent_action action, enum agent_step step)
{
    bool applied = step >= AT_APPLYING;
    return (struct agent_record){ .generation = 2,
                                  .action = action,
                                  .attempt = "a",
                                  .status = { .observed_generation = 2,
                                              .finding = FOUND_DUE,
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
        enum agent_action action;
        enum agent_step step;
        enum host_job ended;
        enum agent_step next;
        enum host_job job;
    } cases[] = {
        { AGENT_WAIT, AT_REST, HOST_IDLE, AT_REST, HOST_IDLE },
        { AGENT_PREPARE, AT_REST, HOST_IDLE, AT_PREPARING, HOST_PREPARE },
        { AGENT_UPDATE, AT_REST, HOST_IDLE, AT_PREPARING, HOST_PREPARE },
        { AGENT_WAIT, AT_PREPARING, HOST_IDLE, AT_REST, HOST_IDLE },
        { AGENT_PREPARE, AT_PREPARING, HOST_IDLE, AT_PREPARING, HOST_PREPARE },
        { AGENT_PREPARE, AT_PREPARING, HOST_PREPARE, AT_PREPARED, HOST_IDLE },
        { AGENT_WAIT, AT_PREPARED, HOST_PREPARE, AT_PREPARED, HOST_IDLE },
        { AGENT_PREPARE, AT_PREPARED, HOST_PREPARE, AT_PREPARED, HOST_IDLE },
        { AGENT_UPDATE, AT_PREPARED, HOST_IDLE, AT_APPLYING, HOST_APPLY },
        { AGENT_UPDATE, AT_APPLYING, HOST_PREPARE, AT_APPLYING, HOST_APPLY },
        { AGENT_PREPARE, AT_APPLYING, HOST_IDLE, AT_APPLYING, HOST_IDLE },
        { AGENT_WAIT, AT_APPLYING, HOST_APPLY, AT_APPLYING, HOST_IDLE },
        { AGENT_UPDATE, AT_APPLYING, HOST_APPLY, AT_REBOOTING, HOST_REBOOT },
        { AGENT_UPDATE, AT_REBOOTING, HOST_IDLE, AT_REBOOTING, HOST_REBOOT },
        { AGENT_WAIT, AT_REBOOTING, HOST_IDLE, AT_REBOOTING, HOST_IDLE },
        { AGENT_UPDATE, AT_REBOOTING, HOST_REBOOT, AT_REBOOTING, HOST_IDLE },
        { AGENT_UPDATE, AT_REBOOTED, HOST_IDLE, AT_REBOOTED, HOST_IDLE },
        { AGENT_UPDATE, AT_FAILED, HOST_IDLE, AT_FAILED, HOST_IDLE },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct agent_record record = record_at(cases[i].action, cases[i].step);
        struct agent_memory memory = after(cases[i].ended, "");
        struct agent_plan plan = agent_decide(&record, &memory, NOW + REBOOT_AGAIN_DELAY);
        if (plan.status.step != cases[i].next || plan.job != cases[i].job)
            fail_msg("case %zu gives step %d and job %d", i, plan.status.step, plan.job);
    }
}

TEST(a_quiet_agent_writes_nothing_and_checks_at_the_interval)
{
    struct agent_record record = record_at(AGENT_WAIT, AT_REST);
    struct agent_memory memory = after(HOST_IDLE, "");
    struct agent_plan plan = agent_decide(&record, &memory, NOW + INTERVAL - 1);
    assert_true(agent_status_same(&plan.status, &record.status));
    assert_int_equal(plan.wake_at, NOW + INTERVAL);
    assert_int_equal(agent_decide(&record, &memory, NOW + INTERVAL).job, HOST_CHECK);
}

TEST(nothing_is_written_before_the_first_check_has_ended)
{
    struct agent_record record = record_at(AGENT_UPDATE, AT_REBOOTING);
    struct agent_memory memory = just_started("new");
    struct agent_plan plan = agent_decide(&record, &memory, NOW);
    assert_int_equal(plan.job, HOST_CHECK);
    assert_true(agent_status_same(&plan.status, &record.status));
}

TEST(a_roll_call_is_answered_only_by_a_check_that_began_after_it)
{
    struct agent_record record = record_at(AGENT_WAIT, AT_REST);
    struct agent_memory memory = after(HOST_IDLE, "");
    record.roll_call = "second";
    memory.check.roll_call = "first";
    struct agent_plan plan = agent_decide(&record, &memory, NOW);
    assert_int_equal(plan.job, HOST_CHECK);
    assert_string_equal(plan.status.roll_call, "first");
    memory.check.roll_call = "second";
    plan = agent_decide(&record, &memory, NOW);
    assert_int_equal(plan.job, HOST_IDLE);
    assert_string_equal(plan.status.roll_call, "second");
}

TEST(there_is_no_check_in_mid_update)
{
    for (enum agent_step step = AT_PREPARING; step <= AT_REBOOTING; step++) {
        struct agent_record record = record_at(AGENT_PREPARE, step);
        struct agent_memory memory = just_started("old");
        record.roll_call = "new";
        assert_int_not_equal(agent_decide(&record, &memory, NOW + HOUR).job, HOST_CHECK);
        record.action = AGENT_WAIT;
        assert_int_equal(agent_decide(&record, &memory, NOW).job, HOST_CHECK);
    }
}

TEST(a_failed_check_is_no_answer_and_is_tried_again_ever_later)
{
    struct agent_record record = record_at(AGENT_WAIT, AT_REST);
    struct agent_memory memory = checked("old", (struct host_result){ .failure = CHECK_FAILED });
    struct agent_plan plan = agent_decide(&record, &memory, NOW);
    assert_int_equal(plan.status.finding, FOUND_UNKNOWN);
    assert_string_equal(plan.status.message, CHECK_FAILED);
    assert_int_equal(plan.wake_at, NOW + SECOND);
    memory.check.failures = 1000;
    assert_int_equal(agent_decide(&record, &memory, NOW).wake_at, NOW + INTERVAL);

    record.status = plan.status;
    struct agent_memory mended = after(HOST_IDLE, "");
    assert_null(agent_decide(&record, &mended, NOW).status.message);
}

TEST(a_failed_step_keeps_its_message_through_checks)
{
    struct agent_record record = record_at(AGENT_UPDATE, AT_APPLYING);
    struct agent_memory memory = after(HOST_APPLY, "no space");
    record.status = agent_decide(&record, &memory, NOW).status;
    assert_string_equal(record.status.reason, "ApplyFailed");
    assert_string_equal(agent_decide(&record, &memory, NOW).status.message, "no space");
    struct agent_memory later = checked("old", (struct host_result){ .failure = CHECK_FAILED });
    assert_string_equal(agent_decide(&record, &later, NOW).status.message, "no space");

    record.attempt = "b";
    struct agent_plan plan = agent_decide(&record, &memory, NOW);
    assert_int_equal(plan.job, HOST_PREPARE);
    assert_true(!plan.status.reason && !plan.status.message && !plan.status.reboot_from);
}

TEST(another_attempts_result_does_not_count)
{
    struct agent_record record = record_at(AGENT_UPDATE, AT_APPLYING);
    struct agent_memory memory = after(HOST_APPLY, "");
    memory.command.attempt = "earlier";
    assert_int_equal(agent_decide(&record, &memory, NOW).job, HOST_APPLY);
}

TEST(a_restarted_agent_waits_before_it_asks_for_the_reboot_again)
{
    struct agent_record record = record_at(AGENT_UPDATE, AT_REBOOTING);
    struct agent_memory memory = just_started("old");
    struct agent_plan plan = agent_decide(&record, &memory, NOW + REBOOT_AGAIN_DELAY - 1);
    assert_int_equal(plan.job, HOST_IDLE);
    assert_int_equal(plan.wake_at, NOW + REBOOT_AGAIN_DELAY);
}

TEST(a_new_boot_is_judged_by_versions_or_else_by_what_is_due)
{
    static const struct {
        const char *from;
        struct host_result found;
        enum agent_step next;
    } cases[] = {
        { "1", { .current = "2" }, AT_REBOOTED },
        { "2", { .current = "1" }, AT_REBOOTED },
        { "1", { .current = "2", .due = true }, AT_REBOOTED },
        { "1", { .current = "1" }, AT_FAILED },
        { NULL, { .due = false }, AT_REBOOTED },
        { NULL, { .due = true }, AT_FAILED },
        { "1", { .current = "1", .failure = "down" }, AT_APPLYING },
    };
    for (enum agent_action action = AGENT_WAIT; action <= AGENT_UPDATE; action++) {
        for (size_t i = 0; i < COUNT(cases); i++) {
            struct agent_record record = record_at(action, AT_APPLYING);
            struct agent_memory memory = checked("new", cases[i].found);
            record.status.updated_from = cases[i].from;
            struct agent_plan plan = agent_decide(&record, &memory, NOW);
            if (plan.status.step != cases[i].next || plan.job)
                fail_msg("case %zu gives step %d and job %d", i, plan.status.step, plan.job);
        }
    }
}

TEST(a_new_boot_undoes_a_preparation_even_while_it_is_revoked)
{
    struct agent_record record = record_at(AGENT_WAIT, AT_PREPARED);
    struct agent_memory memory = checked("new", (struct host_result){ .due = true });
    record.status = agent_decide(&record, &memory, NOW).status;
    record.action = AGENT_UPDATE;
    assert_int_equal(agent_decide(&record, &memory, NOW).job, HOST_PREPARE);
}

TEST(a_grant_starts_nothing_unless_the_last_check_found_an_update)
{
    struct agent_record record = record_at(AGENT_UPDATE, AT_REST);
    struct host_result results[] = { { .due = false }, { .failure = "no answer" } };
    for (size_t i = 0; i < COUNT(results); i++) {
        struct agent_memory memory = checked("new", results[i]);
        struct agent_plan plan = agent_decide(&record, &memory, NOW);
        assert_int_equal(plan.job, HOST_IDLE);
        assert_int_equal(plan.status.step, AT_REST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_leads_to_the_next_only_as_far_as_the_action_allows),
        cmocka_unit_test(a_quiet_agent_writes_nothing_and_checks_at_the_interval),
        cmocka_unit_test(nothing_is_written_before_the_first_check_has_ended),
        cmocka_unit_test(a_roll_call_is_answered_only_by_a_check_that_began_after_it),
        cmocka_unit_test(there_is_no_check_in_mid_update),
        cmocka_unit_test(a_failed_check_is_no_answer_and_is_tried_again_ever_later),
        cmocka_unit_test(a_failed_step_keeps_its_message_through_checks),
        cmocka_unit_test(another_attempts_result_does_not_count),
        cmocka_unit_test(a_restarted_agent_waits_before_it_asks_for_the_reboot_again),
        cmocka_unit_test(a_new_boot_is_judged_by_versions_or_else_by_what_is_due),
        cmocka_unit_test(a_new_boot_undoes_a_preparation_even_while_it_is_revoked),
        cmocka_unit_test(a_grant_starts_nothing_unless_the_last_check_found_an_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
