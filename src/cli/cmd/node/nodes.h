/* The report that `baton node status` prints, built from NodeRollouts and NodeUpdates alone. */
#ifndef BATON_CLI_CMD_NODE_NODES_H
#define BATON_CLI_CMD_NODE_NODES_H

#include "cli/common/baton_kind.h"
#include "node/node.h"

extern const struct baton_kind
    /* Has no callbacks, so it works only with baton_kind_parse_name(), baton_kind_open() and
     * baton_kind_read(). */
    baton_kind_node_rollout;

/* True if the controller gave up the Node in the middle of an update, and left it cordoned. */
bool node_was_left_cordoned(const json_t *node);

/* Returns the node's entry in a list of the rollout's status, "active" or "setbacks", or NULL. */
const json_t *node_entry(const json_t *rollout, const char *list, const char *node);
/* Builds the report, as -o prints it, from an array of NodeRollouts and an array of NodeUpdates. */
json_t *node_report_describe(const json_t *rollouts, const json_t *records);
/* Appends the report as text. `screen->object` is the result of node_report_describe(). */
void node_report_render(const struct screen *screen, struct buf *out);
void node_report_print(const json_t *fleet, bool colour);
/* Shows the named rollout, or all if `name` is NULL, until all are up to date or one has halted. */
int node_report_watch(struct kube *kube, const char *name, const struct status_options *options,
                      struct error *err);

#endif
