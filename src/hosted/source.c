#include "hosted/source.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/encode.h"
#include "base/text.h"
#include "hosted/pull.h"
#include "hosted/reference.h"
#include "hosted/targets.h"

#define LONGEST_BACK_OFF (30 * SECOND)

struct source {
    struct kube *kube;
    void (*changed)(void *arg);
    void *arg;
    char *image, *pinned, *secret_name;

    struct kube_call *secret_call;
    struct pull *pull;
    int64_t generation, next_at, back_off;

    struct release *release;
    struct refusal refusal;
    struct vec targets;
    struct stamp targets_stamp;
};

struct source *source_new(struct kube *kube, const char *image, void (*changed)(void *arg),
                          void *arg)
{
    struct source *source = NEW(struct source);
    *source = (struct source){ kube, changed, arg, .image = xstrdup(image) };
    return source;
}

static void stop(struct source *source)
{
    kube_cancel(take(&source->secret_call));
    pull_cancel(take(&source->pull));
}

static void drop_release(struct source *source)
{
    targets_free(&source->targets);
    release_free(take(&source->release));
    free(take(&source->pinned));
}

void source_free(struct source *source)
{
    if (!source)
        return;
    stop(source);
    drop_release(source);
    free(source->image);
    free(source->secret_name);
    free(source);
}

bool source_is_pinned(const struct source *source, const char *pinned)
{
    return source && source->pinned && same(source->pinned, pinned);
}

bool source_is_of(const struct source *source, const char *image)
{
    return (source && same(source->image, image)) || source_is_pinned(source, image);
}

struct pulled source_view(struct source *source, const char *cluster_uid,
                          const struct stamp *secrets)
{
    if (!source->release)
        return (struct pulled){ .refusal = source->refusal.reason ? &source->refusal : NULL };
    if (!source->targets.count || !same(source->targets_stamp.text, secrets->text)) {
        targets_free(&source->targets);
        targets_make(source->release, cluster_uid, secrets, &source->targets);
        source->targets_stamp = *secrets;
    }
    return (struct pulled){ source->release, NULL, &source->targets };
}

static void on_pulled(struct release *release, const struct refusal *refusal, void *arg)
{
    struct source *source = arg;
    source->pull = NULL;
    drop_release(source);
    source->release = release;
    source->pinned = release ? reference_pin(source->image, release->digest) : NULL;
    source->refusal = release ? (struct refusal){ 0 } : *refusal;
    source->back_off = MIN(MAX(source->back_off * 2, SECOND / 2), LONGEST_BACK_OFF);
    source->next_at = clock_now() + jitter(source->back_off);
    source->changed(source->arg);
}

static void start_pull(struct source *source, const char *docker_config)
{
    source->pull =
        pull_start(kube_loop(source->kube), source->image, docker_config, on_pulled, source);
}

static void on_secret(const struct kube_reply *reply, void *arg)
{
    struct source *source = arg;
    struct refusal refusal = { .reason = "PullSecretInvalid" };
    AUTO_FREE char *encoded =
        scan_dup(scan_get(scan_get(reply->body, "data"), ".dockerconfigjson"));
    AUTO_BUF struct buf config = { 0 };
    source->secret_call = NULL;
    if (kube_ok(reply) && encoded && buf_add_from_base64(&config, span_of(encoded))) {
        start_pull(source, buf_text(&config));
        return;
    }
    if (kube_ok(reply))
        error_set(
            &refusal.error,
            "it has no .dockerconfigjson; make it with `kubectl create secret docker-registry`");
    else
        kube_explain(reply, &refusal.error);
    error_wrap(&refusal.error, "the pull secret %s", source->secret_name);
    on_pulled(NULL, &refusal, source);
}

int64_t source_follow(struct source *source, const json_t *cluster, bool doubt)
{
    int64_t generation = json_integer_at(cluster, "metadata.generation");
    bool content = source->release && !doubt;
    if (content || generation != source->generation)
        stop(source);
    if (generation != source->generation)
        source->next_at = source->back_off = 0;
    source->generation = generation;
    if (content || source->pull || source->secret_call)
        return 0;
    if (clock_now() < source->next_at)
        return source->next_at;

    set_string(&source->secret_name, json_string_at(cluster, "spec.pullSecret.name"));
    if (!source->secret_name) {
        start_pull(source, NULL);
        return 0;
    }
    AUTO_FREE char *path =
        kind_path(&kind_secret, json_string_at(cluster, "metadata.namespace"), source->secret_name);
    source->secret_call =
        kube_fetch(source->kube, &(struct kube_request){ .path = path }, on_secret, source);
    return 0;
}
