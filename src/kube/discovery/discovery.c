#include "kube/discovery/discovery.h"

#include <assert.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/scan.h"
#include "base/text.h"
#include "kube/discovery/catalog.h"

#define AGGREGATED(version) \
    TYPE_JSON ";g=apidiscovery.k8s.io;v=" version ";as=APIGroupDiscoveryList,"
#define ACCEPT_DISCOVERY AGGREGATED("v2") AGGREGATED("v2beta1") TYPE_JSON

#define LOAD_SPACING SECOND
#define MAX_PARALLEL_FETCHES 8
#define MAX_RETRIES 10
#define MAX_RETRY_DELAY (5 * SECOND)

struct discovery_wait {
    struct discovery *discovery;
    unsigned load; /* This is the number of the first load that satisfies the wait. */
    void (*done)(const struct error *failure, void *arg);
    void *arg;
};

/* A request for the document of one group version. A server without aggregated discovery needs one
 * such request for each. */
struct version_fetch {
    struct discovery *discovery;
    struct served_version *version;
    struct kube_call *call;
};

struct discovery {
    struct kube *kube;
    struct catalog catalog;
    struct vec waits;
    struct timer *timer;
    unsigned load; /* This is the number of the latest load. */
    int64_t next_load_ms;
    int retries;
    bool loading, notifying, freed;

    /* The remaining fields belong to the load in progress. */
    struct kube_call *root;
    struct vec versions, fetches;
    size_t fetches_started, fetches_done;
};

static void drop_load(struct discovery *discovery)
{
    kube_cancel(take(&discovery->root));
    VEC_FOREACH (struct version_fetch *, fetch, &discovery->fetches)
        kube_cancel(fetch->call);
    VEC_FOREACH (struct served_version *, version, &discovery->versions) {
        free(version->group);
        free(version->version);
        buf_free(&version->resources);
    }
    vec_free_all(&discovery->fetches);
    vec_free_all(&discovery->versions);
    discovery->fetches_started = discovery->fetches_done = 0;
    discovery->loading = false;
}

static void schedule(struct discovery *discovery)
{
    if (!discovery->loading && discovery->waits.count)
        timer_after(discovery->timer, discovery->next_load_ms - clock_now());
}

static void end_load(struct discovery *discovery, const struct error *failure)
{
    if (!failure)
        catalog_update(&discovery->catalog, &discovery->versions);
    drop_load(discovery);
    discovery->retries = 0;
    discovery->notifying = true;
    while (discovery->waits.count && !discovery->freed) {
        struct discovery_wait *first = discovery->waits.items[0], wait = *first;
        if (wait.load > discovery->load)
            break;
        discovery_cancel(first);
        wait.done(failure, wait.arg);
    }
    discovery->notifying = false;
    if (discovery->freed)
        discovery_free(discovery);
    else
        schedule(discovery);
}

static void fetch_more(struct discovery *discovery);

static void on_fetched(const struct kube_reply *reply, void *arg)
{
    struct version_fetch *fetch = arg;
    struct span resources = scan_get(reply->body, "resources");
    fetch->call = NULL;
    fetch->version->unreadable = !kube_ok(reply) || !resources.data;
    buf_add_span(&fetch->version->resources, resources);
    fetch->discovery->fetches_done++;
    fetch_more(fetch->discovery);
}

static void fetch_more(struct discovery *discovery)
{
    while (discovery->fetches_started <
           MIN(discovery->fetches.count, discovery->fetches_done + MAX_PARALLEL_FETCHES)) {
        struct version_fetch *fetch = discovery->fetches.items[discovery->fetches_started++];
        struct kind kind = { .group = fetch->version->group, .version = fetch->version->version };
        AUTO_FREE char *path = kind_path(&kind, NULL, NULL);
        fetch->call =
            kube_fetch(discovery->kube, &(struct kube_request){ .path = path }, on_fetched, fetch);
    }
    if (discovery->fetches_done == discovery->fetches.count)
        end_load(discovery, NULL);
}

/* Adds a group version to the load. `group` and `name` are JSON strings, and `group` is absent for
 * the core group. */
static struct served_version *add_version(struct discovery *discovery, struct span group,
                                          struct span name)
{
    struct served_version *version = NEW(struct served_version);
    version->group = scan_is_string(group) ? scan_dup(group) : xstrdup("");
    version->version = scan_is_string(name) ? scan_dup(name) : xstrdup("");
    vec_push(&discovery->versions, version);
    return version;
}

static void add_fetch(struct discovery *discovery, struct span group, struct span name)
{
    struct version_fetch *fetch = NEW(struct version_fetch);
    *fetch = (struct version_fetch){ discovery, add_version(discovery, group, name), NULL };
    vec_push(&discovery->fetches, fetch);
}

static void read_aggregated_group(struct discovery *discovery, struct span group)
{
    for (struct scan it = scan_array(scan_get(group, "versions")); scan_next(&it);) {
        struct served_version *version = add_version(discovery, scan_path(group, "metadata.name"),
                                                     scan_get(it.value, "version"));
        version->unreadable = scan_equals(scan_get(it.value, "freshness"), "Stale");
        buf_add_span(&version->resources, scan_get(it.value, "resources"));
    }
}

