/* Runs libcurl's multi interface on the event loop, and configures a handle for one API server. */
#ifndef BATON_KUBE_CLIENT_TRANSPORT_H
#define BATON_KUBE_CLIENT_TRANSPORT_H

#include <curl/curl.h>

#include "kube/config/config.h"

struct transport;

/* `finished` receives the CURLOPT_PRIVATE of each handle that ends. It runs outside libcurl's
 * callbacks, and may remove the handle. */
struct transport *transport_new(struct event_base *loop,
                                void (*finished)(void *owner, CURLcode code));
void transport_free(struct transport *transport);
/* Do not add or remove a handle while transport_busy() is true. */
CURLMcode transport_add(struct transport *transport, CURL *easy);
void transport_remove(struct transport *transport, CURL *easy);
/* True while one of libcurl's callbacks may be running. */
bool transport_busy(const struct transport *transport);

/* Sets the handle's URL, TLS settings and proxy. Returns a list, or NULL, that the caller frees
 * after the handle. */
struct curl_slist *transport_configure(CURL *easy, const struct config *config, const char *path);
/* Fills `err` with the cause of a failed transfer and the fix. `detail` is the handle's
 * CURLOPT_ERRORBUFFER. */
void transport_explain(CURL *easy, const struct config *config, CURLcode code, const char *detail,
                       struct error *err);

#endif
