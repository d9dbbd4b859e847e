#include "cli/groups.h"

#include "cli/command.h"
#include "handoff/handoff.h"
#include "runtime/daemon.h"

const struct flag kube_flags[] = {
    { "namespace", 'n', FLAG_STRING, offsetof(struct kube_options, namespace), "NAME",
      "The namespace, instead of the context's" },
    { "kubeconfig", 0, FLAG_STRING, offsetof(struct kube_options, kubeconfig), "FILE",
      "The kubeconfig, instead of KUBECONFIG or ~/.kube/config" },
    { "context", 0, FLAG_STRING, offsetof(struct kube_options, context), "NAME",
      "The kubeconfig's context, instead of the current one" },
    { 0 },
};

const struct flag scope_flags[] = {
    { "selector", 'l', FLAG_STRING, offsetof(struct scope, selector), "SELECTOR",
      "Only resources with these labels, such as env=dev,tier!=db" },
    { "all-namespaces", 'A', FLAG_BOOL, offsetof(struct scope, all_namespaces), NULL,
      "Look in every namespace" },
    { 0 },
};

const struct flag output_flags[] = {
    { "output", 'o', FLAG_CHOICE, 0, "json|yaml", "Print a document for programs to read" },
    { 0 },
};

const struct flag watch_flags[] = {
    { "watch", 'w', FLAG_BOOL, offsetof(struct watching, on), NULL,
      "Follow it to its end, and exit 0 only if it completes" },
    { "timeout", 0, FLAG_DURATION, offsetof(struct watching, timeout), "DURATION",
      "When --watch gives up; the work itself goes on (default never)" },
    { 0 },
};

int watching_check(const struct watching *watching, struct error *err)
{
    return watching->timeout && !watching->on ? misuse(err, "--timeout is for --watch; add that")
                                              : 0;
}

const struct flag daemon_flags[] = {
    { "metrics-address", 0, FLAG_STRING, offsetof(struct daemon_options, metrics_address),
      "HOST:PORT", "Serve /metrics, /healthz and /readyz here" },
    { 0 },
};

const struct flag log_flags[] = {
    { "log-level", 0, FLAG_CHOICE, offsetof(struct log_options, level), "debug|info|warning|error",
      "The least severe messages to log (default info)" },
    { "log-format", 0, FLAG_CHOICE, offsetof(struct log_options, format), "text|json",
      "The form of the log (default text)" },
    { 0 },
};

const struct flag operator_flags[] = {
    { "operator", 0, FLAG_STRING, offsetof(struct operator_choice, name), "[NAMESPACE/]NAME",
      "The operator, if several hand off this kind" },
    { "key-prefix", 0, FLAG_STRING, offsetof(struct operator_choice, key_prefix), "PREFIX",
      "The prefix of the ownership keys (default: the one that the sidecars report, "
      "or " BATON_KEY_PREFIX ")" },
    { 0 },
};
