/* Starts the sidecar's components, connects their callbacks, and shuts them down. */
#include "sidecar/sidecar.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "proxy/server.h"
#include "sidecar/filters/requests.h"
#include "sidecar/filters/write.h"
#include "sidecar/handoff/reconciler.h"
#include "sidecar/observe/observer.h"
#include "sidecar/owner/election.h"
#include "sidecar/owner/lease.h"
#include "sidecar/owner/restarter.h"
#include "sidecar/report/document.h"
#include "sidecar/report/faults.h"
#include "sidecar/report/metrics.h"
#include "sidecar/report/peers.h"
#include "sidecar/report/reporter.h"
#include "sidecar/report/shared_changes.h"
#include "sidecar/startup.h"
#include "sidecar/store/deliveries.h"
#include "sidecar/store/informer.h"
#include "sidecar/store/watches.h"

#define STARTUP_RETRY (2 * SECOND)

struct sidecar_main {
    struct sidecar sidecar; /* must be first: callbacks cast between the two structs */
    struct error *err;
    bool failed;
};

static void review_requests(struct sidecar *sidecar)
{
    requests_review(sidecar->requests);
    if (sidecar->writes)
        writes_review(sidecar->writes);
}

static void review_everything(struct sidecar *sidecar)
{
    if (!sidecar->writes)
        return;
    reconciler_review_all(sidecar->reconciler);
    restarter_review(sidecar->restarter);
    owner_lease_report(sidecar->lease);
    review_requests(sidecar);
}

static void on_resource_changed(struct resource *resource, void *arg)
{
    struct sidecar *sidecar = arg;
    if (!sidecar->writes)
        return;
    deliveries_restore(sidecar->deliveries, resource);
    owner_lease_note_id(sidecar->lease, resource->api.marks.owner);
    owner_lease_note_id(sidecar->lease, resource->api.marks.desired);
    reconciler_review(sidecar->reconciler, resource);
    restarter_review(sidecar->restarter);
    if (resource == sidecar->store.default_owner)
        owner_lease_report(sidecar->lease);
    review_requests(sidecar);
}

static void on_listed(void *arg)
{
    struct sidecar *sidecar = arg;
    if (!sidecar->writes)
        return;
    /* An API server that is starting may omit a kind from discovery. The saved delivery records are
     * kept until the resources of every kind have been listed. */
    if (informer_listed(sidecar->informer) && informer_all_served(sidecar->informer))
        deliveries_restored(sidecar->deliveries);
    owner_lease_review(sidecar->lease);
    review_requests(sidecar);
}

static void on_storage_version_checked(void *sidecar)
{
    review_everything(sidecar);
}

static const struct informer_handler informer_handler = { on_listed, on_storage_version_checked };

static void on_watch_closed(void *sidecar)
{
    review_everything(sidecar);
}

static void on_reconnected(struct sidecar *sidecar)
{
    server_cut_watches(sidecar->server);
}

static void on_released(struct sidecar *sidecar)
{
    if (sidecar->stopping)
        daemon_exit(sidecar->daemon);
}

static void on_request(struct exchange *exchange, void *arg)
{
    requests_start(((struct sidecar *)arg)->requests, exchange);
}

static void on_connected(void *arg)
{
    const struct sidecar *sidecar = arg;
    if (sidecar->lease)
        owner_lease_review(sidecar->lease);
}

static void add_metrics(struct buf *out, void *arg)
{
    const struct sidecar *sidecar = arg;
    server_metrics(sidecar->server, out);
    if (sidecar->writes)
        sidecar_metrics(sidecar, out);
}

static void on_stop(void *arg)
{
    struct sidecar *sidecar = arg;
    sidecar->stopping = true;
    if (sidecar->observer)
        observer_print(sidecar->observer);
    if (sidecar->lease)
        owner_lease_resign(sidecar->lease);
    else
        daemon_exit(sidecar->daemon);
}

