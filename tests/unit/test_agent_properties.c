/* agent_decide() on a simulated host, whose agent lags and dies while the controller grants and
 * revokes. */
#include "chance.h"

#include "node/agent_plan.h"

struct host {
    json_t *stored, *seen; /* the NodeUpdate */
    struct agent_memory memory;
    char boot_id[16], attempt[16]; /* the second is of the last command */
    int64_t now;
    int boots, attempts;
    bool faults, rolls_back, applied, updated, going_down;
};

static void host_free(struct host *host)
{
    json_decref(host->stored);
    json_decref(host->seen);
}

static bool fault(const struct host *host, unsigned odds)
{
    return host->faults && one_in(odds);
}

/* Takes over `value`. Stored objects are never changed, so a view is current if it is the
 * same object. */
static void store(struct host *host, const char *member, json_t *value)
{
    json_t *next = json_copy(host->stored);
    json_object_set_new(next, member, value);
    json_decref(host->stored);
    host->stored = next;
}

static void catch_up(struct host *host)
{
    json_decref(host->seen);
    host->seen = json_incref(host->stored);
}

static void grant(struct host *host, const char *action)
{
    store(host, "spec",
          json_build("{s:s,s:o}", "action", action, "attempt", json_sprintf("%d", host->attempts)));
}

static void start_agent(struct host *host)
{
    snprintf(host->boot_id, sizeof host->boot_id, "boot-%d", host->boots);
    host->memory =
        (struct agent_memory){ "exec", host->boot_id, host->now, .check_interval = MINUTE };
    catch_up(host);
}

static void boot(struct host *host)
{
    host->updated |= host->applied && !host->rolls_back;
    host->applied = host->going_down = false;
    host->boots++;
    start_agent(host);
}

static void end_job(struct host *host)
{
    struct agent_memory *memory = &host->memory;
    struct host_result result = { .due = !host->updated };
    enum host_job job = memory->running;
    memory->running = HOST_IDLE;
    if (fault(host, 10))
        text_copy(result.failure, sizeof result.failure, "it failed");
    host->applied |= job == HOST_APPLY && !*result.failure;
    host->going_down |= job == HOST_REBOOT;
    if (job == HOST_CHECK) {
        memory->check.result = result;
        memory->check.ended_at = host->now;
        memory->check.failures = *result.failure ? memory->check.failures + 1 : 0;
    } else {
        memory->command.job = job;
        memory->command.result = result;
        memory->command.attempt = host->attempt;
    }
}

static void start_command(struct host *host, enum host_job job)
{
    struct agent_record record = agent_record_read(host->stored);
    /* N5: the controller grants Update only while the node is cordoned and drained. */
    assert_true(record.action >= (job == HOST_PREPARE ? AGENT_PREPARE : AGENT_UPDATE));
    assert_string_equal(record.attempt, record.status.attempt);
    assert_false(host->updated);
    text_copy(host->attempt, sizeof host->attempt, record.attempt);
    host->memory.command.job = HOST_IDLE;
    host->memory.running = job;
}

static void pass_once(struct host *host)
{
    json_auto_t *seen = json_incref(host->seen);
    struct agent_record record = agent_record_read(seen);
    struct agent_plan plan = agent_decide(&record, &host->memory, host->now);
    if (plan.job <= HOST_CHECK && agent_status_same(&plan.status, &record.status)) {
        host->memory.running = plan.job ? plan.job : host->memory.running;
        return;
    }
    if (seen != host->stored || fault(host, 5))
        return;
    if (plan.status.step == AT_REBOOTED) { /* N6 */
        assert_true(host->updated);
        assert_string_not_equal(plan.status.reboot_from, host->boot_id);
    }
    store(host, "status", agent_status_json(&plan.status));
    if (fault(host, 5))
        return; /* the reply is lost */
    catch_up(host);
    if (plan.job > HOST_CHECK)
        start_command(host, plan.job);
}

static void play_controller(struct host *host)
{
    struct agent_record record = agent_record_read(host->stored);
    enum agent_step step =
        same(record.attempt, record.status.attempt) ? record.status.step : AT_REST;
    if (record.action == AGENT_WAIT || (step == AT_FAILED && !host->rolls_back)) {
        host->attempts++;
        grant(host, "Prepare");
    } else if (fault(host, 8)) {
        grant(host, "Wait");
    } else if (record.action == AGENT_PREPARE && step == AT_PREPARED) {
        grant(host, "Update");
    }
}

static void run_for(struct host *host, int64_t seconds)
{
    for (; seconds > 0; seconds--, host->now += SECOND) {
        if (one_in(3))
            play_controller(host);
        if (fault(host, 60) || (host->going_down && one_in(5)))
            boot(host);
        else if (fault(host, 15))
            start_agent(host);
        if (host->memory.running && one_in(2))
            end_job(host);
        if (!host->faults || one_in(3))
            catch_up(host);
        pass_once(host);
    }
}

PROPERTY(a_host_reboots_only_when_allowed_and_is_done_only_when_updated, 200)
{
    AUTO(host_free)
    struct host host = { json_object(), .now = SECOND, .faults = true, .rolls_back = one_in(4) };
    start_agent(&host);
    run_for(&host, below(150));
    host.faults = false;
    run_for(&host, 150);
    struct agent_status status = agent_record_read(host.stored).status;
    assert_int_equal(host.updated, !host.rolls_back);
    assert_int_equal(status.finding, host.rolls_back ? FOUND_DUE : FOUND_CURRENT);
    if (host.rolls_back)
        assert_int_equal(status.step, AT_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_host_reboots_only_when_allowed_and_is_done_only_when_updated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
