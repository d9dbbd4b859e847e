/* Aliases: objects that are stored under another name than the operator uses for them. Each version
 * has its own election Lease, and may have its own copy of a configuration object. Does no I/O. */
#ifndef BATON_SIDECAR_POLICY_ALIAS_H
#define BATON_SIDECAR_POLICY_ALIAS_H

#include "kube/object/meta.h"
#include "kube/object/route.h"

struct alias {
    char *resource;  /* in the form that kind_name() returns */
    char *namespace; /* NULL matches every namespace */
    char *name, *stored_name;
    struct election *election; /* NULL for a copy of a configuration object */
};

/* Adds an alias to the vec, and copies the strings. */
struct alias *alias_add(struct vec *aliases, const char *resource, const char *namespace,
                        const char *name, const char *stored_name);
void aliases_free(struct vec *aliases);

/* Returns the alias for `name` in the route's kind and namespace, or NULL. */
struct alias *alias_find(const struct vec *aliases, const struct route *route, const char *name);
/* If the route's path or field selector names an alias, replaces that name with the stored name and
 * returns the alias. Otherwise returns NULL. */
struct alias *alias_rename_route(const struct vec *aliases, struct route *route);
/* True if a list or watch of this route may contain a configuration object or its copy. */
bool aliases_have_copy_in(const struct vec *aliases, const struct route *route);
/* Returns the name under which the operator is shown an object of the route's kind. Returns NULL if
 * the object must be hidden, because another object is shown under its name. */
const char *alias_shown_name(const struct vec *aliases, const struct route *route,
                             const struct meta *meta);

#endif
