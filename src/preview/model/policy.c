#include "preview/model/policy.h"

#include "base/text.h"
#include "kube/client/server_message.h"
#include "kube/object/kind.h"

/* `choices` are joined by "|". NULL is the empty choice. */
static bool is_among(const char *text, const char *choices)
{
    for (struct span rest = span_of(choices), choice; span_split(&rest, '|', &choice);)
        if (span_is(choice, or_empty(text)))
            return true;
    return false;
}

static enum preview_handling refuse(const char **ret_why, const char *why)
{
    *ret_why = why;
    return PREVIEW_REFUSE;
}

static bool has_segments_after_subresource(const struct route *route)
{
    return route->subresource &&
           route->segments.items[route->segments.count - 1] != route->subresource;
}

static enum preview_handling handle_read(const struct route *route, const char **ret_why)
{
    if (!route->plural)
        return route->segments.count &&
                       is_among(route->segments.items[0],
                                "api|apis|version|openapi|healthz|livez|readyz|.well-known|openid")
                   ? PREVIEW_FORWARD
                   : refuse(ret_why, "a preview serves only the Kubernetes API");
    if (is_among(route->subresource, "scale|log"))
        return PREVIEW_FORWARD;
    if (!is_among(route->subresource, "|status"))
        return refuse(ret_why, "it would reach a workload or a node");
    return route->name && !route->watch ? PREVIEW_GET : PREVIEW_LIST;
}

static bool is_review(const char *method, const struct route *route)
{
    return same(method, "POST") && !route->name && has_suffix(route->plural, "reviews") &&
           is_among(route->group, "authentication.k8s.io|authorization.k8s.io");
}

static bool has_dry_run(const char *method, const struct route *route)
{
    if (same(method, "POST"))
        return !route->name ||
               (route_is(route, "", "pods") && same(route->subresource, "eviction"));
    if (same(method, "DELETE"))
        return !route->subresource;
    return is_among(method, "PUT|PATCH") && route->name &&
           is_among(route->subresource, "|status|scale|resize");
}

enum preview_handling preview_handling(const char *method, const struct route *route, bool upgrade,
                                       const json_t *local_apis, const char **ret_why)
{
    if (upgrade || has_segments_after_subresource(route) ||
        is_among(route->subresource, "exec|attach|portforward|proxy"))
        return refuse(ret_why, "it would reach a workload or a node");
    /* client-go asks for HEAD /livez/ping, to learn whether the server limits its rate. */
    if (same(method, "GET") || (same(method, "HEAD") && !route->plural))
        return handle_read(route, ret_why);
    if (!route->plural)
        return refuse(ret_why, "a preview serves only the Kubernetes API");
    AUTO_FREE char *api_version =
        kind_api_version(&(struct kind){ .group = route->group, .version = route->version });
    if (!json_array_has(local_apis, api_version))
        return refuse(ret_why, "its API is aggregated or not installed, so it may have no dry run");
    if (is_review(method, route))
        return PREVIEW_FORWARD;
    return has_dry_run(method, route) ? PREVIEW_DRY_RUN : refuse(ret_why, "it has no dry run");
}

bool refusal_is_conclusive(int status, const char *message)
{
    if (server_says_dry_run_is_inconclusive(span_of(message)))
        return false;
    return status == 400 || status == 403 || status == 413 || status == 422;
}
