/* `baton why` for Baton's own kinds, from the status fields that they share. */
#ifndef BATON_CLI_CMD_WHY_STATUS_H
#define BATON_CLI_CMD_WHY_STATUS_H

#include "cli/common/session.h"

/* Prints the object's status. `output` is "json", "yaml", or NULL for text. */
int explain_status(const struct session *session, const struct kind *kind, const char *name,
                   const char *output, struct error *err);

#endif
