/* Tests image references, and the parsing and validation of releases and their OCI manifests. */
#include "unit.h"

#include "hosted/release/artifact.h"

/* the SHA-256 of "{}" */
#define HEX "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
#define DIGEST "sha256:" HEX

#define OBJECT(version, kind, rest) "{apiVersion: " version ", kind: " kind ", " rest "}\n"
#define MAP(metadata) OBJECT("v1", "ConfigMap", "metadata: {" metadata "}")
#define WITH_SPEC(version, kind, spec) \
    OBJECT(version, kind, "metadata: {name: a}, spec: {" spec "}")
#define SET(spec) WITH_SPEC("apps/v1", "StatefulSet", spec)

static void add_file(struct vec *files, const char *name, const char *text)
{
    struct release_file *file = NEW(struct release_file);
    file->name = xstrdup(name);
    buf_add_text(&file->content, text);
    vec_push(files, file);
}

/* Asserts that the files are refused with `reason` and `message`, or accepted if `reason` is NULL.
 * Frees the files. */
static void expect(struct vec *files, const char *reason, const char *message)
{
    struct refusal refusal = { 0 };
    struct release *release = release_read(files, "1.2.3", &refusal);
    if (!release != !!reason || !same(refusal.reason, reason))
        fail_msg("wanted \"%s\", got %s \"%s\"", or_empty(message), or_empty(refusal.reason),
                 refusal.error.message);
    assert_contains(refusal.error.message, or_empty(message));
    release_free(release);
    release_files_free(files);
    *files = (struct vec){ 0 };
}

