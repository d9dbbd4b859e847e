/* libcurl's multi interface on the event loop, and the settings that reach one API server. */
#ifndef BATON_KUBE_TRANSPORT_H
#define BATON_KUBE_TRANSPORT_H

#include <curl/curl.h>

#include "kube/config.h"

struct transport;

/* `finished` gets a handle's CURLOPT_PRIVATE. It runs outside libcurl, and may remove the handle.
 */
struct transport *transport_new(struct event_base *loop,
                                void (*finished)(void *owner, CURLcode code));
void transport_free(struct transport *transport);
/* Neither is allowed while the transport is busy. */
CURLMcode transport_add(struct transport *transport, CURL *easy);
void transport_remove(struct transport *transport, CURL *easy);
/* Whether we are inside one of libcurl's callbacks. */
bool transport_busy(const struct transport *transport);

/* Sets the URL, TLS and the proxy. Returns a list, or NULL, to be freed after the handle. */
struct curl_slist *transport_aim(CURL *easy, const struct config *config, const char *path);
/* Says what went wrong and what to do. `detail` is the handle's CURLOPT_ERRORBUFFER. */
void transport_explain(CURL *easy, const struct config *config, CURLcode code, const char *detail,
                       struct error *err);

#endif
