/* What a short command needs of the cluster, and kubectl's ways of naming things in it. */
#ifndef BATON_CLI_SESSION_H
#define BATON_CLI_SESSION_H

#include "cli/groups.h"
#include "handoff/handoff.h"
#include "kube/discovery.h"

/* From "RESOURCE [NAME...]" or "RESOURCE/NAME...". */
struct target {
    char *resource;
    struct vec names; /* without repeats */
};

#define AUTO_TARGET AUTO(target_free)

/* Returns 0 or MISUSE. Free the target either way. */
int target_parse(const struct vec *words, struct target *target, struct error *err);
void target_free(struct target *target);

/* Zero-initialised is closed. */
struct session {
    struct event_base *loop;
    struct kube *kube;
    struct discovery *discovery;
};

#define AUTO_SESSION AUTO(session_close)

/* Loads discovery. Close the session even after a failure. */
int session_open(struct session *session, const struct kube_options *options, struct error *err);
void session_close(struct session *session);
/* session_open(), and then the kind of that spelling. */
const struct kind *session_open_for(struct session *session, const struct kube_options *options,
                                    const char *resource, struct error *err);
/* Where to look for a kind; NULL is everywhere. `scope` is optional. */
const char *session_namespace(const struct session *session, const struct kind *kind,
                              const struct scope *scope);

/* For the commands that take operator_flags. The first returns 0 or MISUSE. */
int operator_flags_check(const struct operator_choice *choice, struct error *err);
/* operator_find(), which also tells the user what it could not see. */
int session_operator(const struct session *session, const struct kind *kind, const char *namespace,
                     const struct operator_choice *choice, struct operator_view *ret,
                     struct error *err);

#endif
