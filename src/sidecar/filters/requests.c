#include "sidecar/filters/requests.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "proxy/tunnel.h"
#include "sidecar/filters/list_watch.h"
#include "sidecar/filters/observe.h"
#include "sidecar/filters/write.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/store/informer.h"

#define READ_HOLD_LIMIT (45 * SECOND) /* the API server ends a request after a minute */
/* These timeouts are well past the API server's own, so they only end connections that have
 * died. */
#define READ_TIMEOUT (5 * MINUTE)
#define WATCH_SLACK (30 * SECOND)

struct requests {
    struct sidecar *sidecar;
    struct vec held;
    struct timer *review;
    bool listed, default_owner_known; /* once set, these are never cleared */
};

static int64_t read_timeout(const struct route *route)
{
    int64_t seconds;
    if (!route->watch)
        return route->subresource || !route->plural ? KUBE_NO_TIMEOUT : READ_TIMEOUT;
    bool bounded = parse_integer(span_of(route_get(route, "timeoutSeconds")), &seconds) &&
                   seconds > 0 && seconds < INT32_MAX;
    return bounded ? seconds * SECOND + WATCH_SLACK : KUBE_NO_TIMEOUT;
}

static void start_read(struct sidecar *sidecar, struct exchange *exchange,
                       struct managed_kind *kind)
{
    if (sidecar->observer)
        observe_read(sidecar, exchange);
    else if (sidecar->writes)
        reads_filter(sidecar, exchange, kind);
    if (exchange->upgrade && exchange->editor.edit)
        /* Any status but 101 declines the upgrade, but the fabric8 client falls back to HTTP at
         * once only on 200. */
        exchange_refuse(exchange, 200, "this kind cannot be watched over a WebSocket; use HTTP");
    else if (exchange->upgrade)
        tunnel_open(exchange);
    else
        exchange_forward(exchange, NULL, exchange->client->body, read_timeout(&exchange->route));
}

/* Returns the request's handed-off kind, or NULL. Subresources that are streams also give NULL. */
static struct managed_kind *kind_of(const struct sidecar *sidecar, const struct exchange *exchange)
{
    const struct route *route = &exchange->route;
    bool stream = exchange->action == ACTION_CONNECT || same(route->subresource, "log") ||
                  same(route->subresource, "proxy");
    return sidecar->writes && !stream ? store_kind_of(&sidecar->store, route) : NULL;
}

/* Returns why the request must wait, or NULL if it can go on. */
static const char *reason_to_hold(struct requests *requests, const struct exchange *exchange,
                                  const struct managed_kind *kind)
{
    const struct sidecar *sidecar = requests->sidecar;
    const struct route *route = &exchange->route;
    if (sidecar->observer || (!route->plural && exchange->action == ACTION_READ))
        return NULL;
    if (!sidecar->writes)
        return "the sidecar is still checking the cluster; see its log";
    requests->listed |= informer_listed(sidecar->informer);
    requests->default_owner_known |=
        owner_lease_cache(sidecar->lease) &&
        (resource_lives(sidecar->store.default_owner) || sidecar->store.share_unowned);
    if (kind && informer_kind_state(sidecar->informer, kind) == KIND_PENDING)
        return "the sidecar has not listed this kind yet";
    if (exchange->action != ACTION_READ)
        return requests->listed || !write_needs_store(sidecar, exchange)
                   ? NULL
                   : "the sidecar has not listed the resources yet";
    if (!kind)
        return NULL;
    if (!requests->default_owner_known &&
        informer_kind_state(sidecar->informer, kind) == KIND_LISTED)
        return "the default owner is not known yet";
    return restarter_is_running(sidecar->restarter) && (route->watch || !route->name)
               ? "the operator is being restarted"
               : NULL;
}

static void on_held_ended(struct exchange *exchange)
{
    vec_remove(&((struct requests *)exchange->work)->held, exchange);
}

