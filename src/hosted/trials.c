#include "hosted/trials.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"

#define AT_ONCE 8
#define CONFLICT_PAUSE 100
#define LONGEST_BACK_OFF (30 * SECOND)

struct trials {
    struct kube *kube;
    void (*changed)(void *arg);
    void *arg;
    struct map runs, verdicts;
    size_t under_way;
};

struct run {
    struct trials *trials;
    char *key;
    struct kube_call *call;
    struct verdict verdict;
    int64_t next_at, back_off; /* next_at is 0 once it has passed */
    bool asked, creates;
};

struct trials *trials_new(struct kube *kube, void (*changed)(void *arg), void *arg)
{
    struct trials *trials = NEW(struct trials);
    *trials = (struct trials){ kube, changed, .arg = arg };
    return trials;
}

static void run_free(struct run *run)
{
    struct trials *trials = run->trials;
    trials->under_way -= run->call != NULL;
    kube_cancel(run->call);
    map_remove(&trials->runs, run->key);
    map_remove(&trials->verdicts, run->key);
    free(run->verdict.message);
    free(run->key);
    free(run);
}

void trials_free(struct trials *trials)
{
    MAP_FOREACH (struct run *, run, &trials->runs)
        run_free(run);
    map_free(&trials->runs);
    map_free(&trials->verdicts);
    free(trials);
}

const struct map *trials_verdicts(const struct trials *trials)
{
    return &trials->verdicts;
}

/* Pod Security admits a workload whose pods it will refuse, and only warns. */
static char *violation(const struct kube_reply *reply)
{
    VEC_FOREACH (const char *, line, reply->headers) {
        const char *start = strstr(line, "\"would violate PodSecurity");
        if (start)
            return scan_dup(scan_value(span_of(start)));
    }
    return NULL;
}

static struct verdict judge(const struct kube_reply *reply)
{
    if (kube_ok(reply)) {
        char *warning = violation(reply);
        return (struct verdict){ warning ? TRIAL_UNSAFE : TRIAL_PASSED, content_stamp(reply->body),
                                 warning };
    }
    struct error err;
    kube_explain(reply, &err);
    /* An apply that does not fit the schema gets 500. */
    bool refused = (reply->status >= 400 && reply->status < 500 && reply->status != 429) ||
                   span_contains(reply->body, "failed to create typed patch object");
    return (struct verdict){ refused ? TRIAL_REFUSED : TRIAL_UNANSWERED,
                             .message = xstrdup(err.message) };
}

static void on_reply(const struct kube_reply *reply, void *arg)
{
    struct run *run = arg;
    struct trials *trials = run->trials;
    run->call = NULL;
    trials->under_way--;
    /* The object has changed since it was seen, so this says nothing of what was asked. */
    if (!run->creates && reply->status == 409) {
        run->next_at = clock_now() + CONFLICT_PAUSE;
        trials->changed(trials->arg);
        return;
    }
    free(run->verdict.message);
    run->verdict = judge(reply);
    map_put(&trials->verdicts, run->key, &run->verdict);
    run->back_off = MIN(MAX(run->back_off * 2, SECOND / 2), LONGEST_BACK_OFF);
    run->next_at = kube_ok(reply) ? 0 : clock_now() + jitter(run->back_off);
    trials->changed(trials->arg);
}

static void start(struct run *run, const struct trial *trial)
{
    AUTO_BUF struct buf path = { 0 };
    buf_add_text(&path, trial->path);
    buf_add_query(&path, "dryRun", "All");
    buf_add_query(&path, "fieldManager", "baton");
    struct kube_request request = { trial->method, buf_text(&path), .content_type = trial->type,
                                    .body = span_of(trial->body) };
    run->creates = same(trial->method, "POST");
    run->call = kube_fetch(run->trials->kube, &request, on_reply, run);
    run->trials->under_way++;
}

int64_t trials_follow(struct trials *trials, const struct vec *asked)
{
    int64_t now = clock_now(), wake_at = 0;
    VEC_FOREACH (const struct trial *, trial, asked) {
        struct run *run = map_get(&trials->runs, trial->key);
        if (!run) {
            run = NEW(struct run);
            *run = (struct run){ trials, xstrdup(trial->key), .next_at = now };
            map_put(&trials->runs, run->key, run);
        }
        run->asked = true;
    }
    MAP_FOREACH (struct run *, run, &trials->runs) {
        if (run->asked)
            run->asked = false;
        else
            run_free(run);
    }
    VEC_FOREACH (const struct trial *, trial, asked) {
        struct run *run = map_get(&trials->runs, trial->key);
        if (run->next_at > now)
            wake_at = earlier(wake_at, run->next_at);
        else if (run->next_at && !run->call && trials->under_way < AT_ONCE)
            start(run, trial);
    }
    return wake_at;
}
