#include "hosted/controller/dry_runs.h"

#include <assert.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/client/server_message.h"

#define MAX_IN_FLIGHT 8
#define CONFLICT_PAUSE 100
#define LONGEST_BACK_OFF (30 * SECOND)

struct dry_runs {
    struct kube *kube;
    void (*changed)(void *arg);
    void *arg;
    struct map runs, results;
    size_t in_flight;
};

struct dry_run {
    struct dry_runs *dry_runs;
    char *key;
    struct kube_call *call;
    struct dry_run_result result;
    int64_t next_at, back_off; /* `next_at` is 0 once the server has accepted the request. */
    bool requested, creates;
};

struct dry_runs *dry_runs_new(struct kube *kube, void (*changed)(void *arg), void *arg)
{
    struct dry_runs *dry_runs = NEW(struct dry_runs);
    *dry_runs = (struct dry_runs){ kube, changed, .arg = arg };
    return dry_runs;
}

static void dry_run_free(struct dry_run *run)
{
    struct dry_runs *dry_runs = run->dry_runs;
    dry_runs->in_flight -= run->call != NULL;
    kube_cancel(run->call);
    map_remove(&dry_runs->runs, run->key);
    map_remove(&dry_runs->results, run->key);
    free(run->result.message);
    free(run->key);
    free(run);
}

void dry_runs_free(struct dry_runs *dry_runs)
{
    MAP_FOREACH (struct dry_run *, run, &dry_runs->runs)
        dry_run_free(run);
    assert(dry_runs->in_flight == 0);
    map_free(&dry_runs->runs);
    map_free(&dry_runs->results);
    free(dry_runs);
}

const struct map *dry_runs_results(const struct dry_runs *dry_runs)
{
    return &dry_runs->results;
}

/* Returns the reply's Pod Security warning, or NULL. Pod Security admission accepts a workload even
 * if it will reject the workload's pods, and only warns about it. */
static char *pod_security_warning(const struct kube_reply *reply)
{
    VEC_FOREACH (const char *, line, reply->headers) {
        char *warning = server_pod_security_warning(line);
        if (warning)
            return warning;
    }
    return NULL;
}

static struct dry_run_result result_of(const struct kube_reply *reply)
{
    if (kube_ok(reply)) {
        char *warning = pod_security_warning(reply);
        return (struct dry_run_result){ warning ? DRY_RUN_UNSAFE : DRY_RUN_PASSED,
                                        content_stamp(reply->body), warning };
    }
    struct error err;
    kube_explain(reply, &err);
    /* The API server answers 500 to an apply that does not fit the schema, so that also counts as
     * refused. */
    bool refused = (reply->status >= 400 && reply->status < 500 && reply->status != 429) ||
                   server_says_schema_mismatch(reply->body);
    return (struct dry_run_result){ refused ? DRY_RUN_REFUSED : DRY_RUN_UNANSWERED,
                                    .message = xstrdup(err.message) };
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct dry_run *run = arg;
    struct dry_runs *dry_runs = run->dry_runs;
    run->call = NULL;
    dry_runs->in_flight--;
    /* A conflict on a patch only means that the object has changed since it was cached. It says
     * nothing about the manifest, so retry soon. */
    if (!run->creates && reply->status == 409) {
        run->next_at = clock_now() + CONFLICT_PAUSE;
        dry_runs->changed(dry_runs->arg);
        return;
    }
    free(run->result.message);
    run->result = result_of(reply);
    map_put(&dry_runs->results, run->key, &run->result);
    run->back_off = backoff_next(run->back_off, SECOND / 2, LONGEST_BACK_OFF);
    run->next_at = kube_ok(reply) ? 0 : clock_now() + jitter(run->back_off);
    dry_runs->changed(dry_runs->arg);
}

static void start(struct dry_run *run, const struct dry_run_request *request)
{
    assert(!run->call);
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, request->path);
    buf_add_query(&path, "dryRun", "All");
    buf_add_query(&path, "fieldManager", "baton");
    struct kube_request http = { request->method, buf_text(&path), .content_type = request->type,
                                 .body = span_of(request->body) };
    run->creates = same(request->method, "POST");
    run->call = kube_fetch(run->dry_runs->kube, &http, on_reply, run);
    run->dry_runs->in_flight++;
}

int64_t dry_runs_update(struct dry_runs *dry_runs, const struct vec *requested)
{
    int64_t now = clock_now(), wake_at = 0;
    VEC_FOREACH (const struct dry_run_request *, request, requested) {
        struct dry_run *run = map_get(&dry_runs->runs, request->key);
        if (!run) {
            run = NEW(struct dry_run);
            *run = (struct dry_run){ dry_runs, xstrdup(request->key), .next_at = now };
            map_put(&dry_runs->runs, run->key, run);
        }
        run->requested = true;
    }
    MAP_FOREACH (struct dry_run *, run, &dry_runs->runs) {
        if (run->requested)
            run->requested = false;
        else
            dry_run_free(run);
    }
    VEC_FOREACH (const struct dry_run_request *, request, requested) {
        struct dry_run *run = map_get(&dry_runs->runs, request->key);
        if (run->next_at > now)
            wake_at = earlier(wake_at, run->next_at);
        else if (run->next_at && !run->call && dry_runs->in_flight < MAX_IN_FLIGHT)
            start(run, request);
    }
    return wake_at;
}
