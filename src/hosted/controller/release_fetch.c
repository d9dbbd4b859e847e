#include "hosted/controller/release_fetch.h"

#include <assert.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/encode.h"
#include "base/text.h"
#include "hosted/plan/targets.h"
#include "hosted/release/pull.h"
#include "oci/reference.h"

/* The back-off is long because registries limit requests by IP address, and the cluster's kubelets
 * may share Baton's address. */
#define LONGEST_BACK_OFF (10 * MINUTE)
#define LONGEST_OUTAGE_BACK_OFF (30 * SECOND)

struct release_fetch {
    struct kube *kube;
    void (*changed)(void *arg);
    void *arg;
    char *image, *pinned, *secret_name;

    struct kube_call *secret_call;
    struct pull *pull;
    int64_t generation, next_at, back_off;
    int64_t not_before;     /* the earliest time that the registry's Retry-After allows */
    char seen[DIGEST_SIZE]; /* the digest that `release` or `refusal` describes, or "" */

    struct release *release;
    struct refusal refusal;
    struct vec targets;
    json_t *targets_inputs; /* what `targets` were made from, besides the release */
};

struct release_fetch *release_fetch_new(struct kube *kube, const char *image,
                                        void (*changed)(void *arg), void *arg)
{
    struct release_fetch *fetch = NEW(struct release_fetch);
    *fetch = (struct release_fetch){ kube, changed, arg, .image = xstrdup(image) };
    return fetch;
}

static void stop(struct release_fetch *fetch)
{
    kube_cancel(take(&fetch->secret_call));
    pull_cancel(take(&fetch->pull));
}

static void drop_release(struct release_fetch *fetch)
{
    targets_free(&fetch->targets);
    release_free(take(&fetch->release));
    free(take(&fetch->pinned));
}

void release_fetch_free(struct release_fetch *fetch)
{
    if (!fetch)
        return;
    stop(fetch);
    drop_release(fetch);
    json_decref(fetch->targets_inputs);
    free(fetch->image);
    free(fetch->secret_name);
    free(fetch);
}

bool release_fetch_matches_digest(const struct release_fetch *fetch, const char *pinned)
{
    return fetch && fetch->pinned && same(fetch->pinned, pinned);
}

bool release_fetch_matches(const struct release_fetch *fetch, const char *image)
{
    return (fetch && same(fetch->image, image)) || release_fetch_matches_digest(fetch, image);
}

struct release_view release_fetch_view(struct release_fetch *fetch, const char *cluster_uid,
                                       const struct secrets *secrets)
{
    if (!fetch->release)
        return (struct release_view){ .refusal = fetch->refusal.reason ? &fetch->refusal : NULL };
    json_auto_t *inputs = json_build("[s,O?]", secrets->stamp.text, secrets->placeholders);
    if (!fetch->targets.count || !json_equal(fetch->targets_inputs, inputs)) {
        targets_free(&fetch->targets);
        targets_make(fetch->release, cluster_uid, secrets, &fetch->targets);
        json_decref(fetch->targets_inputs);
        fetch->targets_inputs = take(&inputs);
    }
    return (struct release_view){ fetch->release, NULL, &fetch->targets };
}

static bool is_outage(const struct refusal *refusal)
{
    return refusal && !refusal->throttled &&
           (same(refusal->reason, "RegistryUnreachable") ||
            same(refusal->reason, "RegistryTimeout") || same(refusal->reason, "PullSecretInvalid"));
}

static void on_pulled(struct release *release, const struct refusal *refusal, void *arg)
{
    struct release_fetch *fetch = arg;
    fetch->pull = NULL;
    if (release || refusal) {
        drop_release(fetch);
        fetch->release = release;
        fetch->pinned = release ? reference_pin(fetch->image, release->digest) : NULL;
        fetch->refusal = release ? (struct refusal){ 0 } : *refusal;
    }
    fetch->back_off = backoff_next(fetch->back_off, SECOND / 2,
                                   is_outage(refusal) ? LONGEST_OUTAGE_BACK_OFF : LONGEST_BACK_OFF);
    fetch->not_before = clock_now() + (refusal ? refusal->retry_after : 0);
    fetch->next_at = clock_now() + jitter(fetch->back_off);
    fetch->changed(fetch->arg);
}

static void start_pull(struct release_fetch *fetch, const char *docker_config)
{
    assert(!fetch->pull && !fetch->secret_call);
    fetch->pull = pull_if_changed(kube_loop(fetch->kube), fetch->image, docker_config, fetch->seen,
                                  on_pulled, fetch);
}

static void on_secret(const struct kube_reply *reply, void *arg)
{
    struct release_fetch *fetch = arg;
    struct refusal refusal = { .reason = "PullSecretInvalid" };
    AUTO_FREE char *encoded =
        scan_dup(scan_get(scan_get(reply->body, "data"), ".dockerconfigjson"));
    AUTO_BUF struct buf config = { 0 };
    fetch->secret_call = NULL;
    if (kube_ok(reply) && encoded && buf_add_from_base64(&config, span_of(encoded))) {
        start_pull(fetch, buf_text(&config));
        return;
    }
    if (kube_ok(reply))
        error_set(
            &refusal.error,
            "it has no .dockerconfigjson; make it with `kubectl create secret docker-registry`");
    else
        kube_explain(reply, &refusal.error);
    error_wrap(&refusal.error, "the pull secret %s", fetch->secret_name);
    fetch->seen[0] = '\0';
    on_pulled(NULL, &refusal, fetch);
}

int64_t release_fetch_update(struct release_fetch *fetch, const json_t *cluster, bool pull_again)
{
    int64_t generation = json_integer_at(cluster, "metadata.generation");
    /* An image that is referenced by digest cannot change, so its result is final. */
    bool immutable = *fetch->seen && has_suffix(fetch->image, fetch->seen);
    bool satisfied = immutable || (fetch->release && !pull_again);
    if (satisfied || generation != fetch->generation)
        stop(fetch);
    if (generation != fetch->generation)
        fetch->next_at = fetch->back_off = 0;
    fetch->generation = generation;
    if (satisfied || fetch->pull || fetch->secret_call)
        return 0;
    int64_t next_at = MAX(fetch->next_at, fetch->not_before);
    if (clock_now() < next_at)
        return next_at;

    set_string(&fetch->secret_name, json_string_at(cluster, "spec.pullSecret.name"));
    if (!fetch->secret_name) {
        start_pull(fetch, NULL);
        return 0;
    }
    AUTO_FREE char *path =
        kind_path(&kind_secret, json_string_at(cluster, "metadata.namespace"), fetch->secret_name);
    fetch->secret_call =
        kube_fetch(fetch->kube, &(struct kube_request){ .path = path }, on_secret, fetch);
    return 0;
}