/* Adds an alias for each --config-copy RESOURCE/NAME=COPY. */
static void add_config_copies(struct sidecar *sidecar)
{
    VEC_FOREACH (const char *, copy, &sidecar->options->config_copies) {
        const char *slash = strchr(copy, '/'), *equals = strchr(slash, '=');
        AUTO_FREE char *resource = xstrndup(copy, (size_t)(slash - copy));
        AUTO_FREE char *name = xstrndup(slash + 1, (size_t)(equals - slash - 1));
        alias_add(&sidecar->aliases, resource, kube_namespace(sidecar->kube), name, equals + 1);
    }
}

static int start_handing_off(struct sidecar *sidecar, struct error *err)
{
    static const struct owner_lease_handler handler = { review_everything, on_reconnected,
                                                        on_released, report_document };
    const struct sidecar_options *options = sidecar->options;
    struct event_base *loop = kube_loop(sidecar->kube);
    AUTO_FREE char *path = format("%s.delivered", options->write_kubeconfig);
    AUTO_FREE char *default_name = default_lease_name(options->operator_name);
    sidecar->deliveries =
        deliveries_open(&sidecar->store, path, server_identity(sidecar->server), err);
    if (!sidecar->deliveries)
        return -1;
    /* elections_new() runs the event loop, so it is called before any component with callbacks
     * exists. */
    sidecar->elections = elections_new(sidecar, review_everything);
    add_config_copies(sidecar);
    store_add_default_owner(&sidecar->store, kube_namespace(sidecar->kube), default_name);
    sidecar->informer = informer_new(sidecar->kube, sidecar->discovery, &sidecar->store,
                                     &informer_handler, sidecar);
    sidecar->watches = watches_new(loop, options->lease_duration / 3, on_watch_closed, sidecar);
    sidecar->lease = owner_lease_new(sidecar, &handler);
    sidecar->restarter = restarter_new(sidecar, review_everything);
    sidecar->reporter = reporter_new(sidecar);
    sidecar->faults = faults_new(sidecar);
    sidecar->shared_changes = shared_changes_new(sidecar);
    if (!is_empty(options->pod_name))
        sidecar->peers = peers_new(sidecar->kube, sidecar->events, options->pod_name,
                                   2 * options->lease_duration);
    sidecar->reconciler = reconciler_new(sidecar, review_requests);
    sidecar->writes = writes_new(sidecar);
    return 0;
}

static int start_parts(struct sidecar *sidecar, struct error *err)
{
    const struct sidecar_options *options = sidecar->options;
    sidecar->store = (struct store){
        .me = sidecar->me,
        .keys = &sidecar->keys,
        .profile = &sidecar->profile,
        .share_unowned = options->unowned ? same(options->unowned, "shared")
                                          : keys_share_unowned(&sidecar->keys),
        .changed = on_resource_changed,
        .arg = sidecar,
    };
    store_init(&sidecar->store);
    if (sidecar->profile.name)
        log_info("using the profile %s", sidecar->profile.name);
    if (options->observe) {
        sidecar->informer = informer_new(sidecar->kube, sidecar->discovery, &sidecar->store,
                                         &informer_handler, sidecar);
        sidecar->observer = observer_new(sidecar->kube, sidecar->discovery, &sidecar->profile,
                                         options->write_profile);
    } else if (start_handing_off(sidecar, err) < 0) {
        return -1;
    }
    review_requests(sidecar);
    return 0;
}

/* True if the startup checks run after the sidecar reports ready. In a pod, the operator starts
 * only once the sidecar is ready. But the checks may need the operator's CRDs or conversion
 * webhook, or a service mesh's proxy that starts with the operator. */
static bool checks_after_ready(const struct sidecar_options *options)
{
    return options->write_service_account != NULL;
}

