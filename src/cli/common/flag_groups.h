/* The tables of flags that several commands share. The comment beside each table names the type
 * that it fills. */
#ifndef BATON_CLI_COMMON_FLAG_GROUPS_H
#define BATON_CLI_COMMON_FLAG_GROUPS_H

#include "cli/framework/flags.h"
#include "cli/framework/kube_flags.h"

struct scope {
    bool all_namespaces;
    const char *selector;
};

struct watching {
    bool on;
    int64_t timeout; /* 0 means no timeout */
};

struct log_options {
    const char *level, *format;
};

extern const struct flag scope_flags[];    /* struct scope */
extern const struct flag output_flags[];   /* const char *: "json", "yaml" or NULL */
extern const struct flag watch_flags[];    /* struct watching */
extern const struct flag daemon_flags[];   /* struct daemon_options, except its `kube` */
extern const struct flag log_flags[];      /* struct log_options */
extern const struct flag operator_flags[]; /* struct operator_choice */
extern const struct flag gate_flags[];     /* struct gate_options */
extern const struct flag
    profile_flags[]; /* the fields of struct profile_flags that a preview uses */
extern const struct flag sidecar_flags[]; /* struct sidecar_options, except its `daemon` */
extern const struct flag agent_flags[];   /* the host's fields of struct agent_options */

/* Returns MISUSE if --timeout is given without --watch, and otherwise 0. */
int watching_check(const struct watching *watching, struct error *err);

#endif
