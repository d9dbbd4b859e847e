/* The checks of `baton doctor`. Each runs the loop, and changes nothing. */
#ifndef BATON_CLI_CHECKUP_H
#define BATON_CLI_CHECKUP_H

#include "cli/session.h"

#define OPERATORS_UNKNOWN "there may be operators whose Leases or kinds could not be read"

enum severity { FINDING_OK, FINDING_SKIPPED, FINDING_WARNING, FINDING_PROBLEM };

struct checkup {
    const struct session *session;
    const char *check; /* the one under way */
    json_t *findings;
    size_t counts[FINDING_PROBLEM + 1];
    struct vec parts;       /* the names of those that the controller is to run */
    struct vec operators;   /* of struct operator_view */
    struct vec kinds;       /* all that they hand off */
    int64_t leases_read_at; /* liveness is judged as of then, however long a census takes */
    bool operators_unknown;
};

/* `fix` may be NULL. */
void checkup_note(struct checkup *checkup, enum severity severity, const char *fix,
                  const char *template, ...) PRINTF(4, 5);
/* For what could not be found out: skipped for want of a right, and otherwise a problem. */
void checkup_failed(struct checkup *checkup, const struct error *failure);

/* In this order. Each returns -1 if it could not find out, and need note nothing if all is well. */
int check_server(struct checkup *checkup, struct error *err);
int check_crds(struct checkup *checkup, struct error *err);
int check_controller(struct checkup *checkup, struct error *err);
int check_leases(struct checkup *checkup, struct error *err);
int check_owners(struct checkup *checkup, struct error *err);
int check_rights(struct checkup *checkup, struct error *err);
int check_webhooks(struct checkup *checkup, struct error *err);

#endif
