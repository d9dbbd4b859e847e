#include "hosted/release/pull.h"

#include "base/loop.h"
#include "base/text.h"
#include "hosted/release/artifact.h"
#include "oci/registry.h"

/* The Accept header for a manifest. Only the first type can be a release. The others are accepted
 * so that a container image is reported as not being a release, rather than as missing. */
#define MANIFEST_TYPES                                                              \
    ARTIFACT_MANIFEST_TYPE ", application/vnd.oci.image.index.v1+json, "            \
                           "application/vnd.docker.distribution.manifest.v2+json, " \
                           "application/vnd.docker.distribution.manifest.list.v2+json"

struct pull {
    struct reference reference;
    struct registry *registry;
    struct timer *refuse_later; /* calls `done` from the loop if the pull could not start */
    struct refusal refusal;
    void (*done)(struct release *release, const struct refusal *refusal, void *arg);
    void *arg;

    char *seen;               /* the caller's buffer for the digest, or NULL */
    bool comparing;           /* The request in flight is the HEAD that compares digests. */
    char digest[DIGEST_SIZE]; /* "" until the manifest has arrived */
    struct artifact artifact;
    struct vec files; /* a struct release_file for each layer that has arrived */
};

static void finish(struct pull *pull, struct release *release)
{
    struct pull ended = *pull;
    const char *reason = ended.refusal.reason;
    bool by_content = release || same(reason, "ReleaseInvalid") || same(reason, "KindForbidden") ||
                      same(reason, "ReleaseTooLarge");
    if (ended.seen && (release || reason))
        text_copy(ended.seen, DIGEST_SIZE, by_content ? ended.digest : "");
    pull_cancel(pull);
    ended.done(release, release || !reason ? NULL : &ended.refusal, ended.arg);
}

static void on_refused(void *arg)
{
    finish(arg, NULL);
}

static const char *manifest_name(const struct reference *reference)
{
    return *reference->digest ? reference->digest : reference->tag;
}

static void ask_for_manifest(struct pull *pull, bool comparing)
{
    AUTO_FREE char *path = format("manifests/%s", manifest_name(&pull->reference));
    pull->comparing = comparing;
    registry_send(pull->registry, &(struct fetch_request){ .method = comparing ? "HEAD" : "GET",
                                                           .url = path,
                                                           .accept = MANIFEST_TYPES,
                                                           .max_body = ARTIFACT_MAX_MANIFEST });
}

static int read_manifest(struct pull *pull, const struct fetch_reply *reply)
{
    const struct reference *reference = &pull->reference;
    if (reply->status == 404)
        return fail_as(&pull->refusal, "ImageNotFound",
                       "the registry %s has no %s%c%s; check the name, or push the release",
                       reference->host, reference->repository, *reference->digest ? '@' : ':',
                       manifest_name(reference));
    if (reply->outcome == FETCH_TOO_LARGE)
        return fail_as(&pull->refusal, "ReleaseTooLarge",
                       "the manifest is larger than the limit of %zu KiB; check that it is a "
                       "release's",
                       ARTIFACT_MAX_MANIFEST / KIB);
    digest_of(buf_span(&reply->body), pull->digest);
    const char *expected_digests[] = { reference->digest, buf_text(&reply->digest) };
    for (size_t i = 0; i < COUNT(expected_digests); i++)
        if (is_digest(expected_digests[i]) && !same(expected_digests[i], pull->digest))
            return fail_as(&pull->refusal, "DigestMismatch",
                           "the manifest from the registry %s does not match its digest %s; check "
                           "the registry and any proxy, or push the release again",
                           reference->host, expected_digests[i]);
    return artifact_parse(buf_span(&reply->body), &pull->artifact, &pull->refusal);
}

static int read_blob(struct pull *pull, const struct fetch_reply *reply)
{
    const struct layer *layer = pull->artifact.layers.items[pull->files.count];
    if (reply->status == 404)
        return fail_as(&pull->refusal, "ImageNotFound",
                       "the registry %s has the manifest, but not its file %.100s; push the "
                       "release again",
                       pull->reference.host, layer->file);
    char digest[DIGEST_SIZE];
    digest_of(buf_span(&reply->body), digest);
    if (reply->outcome == FETCH_TOO_LARGE || reply->body.size != layer->size ||
        !same(digest, layer->digest))
        return fail_as(&pull->refusal, "DigestMismatch",
                       "%.100s from the registry %s does not match its digest and size; check the "
                       "registry and any proxy, or push the release again",
                       layer->file, pull->reference.host);
    struct release_file *file = NEW(struct release_file);
    file->name = xstrdup(layer->file);
    buf_add_span(&file->content, buf_span(&reply->body));
    vec_push(&pull->files, file);
    return 0;
}

static int read_reply(struct pull *pull, const struct fetch_reply *reply)
{
    if (reply->status == 200 || reply->status == 404)
        return *pull->digest ? read_blob(pull, reply) : read_manifest(pull, reply);
    registry_explain(pull->registry, reply, &pull->refusal);
    return -1;
}

static void on_reply(const struct fetch_reply *reply, const struct refusal *refusal, void *arg)
{
    struct pull *pull = arg;
    if (refusal)
        pull->refusal = *refusal;
    if (!refusal && pull->comparing && reply->status != 429 && !reply->retry_after) {
        if (reply->status == 200 && same(reply->digest.data, pull->seen))
            finish(pull, NULL);
        else
            ask_for_manifest(pull, false);
    } else if (refusal || read_reply(pull, reply) < 0) {
        finish(pull, NULL);
    } else if (pull->files.count < pull->artifact.layers.count) {
        const struct layer *layer = pull->artifact.layers.items[pull->files.count];
        AUTO_FREE char *path = format("blobs/%s", layer->digest);
        registry_send(pull->registry, &(struct fetch_request){
                                          .method = "GET", .url = path, .max_body = layer->size });
    } else {
        struct release *release =
            release_read(&pull->files, pull->artifact.version, &pull->refusal);
        if (release)
            release->digest = xstrdup(pull->digest);
        finish(pull, release);
    }
}

struct pull *pull_start(struct event_base *loop, const char *image, const char *docker_config,
                        void (*done)(struct release *release, const struct refusal *refusal,
                                     void *arg),
                        void *arg)
{
    return pull_if_changed(loop, image, docker_config, NULL, done, arg);
}

struct pull *
pull_if_changed(struct event_base *loop, const char *image, const char *docker_config, char *seen,
                void (*done)(struct release *release, const struct refusal *refusal, void *arg),
                void *arg)
{
    struct pull *pull = NEW(struct pull);
    pull->seen = seen;
    pull->done = done;
    pull->arg = arg;
    struct registry_options options = {
        .reference = &pull->reference, .docker_config = docker_config, .done = on_reply, .arg = pull
    };
    struct error err;
    if (reference_parse(image, &pull->reference, &err) < 0)
        refusal_set(&pull->refusal, "ReferenceInvalid", "the reference is not valid: %s",
                    err.message);
    else
        pull->registry = registry_new(loop, &options, &pull->refusal);
    if (!pull->registry) {
        pull->refuse_later = timer_new(loop, on_refused, pull);
        timer_after(pull->refuse_later, 0);
        return pull;
    }
    ask_for_manifest(pull, !is_empty(seen));
    return pull;
}

void pull_cancel(struct pull *pull)
{
    if (!pull)
        return;
    registry_free(pull->registry);
    timer_free(pull->refuse_later);
    artifact_free(&pull->artifact);
    release_files_free(&pull->files);
    free(pull);
}
