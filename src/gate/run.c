/* `baton gate run`. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"
#include "gate/client.h"
#include "gate/gate.h"
#include "gate/standby.h"

#define RELEASE_ATTEMPTS 5

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

struct gate_runner {
    struct event_base *loop;
    struct event *signals[COUNT(passed_on)];
    struct kube *kube;
    struct events *events;
    struct gate_client *gate_client;
    struct process *process;
    const struct standby *standby;
    int status, interrupted_by;
};

static void run_free(struct gate_runner *run)
{
    gate_client_free(run->gate_client);
    if (run->events)
        events_flush(run->events);
    events_free(run->events);
    kube_close(run->kube);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        if (run->signals[i])
            event_free(run->signals[i]);
    loop_free(run->loop);
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *arg)
{
    struct gate_runner *run = arg;
    /* A terminal sends SIGINT and SIGQUIT to the command as well, so they need not be forwarded. */
    bool from_keyboard =
        (number == SIGINT || number == SIGQUIT) && tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (!run->process)
        run->interrupted_by = number;
    else if (!from_keyboard)
        process_signal(run->process, number);
}

static void on_ended(const struct process_result *result, void *arg)
{
    struct gate_runner *run = arg;
    run->process = NULL;
    run->status = result->status;
}

static void on_gate_client_changed(void *arg UNUSED)
{
    /* Nothing to do: each wait in this file checks its condition after every turn of the loop. */
}

static int shut(struct gate_runner *run, const char *key, struct error *err)
{
    gate_client_set(run->gate_client, key, true);
    while (!gate_client_is_closed(run->gate_client) && !gate_client_failures(run->gate_client) &&
           !run->interrupted_by)
        loop_run_once(run->loop);
    if (!gate_client_failures(run->gate_client))
        return 0;
    return fail(err, "the command was not run: %s", gate_client_problem(run->gate_client));
}

static void reopen(struct gate_runner *run, const char *key, unsigned attempts,
                   struct error *left_closed)
{
    unsigned failures = gate_client_failures(run->gate_client);
    gate_client_set(run->gate_client, key, false);
    run->interrupted_by = 0;
    while (!gate_client_is_synced(run->gate_client) &&
           gate_client_failures(run->gate_client) < failures + attempts && !run->interrupted_by)
        loop_run_once(run->loop);
    if (!gate_client_is_synced(run->gate_client) && left_closed)
        error_set(left_closed,
                  "the key is left to expire, for the next user of the gate to remove: %s",
                  run->interrupted_by ? "interrupted" : gate_client_problem(run->gate_client));
}

static void run_command(struct gate_runner *run, const struct vec *command, struct error *err)
{
    struct process_options options = { .arguments = command,
                                       .inherit_input = true,
                                       .inherit_ignored_signals = true };
    run->process = process_start(run->loop, &options, on_ended, run, err);
    if (!run->process)
        run->status = errno == ENOENT ? 127 : 126;
    else
        standby_tell(run->standby, process_id(run->process));
    while (run->process)
        loop_run_once(run->loop);
}

struct run_options {
    const struct kube_options *kube;
    struct gate_options options;
    const char *key;
};

static int open_gate(struct gate_runner *run, const struct run_options *job, struct error *err)
{
    if (!(run->kube = kube_open(run->loop, job->kube, err)))
        return -1;
    run->events = events_new(run->kube, "baton-gate");
    run->gate_client =
        gate_client_new(run->kube, run->events, &job->options, on_gate_client_changed, NULL);
    return 0;
}

/* The command is not killed along with `gate run`, as that would stop it mid-job. */
static void take_over(const struct standby *standby, void *arg)
{
    const struct run_options *job = arg;
    AUTO(run_free) struct gate_runner run = { .loop = loop_new() };
    struct error ignored;
    if (open_gate(&run, job, &ignored) < 0)
        return;
    gate_client_set(run.gate_client, job->key, true);
    standby_await_command(standby, run.loop);
    reopen(&run, job->key, RELEASE_ATTEMPTS, NULL);
}

int gate_run(const struct kube_options *kube, const struct gate_options *options, const char *key,
             const struct vec *command, struct error *left_closed, struct error *err)
{
    char holder[GATE_HOLDER_SIZE];
    struct run_options job = { kube, *options, key };
    random_hex(holder, sizeof holder);
    job.options.holder = holder;
    AUTO(standby_dismiss) struct standby standby = { 0 };
    if (gate_condition(options) && standby_start(&standby, take_over, &job, err) < 0)
        return -1;
    AUTO(run_free) struct gate_runner run = { .loop = loop_new(), .standby = &standby };
    for (size_t i = 0; i < COUNT(passed_on); i++) {
        struct sigaction inherited;
        sigaction(passed_on[i], NULL, &inherited);
        run.signals[i] = must(evsignal_new(run.loop, passed_on[i], on_signal, &run));
        if (inherited.sa_handler != SIG_IGN) /* as under nohup */
            evsignal_add(run.signals[i], NULL);
    }
    if (gate_condition(options)) {
        if (open_gate(&run, &job, err) < 0)
            return -1;
        if (shut(&run, key, err) < 0) {
            reopen(&run, key, 2, NULL);
            return -1;
        }
    }
    if (run.interrupted_by)
        run.status = 128 + run.interrupted_by;
    else
        run_command(&run, command, err);
    if (run.gate_client)
        reopen(&run, key, RELEASE_ATTEMPTS, left_closed);
    return run.status;
}
