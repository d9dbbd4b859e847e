#include "kube/object/route.h"

#include <strings.h>

#include "base/encode.h"
#include "base/text.h"
#include "kube/object/kind.h"

struct parameter {
    char *name, *value;
};

static void parameter_free(struct parameter *parameter)
{
    free(parameter->name);
    free(parameter->value);
    free(parameter);
}

static void add_parameter(struct route *route, char *name, char *value)
{
    struct parameter *parameter = NEW(struct parameter);
    *parameter = (struct parameter){ name, value };
    vec_push(&route->parameters, parameter);
}

static int parse_query(struct span query, struct route *route, struct error *err)
{
    for (struct span value, name; span_split(&query, '&', &value);) {
        if (!value.size)
            continue;
        span_split(&value, '=', &name);
        AUTO_FREE char *plain_name = unescape(name, true), *plain_value = unescape(value, true);
        if (!plain_name || !plain_value)
            return fail(err, "the URL's query has a malformed percent-escape");
        if (route->parameters.count == ROUTE_MAX_PARTS)
            return fail(err, "the URL's query has more than %d parameters", ROUTE_MAX_PARTS);
        add_parameter(route, take(&plain_name), take(&plain_value));
    }
    return 0;
}

static bool is_before_namespace(const struct route *route)
{
    size_t count = route->segments.count;
    return count >= 3 && count == (same(route->segments.items[0], "api") ? 3 : 4) &&
           same(route->segments.items[count - 1], "namespaces");
}

/* The API server decodes the path before splitting it, so "%2F" separates segments too. */
static int parse_path(struct span escaped, struct route *route, struct error *err)
{
    AUTO_FREE char *path = unescape(escaped, false);
    if (!path)
        return fail(err, "the URL's path has a malformed percent-escape");
    if (path[0] != '/')
        return fail(err, "the URL's path does not start with \"/\"");
    for (struct span rest = span_of(path + 1), segment; span_split(&rest, '/', &segment);) {
        if (!segment.size && !rest.data)
            route->trailing_slash = true;
        else if (!segment.size && is_before_namespace(route) && !span_contains(rest, "/"))
            /* "namespaces//pods" means the pods of all namespaces. */
            free(route->segments.items[--route->segments.count]);
        else if (!segment.size || span_is(segment, ".") || span_is(segment, ".."))
            return fail(err, "the URL's path has an empty, \".\" or \"..\" segment");
        else if (route->segments.count == ROUTE_MAX_PARTS)
            return fail(err, "the URL's path has more than %d segments", ROUTE_MAX_PARTS);
        else
            vec_push(&route->segments, xstrndup(segment.data, segment.size));
    }
    return 0;
}

static const char *segment_at(const struct route *route, size_t index)
{
    return index < route->segments.count ? route->segments.items[index] : NULL;
}

static void name_segments(struct route *route)
{
    bool core = same(segment_at(route, 0), "api");
    size_t at = core ? 2 : 3;
    if ((!core && !same(segment_at(route, 0), "apis")) || !segment_at(route, at))
        return;
    route->group = core ? "" : segment_at(route, 1);
    route->version = segment_at(route, at - 1);
    bool legacy_watch = same(segment_at(route, at), "watch") && segment_at(route, at + 1);
    at += legacy_watch;

    const char *inner = segment_at(route, at + 2);
    bool of_namespace = core && (same(inner, "status") || same(inner, "finalize"));
    if (same(segment_at(route, at), "namespaces") && inner && !of_namespace) {
        route->namespace = segment_at(route, at + 1);
        at += 2;
    }
    route->plural = segment_at(route, at);
    route->name = segment_at(route, at + 1);
    route->subresource = segment_at(route, at + 2);
    route->watch = legacy_watch || (!route->name && route_flag(route, "watch"));
}

