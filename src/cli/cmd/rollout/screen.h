/* Draws the status of OperatorRollouts, using nothing but those objects. Most of these functions
 * are the callbacks of baton_kind_rollout. */
#ifndef BATON_CLI_CMD_ROLLOUT_SCREEN_H
#define BATON_CLI_CMD_ROLLOUT_SCREEN_H

#include "cli/ui/screen.h"

void rollout_update_pace(struct pace *pace, const json_t *object, int64_t wall);
void rollout_render(const struct screen *screen, struct buf *out);
void rollout_summarise(const struct screen *screen, struct buf *out);
void rollouts_print(const json_t *rollouts);

/* Returns text such as "a, b and 7 more", where `names` holds the first few of `count` names. The
 * caller frees the text. */
char *first_names(const json_t *names, int64_t count);

#endif
