/* Chooses the nodes that start an update, within maxUnavailable, one zone at a time, and with the
 * controller's own node last. */
#include "base/duration.h"
#include "base/text.h"
#include "node/controller/pass.h"

/* The most nodes that are active at once, whatever maxUnavailable allows, so that the status fits
 * in an object. */
#define MAX_ACTIVE 500
#define RECHECK_TIMEOUT (2 * MINUTE)

/* Asks the other nodes' agents to check for an update again, before the controller's own node
 * starts. Those nodes may look up to date only because they have not checked recently. Returns a
 * node whose agent has not answered, or NULL if all have answered or the wait has timed out. */
static const struct host *request_rechecks(struct node_pass *pass)
{
    const struct host *awaited = NULL;
    if (!status_time(pass->status, "rollCall"))
        status_set_time(pass->status, "rollCall", pass->input->wall);
    const char *token = json_string_at(pass->status, "rollCall");
    int64_t deadline = status_time(pass->status, "rollCall") + RECHECK_TIMEOUT;
    VEC_FOREACH (const struct host *, host, &pass->hosts) {
        if (host->own || !host->selected || !host->node->ready ||
            (host->update && same(host->update->status.recheck_token, token) &&
             host->due != DUE_UNKNOWN))
            continue;
        if (host->cleaned_up)
            write_recheck_token(pass, host, token);
        awaited = awaited ? awaited : host;
    }
    if (!awaited || pass->input->wall >= deadline)
        return NULL;
    status_set_time(pass->status, "deadline", deadline);
    plan_wake_at(pass->plan, pass->input, deadline);
    return awaited;
}

/* Orders nodes that were never postponed first, and the rest by retry time. Otherwise two nodes
 * with blocked drains would take turns, and no other node would ever start. */
static int by_retry_time(const void *a, const void *b)
{
    int64_t first = (*(struct host *const *)a)->retry_at,
            second = (*(struct host *const *)b)->retry_at;
    return first == second ? host_compare_names(a, b) : first < second ? -1 : 1;
}

static bool is_candidate(struct node_pass *pass, struct host *host)
{
    const json_t *setback = setback_of(pass, host);
    host->retry_at = status_time(setback, "retryAt");
    plan_wake_at(pass->plan, pass->input, host->retry_at);
    return !host->stage && host->cleaned_up && host_is_due(host) && host->node->ready &&
           !setback_is_failure(setback) && pass->input->wall >= host->retry_at &&
           !control_plane_blocks(pass, host);
}

static struct span zone_of(const struct node_pass *pass, const struct host *host)
{
    struct span zone = pass->spec.topology_key
                           ? scan_get(span_of(host->node->labels), pass->spec.topology_key)
                           : span_of(NULL);
    return zone.data ? zone : span_of("");
}

static int compare_zones(const struct node_pass *pass, const struct host *a, const struct host *b)
{
    struct span first = zone_of(pass, a), second = zone_of(pass, b);
    int order = memcmp(first.data, second.data, MIN(first.size, second.size));
    return order ? order : (int)first.size - (int)second.size;
}

/* Returns a node of the zone to work on. If a node is active, its zone is chosen. Otherwise zones
 * go in order of their names, except that the controller's zone goes last. */
static const struct host *choose_zone(const struct node_pass *pass, const struct vec *candidates,
                                      const struct node_counts *counts)
{
    const struct host *chosen = counts->first_active;
    VEC_FOREACH (const struct host *, host, candidates) {
        if (counts->first_active || (chosen && host->retry_at > chosen->retry_at))
            break;
        bool is_home = pass->own && !compare_zones(pass, host, pass->own);
        bool at_home = chosen && pass->own && !compare_zones(pass, chosen, pass->own);
        if (!chosen || (is_home == at_home ? compare_zones(pass, host, chosen) < 0 : at_home))
            chosen = host;
    }
    return chosen;
}

void start_hosts(struct node_pass *pass, struct node_counts *counts)
{
    const struct host *own = pass->own;
    bool may_start = pass->may_start && !awaited_check(pass);
    bool own_is_next = own && host_is_due(own) && !pass->others_due && may_start;
    if (!own_is_next)
        json_object_del(pass->status, "rollCall");
    /* Start no other node while the controller's node is active, because the controller and the
     * evicted pods need the other nodes. */
    if (!may_start || (own && own->stage))
        return;
    AUTO(vec_free) struct vec candidates = { 0 };
    VEC_FOREACH (struct host *, host, &pass->hosts)
        if (is_candidate(pass, host) &&
            (!host->own || (own_is_next && !(counts->awaited = request_rechecks(pass)))))
            vec_push(&candidates, host);

    vec_sort(&candidates, by_retry_time);
    const struct host *zone = choose_zone(pass, &candidates, counts);
    VEC_FOREACH (struct host *, host, &candidates) {
        size_t after = counts->unavailable + !host_is_down(host);
        if (after > pass->limit || counts->active == MAX_ACTIVE ||
            compare_zones(pass, host, zone) || control_plane_blocks(pass, host))
            continue;
        counts->unavailable = after;
        counts->active++;
        setback_remove(pass, host);
        host->in_place = false;
        host_begin_attempt(pass, host);
        host_advance(pass, host);
    }
}