TEST(references_are_parsed)
{
    static const struct {
        const char *text, *api_path, *tag, *digest;
    } cases[] = {
        { "r.example/a/b:1.2", "r.example/v2/a/b", "1.2", "" },
        { "R.Example:5000/a:V_1", "r.example:5000/v2/a", "V_1", "" },
        { "localhost/a--b__c.d@" DIGEST, "localhost/v2/a--b__c.d", "", DIGEST },
        { "registry:5000/a:t@" DIGEST, "registry:5000/v2/a", "t", DIGEST },
        { "[::1]:5000/a:t", "[::1]:5000/v2/a", "t", "" },
        { "docker.io/a:t", "registry-1.docker.io/v2/library/a", "t", "" },
        { "docker.io/a/b:t", "registry-1.docker.io/v2/a/b", "t", "" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct reference reference;
        struct error err;
        assert_int_equal(reference_parse(cases[i].text, &reference, &err), 0);
        AUTO_FREE char *path = reference_api_path(&reference);
        assert_string_equal(path, cases[i].api_path);
        assert_string_equal(reference.tag, cases[i].tag);
        assert_string_equal(reference.digest, cases[i].digest);
    }
    AUTO_FREE char *pinned = reference_pin("r.example:1/a:t", DIGEST);
    assert_string_equal(pinned, "r.example:1/a@" DIGEST);
    assert_null(reference_pin("a", DIGEST));
}

TEST(bad_references_are_explained)
{
    AUTO_FREE char *long_tag = format("r.example/a:%0129d", 0);
    AUTO_FREE char *long_repository = format("r.example/%0256d:t", 0);
    const char *const cases[][2] = {
        { "", "host" },
        { "a:1", "host" },
        { "team/a:1", "host" },
        { "https://r.example/a:1", "host" },
        { "me:secret@r.example/a:1", "host" },
        { "r.example:0/a:1", "host" },
        { "r.example:65536/a:1", "host" },
        { "[x]/a:1", "host" },
        { "r.example/A:1", "repository" },
        { "r.example/a/../b:1", "repository" },
        { "r.example/a//b:1", "repository" },
        { "r.example/a/:1", "repository" },
        { "r.example/a%2fb:1", "repository" },
        { long_repository, "repository" },
        { "r.example/a", "no tag" },
        { "r.example/a:", "tag is not" },
        { "r.example/a:../b", "tag is not" },
        { "r.example/a:t?x", "tag is not" },
        { long_tag, "tag is not" },
        { "r.example/a@sha256:12", "digest is not" },
        { "r.example/a@" DIGEST "0", "digest is not" },
        { "r.example/a@sha512:" HEX, "digest is not" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct reference reference;
        struct error err;
        if (reference_parse(cases[i][0], &reference, &err) == 0)
            fail_msg("%s was accepted", cases[i][0]);
        assert_contains(err.message, cases[i][1]);
        assert_null(strstr(err.message, "secret"));
    }
}

TEST(repositories_match_by_whole_segments)
{
    static const struct {
        const char *allowed;
        bool valid, within;
    } cases[] = {
        { "r.example", true, true },
        { "R.example/team/", true, true },
        { "r.example/team/app", true, true },
        { "r.example/te", true, false },
        { "r.example/team/app/x", true, false },
        { "r.exam", true, false },
        { "r.example:5000", true, false },
        { "", false, false },
        { "team", false, false },
        { "r.example/team/app:1", false, false },
        { "r.example/*", false, false },
    };
    struct reference reference;
    struct error err;
    assert_int_equal(reference_parse("r.example/team/app:1", &reference, &err), 0);
    for (size_t i = 0; i < COUNT(cases); i++)
        if ((repository_check(cases[i].allowed, &err) == 0) != cases[i].valid ||
            reference_within(&reference, cases[i].allowed) != cases[i].within)
            fail_msg("wrong for \"%s\"", cases[i].allowed);
}

TEST(versions_are_parsed)
{
    static const char *const good[] = { "1.34.3", "v1.34.3", "1.34.3-rc.1", "v1.34.3+a-1" };
    static const char *const bad[] = {
        NULL,      "",           "1.34",     "1.34.",          "1.34.3.1", "1.-2.3",
        "1.34.3-", "1.34.3-a b", "1.34.3\n", "1.9999999999.0", "latest"
    };
    struct release_version version;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(release_version_parse(good[i], &version));
        assert_true(version.major == 1 && version.minor == 34 && version.patch == 3);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        if (release_version_parse(bad[i], &version))
            fail_msg("\"%s\" was accepted", or_empty(bad[i]));
}

TEST(objects_are_ordered_and_stripped)
{
    AUTO(release_files_free) struct vec files = { 0 };
    add_file(&files, "20_z.yaml",
             MAP("name: z, uid: u, resourceVersion: '1', creationTimestamp: null, finalizers: [], "
                 "managedFields: [{}], namespace: ''"));
    add_file(&files, "05_a.yaml",
             "\xef\xbb\xbf# A comment\r\n---\r\n---\r\nkind: List\r\nitems:\r\n- " //
             OBJECT("batch/v1", "Job", "metadata: {name: a}, status: {}")          //
             "- " OBJECT("v1", "Service", "metadata: {name: a}"));
    add_file(&files, "05_b.yaml", MAP("name: a"));
    add_file(&files, "30_empty.yaml", "# nothing yet\n");
    struct refusal refusal;
    struct release *release = must(release_read(&files, "v1.2.3", &refusal));
    AUTO_BUF struct buf seen = { 0 };
    VEC_FOREACH (const struct component *, component, &release->components)
        buf_printf(&seen, "%d %s %s\n", component->level, component->file, component->manifest);
    release_free(release);
    assert_string_equal(
        buf_text(&seen),
        "5 05_b.yaml {\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":\"a\"}}\n"
        "5 05_a.yaml {\"apiVersion\":\"v1\",\"kind\":\"Service\",\"metadata\":{\"name\":\"a\"}}\n"
        "5 05_a.yaml {\"apiVersion\":\"batch/v1\",\"kind\":\"Job\",\"metadata\":{\"name\":\"a\"}}\n"
        "20 20_z.yaml "
        "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":\"z\"}}\n");
}

TEST(objects_are_checked)
{
    static const char *const forbidden[][2] = {
        { OBJECT("v1", "Secret", "metadata: {name: a}"), "10_a.yaml:1: a release may not hold" },
        { WITH_SPEC("x.example/v1", "Deployment", ""), "use apiVersion apps/v1" },
        { "{kind: List, items: [" WITH_SPEC("v1", "Pod", "") "]}", "the kind Pod" },
        { WITH_SPEC("v1", "\"\\e[2J\"", ""), "the kind \\x1b[2J" },
    };
    static const char *const invalid[][2] = {
        { "# nothing\n", "no objects" },
        { "\ufeff---\r\n", "is empty" },
        { "a: [\n", "10_a.yaml:2: not valid YAML" },
        { "- a\n", "must be one object" },
        { "kind: ConfigMap\n", "needs an apiVersion" },
        { WITH_SPEC("v1", "\"Service\\0Account\"", ""), "needs an apiVersion and a kind" },
        { MAP("name: a") "---\n# Again\n" MAP("name: a"), ":4: ConfigMap a is already in 10_a" },
        { MAP(""), "metadata.name is missing" },
        { MAP("name: ../a"), "name is not valid" },
        { OBJECT("v1", "Service", "metadata: {name: 1a}"), "start it with a letter" },
        { OBJECT("batch/v1", "Job", "metadata: {name: a.b}"), "name is not valid" },
        { MAP("name: a, namespace: b"), "metadata.namespace" },
        { MAP("generateName: a"), "metadata.generateName" },
        { MAP("name: a, ownerReferences: [{}]"), "metadata.ownerReferences" },
        { MAP("name: a, finalizers: [a]"), "metadata.finalizers" },
        { MAP("name: a, labels: {baton.dev/x: a}"), "labels has baton.dev/x" },
        { MAP("name: a, annotations: {baton.dev/x: a}"), "annotations has baton.dev/x" },
        { MAP("name: a, labels: [a]"), "must be a map" },
        { MAP("name: a, labels: {a: 1}"), "put its value in quotes" },
        { SET("template: {metadata: {annotations: {baton.dev/x: a}}}"), "spec.template.metadata" },
        { SET("volumeClaimTemplates: [{metadata: {labels: {baton.dev/x: a}}}]"), "Templates[0]" },
        { SET("persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"), "use Retain" },
        { SET("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"), "use Retain" },
        { SET("updateStrategy: {type: OnDelete}"), "OnDelete" },
        { SET("updateStrategy: {rollingUpdate: {partition: 1}}"), "partition" },
        { WITH_SPEC("apps/v1", "Deployment", "paused: true"), "Deployment a: spec.paused" },
        { WITH_SPEC("v1", "Service", "externalIPs: [192.0.2.1]"), "externalIPs" },
        { WITH_SPEC("batch/v1", "Job", "ttlSecondsAfterFinished: 0"), "ttlSeconds" },
    };
    static const char *const accepted[] = {
        SET("updateStrategy: {rollingUpdate: {partition: 0}}, "
            "persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}"),
        WITH_SPEC("apps/v1", "Deployment", "paused: false"),
        WITH_SPEC("policy/v1", "PodDisruptionBudget", ""),
        WITH_SPEC("v1", "PersistentVolumeClaim", ""),
    };
    struct vec files = { 0 };
    for (size_t i = 0; i < COUNT(forbidden); i++) {
        add_file(&files, "10_a.yaml", forbidden[i][0]);
        expect(&files, "KindForbidden", forbidden[i][1]);
    }
    for (size_t i = 0; i < COUNT(invalid); i++) {
        add_file(&files, "10_a.yaml", invalid[i][0]);
        expect(&files, "ReleaseInvalid", invalid[i][1]);
    }
    for (size_t i = 0; i < COUNT(accepted); i++) {
        add_file(&files, "10_a.yaml", accepted[i]);
        expect(&files, NULL, NULL);
    }
}

TEST(files_are_named_by_level)
{
    static const char *const misnamed[] = { "a.yaml",   "1_a.yaml", "100_a.yaml", "10-a.yaml",
                                            "10_.yaml", "10_a.yml", "10_a.YAML",  "10_a/b.yaml" };
    static const char *const ignored[] = { "README.md", ".10_a.yaml", "10_a.yaml~", "yaml", "" };
    struct vec files = { 0 };
    for (size_t i = 0; i < COUNT(misnamed); i++) {
        assert_true(release_takes_file(misnamed[i]));
        add_file(&files, misnamed[i], MAP("name: a"));
        expect(&files, "ReleaseInvalid", "is misnamed");
    }
    for (size_t i = 0; i < COUNT(ignored); i++)
        assert_false(release_takes_file(ignored[i]));
    add_file(&files, "10_a.yaml", MAP("name: a"));
    add_file(&files, "10_a.yaml", MAP("name: b"));
    expect(&files, "ReleaseInvalid", "two files");
}

/* Adds `count` files with one ConfigMap each, in which `uses` YAML aliases repeat `value`. */
static void add_maps(struct vec *files, int count, const char *value, int uses)
{
    for (int i = 0; i < count; i++) {
        AUTO_BUF struct buf text = { 0 };
        buf_printf(&text, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a%d}\nx: [&x %s", i,
                   value);
        for (int j = 0; j < uses; j++)
            buf_add_text(&text, ",*x");
        buf_add_text(&text, "]\n");
        AUTO_FREE char *name = format("10_%d.yaml", i);
        add_file(files, name, buf_text(&text));
    }
}

TEST(releases_have_size_limits)
{
    struct vec files = { 0 };
    add_maps(&files, RELEASE_MAX_FILES, "a", 0);
    expect(&files, NULL, NULL);
    add_maps(&files, RELEASE_MAX_FILES + 1, "a", 0);
    expect(&files, "ReleaseTooLarge", "100 files");

    AUTO_FREE char *large = format("a%0*d", (int)RELEASE_MAX_BYTES / 2, 0);
    add_maps(&files, 2, large, 0);
    expect(&files, "ReleaseTooLarge", "512 KiB in all");
    add_maps(&files, 1, large, 8);
    expect(&files, "ReleaseTooLarge", "2 MiB of JSON");

    /* Each of these files is within the limits, but together they are not. */
    add_maps(&files, 20, "[0,0,0,0,0,0,0,0,0]", 1000);
    expect(&files, "ReleaseTooLarge", "aliases expand");

    AUTO_BUF struct buf many = { 0 };
    for (int i = 0; i <= RELEASE_MAX_OBJECTS; i++)
        buf_printf(&many, "---\n" MAP("name: a%d"), i);
    add_file(&files, "10_a.yaml", buf_text(&many));
    expect(&files, "ReleaseTooLarge", "200 objects");
}

TEST(a_manifest_reads_back)
{
    AUTO(release_files_free) struct vec files = { 0 };
    add_file(&files, "10_a.yaml", "{}");
    AUTO_FREE char *manifest = artifact_manifest(&files, "1.2.3");
    AUTO(artifact_free) struct artifact artifact = { 0 };
    struct refusal refusal;
    assert_int_equal(artifact_parse(span_of(manifest), &artifact, &refusal), 0);
    assert_string_equal(artifact.version, "1.2.3");
    assert_int_equal(artifact.layers.count, 1);
    VEC_FOREACH (const struct layer *, layer, &artifact.layers) {
        assert_string_equal(layer->file, "10_a.yaml");
        assert_string_equal(layer->digest, DIGEST);
        assert_int_equal(layer->size, 2);
    }
}

#define LAYER(digest, size)                     \
    "{\"digest\":\"" digest "\",\"size\":" size \
    ",\"annotations\":{\"org.opencontainers.image.title\":\"10_a.yaml\"}}"
#define MANIFEST(layers)                       \
    "{\"schemaVersion\":2,\"layers\":[" layers \
    "],\"annotations\":{\"org.opencontainers.image.version\":\"1.2.3\"}}"
#define HUGE_LAYER LAYER(DIGEST, "9223372036854775807")

TEST(bad_manifests_are_explained)
{
    static const char *const cases[][3] = {
        { "", "ReleaseInvalid", "not an OCI image manifest" },
        { "{\"schemaVersion\":2,\"manifests\":[]}", "ReleaseInvalid", "not an OCI image manifest" },
        { "{\"schemaVersion\":2,\"layers\":[],\"layers\":[]}", "ReleaseInvalid",
          "not an OCI image" },
        { "{\"schemaVersion\":2,\"layers\":[]}", "ReleaseInvalid", "image.version" },
        { MANIFEST("{}"), "ReleaseInvalid", "image.title" },
        { MANIFEST(LAYER("../../x", "1")), "ReleaseInvalid", "lacks a sha256 digest" },
        { MANIFEST(LAYER(DIGEST, "-1")), "ReleaseInvalid", "or a size" },
        { MANIFEST(HUGE_LAYER "," HUGE_LAYER "," LAYER(DIGEST, "2")), "ReleaseTooLarge", "KiB" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct artifact artifact;
        struct refusal refusal;
        assert_int_equal(artifact_parse(span_of(cases[i][0]), &artifact, &refusal), -1);
        assert_string_equal(refusal.reason, cases[i][1]);
        assert_contains(refusal.error.message, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_are_parsed),
        cmocka_unit_test(bad_references_are_explained),
        cmocka_unit_test(repositories_match_by_whole_segments),
        cmocka_unit_test(versions_are_parsed),
        cmocka_unit_test(objects_are_ordered_and_stripped),
        cmocka_unit_test(objects_are_checked),
        cmocka_unit_test(files_are_named_by_level),
        cmocka_unit_test(releases_have_size_limits),
        cmocka_unit_test(a_manifest_reads_back),
        cmocka_unit_test(bad_manifests_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
