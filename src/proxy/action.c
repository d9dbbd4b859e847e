#include "proxy/action.h"

#include "base/text.h"

enum action action_of(const char *method, const struct route *route, bool upgrade)
{
    const char *sub = route->subresource;
    bool reads = same(method, "GET") || same(method, "HEAD") || same(method, "OPTIONS");
    if (same(sub, "exec") || same(sub, "attach") || same(sub, "portforward"))
        return ACTION_CONNECT;
    if (same(sub, "proxy"))
        return reads && !upgrade ? ACTION_READ : ACTION_CONNECT;
    /* A TokenReview or an access review is a POST, but stores nothing, so it counts as a read. */
    if (reads || same(route->group, "authentication.k8s.io") ||
        same(route->group, "authorization.k8s.io"))
        return ACTION_READ;
    if (same(method, "DELETE") || same(sub, "eviction"))
        return ACTION_DELETE;
    return same(method, "POST") ? ACTION_CREATE : ACTION_UPDATE;
}
