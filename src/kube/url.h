/* The address of an API server or a proxy. */
#ifndef BATON_KUBE_URL_H
#define BATON_KUBE_URL_H

#include "base/buf.h"

struct url {
    char *scheme;    /* in lower case */
    char *userinfo;  /* as written, or NULL */
    char *authority; /* host and port as written, for the Host header */
    char *host;      /* in lower case, without brackets */
    int port;        /* the scheme's own if none is written */
    char *prefix;    /* the path, without a final slash */
};

/* Text without a scheme is http. A query and a fragment are dropped. */
bool url_parse(const char *text, struct url *ret);
void url_free(struct url *url);
/* Adds "HOST:PORT", with brackets around an IPv6 address. */
void buf_add_host_port(struct buf *buf, const char *host, int port);

#endif