static void on_unserved_read(const struct kube_reply *reply, void *arg)
{
    struct exchange *exchange = arg;
    AUTO_FREE char *resource = route_kind_name(&exchange->route);
    exchange->call = NULL;
    if (reply->status == 404) {
        exchange_refuse(exchange, 404, "the server does not serve %s", resource);
    } else if (reply->status == 401 || reply->status == 403) {
        exchange_reply(exchange, reply->status, reply->body);
    } else {
        AUTO_FREE char *why = format("the API server's discovery leaves out %s", resource);
        exchange_ask_retry(exchange, 503, SECOND, why);
    }
}

/* Answers a request for a kind that discovery lacks. An API server that is starting may omit a kind
 * from discovery, and an operator takes a 404 to mean that a resource is gone. So the sidecar
 * answers 404 only if the API server does. */
static void answer_unserved(const struct sidecar *sidecar, struct exchange *exchange)
{
    AUTO_FREE char *object = route_object_path(&exchange->route);
    AUTO_FREE char *path = format("%s%s", object, exchange->route.name ? "" : "?limit=1");
    exchange->call = kube_fetch(sidecar->kube, &(struct kube_request){ .path = path },
                                on_unserved_read, exchange);
}

static void dispatch(struct requests *requests, struct exchange *exchange)
{
    struct sidecar *sidecar = requests->sidecar;
    struct managed_kind *kind = kind_of(sidecar, exchange);
    const char *why = reason_to_hold(requests, exchange, kind);
    int64_t held_until = exchange->action == ACTION_READ ? exchange->arrived_at + READ_HOLD_LIMIT
                                                         : write_held_until(sidecar, exchange);
    exchange->hooks = (struct exchange_hooks){ 0 };
    if (why && clock_now() < held_until) {
        exchange->hooks.ended = on_held_ended;
        exchange->work = requests;
        vec_push(&requests->held, exchange);
        timer_by(requests->review, held_until);
    } else if (why) {
        const char *problem = sidecar->informer ? informer_problem(sidecar->informer) : "";
        AUTO_FREE char *message =
            format("%s%s%s", why, *problem ? "; the last failure was: " : "", problem);
        exchange_ask_retry(exchange, 503, SECOND, message);
    } else if (kind && informer_kind_state(sidecar->informer, kind) == KIND_NOT_SERVED) {
        answer_unserved(sidecar, exchange);
    } else if (exchange->action == ACTION_READ) {
        start_read(sidecar, exchange, kind);
    } else if (sidecar->observer) {
        observe_write(sidecar, exchange);
    } else {
        writes_start(sidecar->writes, exchange, kind);
    }
}

void requests_start(struct requests *requests, struct exchange *exchange)
{
    /* Discovery is repeated for a kind that is not served, because the operator may have just
     * created its CRD. */
    struct sidecar *sidecar = requests->sidecar;
    const struct managed_kind *kind =
        sidecar->informer ? store_kind_of(&sidecar->store, &exchange->route) : NULL;
    if (kind)
        informer_rediscover(sidecar->informer, kind);
    dispatch(requests, exchange);
}

static void review(void *arg)
{
    struct requests *requests = arg;
    AUTO(vec_free) struct vec held = requests->held;
    requests->held = (struct vec){ 0 };
    VEC_FOREACH (struct exchange *, exchange, &held)
        dispatch(requests, exchange);
}

void requests_review(struct requests *requests)
{
    if (requests->held.count)
        timer_by(requests->review, clock_now());
}

struct requests *requests_new(struct sidecar *sidecar)
{
    struct requests *requests = NEW(struct requests);
    requests->sidecar = sidecar;
    requests->review = timer_new(kube_loop(sidecar->kube), review, requests);
    return requests;
}

void requests_free(struct requests *requests)
{
    if (!requests)
        return;
    vec_free(&requests->held);
    timer_free(requests->review);
    free(requests);
}
