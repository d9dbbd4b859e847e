#include "hosted/release/artifact.h"

#include "base/text.h"

#define ARTIFACT_TYPE "application/vnd.baton.release.v1"
#define CONFIG_TYPE "application/vnd.oci.empty.v1+json"
#define LAYER_TYPE "application/yaml"
#define TITLE "org.opencontainers.image.title"
#define VERSION "org.opencontainers.image.version"
#define HOW "push one with `baton release push`"

static const char *annotation(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(json_object_get(object, "annotations"), key));
}

static int add_layer(struct artifact *artifact, const json_t *entry, struct refusal *refusal)
{
    const char *file = annotation(entry, TITLE), *digest = json_string_at(entry, "digest");
    const json_t *size = json_object_get(entry, "size");
    if (is_empty(file))
        return fail_as(refusal, "ReleaseInvalid",
                       "the image is not a release, because a layer has no annotation " TITLE
                       "; " HOW);
    if (!release_takes_file(file))
        return 0;
    if (!is_digest(digest) || !json_is_integer(size) || json_integer_value(size) < 0)
        return fail_as(
            refusal, "ReleaseInvalid",
            "the layer of %.100s lacks a sha256 digest or a size; push the release again", file);
    struct layer *layer = NEW(struct layer);
    layer->file = xstrdup(file);
    /* The size is capped so that the sum of all layers' sizes cannot overflow. */
    layer->size = (size_t)MIN(json_integer_value(size), (json_int_t)RELEASE_MAX_BYTES + 1);
    text_copy(layer->digest, sizeof layer->digest, digest);
    vec_push(&artifact->layers, layer);
    return 0;
}

int artifact_parse(struct span manifest, struct artifact *ret, struct refusal *refusal)
{
    /* Unlike json_parse(), reject duplicate keys, which another tool might read differently. */
    json_auto_t *root =
        json_loadb(or_empty(manifest.data), manifest.size, JSON_REJECT_DUPLICATES, NULL);
    const json_t *layers = json_object_get(root, "layers");
    const char *type = json_string_at(root, "mediaType"), *version = annotation(root, VERSION);
    if (json_integer_at(root, "schemaVersion") != 2 || !json_is_array(layers) ||
        (type && !same(type, ARTIFACT_MANIFEST_TYPE)))
        return fail_as(
            refusal, "ReleaseInvalid",
            "the image is not a release, because its manifest is not an OCI image manifest; " HOW);

    AUTO(artifact_free) struct artifact artifact = { .version = xstrdup(version) };
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (add_layer(&artifact, json_array_get(layers, i), refusal) < 0)
            return -1;
    if (!version)
        return fail_as(refusal, "ReleaseInvalid",
                       "the image is not a release, because its manifest has no annotation " VERSION
                       "; " HOW);
    size_t bytes = 0;
    VEC_FOREACH (const struct layer *, layer, &artifact.layers)
        bytes += layer->size;
    if (release_check_size(artifact.layers.count, bytes, refusal) < 0)
        return -1;
    *ret = artifact;
    artifact = (struct artifact){ 0 };
    return 0;
}

void artifact_free(struct artifact *artifact)
{
    VEC_FOREACH (struct layer *, layer, &artifact->layers)
        free(layer->file);
    vec_free_all(&artifact->layers);
    free(take(&artifact->version));
}

static json_t *describe(const char *type, struct span content)
{
    char digest[DIGEST_SIZE];
    digest_of(content, digest);
    return json_build("{s:s, s:s, s:I}", "mediaType", type, "digest", digest, "size",
                      (json_int_t)content.size);
}

char *artifact_manifest(const struct vec *files, const char *version)
{
    json_t *layers = must(json_array());
    VEC_FOREACH (const struct release_file *, file, files) {
        json_t *layer = describe(LAYER_TYPE, buf_span(&file->content));
        json_object_set_new(layer, "annotations", json_build("{s:s}", TITLE, file->name));
        json_array_append_new(layers, layer);
    }
    json_auto_t *root =
        json_build("{s:i, s:s, s:s, s:o, s:o, s:{s:s}}", "schemaVersion", 2, "mediaType",
                   ARTIFACT_MANIFEST_TYPE, "artifactType", ARTIFACT_TYPE, "config",
                   describe(CONFIG_TYPE, span_of(ARTIFACT_CONFIG)), "layers", layers, "annotations",
                   VERSION, version);
    return json_text(root);
}
