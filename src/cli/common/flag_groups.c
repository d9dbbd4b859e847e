#include "cli/common/flag_groups.h"

#include "cli/framework/command.h"
#include "handoff/handoff.h"
#include "runtime/daemon.h"

const struct flag scope_flags[] = {
    { "selector", 'l', FLAG_STRING, offsetof(struct scope, selector), "SELECTOR",
      "Select only the resources with these labels, such as env=dev,tier!=db" },
    { "all-namespaces", 'A', FLAG_BOOL, offsetof(struct scope, all_namespaces), NULL,
      "Look in every namespace" },
    { 0 },
};

const struct flag output_flags[] = {
    { "output", 'o', FLAG_CHOICE, 0, "json|yaml", "Print the result as JSON or YAML" },
    { 0 },
};

const struct flag watch_flags[] = {
    { "watch", 'w', FLAG_BOOL, offsetof(struct watching, on), NULL,
      "Show the progress until the work ends, and exit 0 only if it completes" },
    { "timeout", 0, FLAG_DURATION, offsetof(struct watching, timeout), "DURATION",
      "Stop watching after this long; the work continues in the cluster (default never)" },
    { 0 },
};

int watching_check(const struct watching *watching, struct error *err)
{
    return watching->timeout && !watching->on
               ? misuse(err, "--timeout is for --watch; add --watch, or leave out --timeout")
               : 0;
}

const struct flag daemon_flags[] = {
    { "metrics-address", 0, FLAG_STRING, offsetof(struct daemon_options, metrics_address),
      "HOST:PORT", "Serve /metrics, /healthz and /readyz on this address" },
    { 0 },
};

const struct flag log_flags[] = {
    { "log-level", 0, FLAG_CHOICE, offsetof(struct log_options, level), "debug|info|warning|error",
      "Log messages of this level and above (default info)" },
    { "log-format", 0, FLAG_CHOICE, offsetof(struct log_options, format), "text|json",
      "The format of the log lines (default text)" },
    { 0 },
};

const struct flag operator_flags[] = {
    { "operator", 0, FLAG_STRING, offsetof(struct operator_choice, name), "[NAMESPACE/]NAME",
      "The operator to use, if several operators hand off this kind" },
    { "key-prefix", 0, FLAG_STRING, offsetof(struct operator_choice, key_prefix), "PREFIX",
      "The prefix of the ownership keys (default: the one that the sidecars report, "
      "or " BATON_KEY_PREFIX ")" },
    { 0 },
};
