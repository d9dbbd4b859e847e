/* `baton gate run`. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"
#include "gate/gate.h"

#define RELEASE_ATTEMPTS 5

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

struct run {
    struct event_base *loop;
    struct event *signals[COUNT(passed_on)];
    struct kube *kube;
    struct events *events;
    struct keeper *keeper;
    struct process *process;
    int status, interrupted_by;
};

static void run_free(struct run *run)
{
    keeper_free(run->keeper);
    if (run->events)
        events_flush(run->events);
    events_free(run->events);
    kube_close(run->kube);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        event_free(run->signals[i]);
    loop_free(run->loop);
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *arg)
{
    struct run *run = arg;
    /* A terminal sends these two to the command as well. */
    bool from_keyboard =
        (number == SIGINT || number == SIGQUIT) && tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (!run->process)
        run->interrupted_by = number;
    else if (!from_keyboard)
        process_signal(run->process, number);
}

static void on_ended(const struct process_result *result, void *arg)
{
    struct run *run = arg;
    run->process = NULL;
    run->status = result->status;
}

static void on_keeper_changed(void *arg UNUSED)
{
    /* Each wait below looks again after every turn of the loop. */
}

static int shut(struct run *run, const char *key, struct error *err)
{
    keeper_set(run->keeper, key, true);
    while (!keeper_shut(run->keeper) && !keeper_failures(run->keeper) && !run->interrupted_by)
        loop_run_once(run->loop);
    if (!keeper_failures(run->keeper))
        return 0;
    return fail(err, "the command was not run: %s", keeper_problem(run->keeper));
}

static void reopen(struct run *run, const char *key, unsigned attempts, struct error *left_shut)
{
    unsigned failures = keeper_failures(run->keeper);
    keeper_set(run->keeper, key, false);
    run->interrupted_by = 0;
    while (!keeper_at_rest(run->keeper) && keeper_failures(run->keeper) < failures + attempts &&
           !run->interrupted_by)
        loop_run_once(run->loop);
    if (!keeper_at_rest(run->keeper) && left_shut)
        error_set(left_shut,
                  "the key is left to expire, for the next user of the gate to remove: %s",
                  run->interrupted_by ? "interrupted" : keeper_problem(run->keeper));
}

static void run_command(struct run *run, const struct vec *command, struct error *err)
{
    struct process_options options = { .arguments = command, .inherit_input = true };
    run->process = process_start(run->loop, &options, on_ended, run, err);
    if (!run->process)
        run->status = errno == ENOENT ? 127 : 126;
    while (run->process)
        loop_run_once(run->loop);
}

int gate_run(const struct kube_options *kube, const struct gate_options *options, const char *key,
             const struct vec *command, struct error *left_shut, struct error *err)
{
    AUTO(run_free) struct run run = { .loop = loop_new() };
    for (size_t i = 0; i < COUNT(passed_on); i++) {
        struct sigaction inherited;
        sigaction(passed_on[i], NULL, &inherited);
        run.signals[i] = must(evsignal_new(run.loop, passed_on[i], on_signal, &run));
        if (inherited.sa_handler != SIG_IGN) /* as under nohup */
            evsignal_add(run.signals[i], NULL);
    }
    if (gate_condition(options)) {
        if (!(run.kube = kube_open(run.loop, kube, err)))
            return -1;
        run.events = events_new(run.kube, "baton-gate");
        run.keeper = keeper_new(run.kube, run.events, options, on_keeper_changed, NULL);
        if (shut(&run, key, err) < 0) {
            reopen(&run, key, 2, NULL);
            return -1;
        }
    }
    if (run.interrupted_by)
        run.status = 128 + run.interrupted_by;
    else
        run_command(&run, command, err);
    if (run.keeper)
        reopen(&run, key, RELEASE_ATTEMPTS, left_shut);
    return run.status;
}
