/* A rollout, drawn from its object alone: the functions of its struct own_kind. */
#ifndef BATON_CLI_ROLLOUT_SCREEN_H
#define BATON_CLI_ROLLOUT_SCREEN_H

#include "cli/screen.h"

void pace_see(struct pace *pace, const json_t *object, int64_t wall);
void rollout_render(const struct screen *screen, struct buf *out);
void rollout_summarise(const struct screen *screen, struct buf *out);
void rollouts_print(const json_t *rollouts);

/* "a, b and 7 more", from the first names of `count`. To be freed. */
char *first_names(const json_t *names, int64_t count);

#endif
