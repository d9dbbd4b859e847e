/* The provider bottlerocket, which uses Bottlerocket's update API. A job reads the host's update
 * status, sends the command that this status calls for, and polls until the command has ended. A
 * job therefore works from any state in which it finds the host. */
#include "base/clock.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "node/provider/driver.h"
#include "node/provider/socket.h"

#define MAX_SOCKET_PATH 107 /* the longest path that struct sockaddr_un holds */
#define MIN_POLL ((int64_t)50)
#define MAX_POLL ((int64_t)500)
#define ERROR_DELAY ((int64_t)500)
#define MAX_ERRORS 5 /* consecutive failed requests that a job tolerates */
/* The most commands that one job may send, whether the host accepts or refuses them. A job needs
 * more than 3 only if another client of the API interferes. */
#define MAX_COMMANDS 10

struct host_command {
    const char *type, *path;
};

static const struct host_command refresh = { "refresh", "/actions/refresh-updates" },
                                 prepare = { "prepare", "/actions/prepare-update" },
                                 activate = { "activate", "/actions/activate-update" },
                                 deactivate = { "deactivate", "/actions/deactivate-update" };

enum update_state { IDLE, AVAILABLE, STAGED, READY, UPDATE_STATES };
static const char *const state_names[] = { "Idle", "Available", "Staged", "Ready" };

/* The reply to GET /updates/status. The host has no status until the first command after a boot. */
struct host_status {
    enum update_state state;
    const char *chosen, *staged; /* the versions of the chosen update and the staged image */
    /* These fields describe the last command that ended on the host. */
    const char *type, *outcome, *timestamp, *error_output;
};

struct bottlerocket {
    struct provider *provider;
    struct host_socket *socket;
    struct timer *poll, *deadline;
    char *timestamp_before;
    struct job_progress {
        enum host_job job;
        int64_t started_at;
        const struct host_command *sent; /* the command whose end the job is waiting for */
        enum update_state state_before;
        bool refreshed, prepared;
        int errors, commands;
    } now;
};

static void stop_job(struct bottlerocket *host)
{
    host_socket_cancel(host->socket);
    timer_cancel(host->poll);
    timer_cancel(host->deadline);
}

static void succeed(struct bottlerocket *host)
{
    stop_job(host);
    provider_succeed(host->provider);
}

#define fail_job(host, ...) (stop_job(host), provider_fail((host)->provider, __VA_ARGS__))

/* Schedules the next read of the status. A read also takes the host's update lock, so the longer a
 * job has run, the less often it polls. */
static void poll_soon(struct bottlerocket *host)
{
    int64_t delay = (clock_now() - host->now.started_at) / 10;
    timer_after(host->poll, MIN(MAX(delay, MIN_POLL), MAX_POLL));
}

/* Handles a failed request. A check fails at once, because the agent reports and retries checks.
 * Other jobs retry the request first, because their failure ends the whole attempt. */
static void on_error(struct bottlerocket *host, const struct host_reply *reply)
{
    if (host->now.job == HOST_CHECK || ++host->now.errors > MAX_ERRORS)
        fail_job(host, "%s", reply->summary);
    else
        timer_after(host->poll, ERROR_DELAY);
}

static bool is_version(const char *text)
{
    size_t size = strlen(or_empty(text));
    for (size_t i = 0; i < size; i++)
        if (text[i] <= ' ' || text[i] > '~')
            return false;
    return size && size < HOST_VERSION_SIZE;
}

static bool status_read(const json_t *object, struct host_status *ret)
{
    *ret = (struct host_status){
        .chosen = json_string_at(object, "chosen_update.version"),
        .staged = json_string_at(object, "staging_partition.image.version"),
        .type = json_string_at(object, "most_recent_command.cmd_type"),
        .outcome = json_string_at(object, "most_recent_command.cmd_status"),
        .timestamp = json_string_at(object, "most_recent_command.timestamp"),
        .error_output = json_string_at(object, "most_recent_command.stderr"),
    };
    while (ret->state < UPDATE_STATES &&
           !same(state_names[ret->state], json_string_at(object, "update_state")))
        ret->state++;
    return ret->state < UPDATE_STATES &&
           (is_version(ret->chosen) || json_is_null(json_at(object, "chosen_update")));
}

