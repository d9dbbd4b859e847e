/* Flags that several commands share, each with the struct that it fills. */
#ifndef BATON_CLI_GROUPS_H
#define BATON_CLI_GROUPS_H

#include "cli/flags.h"
#include "kube/client.h"

struct scope {
    bool all_namespaces;
    const char *selector;
};

struct watching {
    bool on;
    int64_t timeout; /* 0: never */
};

struct log_options {
    const char *level, *format;
};

extern const struct flag kube_flags[];     /* struct kube_options */
extern const struct flag scope_flags[];    /* struct scope */
extern const struct flag output_flags[];   /* const char *: "json", "yaml" or NULL */
extern const struct flag watch_flags[];    /* struct watching */
extern const struct flag daemon_flags[];   /* struct daemon_options, but for its `kube` */
extern const struct flag log_flags[];      /* struct log_options */
extern const struct flag operator_flags[]; /* struct operator_choice */
extern const struct flag gate_flags[];     /* struct gate_options */
extern const struct flag sidecar_flags[];  /* struct sidecar_options, but for its `daemon` */
extern const struct flag agent_flags[];    /* struct agent_options: those about the host */

/* Returns 0 or MISUSE. */
int watching_check(const struct watching *watching, struct error *err);

#endif
