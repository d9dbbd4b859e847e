/* Server dry runs, a few at a time. They change nothing. */
#ifndef BATON_HOSTED_TRIALS_H
#define BATON_HOSTED_TRIALS_H

#include "hosted/view.h"
#include "kube/client.h"

struct trials;

struct trials *trials_new(struct kube *kube, void (*changed)(void *arg), void *arg);
void trials_free(struct trials *trials);

const struct map *trials_verdicts(const struct trials *trials);
/* Starts those that are asked for and forgets the rest. One that did not pass is tried again while
 * it is asked for. Returns when to call again, by clock_now(), or 0. */
int64_t trials_follow(struct trials *trials, const struct vec *asked);

#endif