static void on_command_answered(const struct host_reply *reply, void *arg)
{
    struct bottlerocket *host = arg;
    if (reply->status != 204)
        host->now.sent = NULL;
    if (reply->status != 423 && ++host->now.commands > MAX_COMMANDS) {
        fail_job(host,
                 "something else keeps changing the host's update state; stop other updaters "
                 "(%s)",
                 reply->status == 204 ? "the results of the agent's commands were overwritten"
                                      : reply->summary);
    } else if (reply->status == 204 || reply->status == 423) {
        poll_soon(host);
    } else if (reply->status == 409 || reply->status == 404) {
        /* The host's update state has changed since the job last read it. */
        host->now.refreshed = false;
        poll_soon(host);
    } else if (host->now.commands > MAX_ERRORS) {
        fail_job(host, "%s", reply->summary);
    } else {
        on_error(host, reply);
    }
}

static void send_command(struct bottlerocket *host, const struct host_command *command,
                         const struct host_status *status)
{
    host->now.sent = command;
    host->now.state_before = status->state;
    set_string(&host->timestamp_before, status->timestamp);
    host_socket_send(host->socket, "POST", command->path, on_command_answered);
}

/* True if the host has chosen a version other than the one it runs, even a lower version. Call this
 * only after a successful refresh, because a failed refresh leaves the old choice in place. */
static bool update_due(const struct bottlerocket *host, const struct host_status *status)
{
    return status->state != IDLE && status->chosen &&
           !same(status->chosen, host->provider->result.current);
}

static void continue_check(struct bottlerocket *host, const struct host_status *status)
{
    struct host_result *result = &host->provider->result;
    result->due = update_due(host, status);
    if (result->due)
        text_copy(result->target, sizeof result->target, status->chosen);
    succeed(host);
}

/* An image that this job did not stage, and that is not activated, is written again. An earlier
 * prepare command that failed may have corrupted it. */
static void continue_prepare(struct bottlerocket *host, const struct host_status *status)
{
    if (!update_due(host, status))
        fail_job(host, "the host no longer has an update to install");
    else if (same(status->staged, status->chosen) &&
             (status->state == READY || (status->state == STAGED && host->now.prepared)))
        succeed(host);
    else
        send_command(host, status->state == READY ? &deactivate : &prepare, status);
}

static void continue_apply(struct bottlerocket *host, const struct host_status *status)
{
    if (status->state == READY)
        succeed(host);
    else if (status->state == STAGED)
        send_command(host, &activate, status);
    else
        fail_job(host, "no update is staged on the host, whose state is %s",
                 state_names[status->state]);
}

/* Looks for the result of the command that was sent. Returns true if the command has ended and the
 * job should take its next step. */
static bool handle_command_end(struct bottlerocket *host, const struct host_status *status)
{
    const struct host_command *command = host->now.sent;
    if (same(status->timestamp, host->timestamp_before)) {
        poll_soon(host);
        return false;
    }
    host->now.sent = NULL;
    bool ours = same(status->type, command->type);
    if (ours && !same(status->outcome, "Success")) {
        fail_job(host, "the host's %s command failed: %.*s", command->type,
                 SPAN_ARG(span_trim(span_of(status->error_output))));
        return false;
    }
    /* If another client has overwritten the command's result, only a change of state shows
     * success. */
    if (command == &refresh)
        host->now.refreshed = ours;
    else if (command == &prepare)
        host->now.prepared = ours || (host->now.state_before < STAGED && status->state >= STAGED);
    return true;
}

