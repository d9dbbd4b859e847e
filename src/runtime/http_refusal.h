/* evhttp answers a malformed or oversized request by itself, with an HTML page, and has no hook for
 * that. This watches a TLS connection's output and puts a Status in that page's place. */
#ifndef BATON_RUNTIME_HTTP_REFUSAL_H
#define BATON_RUNTIME_HTTP_REFUSAL_H

#include <stdbool.h>

struct bufferevent;

void refusal_watch(struct bufferevent *connection);
/* Off while a request is the handler's: what is written then is not evhttp's own. */
void refusal_enable(struct bufferevent *connection, bool enabled);
/* Closes the refused connections that are still being read out. */
void refusal_stop(void);

#endif
