/* Runs agent_decide() on a simulated host. The agent's cache lags and the agent crashes, while the
 * controller gives and withdraws permissions. N5 and N6 are promises in docs/guarantees.md. */
#include "chance.h"

#include "node/agent/plan.h"

struct host {
    json_t *stored, *seen; /* the NodeUpdate on the API server, and in the agent's cache */
    struct agent_memory memory;
    char boot_id[16], attempt[16]; /* `attempt` is the attempt of the last command. */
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

/* Replaces one member of the stored NodeUpdate, and takes ownership of `value`. Each write makes a
 * new object, so the cache is current exactly if `seen` and `stored` are the same pointer. */
static void store(struct host *host, const char *member, json_t *value)
{
    json_t *next = json_copy(host->stored);
    json_object_set_new(next, member, value);
    json_decref(host->stored);
    host->stored = next;
}

static void sync_cache(struct host *host)
{
    json_decref(host->seen);
    host->seen = json_incref(host->stored);
}

static void allow(struct host *host, const char *action)
{
    store(host, "spec",
          json_build("{s:s,s:o}", "action", action, "attempt", json_sprintf("%d", host->attempts)));
}

static void start_agent(struct host *host)
{
    snprintf(host->boot_id, sizeof host->boot_id, "boot-%d", host->boots);
    host->memory =
        (struct agent_memory){ "exec", host->boot_id, host->now, .check_interval = MINUTE };
    sync_cache(host);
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

static struct node_update read_update(const json_t *object)
{
    AUTO_FREE char *text = json_text(object);
    return node_update_read(span_of(text));
}

static void start_command(struct host *host, enum host_job job)
{
    AUTO(node_update_free) struct node_update update = read_update(host->stored);
    /* N5: the controller allows Update only while the node is cordoned and drained. */
    assert_true(update.action >= (job == HOST_PREPARE ? ALLOW_PREPARE : ALLOW_UPDATE));
    assert_string_equal(update.attempt, update.status.attempt);
    assert_false(host->updated);
    text_copy(host->attempt, sizeof host->attempt, update.attempt);
    host->memory.command.job = HOST_IDLE;
    host->memory.running = job;
}

static void pass_once(struct host *host)
{
    json_auto_t *seen = json_incref(host->seen);
    AUTO(node_update_free) struct node_update update = read_update(seen);
    struct agent_plan plan = agent_decide(&update, &host->memory, host->now);
    if (plan.job <= HOST_CHECK && node_update_status_same(&plan.status, &update.status)) {
        host->memory.running = plan.job ? plan.job : host->memory.running;
        return;
    }
    if (seen != host->stored || fault(host, 5))
        return;
    if (plan.status.step == UPDATE_REBOOTED) { /* N6 */
        assert_true(host->updated);
        assert_string_not_equal(plan.status.reboot_from, host->boot_id);
    }
    store(host, "status", node_update_status_json(&plan.status));
    if (fault(host, 5))
        return; /* The write succeeded, but its reply is lost. */
    sync_cache(host);
    if (plan.job > HOST_CHECK)
        start_command(host, plan.job);
}

static void play_controller(struct host *host)
{
    AUTO(node_update_free) struct node_update update = read_update(host->stored);
    enum update_step step = node_update_step(&update);
    if (update.action == ALLOW_WAIT || (step == UPDATE_FAILED && !host->rolls_back)) {
        host->attempts++;
        allow(host, "Prepare");
    } else if (fault(host, 8)) {
        allow(host, "Wait");
    } else if (update.action == ALLOW_PREPARE && step == UPDATE_PREPARED) {
        allow(host, "Update");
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
            sync_cache(host);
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
    AUTO(node_update_free) struct node_update update = read_update(host.stored);
    struct node_update_status status = update.status;
    assert_int_equal(host.updated, !host.rolls_back);
    assert_int_equal(status.due, host.rolls_back ? DUE_YES : DUE_NO);
    if (host.rolls_back)
        assert_int_equal(status.step, UPDATE_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_host_reboots_only_when_allowed_and_is_done_only_when_updated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
