/* The state of one run of `baton doctor`, and the findings that its checks add. */
#ifndef BATON_CLI_CMD_DOCTOR_FINDINGS_H
#define BATON_CLI_CMD_DOCTOR_FINDINGS_H

#include "cli/common/session.h"

#define OPERATORS_UNKNOWN "there may be operators whose Leases or kinds could not be read"

enum severity { FINDING_OK, FINDING_SKIPPED, FINDING_WARNING, FINDING_PROBLEM };

struct doctor {
    const struct session *session;
    const char *check; /* the name of the check that is running */
    json_t *findings;
    size_t counts[FINDING_PROBLEM + 1];
    struct vec parts;     /* the names in the controller's --parts */
    struct vec operators; /* a struct operator_view for each operator */
    struct vec kinds;     /* every kind that the operators hand off */
    /* Whether an owner is alive is evaluated as of this time, however long the later lists take. */
    int64_t leases_read_at;
    /* True if `operators` or `kinds` may be incomplete, because something could not be read. */
    bool operators_unknown;
};

/* Adds a finding for the check that is running. `fix` may be NULL. */
void findings_add(struct doctor *doctor, enum severity severity, const char *fix,
                  const char *template, ...) PRINTF(4, 5);
/* Adds a finding for a read that failed: "skipped" after a 403 Forbidden, and otherwise
 * "problem". */
void findings_add_error(struct doctor *doctor, const struct error *failure);

#endif
