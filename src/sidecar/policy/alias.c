#include "sidecar/policy/alias.h"

#include "base/text.h"
#include "kube/object/selector.h"

struct alias *alias_add(struct vec *aliases, const char *resource, const char *namespace,
                        const char *name, const char *stored_name)
{
    struct alias *alias = NEW(struct alias);
    *alias = (struct alias){ xstrdup(resource), xstrdup(namespace), xstrdup(name),
                             xstrdup(stored_name), NULL };
    vec_push(aliases, alias);
    return alias;
}

void aliases_free(struct vec *aliases)
{
    VEC_FOREACH (struct alias *, alias, aliases) {
        free(alias->resource);
        free(alias->namespace);
        free(alias->name);
        free(alias->stored_name);
    }
    vec_free_all(aliases);
}

/* True if the alias is for the route's kind in `namespace`. NULL matches every namespace. */
static bool applies(const struct alias *alias, const struct route *route, const char *namespace)
{
    const char *rest = route->plural ? after_prefix(alias->resource, route->plural) : NULL;
    return rest && (*rest ? *rest == '.' && same(rest + 1, route->group) : !*route->group) &&
           (!alias->namespace || !namespace || same(alias->namespace, namespace));
}

struct alias *alias_find(const struct vec *aliases, const struct route *route, const char *name)
{
    VEC_FOREACH (struct alias *, alias, aliases)
        if (applies(alias, route, route->namespace) && same(alias->name, name))
            return alias;
    return NULL;
}

struct alias *alias_rename_route(const struct vec *aliases, struct route *route)
{
    const char *selector = route_get(route, "fieldSelector");
    struct span wanted = route->name ? span_of(route->name) : fields_name(selector);
    if (!aliases->count || !wanted.size)
        return NULL;
    AUTO_FREE char *name = xstrndup(wanted.data, wanted.size);
    struct alias *alias = alias_find(aliases, route, name);
    if (alias && route->name) {
        route_rename(route, alias->stored_name);
    } else if (alias) {
        AUTO_FREE char *renamed = format("%.*s%s%s", (int)(wanted.data - selector), selector,
                                         alias->stored_name, span_end(wanted));
        route_set(route, "fieldSelector", renamed);
    }
    return alias;
}

bool aliases_have_copy_in(const struct vec *aliases, const struct route *route)
{
    VEC_FOREACH (const struct alias *, alias, aliases)
        if (!alias->election && !route->name && applies(alias, route, route->namespace))
            return true;
    return false;
}

const char *alias_shown_name(const struct vec *aliases, const struct route *route,
                             const struct meta *meta)
{
    VEC_FOREACH (const struct alias *, alias, aliases) {
        if (!applies(alias, route, meta->namespace))
            continue;
        if (same(meta->name, alias->stored_name))
            return alias->name;
        if (same(meta->name, alias->name))
            return NULL;
    }
    return meta->name;
}
