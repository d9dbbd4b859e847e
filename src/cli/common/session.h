/* A command's connection to the cluster, and kubectl's ways of naming resources in it. */
#ifndef BATON_CLI_COMMON_SESSION_H
#define BATON_CLI_COMMON_SESSION_H

#include "cli/common/flag_groups.h"
#include "handoff/handoff.h"
#include "kube/discovery/discovery.h"

/* The resources that a command line names, as "RESOURCE [NAME...]" or "RESOURCE/NAME...". */
struct target {
    char *resource;
    struct vec names; /* without repeats */
};

#define AUTO_TARGET AUTO(target_free)

/* Returns 0 or MISUSE. Call target_free() in both cases. */
int target_parse(const struct vec *words, struct target *target, struct error *err);
void target_free(struct target *target);

/* A zeroed struct is a closed session. */
struct session {
    struct event_base *loop;
    struct kube *kube;
    struct discovery *discovery;
};

#define AUTO_SESSION AUTO(session_close)

/* Connects to the cluster and loads discovery. Call session_close() even after a failure. */
int session_open(struct session *session, const struct kube_options *options, struct error *err);
void session_close(struct session *session);
/* Opens the session, and returns the kind that `resource` names, such as "deploy" or
 * "deployments.apps". */
const struct kind *session_open_for(struct session *session, const struct kube_options *options,
                                    const char *resource, struct error *err);
/* True if discovery lists the kind in its own API version. */
bool session_serves(const struct session *session, const struct kind *kind);
/* Returns the namespace in which to look for a kind, or NULL for all namespaces. `scope` may be
 * NULL. */
const char *session_namespace(const struct session *session, const struct kind *kind,
                              const struct scope *scope);

/* Validates the values of operator_flags. Returns 0 or MISUSE. */
int operator_flags_check(const struct operator_choice *choice, struct error *err);
/* Calls operator_find(), and prints a note if the user may not read the operator's Leases. */
int session_operator(const struct session *session, const struct kind *kind, const char *namespace,
                     const struct operator_choice *choice, struct operator_view *ret,
                     struct error *err);

#endif
