/* What a request to the API server is about, read from its URL as the server reads it.
 *
 * A proxy forwards route_url(), never the URL that it got, so that it and the server cannot take
 * one spelling for two things. */
#ifndef BATON_KUBE_ROUTE_H
#define BATON_KUBE_ROUTE_H

#include "base/error.h"
#include "base/vec.h"

#define ROUTE_MAX_PARTS 1024 /* path segments, and query parameters */

struct route {
    /* Decoded, and borrowed from `segments`. All are NULL unless the URL is a resource's; `group`
     * is "" for the core group. */
    const char *group, *version, *namespace, *plural, *name, *subresource;
    bool watch; /* were it a GET */

    struct vec segments, parameters;
    bool trailing_slash;
};

int route_parse(const char *url, struct route *ret, struct error *err);
void route_free(struct route *route);

bool route_is(const struct route *route, const char *group, const char *plural);
/* The first value, which is the one that the server takes; or NULL. */
const char *route_get(const struct route *route, const char *parameter);
/* Replaces all values of the parameter; NULL removes it. */
void route_set(struct route *route, const char *parameter, const char *value);
/* Whether a boolean parameter is true. */
bool route_flag(const struct route *route, const char *parameter);
void route_rename(struct route *route, const char *name);

/* Each returns a string to be freed. */
char *route_url(const struct route *route);
char *route_path(const struct route *route);        /* without the query */
char *route_object_path(const struct route *route); /* and without the subresource */
char *route_kind_name(const struct route *route);   /* "deployments.apps" */
char *route_describe(const struct route *route);    /* "pods/exec shop/db-0" */

#endif
