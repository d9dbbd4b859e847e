/* `baton gate run`, `watch`, `wait` and `status`. */
#include "gate/gate.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/cmd/gate/gates.h"
#include "cli/common/flag_groups.h"
#include "cli/common/session.h"
#include "cli/framework/command.h"
#include "cli/ui/output.h"
#include "kube/config/config.h"

static struct gate_command_options {
    struct gate_options gate;
    struct daemon_options daemon;
    struct log_options logging;
    struct busy_query query;
    const char *key, *output;
    bool all_namespaces;
    int64_t timeout;
} options = { .gate = GATE_DEFAULTS, .timeout = 30 * MINUTE };

#define AT(field) offsetof(struct gate_command_options, field)

static const struct flag run_flags[] = {
    { "key", 0, FLAG_STRING, AT(key), "KEY",
      "The name of this work in the condition's message (default: the command's name)" },
    { 0 },
};

static const struct flag query_flags[] = {
    { "resource", 0, FLAG_COMMA_LIST, AT(query.resources), "RESOURCE",
      "A kind that the operator reconciles" },
    { "busy-when", 0, FLAG_LIST, AT(query.busy_when), "CONDITION",
      "The state in which a resource counts as busy, such as Progressing=True or "
      ".status.phase=Updating" },
    { "watch-namespace", 0, FLAG_COMMA_LIST, AT(query.namespaces), "NAME",
      "Look at this namespace only (default: all)" },
    { "all-namespaces", 'A', FLAG_BOOL, AT(all_namespaces), NULL,
      "Look at all namespaces, which is the default" },
    { "selector", 'l', FLAG_STRING, AT(query.selector), "SELECTOR",
      "Look only at resources with these labels" },
    { 0 },
};

/* `gate wait` accepts the gate's flags, so that a hook can be given the same flags as `gate watch`.
 * The rows without help hide the flags that have no effect on `gate wait`. */
static const struct flag wait_flags[] = {
    { "timeout", 0, FLAG_DURATION, AT(timeout), "DURATION",
      "Give up after this long; 0 means never" },
    { "condition", 0, FLAG_STRING, AT(gate.condition), "NAME", NULL },
    { "echo-timeout", 0, FLAG_DURATION, AT(gate.echo_timeout), "DURATION", NULL },
    { "expiry", 0, FLAG_DURATION, AT(gate.expiry), "DURATION", NULL },
    { 0 },
};

static const struct flag status_flags[] = {
    { "condition", 0, FLAG_STRING, AT(gate.condition), "NAME",
      "Show only this OperatorCondition (default: OPERATOR_CONDITION_NAME)" },
    { "all-namespaces", 'A', FLAG_BOOL, AT(all_namespaces), NULL, "Look at all namespaces" },
    { 0 },
};

/* Decides whether the command may run although no OperatorCondition is named. It may if the cluster
 * has no OLM, or if no cluster is configured at all. */
static int check_unnamed(struct error *err)
{
    AUTO_SESSION struct session session = { .loop = loop_new() };
    const struct kube_options *kube = &options.daemon.kube;
    session.kube = kube_open(session.loop, kube, err);
    if (session.kube ? gate_check_no_olm(session.kube, err) < 0 : config_is_given(kube))
        return fail_in(err, "the command was not run");
    tell("warning", GATE_UNNAMED ", and there is no sign of OLM, so no upgrade is held back");
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments->words.count || !arguments->rest.count)
        return misuse(err, "give the command after \"--\", as in: baton gate run -- ./failover.sh");
    if (gate_options_check(&options.gate, err) < 0)
        return MISUSE;
    if (!gate_condition(&options.gate) && check_unnamed(err) < 0)
        return -1;
    struct error left_closed = { 0 };
    err->message[0] = '\0';
    int status = gate_run(&options.daemon.kube, &options.gate,
                          options.key ? options.key : arguments->rest.items[0], &arguments->rest,
                          &left_closed, err);
    if (status > 0 && err->message[0])
        tell("error", "%s", err->message);
    if (left_closed.message[0])
        tell("warning", "%s", left_closed.message);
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

static void print_waiting(const char *what)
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
                  print_waiting, err) < 0)
        return -1;
    print_line("Nothing is busy.");
    return 0;
}

static int show_status(const struct arguments *arguments UNUSED, struct error *err)
{
    AUTO_SESSION struct session session = { 0 };
    if (options.all_namespaces && options.gate.condition)
        return misuse(err, "give -A or --condition, not both");
    if (session_open(&session, &options.daemon.kube, err) < 0)
        return -1;
    if (options.all_namespaces)
        return show_gates(&session, NULL, NULL, options.output, err);
    return show_gates(&session, kube_namespace(session.kube), gate_condition(&options.gate),
                      options.output, err);
}

const struct command command_gate_run = {
    .name = "gate run",
    .summary = "Run a command while OLM holds back the operator's upgrade",
    .usage = "-- COMMAND [ARGUMENT...]",
    .details = "COMMAND starts only once OLM has confirmed Upgradeable=False. Baton exits with "
               "COMMAND's status.",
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
    .details = "Use this as a pre-upgrade hook with Helm, Argo CD or OLM v1, which have no "
               "Upgradeable condition.",
    .example = "baton gate wait --resource postgresqls --busy-when Progressing=True --timeout 1h",
    .groups = (const struct flag_group[]){ { query_flags, &options },
                                           { wait_flags, &options },
                                           { gate_flags, &options.gate },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = wait_until_idle,
};

const struct command command_gate_status = {
    .name = "gate status",
    .summary = "Show what holds back each operator's upgrade under OLM",
    .details = "The command changes nothing, and exits 1 if there is a gate that nobody will open.",
    .example = "baton gate status -n operators\nbaton gate status -A -o json",
    .groups = (const struct flag_group[]){ { status_flags, &options },
                                           { output_flags, &options.output },
                                           { kube_flags, &options.daemon.kube },
                                           { 0 } },
    .run = show_status,
};
