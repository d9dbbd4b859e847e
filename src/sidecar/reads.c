#include "sidecar/reads.h"

#include "base/text.h"
#include "sidecar/election.h"
#include "sidecar/mover.h"
#include "sidecar/observer.h"
#include "sidecar/sight.h"
#include "sidecar/tenure.h"
#include "sidecar/view.h"

/* Well past the server's own limits, so these only ever end a connection that has died. */
#define READ_TIMEOUT (5 * MINUTE)
#define WATCH_SLACK (30 * SECOND)

static bool on_answered(struct exchange *exchange, const struct kube_reply *reply)
{
    struct sidecar *sidecar = exchange->sidecar;
    if (reply->status != 200)
        return true;
    if (exchange->route.watch) {
        sight_open(sidecar->sight, exchange->work);
        mover_review_all(sidecar->mover);
        tenure_report(sidecar->tenure);
    } else if (exchange->route.name) {
        ledger_learn(&sidecar->ledger, exchange->source, reply->body);
    }
    return true;
}

static void on_ended(struct exchange *exchange)
{
    sight_leave(exchange->sidecar->sight, exchange->work);
}

static int64_t timeout_of(const struct route *route)
{
    int64_t seconds;
    if (!route->watch)
        return route->subresource || !route->plural ? KUBE_NO_TIMEOUT : READ_TIMEOUT;
    bool bounded = parse_integer(span_of(route_get(route, "timeoutSeconds")), &seconds) &&
                   seconds > 0 && seconds < INT32_MAX;
    return bounded ? seconds * SECOND + WATCH_SLACK : KUBE_NO_TIMEOUT;
}

void reads_start(struct exchange *exchange)
{
    struct sidecar *sidecar = exchange->sidecar;
    struct route *route = &exchange->route;
    if (sidecar->observer)
        observer_note_read(sidecar->observer, route);
    else
        exchange->election = elections_claim_route(sidecar->elections, route);

    exchange->as_json = exchange->source || exchange->election;
    if (exchange->as_json && exchange->upgrade) {
        /* Anything but 101 declines the switch; only on 200 does fabric8 fall back at once. */
        exchange_refuse(exchange, 200, "this kind cannot be watched over a WebSocket; use HTTP");
        return;
    }
    if (exchange->source) {
        exchange->hooks = (struct exchange_hooks){ .answered = on_answered, .ended = on_ended };
        if (route->watch || !route->name) {
            exchange->work = sight_enter(sidecar->sight, exchange->source, route);
            view_narrow(&sidecar->ledger, route);
        }
    }
    exchange_forward(exchange, NULL, exchange->client->body, timeout_of(route));
}
