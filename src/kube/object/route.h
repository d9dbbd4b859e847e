/* Parses a request's URL as the API server does, to find the resource that the request is about.
 *
 * A proxy must forward route_url(), never the URL that it received. The proxy and the API server
 * then cannot interpret one URL in two ways. */
#ifndef BATON_KUBE_OBJECT_ROUTE_H
#define BATON_KUBE_OBJECT_ROUTE_H

#include "base/error.h"
#include "base/vec.h"

#define ROUTE_MAX_PARTS                                                       \
    1024 /* This limits the number of path segments, and of query parameters. \
          */

struct route {
    /* These strings are decoded, and point into `segments`. All are NULL unless the URL names a
     * resource. `group` is "" for the core group. */
    const char *group, *version, *namespace, *plural, *name, *subresource;
    bool watch; /* True if a GET of this URL is a watch. */

    struct vec segments, parameters;
    bool trailing_slash;
};

int route_parse(const char *url, struct route *ret, struct error *err);
void route_free(struct route *route);

bool route_is(const struct route *route, const char *group, const char *plural);
/* Returns the parameter's first value, which is the one that the API server uses, or NULL. */
const char *route_get(const struct route *route, const char *parameter);
/* Replaces all values of the parameter. A NULL value removes the parameter. */
void route_set(struct route *route, const char *parameter, const char *value);
/* True if a boolean parameter is set, with any value other than "0" or "false". */
bool route_flag(const struct route *route, const char *parameter);
void route_rename(struct route *route, const char *name);

/* The caller frees the strings that these functions return. */
char *route_url(const struct route *route);
char *route_path(const struct route *route);        /* This omits the query. */
char *route_object_path(const struct route *route); /* This omits the subresource too. */
char *route_kind_name(const struct route *route);   /* For example: deployments.apps */
char *route_describe(const struct route *route);    /* For example: pods/exec shop/db-0 */

#endif
