/* `baton why` for Baton's own kinds, from the status fields that they share. */
#ifndef BATON_CLI_WHY_STATUS_H
#define BATON_CLI_WHY_STATUS_H

#include "cli/session.h"

/* `output` is "json", "yaml" or NULL. */
int explain_status(const struct session *session, const struct kind *kind, const char *name,
                   const char *output, struct error *err);

#endif
