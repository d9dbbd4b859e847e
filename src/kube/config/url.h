/* The URL of an API server, a proxy or a registry, parsed by libcurl. */
#ifndef BATON_KUBE_CONFIG_URL_H
#define BATON_KUBE_CONFIG_URL_H

#include "base/buf.h"

struct url {
    char *scheme;   /* The scheme is in lower case. */
    char *userinfo; /* This is "USER" or "USER:PASSWORD", still escaped, or NULL. */
    /* The authority is the host, and the port if the URL has one, for the Host header. */
    char *authority;
    char *host;   /* The host is in lower case, and has no brackets. */
    int port;     /* If the URL has no port, this is the scheme's default port. */
    char *prefix; /* The prefix is the URL's path without a final slash. */
};

/* Parses a URL, and assumes http if the text has no scheme. The query and the fragment are
 * dropped. */
bool url_parse(const char *text, struct url *ret);
/* Resolves `reference`, such as a Location header, against the URL `base`. Returns the absolute URL
 * without its fragment, or NULL if it is not valid. The caller frees the result and *ret. */
char *url_resolve(const char *base, const char *reference, struct url *ret);
void url_free(struct url *url);
/* Adds "HOST:PORT", with brackets around an IPv6 address. */
void buf_add_host_port(struct buf *buf, const char *host, int port);

#endif