static void check_until_passed(struct sidecar *sidecar)
{
    struct error err, last = { 0 };
    while (!sidecar->stopping && startup_check(sidecar, true, &err) < 0) {
        if (!same(err.message, last.message))
            log_warning("cannot start yet, and will keep trying: %s", err.message);
        last = err;
        bool due = false;
        struct timer *retry = timer_new(kube_loop(sidecar->kube), set_flag, &due);
        timer_after(retry, STARTUP_RETRY);
        while (!due && !sidecar->stopping)
            loop_run_once(kube_loop(sidecar->kube));
        timer_free(retry);
    }
}

static void on_start(void *arg)
{
    struct sidecar_main *run = arg;
    struct sidecar *sidecar = &run->sidecar;
    if (!checks_after_ready(sidecar->options))
        return;
    check_until_passed(sidecar);
    run->failed = !sidecar->stopping && start_parts(sidecar, run->err) < 0;
    if (run->failed)
        daemon_exit(sidecar->daemon);
}

static int start(struct sidecar *sidecar, struct error *err)
{
    const struct sidecar_options *options = sidecar->options;
    if (keys_init(&sidecar->keys, options->key_prefix, err) < 0 ||
        !(sidecar->daemon = daemon_new(&options->daemon, err)))
        return -1;
    sidecar->kube = daemon_kube(sidecar->daemon);
    sidecar->discovery = discovery_new(sidecar->kube);
    sidecar->events = events_new(sidecar->kube, "baton-sidecar");
    sidecar->requests = requests_new(sidecar);
    if (!checks_after_ready(options) && startup_check(sidecar, false, err) < 0)
        return -1;
    struct proxy_options proxy = {
        .listen = options->listen,
        .write_kubeconfig = options->write_kubeconfig,
        .write_service_account = options->write_service_account,
        .copy_pod_account = options->write_service_account && !is_empty(options->pod_name) &&
                            !options->daemon.kube.kubeconfig,
    };
    sidecar->server = server_start(
        sidecar->kube, &proxy, &(struct server_handler){ on_request, on_connected, sidecar }, err);
    if (!sidecar->server)
        return -1;
    return checks_after_ready(options) ? 0 : start_parts(sidecar, err);
}

static void finish(struct sidecar_main *run)
{
    struct sidecar *sidecar = &run->sidecar;
    server_stop(sidecar->server);
    requests_free(sidecar->requests);
    observer_free(sidecar->observer);
    writes_free(sidecar->writes);
    reconciler_free(sidecar->reconciler);
    peers_free(sidecar->peers);
    faults_free(sidecar->faults);
    recent_writes_free(&sidecar->recent_writes);
    shared_changes_free(sidecar->shared_changes);
    reporter_free(sidecar->reporter);
    restarter_free(sidecar->restarter);
    owner_lease_free(sidecar->lease);
    elections_free(sidecar->elections);
    aliases_free(&sidecar->aliases);
    watches_free(sidecar->watches);
    informer_free(sidecar->informer);
    deliveries_close(sidecar->deliveries);
    store_free(&sidecar->store);
    profile_free(&sidecar->profile);
    events_free(sidecar->events);
    discovery_free(sidecar->discovery);
    daemon_free(sidecar->daemon);
}

int sidecar_run(const struct sidecar_options *options, struct error *err)
{
    static const struct daemon_handler handler = { add_metrics, on_stop, on_start };
    AUTO(finish)
    struct sidecar_main run = { { .options = options, .me = options->owner_id }, err, false };
    struct sidecar *sidecar = &run.sidecar;
    if (start(sidecar, err) < 0)
        return -1;
    /* The shutdown timeout covers a write in flight, the wait if its outcome is unknown, and the
     * release of the Lease. */
    daemon_run(sidecar->daemon, &handler, &run, 2 * options->write_timeout + 5 * SECOND);
    /* The kubelet stops a sidecar after the operator, so the operator's election Leases can be
     * released. */
    if (sidecar->elections && !is_empty(options->pod_name)) {
        elections_note_holders(sidecar->elections);
        elections_release(sidecar->elections);
        elections_flush(sidecar->elections);
    }
    return run.failed ? -1 : 0;
}
