#include "node/agent/agent.h"

#include <assert.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/informer/cache.h"
#include "node/agent/plan.h"
#include "node/kinds.h"
#include "node/provider/provider.h"

#define MAX_BOOT_ID 128
#define FIRST_RETRY_DELAY ((int64_t)100)
#define MAX_RETRY_DELAY (10 * SECOND)
#define GRACE (25 * SECOND) /* how long a shutdown may take; a pod's default is 30 s */

static const char *const job_names[HOST_JOBS] = { NULL, "check", "prepare", "apply", "reboot" };

struct agent {
    const struct agent_options *options;
    struct daemon *daemon;
    struct cache *cache;
    struct provider *provider;
    struct timer *next_pass;
    struct agent_memory memory;
    /* The recheck token (for a check) or the attempt (for other jobs) that the current job belongs
     * to. */
    char *job_token;
    char *job_version; /* the spec's target when the current job was planned */
    bool job_no_reboot;
    struct {
        struct kube_call *call;
        enum host_job job; /* the job to start once the status write has succeeded */
        int64_t version, retry_at, delay;
    } write;
    bool stopping;
    /* the last logged reason for waiting, so that it is logged only once */
    struct error waiting;
    int64_t ended[HOST_JOBS], failed[HOST_JOBS];
};

static void start_job(struct agent *agent, enum host_job job)
{
    assert(agent->memory.running == HOST_IDLE);
    if (job != HOST_CHECK) {
        log_info("%s: starting for attempt %s", job_names[job], agent->job_token);
        agent->memory.command.job = HOST_IDLE;
    }
    agent->memory.running = job;
    provider_start(agent->provider, job,
                   &(struct update_target){ agent->job_version, agent->job_no_reboot });
}

static void remember_check(struct agent *agent, const struct host_result *result)
{
    struct agent_memory *memory = &agent->memory;
    if (!*result->failure && (!memory->check.ended_at || memory->check.failures ||
                              result->due != memory->check.result.due))
        log_info("%s update is due", result->due ? "an" : "no");
    memory->check.result = *result;
    memory->check.ended_at = clock_now();
    memory->check.failures = *result->failure ? memory->check.failures + 1 : 0;
    set_string(&memory->check.recheck_token, agent->job_token);
    set_string(&memory->check.target_version, agent->job_version);
    memory->check.no_reboot = agent->job_no_reboot;
    if (*result->failure) {
        AUTO_FREE char *message = format(CHECK_FAILED "%s", result->failure);
        text_copy(memory->check.result.failure, sizeof result->failure, message);
    }
}

static void on_job_done(const struct host_result *result, void *arg)
{
    struct agent *agent = arg;
    struct agent_memory *memory = &agent->memory;
    enum host_job job = memory->running;
    memory->running = HOST_IDLE;
    timer_after(agent->next_pass, 0);
    /* A job that was interrupted by the shutdown has no meaningful result. The next agent process
     * runs the job again. */
    if (agent->stopping)
        return;
    agent->ended[job]++;
    if (*result->failure) {
        agent->failed[job]++;
        log_warning("%s: %s", job_names[job], result->failure);
    }
    if (job == HOST_CHECK) {
        remember_check(agent, result);
        return;
    }
    if (!*result->failure)
        log_info("%s: done", job_names[job]);
    if (job == HOST_APPLY)
        memory->check.ended_at = 0;
    memory->command.job = job;
    memory->command.result = *result;
    set_string(&memory->command.attempt, agent->job_token);
}

static void on_written(const struct kube_reply *reply, void *arg)
{
    struct agent *agent = arg;
    agent->write.call = NULL;
    timer_after(agent->next_pass, 0);
    if (kube_ok(reply)) {
        agent->write.retry_at = agent->write.delay = 0;
        cache_write_through(agent->cache, reply->body);
        if (agent->write.job && !agent->stopping)
            start_job(agent, agent->write.job);
        return;
    }
    bool stale = reply->status == 409 || reply->status == 404;
    struct error why;
    kube_explain(reply, &why);
    log_at(stale ? LOG_DEBUG : LOG_WARNING, "cannot write the status of NodeUpdate %s: %s",
           agent->options->node, why.message);
    /* A second conflict on the same version means that the watch is lagging, so list again. */
    if (stale && agent->write.delay)
        cache_relist(agent->cache);
    agent->write.delay = backoff_next(agent->write.delay, FIRST_RETRY_DELAY, MAX_RETRY_DELAY);
    agent->write.retry_at = clock_now() + jitter(agent->write.delay);
}

static void write_status(struct agent *agent, const char *resource_version, int64_t version,
                         const struct agent_plan *plan)
{
    assert(!agent->write.call);
    if (version != agent->write.version)
        agent->write.retry_at = agent->write.delay = 0;
    if (clock_now() < agent->write.retry_at) {
        timer_by(agent->next_pass, agent->write.retry_at);
        return;
    }
    json_auto_t *patch =
        json_build("{s:{s:s},s:o}", "metadata", "resourceVersion", resource_version, "status",
                   node_update_status_json(&plan->status));
    AUTO_FREE char *object_path = kind_path(&kind_node_update, NULL, agent->options->node);
    AUTO_FREE char *path = format("%s/status", object_path);
    AUTO_FREE char *body = json_text(patch);
    struct kube_request request = {
        .method = "PATCH", .path = path, .content_type = TYPE_MERGE_PATCH, .body = span_of(body)
    };
    agent->write.version = version;
    agent->write.job = plan->job == HOST_CHECK ? HOST_IDLE : plan->job;
    agent->write.call = kube_fetch(daemon_kube(agent->daemon), &request, on_written, agent);
}

