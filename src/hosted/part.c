/* Joins the inventory, the jobs and the plan to the controller. */
#include "base/duration.h"
#include "base/text.h"
#include "hosted/history.h"
#include "hosted/hosted.h"
#include "hosted/inventory.h"
#include "hosted/plan.h"
#include "hosted/secrets.h"
#include "hosted/source.h"
#include "hosted/trials.h"

struct state {
    struct tenant *tenant;
    struct trials *trials;
    struct source *running, *wanted;
    struct secrets secrets;
    char *secrets_basis;
};

static void wake(void *task)
{
    task_wake(task);
}

static struct state *state_of(struct task *task, const json_t *cluster)
{
    struct state **state = (struct state **)task_state(task);
    if (*state)
        return *state;
    struct cache_observer observer = task_observer(task);
    *state = NEW(struct state);
    (*state)->tenant =
        inventory_join((struct inventory **)part_state(task), task_kube(task), cluster, &observer);
    (*state)->trials = trials_new(task_kube(task), wake, task);
    return *state;
}

/* Checking a dozen keys takes tens of milliseconds, so it is done only when there is a cause. */
static void review_secrets(struct state *state, const struct pass *pass,
                           const struct hosted_view *view)
{
    const char *endpoint = json_string_at(pass->object, "spec.endpoint");
    AUTO_FREE char *namespace = plane_namespace(pass->object);
    AUTO_FREE char *basis =
        format("%s %s %s", json_text_at(view->pki, "metadata.resourceVersion"),
               json_text_at(view->kubeconfigs, "metadata.resourceVersion"), or_empty(endpoint));
    int64_t due = state->secrets.due;
    if (same(basis, state->secrets_basis) && (!due || pass->wall < due))
        return;
    secrets_free(&state->secrets);
    secrets_make(namespace, endpoint, json_at(view->pki, "data"),
                 json_at(view->kubeconfigs, "data"), pass->wall, &state->secrets);
    set_string(&state->secrets_basis, basis);
}

static void view_releases(struct state *state, const json_t *cluster, struct hosted_view *view)
{
    const json_t *newest = history_newest(json_at(cluster, "status"));
    const char *uid = json_string_at(cluster, "metadata.uid");
    AUTO_FREE char *pinned = entry_pinned(newest);
    /* What has just been recorded need not be pulled again. */
    if (source_is_pinned(state->wanted, pinned) &&
        source_is_of(state->wanted, json_string_at(newest, "image")) &&
        !source_is_of(state->running, pinned)) {
        source_free(state->running);
        state->running = take(&state->wanted);
    }
    if (source_is_of(state->running, pinned))
        view->running = source_view(state->running, uid, &state->secrets.stamp);
    if (source_is_of(state->wanted, json_string_at(cluster, "spec.release.image")))
        view->wanted = source_view(state->wanted, uid, &state->secrets.stamp);
}

static int64_t follow_source(struct source **source, const char *image, bool doubt,
                             struct task *task, const json_t *cluster)
{
    if (!source_is_of(*source, image))
        source_free(take(source));
    if (image && !*source)
        *source = source_new(task_kube(task), image, wake, task);
    return image ? source_follow(*source, cluster, doubt) : 0;
}

static void plan(struct task *task, const struct pass *pass, struct plan *ret)
{
    const json_t *cluster = pass->object;
    struct state *state = state_of(task, cluster);
    AUTO(hosted_jobs_free) struct hosted_jobs jobs = { 0 };
    AUTO(inventory_view_free)
    struct hosted_view view = { .repositories = &task_settings(task)->release_repositories,
                                .secrets = &state->secrets,
                                .verdicts = trials_verdicts(state->trials) };
    inventory_view(state->tenant, &view);
    if (view.namespace)
        review_secrets(state, pass, &view);
    view_releases(state, cluster, &view);
    plan_hosted(pass, &view, &jobs, ret);
    /* What has been fetched outlasts a break in the watches. */
    if (!view.listed || view.problem)
        return;

    ret->wake_at =
        earlier(ret->wake_at, follow_source(&state->running, jobs.running, false, task, cluster));
    ret->wake_at = earlier(ret->wake_at, follow_source(&state->wanted, jobs.wanted,
                                                       jobs.wanted_refused, task, cluster));
    ret->wake_at = earlier(ret->wake_at, trials_follow(state->trials, &jobs.trials));
}

static void forget(void *arg)
{
    struct state *state = arg;
    inventory_leave(state->tenant);
    trials_free(state->trials);
    source_free(state->running);
    source_free(state->wanted);
    secrets_free(&state->secrets);
    free(state->secrets_basis);
    free(state);
}

const struct part part_hosted = { "hosted", &kind_hosted_cluster, plan, forget };
