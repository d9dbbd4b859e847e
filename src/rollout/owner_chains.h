/* Finds which resource an object belongs to: by the sidecars' ties, and through any custom
 * resources that own the object. It starts a metadata watch on each such kind when it first meets
 * the kind. */
#ifndef BATON_ROLLOUT_OWNER_CHAINS_H
#define BATON_ROLLOUT_OWNER_CHAINS_H

#include "rollout/rules.h"
#include "rollout/working_set.h"

/* The parts of an object's metadata that ties read. */
struct tied_object {
    char *owners, *labels, *annotations;
};

void tied_object_read(struct tied_object *object, const struct rules *rules,
                      const struct meta *meta);
bool tied_object_same(const struct tied_object *a, const struct tied_object *b);
void tied_object_free(struct tied_object *object);

struct owner_chains;

/* The arguments are borrowed. The set is invalidated when a chain changes. */
struct owner_chains *owner_chains_new(struct kube *kube, struct discovery *discovery,
                                      const struct rules *rules, struct working_set *set,
                                      const struct cache_observer *observer);
void owner_chains_free(struct owner_chains *chains); /* accepts NULL */
/* False while a watch has neither listed nor failed. */
bool owner_chains_known(const struct owner_chains *chains);

struct owner_search {
    const struct map *resources; /* of struct member, including those that move with a parent */
    bool follow_owners; /* also follow ownerReferences to kinds that are not the operator's */
    void (*found)(struct member *member, void *arg);
    void *arg;
    const char *unreadable; /* output: a kind in the owner chain that cannot be listed */
};

/* Returns true if the object belongs to any resource. */
bool owner_chains_find(struct owner_chains *chains, struct owner_search *search,
                       const struct kind *kind, const struct cached *entry,
                       const struct tied_object *object);

#endif
