/* `baton why` for a Node or its NodeUpdate. */
#ifndef BATON_CLI_CMD_WHY_NODE_H
#define BATON_CLI_CMD_WHY_NODE_H

#include "cli/common/session.h"

bool is_node_kind(const struct session *session, const struct kind *kind);
int explain_node(const struct session *session, const char *name, const char *output,
                 struct error *err);

#endif
