/* What the `baton rollout` commands share. */
#ifndef BATON_CLI_ROLLOUTS_H
#define BATON_CLI_ROLLOUTS_H

#include "cli/command.h"
#include "cli/session.h"
#include "rollout/rollout.h"

/* The one argument. Returns 0 or MISUSE; with `optional`, *ret may be left NULL. */
int rollout_name(const struct arguments *arguments, bool optional, const char **ret,
                 struct error *err);
bool rollout_is_served(const struct session *session);
/* session_open(), which also fails without the CRD. */
int rollout_session_open(struct session *session, const struct kube_options *options,
                         struct error *err);

/* "Pending" until the controller has written one. */
const char *rollout_phase(const json_t *object);
/* Whether the status is of the spec's `from` and `to`. */
bool rollout_has_begun(const json_t *object);
/* Whether its phase is final, and the controller has nothing new to act on. */
bool rollout_has_ended(const json_t *object);

/* Shows it until it has ended, and fails unless it is then Completed. `output` is as for -o. */
int rollout_watch(struct kube *kube, const char *name, const char *output, struct error *err);

#endif
