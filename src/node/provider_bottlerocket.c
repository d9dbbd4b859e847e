/* Bottlerocket's update API. A job reads the host's status, sends the command that this calls for,
 * and reads again until the command has ended, so it copes with any state that it finds. */
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "node/provider_driver.h"
#include "node/provider_socket.h"

#define MIN_POLL ((int64_t)50)
#define MAX_POLL ((int64_t)500)
#define ERROR_DELAY ((int64_t)500)
#define MAX_ERRORS 5 /* in a row */
/* Commands of one job that the host accepted or refused. Only another caller makes it over 3. */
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

/* Empty until the first command of a boot. */
struct host_status {
    enum update_state state;
    const char *chosen, *staged;                           /* versions */
    const char *type, *outcome, *timestamp, *error_output; /* of the last command that ended */
};

struct bottlerocket {
    struct provider *provider;
    struct host_socket *socket;
    struct timer *poll, *deadline;
    char *timestamp_before;
    struct progress {
        enum host_job job;
        int64_t started_at;
        const struct host_command *sent; /* and not yet seen to end */
        enum update_state state_before;
        bool refreshed, prepared;
        int errors, commands;
    } now;
};

static void halt(struct bottlerocket *host)
{
    host_socket_cancel(host->socket);
    timer_cancel(host->poll);
    timer_cancel(host->deadline);
}

static void succeed(struct bottlerocket *host)
{
    halt(host);
    provider_succeed(host->provider);
}

#define give_up(host, ...) (halt(host), provider_fail((host)->provider, __VA_ARGS__))

/* A read takes the host's lock too, so a long command is polled less often. */
static void poll_soon(struct bottlerocket *host)
{
    int64_t delay = (clock_now() - host->now.started_at) / 10;
    timer_after(host->poll, MIN(MAX(delay, MIN_POLL), MAX_POLL));
}

/* A failed check is reported and tried again anyway. Any other failure ends the attempt. */
static void on_trouble(struct bottlerocket *host, const struct host_reply *reply)
{
    if (host->now.job == HOST_CHECK || ++host->now.errors > MAX_ERRORS)
        give_up(host, "%s", reply->summary);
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
        give_up(host,
                "something else keeps changing the host's update state; stop other updaters "
                "(%s)",
                reply->status == 204 ? "results were overwritten" : reply->summary);
    } else if (reply->status == 204 || reply->status == 423) {
        poll_soon(host);
    } else if (reply->status == 409 || reply->status == 404) {
        /* The state has changed since it was read. */
        host->now.refreshed = false;
        poll_soon(host);
    } else if (host->now.commands > MAX_ERRORS) {
        give_up(host, "%s", reply->summary);
    } else {
        on_trouble(host, reply);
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

/* Only after a refresh that succeeded: one that fails leaves the old choice in place. The choice
 * may be a lower version. */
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

/* An image that is merely staged is written again: a prepare that failed may have spoiled it. */
static void continue_prepare(struct bottlerocket *host, const struct host_status *status)
{
    if (!update_due(host, status))
        give_up(host, "the host no longer has an update to install");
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
        give_up(host, "no update is staged on the host, whose state is %s",
                state_names[status->state]);
}

/* Returns whether the command has ended and the job goes on. */
static bool judge_command(struct bottlerocket *host, const struct host_status *status)
{
    const struct host_command *command = host->now.sent;
    if (same(status->timestamp, host->timestamp_before)) {
        poll_soon(host);
        return false;
    }
    host->now.sent = NULL;
    bool ours = same(status->type, command->type);
    if (ours && !same(status->outcome, "Success")) {
        give_up(host, "the host's %s command failed: %.*s", command->type,
                SPAN_ARG(span_trim(span_of(status->error_output))));
        return false;
    }
    /* If another caller has overwritten the result, only a change of state shows success. */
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
        on_trouble(host, reply);
        return;
    }
    host->now.errors = 0;
    if (reply->status == 423) {
        poll_soon(host);
        return;
    }
    if (host->now.sent && !judge_command(host, &status))
        return;
    /* Another caller's refresh that failed has put the state back to Idle. */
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
        on_trouble(host, reply);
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
        give_up(host, "%s", reply->summary);
}

static void on_deadline(void *arg)
{
    struct bottlerocket *host = arg;
    give_up(host, "the host's update API was still busy after %s, which is --command-timeout",
            format_duration(host->provider->options->command_timeout).text);
}

static void bottlerocket_start(void *state, enum host_job job)
{
    struct bottlerocket *host = state;
    host->now = (struct progress){ .job = job, .started_at = clock_now() };
    timer_after(host->deadline, host->provider->options->command_timeout);
    if (job == HOST_REBOOT)
        host_socket_send(host->socket, "POST", "/actions/reboot", on_reboot_answered);
    else
        read_host(host);
}

/* The host finishes its command alone, and holds its lock until then. */
static void bottlerocket_interrupt(void *state)
{
    struct bottlerocket *host = state;
    give_up(host, "interrupted");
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

const struct provider_driver driver_bottlerocket = { bottlerocket_open, bottlerocket_start,
                                                     bottlerocket_interrupt, bottlerocket_close };
