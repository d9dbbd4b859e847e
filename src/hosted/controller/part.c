/* Connects plan_hosted() to the controller: builds each pass's view, and starts the pulls and dry
 * runs that the plan requests. */
#include "base/duration.h"
#include "base/text.h"
#include "hosted/controller/dry_runs.h"
#include "hosted/controller/inventory.h"
#include "hosted/controller/release_fetch.h"
#include "hosted/hosted.h"
#include "hosted/plan/history.h"
#include "hosted/plan/plan.h"
#include "hosted/plan/secrets.h"

struct cluster_state {
    struct subscription *subscription;
    struct dry_runs *dry_runs;
    struct release_fetch *running, *wanted;
    struct secrets secrets;
    char *secrets_inputs;
};

static void wake(void *task)
{
    task_wake(task);
}

static struct cluster_state *state_of(struct task *task, const json_t *cluster)
{
    struct cluster_state **state = (struct cluster_state **)task_state(task);
    if (*state)
        return *state;
    struct cache_observer observer = task_observer(task);
    *state = NEW(struct cluster_state);
    (*state)->subscription = inventory_subscribe((struct inventory **)part_state(task),
                                                 task_kube(task), cluster, &observer);
    (*state)->dry_runs = dry_runs_new(task_kube(task), wake, task);
    return *state;
}

/* Recomputes the wanted Secrets, but only if an input has changed or a renewal is due, because
 * checking a dozen keys takes tens of milliseconds. */
static void refresh_secrets(struct cluster_state *state, const struct pass *pass,
                            const struct hosted_view *view)
{
    const char *endpoint = json_string_at(pass->object, "spec.endpoint");
    const char *namespace = view->placement.namespace;
    struct hosted_network network;
    if (hosted_network_read(pass->object, &network, &(struct error){ 0 }) < 0)
        return; /* The plan reports this, and uses no Secret. */
    AUTO_FREE char *inputs = format(
        "%s %s %s %s %s %s %s", namespace, json_text_at(view->pki, "metadata.resourceVersion"),
        json_text_at(view->kubeconfigs, "metadata.resourceVersion"), or_empty(endpoint),
        network.pod_cidr, network.service_cidr, network.advertised);
    int64_t due = state->secrets.due;
    if (same(inputs, state->secrets_inputs) && (!due || pass->wall < due))
        return;
    secrets_free(&state->secrets);
    secrets_make(namespace, endpoint, &network, json_at(view->pki, "data"),
                 json_at(view->kubeconfigs, "data"), pass->wall, &state->secrets);
    set_string(&state->secrets_inputs, inputs);
}

static void add_releases(struct cluster_state *state, const json_t *cluster,
                         struct hosted_view *view)
{
    const json_t *newest = history_newest(json_at(cluster, "status"));
    /* Components are labelled with the UID in the namespace's name. An adopted plane thus keeps its
     * labels, and none of its pods restarts. */
    const char *uid = or_empty(namespace_cluster(view->placement.namespace));
    AUTO_FREE char *pinned = entry_pinned(newest);
    /* When the wanted release has just entered the history, reuse its fetch instead of pulling it
     * again. */
    if (release_fetch_matches_digest(state->wanted, pinned) &&
        (release_fetch_matches(state->wanted, json_string_at(newest, "image")) ||
         json_at(newest, "restoredFrom")) &&
        !release_fetch_matches(state->running, pinned)) {
        release_fetch_free(state->running);
        state->running = take(&state->wanted);
    }
    if (release_fetch_matches(state->running, pinned))
        view->running = release_fetch_view(state->running, uid, &state->secrets);
    const char *snapshot = json_string_at(cluster, "status.restore.snapshot");
    AUTO_FREE char *wanted = snapshot
                                 ? entry_pinned(snapshot_find(json_at(cluster, "status"), snapshot))
                                 : xstrdup(json_string_at(cluster, "spec.release.image"));
    if (release_fetch_matches(state->wanted, wanted))
        view->wanted = release_fetch_view(state->wanted, uid, &state->secrets);
}

static int64_t update_fetch(struct release_fetch **fetch, const char *image, bool pull_again,
                            struct task *task, const json_t *cluster)
{
    if (!release_fetch_matches(*fetch, image))
        release_fetch_free(take(fetch));
    if (image && !*fetch)
        *fetch = release_fetch_new(task_kube(task), image, wake, task);
    return image ? release_fetch_update(*fetch, cluster, pull_again) : 0;
}

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    const json_t *cluster = pass->object;
    struct cluster_state *state = state_of(task, cluster);
    AUTO(hosted_jobs_free) struct hosted_jobs jobs = { 0 };
    AUTO(inventory_view_free)
    struct hosted_view view = { .repositories = &task_settings(task)->release_repositories,
                                .baton_image = task_settings(task)->image,
                                .secrets = &state->secrets,
                                .dry_run_results = dry_runs_results(state->dry_runs) };
    inventory_view(state->subscription, cluster, cache_entries(task_siblings(task)), &view);
    if (view.namespace)
        refresh_secrets(state, pass, &view);
    add_releases(state, cluster, &view);
    plan_hosted(pass, &view, &jobs, ret);
    /* While a watch is down the plan requests no jobs. Keep the releases and results that have been
     * fetched. */
    if (!view.listed || view.problem)
        return;

    ret->wake_at =
        earlier(ret->wake_at, update_fetch(&state->running, jobs.running, false, task, cluster));
    ret->wake_at = earlier(ret->wake_at, update_fetch(&state->wanted, jobs.wanted,
                                                      jobs.wanted_refused, task, cluster));
    ret->wake_at = earlier(ret->wake_at, dry_runs_update(state->dry_runs, &jobs.dry_runs));
}

static void forget(void *arg)
{
    struct cluster_state *state = arg;
    inventory_unsubscribe(state->subscription);
    dry_runs_free(state->dry_runs);
    release_fetch_free(state->running);
    release_fetch_free(state->wanted);
    secrets_free(&state->secrets);
    free(state->secrets_inputs);
    free(state);
}

const struct part part_hosted = { "hosted", &kind_hosted_cluster, plan, .forget = forget };