static void on_status(const struct host_reply *reply, void *arg)
{
    struct bottlerocket *host = arg;
    json_auto_t *object = reply->status == 200 ? json_parse(reply->body) : NULL;
    struct host_status status = { 0 };
    if (reply->status != 404 && reply->status != 423 && !status_read(object, &status)) {
        on_error(host, reply);
        return;
    }
    host->now.errors = 0;
    if (reply->status == 423) {
        poll_soon(host);
        return;
    }
    if (host->now.sent && !handle_command_end(host, &status))
        return;
    /* A failed refresh by another client resets the state to Idle, so this job must refresh
     * again. */
    if (same(status.type, refresh.type) && !same(status.outcome, "Success") && status.state == IDLE)
        host->now.refreshed = false;
    if (host->now.job == HOST_APPLY)
        continue_apply(host, &status);
    else if (!host->now.refreshed)
        send_command(host, &refresh, &status);
    else if (host->now.job == HOST_CHECK)
        continue_check(host, &status);
    else
        continue_prepare(host, &status);
}

static void on_os(const struct host_reply *reply, void *arg)
{
    struct bottlerocket *host = arg;
    json_auto_t *os = reply->status == 200 ? json_parse(reply->body) : NULL;
    const char *version = json_string_at(os, "version_id");
    if (!is_version(version)) {
        on_error(host, reply);
        return;
    }
    text_copy(host->provider->result.current, HOST_VERSION_SIZE, version);
    timer_after(host->poll, 0);
}

static void read_host(void *arg)
{
    struct bottlerocket *host = arg;
    if (*host->provider->result.current)
        host_socket_send(host->socket, "GET", "/updates/status", on_status);
    else
        host_socket_send(host->socket, "GET", "/os", on_os);
}

static void on_reboot_answered(const struct host_reply *reply, void *arg)
{
    struct bottlerocket *host = arg;
    if (reply->status == 204)
        succeed(host);
    else
        fail_job(host, "%s", reply->summary);
}

static void on_deadline(void *arg)
{
    struct bottlerocket *host = arg;
    fail_job(host, "the host's update API was still busy after %s, which is --command-timeout",
             format_duration(host->provider->options->command_timeout).text);
}

static void bottlerocket_start(void *state, enum host_job job)
{
    struct bottlerocket *host = state;
    host->now = (struct job_progress){ .job = job, .started_at = clock_now() };
    timer_after(host->deadline, host->provider->options->command_timeout);
    if (job == HOST_REBOOT)
        host_socket_send(host->socket, "POST", "/actions/reboot", on_reboot_answered);
    else
        read_host(host);
}

/* A running command cannot be cancelled. The host finishes it, and holds the update lock until
 * then. */
static void bottlerocket_interrupt(void *state)
{
    struct bottlerocket *host = state;
    fail_job(host, "the job was interrupted because the agent is stopping");
}

static void *bottlerocket_open(struct provider *provider)
{
    const char *path = provider->options->socket;
    struct bottlerocket *host = NEW(struct bottlerocket);
    host->provider = provider;
    host->socket = host_socket_new(provider->loop, path ? path : DEFAULT_HOST_SOCKET, host);
    host->poll = timer_new(provider->loop, read_host, host);
    host->deadline = timer_new(provider->loop, on_deadline, host);
    return host;
}

static void bottlerocket_close(void *state)
{
    struct bottlerocket *host = state;
    host_socket_free(host->socket);
    timer_free(host->poll);
    timer_free(host->deadline);
    free(host->timestamp_before);
    free(host);
}

static int bottlerocket_check_options(const struct provider_options *options, struct error *err)
{
    if (provider_check_path("socket", options->socket, err) < 0)
        return -1;
    if (strlen(or_empty(options->socket)) > MAX_SOCKET_PATH)
        return fail(err, "--socket: a socket's path has at most %d bytes", MAX_SOCKET_PATH);
    return 0;
}

const struct provider_driver driver_bottlerocket = {
    .flags = (const char *const[]){ "socket", NULL },
    .check_options = bottlerocket_check_options,
    .open = bottlerocket_open,
    .start = bottlerocket_start,
    .interrupt = bottlerocket_interrupt,
    .close = bottlerocket_close,
};
