#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/groups.h"
#include "cli/output.h"
#include "cli/session.h"
#include "gate/gate.h"

static struct options {
    struct gate_options gate;
    struct daemon_options daemon;
    struct log_options logging;
    struct busy_query query;
    const char *key;
    bool all_namespaces;
    int64_t timeout;
} options = { .gate = GATE_DEFAULTS, .timeout = 30 * MINUTE };

#define AT(field) offsetof(struct gate_options, field)

const struct flag gate_flags[] = {
    { "condition", 0, FLAG_STRING, AT(condition), "NAME",
      "The OperatorCondition in the namespace -n (default: OPERATOR_CONDITION_NAME; with neither, "
      "there is no gate)" },
    { "echo-timeout", 0, FLAG_DURATION, AT(echo_timeout), "DURATION",
      "How long to wait for OLM to echo Upgradeable=False" },
    { "quiet-period", 0, FLAG_DURATION, AT(quiet_period), "DURATION",
      "How long nothing must be busy before an upgrade may go ahead" },
    { "expiry", 0, FLAG_DURATION, AT(expiry), "DURATION",
      "How long this process's keys still count if it dies" },
    { 0 },
};

#undef AT
#define AT(field) offsetof(struct options, field)

static const struct flag run_flags[] = {
    { "key", 0, FLAG_STRING, AT(key), "KEY",
      "What the condition's message calls this work (default: the command's name)" },
    { 0 },
};

static const struct flag query_flags[] = {
    { "resource", 0, FLAG_COMMA_LIST, AT(query.resources), "RESOURCE",
      "A kind that the operator reconciles" },
    { "busy-when", 0, FLAG_LIST, AT(query.busy_when), "CONDITION",
      "A resource is busy in this state, such as Progressing=True or .status.phase=Updating" },
    { "watch-namespace", 0, FLAG_COMMA_LIST, AT(query.namespaces), "NAME",
      "Look at this namespace only (default: all)" },
    { "all-namespaces", 'A', FLAG_BOOL, AT(all_namespaces), NULL,
      "Look at all namespaces, as is the default" },
    { "selector", 'l', FLAG_STRING, AT(query.selector), "SELECTOR",
      "Look only at resources with these labels" },
    { 0 },
};

/* So that a hook can be given the same flags as the watcher, without listing those of no effect. */
static const struct flag wait_flags[] = {
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION", "Give up after this long; 0 is never" },
    { "condition", 0, FLAG_STRING, AT(gate.condition), "NAME", NULL },
    { "echo-timeout", 0, FLAG_DURATION, AT(gate.echo_timeout), "DURATION", NULL },
    { "expiry", 0, FLAG_DURATION, AT(gate.expiry), "DURATION", NULL },
    { 0 },
};

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments->words.count || !arguments->rest.count)
        return misuse(err, "give the command after \"--\", as in: baton gate run -- ./failover.sh");
    if (gate_options_check(&options.gate, err) < 0)
        return MISUSE;
    struct error left_shut = { 0 };
    err->message[0] = '\0';
    int status = gate_run(&options.daemon.kube, &options.gate,
                          options.key ? options.key : arguments->rest.items[0], &arguments->rest,
                          &left_shut, err);
    if (status > 0 && err->message[0])
        tell("error", "%s", err->message);
    if (left_shut.message[0])
        tell("warning", "%s", left_shut.message);
    return status;
}

static int check_query(struct error *err)
{
    if (options.all_namespaces && options.query.namespaces.count)
        return fail(err, "give -A or --watch-namespace, not both");
    return busy_query_check(&options.query, err);
}

static int watch(const struct arguments *arguments UNUSED, struct error *err)
{
    if (check_query(err) < 0 || gate_options_check(&options.gate, err) < 0 ||
        log_start(options.logging.level, options.logging.format, err) < 0)
        return MISUSE;
    return gate_watch(&options.daemon, &options.gate, &options.query, err);
}

static void tell_waiting(const char *what)
{
    print_line("Waiting: %s", what);
}

static int wait_until_idle(const struct arguments *arguments UNUSED, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    if (check_query(err) < 0)
        return MISUSE;
    if (session_open(&session, &options.daemon.kube, err) < 0 ||
        gate_wait(session.kube, &options.query, options.gate.quiet_period, options.timeout,
                  tell_waiting, err) < 0)
        return -1;
    print_line("Nothing is busy.");
    return 0;
}

const struct command command_gate_run = {
    .name = "gate run",
    .summary = "Run a command while OLM holds back the operator's upgrade",
    .usage = "-- COMMAND [ARGUMENT...]",
    .details = "The command starts only once OLM has echoed Upgradeable=False. The exit status is "
               "the command's.",
    .example = "baton gate run --key failover/orders -- ./failover.sh orders",
    .groups = (const struct flag_group[]){ { run_flags, &options },
                                           { gate_flags, &options.gate },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .takes_rest = true,
    .run = run,
};

const struct command command_gate_watch = {
    .name = "gate watch",
    .summary = "Hold back an unmodified operator's upgrade while its resources are busy",
    .example = "baton gate watch --resource postgresqls --busy-when "
               ".status.PostgresClusterStatus=Updating",
    .groups = (const struct flag_group[]){ { query_flags, &options },
                                           { gate_flags, &options.gate },
                                           { daemon_flags, &options.daemon },
                                           { log_flags, &options.logging },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = watch,
};

const struct command command_gate_wait = {
    .name = "gate wait",
    .summary = "Wait until none of an operator's resources is busy",
    .details =
        "A pre-upgrade hook for Helm, Argo CD and OLM v1, which have no Upgradeable condition.",
    .example = "baton gate wait --resource postgresqls --busy-when Progressing=True --timeout 1h",
    .groups = (const struct flag_group[]){ { query_flags, &options },
                                           { wait_flags, &options },
                                           { gate_flags, &options.gate },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = wait_until_idle,
};
