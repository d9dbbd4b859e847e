/* Watches the resources of one of the operator's kinds, and caches each as a struct member. */
#ifndef BATON_ROLLOUT_MEMBER_WATCH_H
#define BATON_ROLLOUT_MEMBER_WATCH_H

#include "kube/discovery/openapi.h"
#include "rollout/rules.h"
#include "rollout/working_set.h"

struct member_watch {
    /* Set these fields, zero the rest, and call member_watch_start(). All pointers are borrowed. */
    struct kube *kube;
    const struct cache_observer *observer;
    struct rules *rules;
    size_t index; /* the kind's index in the rules */
    const struct keys *keys;
    const char *new_owner;
    struct working_set *set;

    struct kind_schema *schema; /* NULL for a built-in kind that is not in spec.resources */
    struct cache *cache;        /* NULL until the request for the schema has ended */
};

void member_watch_start(struct member_watch *watch);
void member_watch_stop(struct member_watch *watch);
/* Fails if the kind's health rules contradict its schema, or cannot be checked against it. */
int member_watch_check(const struct member_watch *watch, struct error *err);

#endif