static void log_waiting(struct agent *agent, bool exists)
{
    const char *problem = cache_problem(agent->cache);
    struct error why = { 0 };
    if (problem)
        error_set(&why, "cannot watch NodeUpdate %s: %s", agent->options->node, problem);
    else if (!exists && cache_listed(agent->cache))
        error_set(&why,
                  "waiting for NodeUpdate %s, which exists once a NodeRollout selects the node",
                  agent->options->node);
    if (*why.message && !same(why.message, agent->waiting.message))
        log_at(problem ? LOG_WARNING : LOG_INFO, "%s", why.message);
    agent->waiting = why;
}

static void pass(void *arg)
{
    struct agent *agent = arg;
    if (agent->write.call)
        return;
    if (agent->stopping) {
        if (!agent->memory.running)
            daemon_exit(agent->daemon);
        return;
    }
    const struct cached *entry = cache_get(agent->cache, agent->options->node);
    log_waiting(agent, entry != NULL);
    struct span object = span_of(entry ? entry->data : NULL);
    AUTO_FREE char *resource_version = scan_dup(scan_path(object, "metadata.resourceVersion"));
    if (!entry || !resource_version)
        return;
    AUTO(node_update_free) struct node_update update = node_update_read(object);
    struct agent_plan plan = agent_decide(&update, &agent->memory, clock_now());
    timer_at(agent->next_pass, plan.wake_at);
    if (plan.job) {
        set_string(&agent->job_token,
                   plan.job == HOST_CHECK ? update.recheck_token : update.attempt);
        set_string(&agent->job_version, update.target.version);
        agent->job_no_reboot = update.target.no_reboot;
    }
    if (plan.job > HOST_CHECK || !node_update_status_same(&plan.status, &update.status))
        write_status(agent, resource_version, entry->version, &plan);
    else if (plan.job)
        start_job(agent, plan.job);
}

static void on_changed(const struct cached *entry UNUSED, bool gone UNUSED, void *arg)
{
    const struct agent *agent = arg;
    timer_after(agent->next_pass, 0);
}

static void on_stop(void *arg)
{
    struct agent *agent = arg;
    agent->stopping = true;
    /* A reboot command is not interrupted, because the reboot is probably what is stopping the
     * agent. */
    if (agent->memory.running && agent->memory.running != HOST_REBOOT)
        provider_interrupt(agent->provider);
    timer_after(agent->next_pass, 0);
}

static void add_metrics(struct buf *out, void *arg)
{
    const struct agent *agent = arg;
    const char *due = "baton_agent_update_available", *total = "baton_agent_commands_total";
    metric_head(
        out, due, "gauge",
        "1 if an update is due on this host, else 0. Absent unless the last check succeeded.");
    if (agent->memory.check.ended_at && !agent->memory.check.failures)
        metric_line(out, due, agent->memory.check.result.due, NULL);
    metric_head(out, total, "counter",
                "Check, prepare, apply and reboot commands that have ended, by result.");
    for (int job = HOST_CHECK; job < HOST_JOBS; job++) {
        metric_line(out, total, (double)(agent->ended[job] - agent->failed[job]), "command",
                    job_names[job], "result", "success", NULL);
        metric_line(out, total, (double)agent->failed[job], "command", job_names[job], "result",
                    "error", NULL);
    }
}

static char *read_boot_id(const char *path, struct error *err)
{
    AUTO_BUF struct buf content = { 0 };
    if (file_read(path, 4 * KIB, &content, err) < 0) {
        error_wrap(err, "--boot-id-file");
        return NULL;
    }
    struct span id = span_trim(buf_span(&content));
    bool valid = id.size && id.size <= MAX_BOOT_ID;
    for (size_t i = 0; valid && i < id.size; i++)
        valid = id.data[i] >= ' ' && id.data[i] <= '~';
    if (valid)
        return xstrndup(id.data, id.size);
    error_set(err,
              "--boot-id-file: %s must hold one line of up to %d ASCII characters that is new "
              "with each boot",
              path, MAX_BOOT_ID);
    return NULL;
}

int agent_run(const struct agent_options *options, struct error *err)
{
    AUTO_FREE char *boot_id = read_boot_id(options->boot_id_file, err);
    struct daemon *daemon = boot_id ? daemon_new(&options->daemon, err) : NULL;
    if (!daemon)
        return -1;
    struct kube *kube = daemon_kube(daemon);
    struct agent agent = { .options = options,
                           .daemon = daemon,
                           .memory = { .provider = options->provider,
                                       .verifies = options->verify_command != NULL,
                                       .boot_id = boot_id,
                                       .started_at = clock_now(),
                                       .check_interval = options->check_interval } };
    AUTO_FREE char *selector = format("metadata.name=%s", options->node);
    struct watch_options own_update = { .kind = &kind_node_update, .field_selector = selector };
    agent.next_pass = timer_new(kube_loop(kube), pass, &agent);
    struct provider_options provider_options = agent_provider_options(options);
    agent.provider = provider_new(kube_loop(kube), &provider_options, on_job_done, &agent);
    agent.cache =
        cache_new(kube, &own_update, &(struct cache_handler){ .changed = on_changed }, &agent);
    log_info("agent started on node %s with provider %s; the boot ID is %s", options->node,
             options->provider, boot_id);

    daemon_run(daemon, &(struct daemon_handler){ .metrics = add_metrics, .stop = on_stop }, &agent,
               GRACE);

    kube_cancel(agent.write.call);
    cache_free(agent.cache);
    provider_free(agent.provider);
    timer_free(agent.next_pass);
    free(agent.job_token);
    free(agent.job_version);
    free(agent.memory.check.target_version);
    free(agent.memory.check.recheck_token);
    free(agent.memory.command.attempt);
    daemon_free(daemon);
    return 0;
}