static void read_legacy_group(struct discovery *discovery, struct span group)
{
    struct span name = scan_get(group, "name");
    struct span preferred = scan_path(group, "preferredVersion.version");
    AUTO_FREE char *first = scan_dup(preferred);
    if (first)
        add_fetch(discovery, name, preferred);
    for (struct scan it = scan_array(scan_get(group, "versions")); scan_next(&it);)
        if (!scan_equals(scan_get(it.value, "version"), first))
            add_fetch(discovery, name, scan_get(it.value, "version"));
}

/* Handles the reply to /api or /apis, in the aggregated or the legacy format. Returns false if the
 * load has ended or will be retried. */
static bool read_root(struct discovery *discovery, const struct kube_reply *reply)
{
    discovery->root = NULL;
    int64_t delay = kube_retry_after(reply);
    if (delay >= 0 && discovery->retries++ < MAX_RETRIES) {
        drop_load(discovery);
        discovery->next_load_ms = clock_now() + MIN(MAX(delay, LOAD_SPACING), MAX_RETRY_DELAY);
        schedule(discovery);
        return false;
    }
    struct span body = reply->body;
    if (!kube_ok(reply) || !scan_is_object(body)) {
        struct error err;
        if (kube_ok(reply) || reply->status == 404)
            error_set(&err,
                      "%s does not answer as a Kubernetes API server; check the server's "
                      "address and path in the kubeconfig",
                      kube_server(discovery->kube));
        else
            kube_explain(reply, &err);
        end_load(discovery, &err);
        return false;
    }
    for (struct scan it = scan_array(scan_get(body, "items")); scan_next(&it);)
        read_aggregated_group(discovery, it.value);
    for (struct scan it = scan_array(scan_get(body, "versions")); scan_next(&it);)
        add_fetch(discovery, (struct span){ 0 }, it.value);
    for (struct scan it = scan_array(scan_get(body, "groups")); scan_next(&it);)
        read_legacy_group(discovery, it.value);
    return true;
}

static void fetch_root(struct discovery *discovery, const char *path,
                       void (*done)(const struct kube_reply *reply, void *arg))
{
    struct kube_request request = { .path = path, .accept = ACCEPT_DISCOVERY };
    discovery->root = kube_fetch(discovery->kube, &request, done, discovery);
}

static void on_groups(const struct kube_reply *reply, void *arg)
{
    if (read_root(arg, reply))
        fetch_more(arg);
}

static void on_core(const struct kube_reply *reply, void *arg)
{
    /* A server need not have the core group. */
    if (reply->status == 404 || read_root(arg, reply))
        fetch_root(arg, "/apis", on_groups);
}

static void begin_load(void *arg)
{
    struct discovery *discovery = arg;
    assert(!discovery->loading);
    discovery->loading = true;
    discovery->load++;
    discovery->next_load_ms = clock_now() + LOAD_SPACING;
    fetch_root(discovery, "/api", on_core);
}

struct discovery *discovery_new(struct kube *kube)
{
    struct discovery *discovery = NEW(struct discovery);
    discovery->kube = kube;
    discovery->timer = timer_new(kube_loop(kube), begin_load, discovery);
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;
    discovery->freed = true;
    if (discovery->notifying)
        return;
    drop_load(discovery);
    catalog_free(&discovery->catalog);
    vec_free_all(&discovery->waits);
    timer_free(discovery->timer);
    free(discovery);
}

struct discovery_wait *discovery_refresh(struct discovery *discovery,
                                         void (*done)(const struct error *failure, void *arg),
                                         void *arg)
{
    struct discovery_wait *wait = NEW(struct discovery_wait);
    *wait = (struct discovery_wait){ discovery, discovery->load + 1, done, arg };
    vec_push(&discovery->waits, wait);
    schedule(discovery);
    return wait;
}

void discovery_cancel(struct discovery_wait *wait)
{
    if (wait)
        vec_remove(&wait->discovery->waits, wait);
    free(wait);
}

struct blocking_load {
    struct error *err;
    bool done, failed;
};

static void on_loaded(const struct error *failure, void *arg)
{
    struct blocking_load *loading = arg;
    loading->done = true;
    loading->failed = failure != NULL;
    if (failure)
        *loading->err = *failure;
}

int discovery_load(struct discovery *discovery, struct error *err)
{
    struct blocking_load loading = { .err = err };
    discovery_refresh(discovery, on_loaded, &loading);
    loop_run_until(kube_loop(discovery->kube), &loading.done);
    return loading.failed ? -1 : 0;
}

const struct kind *discovery_resolve(const struct discovery *discovery, const char *typed_name,
                                     struct error *err)
{
    return catalog_resolve(&discovery->catalog, typed_name, err);
}

const struct kind *discovery_next_version(const struct discovery *discovery,
                                          const struct kind *kind)
{
    return catalog_next_version(&discovery->catalog, kind);
}

const struct kind *discovery_at_version(const struct discovery *discovery, const struct kind *kind,
                                        const char *version)
{
    return catalog_at_version(&discovery->catalog, kind, version);
}

const struct kind *discovery_by_kind(const struct discovery *discovery, const char *api_version,
                                     const char *kind)
{
    return catalog_by_kind(&discovery->catalog, api_version, kind);
}

void discovery_collectable(const struct discovery *discovery, struct vec *kinds)
{
    catalog_collectable(&discovery->catalog, kinds);
}

const struct vec *discovery_unreadable(const struct discovery *discovery)
{
    return &discovery->catalog.unreadable;
}