int route_parse(const char *url, struct route *ret, struct error *err)
{
    struct route route = { 0 };
    struct span query = span_of(url), path;
    span_split(&query, '?', &path);
    if (parse_path(path, &route, err) < 0 || parse_query(query, &route, err) < 0) {
        route_free(&route);
        return -1;
    }
    name_segments(&route);
    *ret = route;
    return 0;
}

void route_free(struct route *route)
{
    VEC_FOREACH (struct parameter *, parameter, &route->parameters)
        parameter_free(parameter);
    vec_free(&route->parameters);
    vec_free_all(&route->segments);
    *route = (struct route){ 0 };
}

bool route_is(const struct route *route, const char *group, const char *plural)
{
    return route->plural && same(route->plural, plural) && same(route->group, group);
}

const char *route_get(const struct route *route, const char *parameter)
{
    VEC_FOREACH (const struct parameter *, each, &route->parameters)
        if (same(each->name, parameter))
            return each->value;
    return NULL;
}

void route_set(struct route *route, const char *parameter, const char *value)
{
    char *copy = xstrdup(value);
    for (size_t i = route->parameters.count; i-- > 0;) {
        struct parameter *each = route->parameters.items[i];
        if (same(each->name, parameter)) {
            vec_remove(&route->parameters, each);
            parameter_free(each);
        }
    }
    if (copy)
        add_parameter(route, xstrdup(parameter), copy);
}

bool route_flag(const struct route *route, const char *parameter)
{
    const char *value = route_get(route, parameter);
    return value && !same(value, "0") && strcasecmp(value, "false") != 0;
}

void route_rename(struct route *route, const char *name)
{
    for (size_t i = 0; i < route->segments.count; i++) {
        if (route->segments.items[i] == route->name) {
            char *copy = xstrdup(name);
            free(route->segments.items[i]);
            route->name = route->segments.items[i] = copy;
            return;
        }
    }
}

char *route_path(const struct route *route)
{
    struct buf path = { 0 };
    VEC_FOREACH (const char *, segment, &route->segments) {
        buf_add_char(&path, '/');
        buf_add_escaped(&path, segment);
    }
    if (route->trailing_slash)
        buf_add_char(&path, '/');
    return buf_take(&path);
}

char *route_url(const struct route *route)
{
    struct buf url = { 0 };
    AUTO_FREE char *path = route_path(route);
    buf_add_text(&url, path);
    for (size_t i = 0; i < route->parameters.count; i++) {
        const struct parameter *parameter = route->parameters.items[i];
        buf_add_char(&url, i ? '&' : '?');
        buf_add_escaped(&url, parameter->name);
        buf_add_char(&url, '=');
        buf_add_escaped(&url, parameter->value);
    }
    return buf_take(&url);
}

static struct kind kind_of(const struct route *route)
{
    return (struct kind){ route->group, route->version, route->plural, NULL, true };
}

char *route_object_path(const struct route *route)
{
    struct kind kind = kind_of(route);
    struct span rest = span_of(route->name), name = rest, second;
    /* For the proxy subresource, the name segment is NAME, NAME:PORT or SCHEME:NAME:PORT. */
    if (same(route->subresource, "proxy") && span_split(&rest, ':', &name) &&
        span_split(&rest, ':', &second) && rest.data)
        name = second;
    AUTO_FREE char *plain = xstrndup(name.data, name.size);
    return kind_path(&kind, route->namespace, plain);
}

char *route_kind_name(const struct route *route)
{
    struct kind kind = kind_of(route);
    return kind_name(&kind);
}

char *route_describe(const struct route *route)
{
    if (!route->plural)
        return route_path(route);
    AUTO_FREE char *kind = route_kind_name(route);
    struct buf text = { 0 };
    buf_add_text(&text, kind);
    if (route->subresource)
        buf_printf(&text, "/%s", route->subresource);
    if (route->namespace)
        buf_printf(&text, route->name ? " %s/" : " in %s", route->namespace);
    if (route->name)
        buf_printf(&text, route->namespace ? "%s" : " %s", route->name);
    return buf_take(&text);
}
