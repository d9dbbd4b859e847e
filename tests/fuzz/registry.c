/* Fuzzes the parsers of registry references, logins and replies. The target opens no connection. */
#include "fuzz.h"

#include "hosted/release/artifact.h"
#include "oci/location.h"
#include "oci/login.h"

#define REGISTRY "https://r.example/v2/a"

static void reference(const char *text)
{
    struct reference parsed, pinned;
    struct error err;
    char digest[DIGEST_SIZE];
    repository_check(text, &err);
    if (reference_parse(text, &parsed, &err) < 0)
        return;
    AUTO_FREE char *path = reference_api_path(&parsed);
    REQUIRE(!strpbrk(path, "?#@% \r\n") && !strstr(path, "/.."));
    REQUIRE(!reference_within(&parsed, "r.example/a") || after_prefix(path, "r.example/v2/a"));
    digest_of(span_of(""), digest);
    AUTO_FREE char *image = reference_pin(text, digest);
    REQUIRE(reference_parse(image, &pinned, &err) == 0 && same(pinned.digest, digest));
    REQUIRE(same(pinned.host, parsed.host) && same(pinned.repository, parsed.repository));
}

static void logging_in(struct span input, const char *text)
{
    struct reference reference = { .host = "r.example", .repository = "a/b", .tag = "1" };
    AUTO(login_free) struct login login = { 0 };
    AUTO(challenge_free) struct challenge challenge = challenge_parse(text);
    struct error err;
    login_find(text, &reference, &login, &err);
    AUTO_FREE char *token = token_parse(input);
    REQUIRE(!strpbrk(or_empty(login.basic), "\r\n") && !strpbrk(or_empty(token), "\r\n"));
    if (challenge.scheme == CHALLENGE_BEARER) {
        REQUIRE(challenge.realm);
        free(challenge_token_url(&challenge, "repository:a:pull"));
    }
    AUTO_FREE char *next = location_follow(REGISTRY, REGISTRY, text, &err);
    REQUIRE(!next || (after_prefix(next, "https://") && !strpbrk(next, "\r\n")));
}

static void manifest(struct span input)
{
    AUTO(artifact_free) struct artifact artifact = { 0 };
    struct refusal refusal;
    size_t bytes = 0;
    if (artifact_parse(input, &artifact, &refusal) < 0)
        return;
    VEC_FOREACH (const struct layer *, layer, &artifact.layers) {
        REQUIRE(is_digest(layer->digest) && layer->size <= RELEASE_MAX_BYTES);
        bytes += layer->size;
    }
    REQUIRE(artifact.layers.count <= RELEASE_MAX_FILES && bytes <= RELEASE_MAX_BYTES);
}

/* Checks promise C6: every object of an accepted release has a permitted kind and names no
 * namespace. */
static void release_of(struct span input)
{
    AUTO(release_files_free) struct vec files = { 0 };
    struct release_file *file = NEW(struct release_file);
    struct refusal refusal;
    file->name = next_line(&input);
    buf_add_span(&file->content, input);
    vec_push(&files, file);
    struct release *release = release_read(&files, "1.2.3", &refusal);
    if (!release)
        return;
    VEC_FOREACH (const struct component *, component, &release->components) {
        json_auto_t *object = json_parse(span_of(component->manifest));
        REQUIRE(same(json_string_at(object, "kind"), component_kinds[component->kind]->kind));
        REQUIRE(!json_at(object, "metadata.namespace") && !json_at(object, "status"));
    }
    release_free(release);
}

FUZZ(input)
{
    AUTO_FREE char *text = text_of(input);
    struct release_version version;
    release_version_parse(text, &version);
    reference(text);
    logging_in(input, text);
    manifest(input);
    release_of(input);
}
