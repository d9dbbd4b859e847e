#include "sidecar/filters/observe.h"

#include "base/clock.h"
#include "proxy/tunnel.h"
#include "sidecar/filters/lookup.h"
#include "sidecar/filters/write.h"
#include "sidecar/observe/observer.h"

#define LOOKUP_TIMEOUT (5 * SECOND) /* after this, the write passes without attribution */

void observe_read(struct sidecar *sidecar, const struct exchange *exchange)
{
    observer_note_read(sidecar->observer, &exchange->route);
}

static void pass_on(struct exchange *exchange)
{
    if (exchange->upgrade)
        tunnel_open(exchange);
    else
        exchange_forward(exchange, NULL, exchange->client->body, KUBE_NO_TIMEOUT);
}

static void on_attributed(void *arg)
{
    const struct write_lookups *lookups = arg;
    const struct attribution *attribution = &lookups->attribution;
    const struct body *body = &lookups->body;
    struct exchange *exchange = lookups->exchange;
    struct span stored = buf_span(&attribution->target);
    struct meta meta;
    bool read =
        !attribution->collection && !attribution->missing && meta_read(stored, &meta) && *meta.uid;
    bool is_json = body->form == BODY_JSON || body->form == BODY_APPLY;
    struct observed_write write = {
        .route = &exchange->route,
        .method = exchange->method,
        .object = read      ? stored
                  : is_json ? buf_span(&body->bytes)
                            : span_of(NULL),
        .meta = read ? &meta : &body->meta,
        .exists = exchange->route.name && !attribution->missing,
        .tied = !attribution->untied && !attribution->failed_status,
        .problem = attribution->unreadable || attribution->failed_status
                       ? attribution->failure.message
                       : NULL,
    };
    if (write_passes_on_address(lookups->sidecar, body))
        write.problem = OWN_ADDRESS_PROBLEM;
    observer_note_write(lookups->sidecar->observer, &write);
    pass_on(exchange);
}

static void on_ended(struct exchange *exchange)
{
    lookups_free(exchange->work);
    free(exchange->work);
}

void observe_write(struct sidecar *sidecar, struct exchange *exchange)
{
    exchange->upgrade &= exchange->action == ACTION_CONNECT;
    if (!exchange->route.plural || write_is_event(exchange)) {
        pass_on(exchange);
        return;
    }
    struct write_lookups *lookups = exchange->work = NEW(struct write_lookups);
    *lookups = (struct write_lookups){ sidecar,
                                       exchange,
                                       store_kind_of(&sidecar->store, &exchange->route),
                                       .deadline = clock_now() + LOOKUP_TIMEOUT,
                                       .whole_target = true,
                                       .done = on_attributed,
                                       .arg = lookups };
    exchange->hooks = (struct exchange_hooks){ .ended = on_ended };
    lookups_read_body(lookups, &(int){ 0 }, &(struct error){ 0 });
    lookups_attribute(lookups, false);
}
