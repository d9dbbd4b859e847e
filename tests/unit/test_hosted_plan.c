/* Tests single decisions of plan_hosted(), and the history, Secrets and claims that it relies on.
 * The cases named P, V and A check the behaviour of HyperShift's own controller, including its two
 * later corrections. */
#include "unit.h"

#include <time.h>

#include "base/duration.h"
#include "hosted/plan/history.h"
#include "hosted/plan/plan.h"
#include "hosted/plan/secrets.h"
#include "hosted/release/claims.h"
#include "kube/object/quantity.h"

#define REPOSITORY "registry.example.com/planes"
#define EARLIER "2026-01-01T00:00:00Z"
#define NOW "2026-01-02T00:00:00Z"

/* The input of one case. Each release is a letter. The history "bP aC" means that b is Partial and
 * a is Completed. */
struct given {
    char spec;
    /* `plane` has the releases in the HostedControlPlane's spec and status, as in "ba" or "a". It
     * is NULL if there is no HostedControlPlane. */
    const char *history, *plane;
    bool published, forced, plane_rolling;
};

struct outcome {
    json_t *status;
    char history[32], plane_spec;
};

static void outcome_free(struct outcome *outcome)
{
    json_decref(outcome->status);
}

static json_t *image_of(char letter)
{
    return json_sprintf(REPOSITORY ":%c", letter);
}

static json_t *version_of(char letter)
{
    return json_sprintf("1.%d.0", letter - 'a');
}

static json_t *digest_of(char letter)
{
    return json_sprintf("sha256:%063d%c", 0, letter);
}

static json_t *pinned(char letter)
{
    return letter ? json_sprintf(REPOSITORY "@sha256:%063d%c", 0, letter) : NULL;
}

static json_t *make_cluster(const struct given *given)
{
    json_t *history = json_array();
    for (size_t i = 0; i + 1 < strlen(given->history); i += 3) {
        char letter = given->history[i];
        json_array_append_new(history,
                              json_build("{s:s,s:o,s:o,s:o,s:s}", "state",
                                         given->history[i + 1] == 'C' ? "Completed" : "Partial",
                                         "image", image_of(letter), "digest", digest_of(letter),
                                         "version", version_of(letter), "startedTime", EARLIER));
    }
    return json_build("{s:{s:s,s:s,s:s,s:i,s:[s],s:{s:o*}},s:{s:{s:o},s:s},s:{s:{s:o}}}",
                      "metadata", "name", "c", "namespace", "n", "uid", "u", "generation", 1,
                      "finalizers", HOSTED_FINALIZER, "annotations", FORCE_ANNOTATION,
                      given->forced ? image_of(given->spec) : NULL, "spec", "release", "image",
                      image_of(given->spec), "progressDeadline", "48h", "status", "version",
                      "history", history);
}

static json_t *make_plane(const struct given *given)
{
    const char *plane = given->plane;
    if (!plane)
        return NULL;
    bool rolling = given->plane_rolling || plane[0] != plane[1];
    return json_build("{s:{s:s,s:i},s:{s:o},s:{s:i,s:o*,s:[{s:s,s:s}]}}", "metadata",
                      "resourceVersion", "1", "generation", 1, "spec", "releaseImage",
                      pinned(plane[0]), "status", "observedGeneration", 1, "releaseImage",
                      pinned(plane[1]), "conditions", "type", "Progressing", "status",
                      rolling ? "True" : "False");
}

static struct outcome decide(struct given given)
{
    json_auto_t *cluster = make_cluster(&given), *plane = make_plane(&given);
    json_auto_t *data = json_build("{s:s}", PUBLISHED_KEY, "eA==");
    json_auto_t *secret = json_build("{s:O}", "data", data);
    json_auto_t *namespace = json_build("{s:{s:{s:s,s:s,s:s}}}", "metadata", "labels",
                                        CLUSTER_LABEL, "u", "pod-security.kubernetes.io/enforce",
                                        "baseline", "pod-security.kubernetes.io/warn", "baseline");
    const char *newest = json_string_at(history_newest(json_at(cluster, "status")), "version");
    json_object_set_new(
        json_at(namespace, "metadata"), "annotations",
        json_build("{s:s,s:s*}", OWNER_ANNOTATION, "n/c", VERSION_ANNOTATION, newest));
    json_auto_t *version = version_of(given.spec), *digest = digest_of(given.spec);
    struct release release = { (char *)json_string_value(version),
                               .digest = (char *)json_string_value(digest) };
    struct hosted_view view = { .listed = true,
                                .repositories = &(struct vec){ (void *[]){ REPOSITORY }, 1, 1 },
                                .namespace = namespace,
                                .plane = plane,
                                .pki = secret,
                                .kubeconfigs = secret,
                                .published = given.published ? secret : NULL,
                                .secrets = &(struct secrets){ data, data, .published = data },
                                .running = { &(struct release){ .version = "" }, NULL,
                                             &(struct vec){ 0 } },
                                .wanted = { &release, NULL, &(struct vec){ 0 } } };
    struct pass pass = { cluster, .now = 1 };
    parse_time(NOW, &pass.wall);
    AUTO(hosted_jobs_free) struct hosted_jobs jobs = { 0 };
    AUTO(plan_free) struct plan plan = { 0 };
    plan_hosted(&pass, &view, &jobs, &plan);

    struct outcome outcome = { json_incref(plan.status), "", *or_empty(given.plane) };
    AUTO_BUF struct buf history = { 0 };
    json_t *entry;
    size_t index;
    json_array_foreach (json_at(plan.status, "version.history"), index, entry) {
        buf_separate(&history, " ");
        buf_printf(&history, "%s%c", json_text_at(entry, "image") + sizeof REPOSITORY,
                   *json_text_at(entry, "state"));
    }
    text_copy(outcome.history, sizeof outcome.history, buf_text(&history));
    VEC_FOREACH (const struct step *, step, &plan.steps) {
        json_auto_t *body = json_parse(span_of(step->body));
        const char *image = json_string_at(body, "spec.releaseImage");
        if (image)
            outcome.plane_spec = image[strlen(image) - 1];
    }
    return outcome;
}

TEST(the_history_and_the_plane_follow_the_spec_one_release_at_a_time)
{
    static const struct {
        const char *name;
        struct given given;
        const char *history;
        char plane_spec;
        const char *target, *observed;
    } cases[] = {
        { "P1", { 'a', "aP", .plane = NULL }, "aP", 'a', "1.0.0", NULL },
        { "P2, V4", { 'b', "aP", .plane = "a" }, "aP", 'a', "1.1.0", NULL },
        { "P3, V3", { 'b', "aC", .plane = "aa" }, "bP aC", 'b', "1.1.0", "1.0.0" },
        { "P4, V5", { 'b', "bP aC", .plane = "aa" }, "bP aC", 'b', "1.1.0", "1.0.0" },
        { "V1", { 'a', "", .plane = "a" }, "aP", 'a', "1.0.0", NULL },
        { "V2", { 'a', "aP", .plane = "aa" }, "aC", 'a', "1.0.0", "1.0.0" },
        { "sent, not rolled out", { 'b', "bP aC", .plane = "ba" }, "bP aC", 'b', "1.1.0", "1.0.0" },
        { "the next at once", { 'c', "bP aC", .plane = "bb" }, "cP bC aC", 'c', "1.2.0", "1.1.0" },
        { "a skip", { 'c', "aC", .plane = "aa" }, "aC", 'a', "1.2.0", "1.0.0" },
        { "a forced skip", { 'c', "aC", "aa", .forced = true }, "cP aC", 'c', "1.2.0", "1.0.0" },
        { "back, unforced", { 'a', "bP aC", .plane = "ba" }, "bP aC", 'b', "1.0.0", NULL },
        { "back, forced", { 'a', "bP aC", "ba", .forced = true }, "aP bP aC", 'a', "1.0.0", NULL },
        { "back, with the images agreeing before the pods do",
          { 'a', "aP bP aC", "aa", .plane_rolling = true },
          "aP bP aC",
          'a',
          "1.0.0",
          NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(outcome_free) struct outcome got = decide(cases[i].given);
        const char *target = json_text_at(got.status, "targetVersion");
        const char *observed = json_text_at(got.status, "observedVersion");
        if (!same(got.history, cases[i].history) || got.plane_spec != cases[i].plane_spec ||
            !same(target, cases[i].target) || !same(observed, cases[i].observed))
            fail_msg("%s: [%s], the plane gets %c, target %s, observed %s", cases[i].name,
                     got.history, got.plane_spec, target, observed);
    }
}

TEST(an_entry_starts_now_and_keeps_that_time)
{
    AUTO(outcome_free) struct outcome v1 = decide((struct given){ 'a', "", .plane = "a" });
    AUTO(outcome_free) struct outcome v2 = decide((struct given){ 'a', "aP", .plane = "aa" });
    assert_string_equal(json_text_at(history_newest(v1.status), "startedTime"), NOW);
    assert_null(json_at(history_newest(v1.status), "completionTime"));
    assert_string_equal(json_text_at(history_newest(v2.status), "startedTime"), EARLIER);
    assert_string_equal(json_text_at(history_newest(v2.status), "completionTime"), NOW);
}

TEST(available_needs_the_plane_and_the_kubeconfig)
{
    static const struct {
        struct given given;
        const char *message;
    } cases[] = {
        /* The cases A1 to A3, and the fourth combination of an available plane and a published
         * kubeconfig. */
        { { 'a', "aP", .plane = NULL },
          "the control plane has not been rolled out yet; the kubeconfig is not published" },
        { { 'a', "aC", .plane = "aa" }, "the kubeconfig is not published" },
        { { 'a', "aC", "aa", .published = true }, "" },
        { { 'a', "aP", "a", .published = true }, "the control plane has not been rolled out yet" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(outcome_free) struct outcome got = decide(cases[i].given);
        const json_t *available = status_find_condition(got.status, "Available");
        assert_string_equal(json_text_at(available, "message"), cases[i].message);
        assert_string_equal(json_text_at(available, "status"),
                            *cases[i].message ? "False" : "True");
        assert_int_equal(json_integer_at(available, "observedGeneration"), 1);
    }
}

TEST(only_the_same_or_the_next_minor_version_may_follow)
{
    static const struct {
        const char *version;
        bool allowed;
    } cases[] = { { "1.9.9", true },  { "1.9.0", true },   { "v1.10.0-rc.1", true },
                  { "1.8.9", false }, { "1.11.0", false }, { "2.9.0", false },
                  { "0.10.0", false } };
    json_auto_t *status = json_build("{s:{s:[{s:s}]}}", "version", "history", "version", "1.9.4");
    struct error err;
    for (size_t i = 0; i < COUNT(cases); i++)
        if ((history_allows(status, cases[i].version, &err) == 0) != cases[i].allowed)
            fail_msg("%s", cases[i].version);
}

TEST(a_long_history_keeps_its_last_completed_entry)
{
    json_auto_t *status = json_object();
    struct release release = { "1.0.0", .digest = "sha256:0" };
    history_begin(status, "good", &release, 1);
    history_complete(status, 2);
    for (int i = 0; i < 2 * HISTORY_LENGTH; i++)
        history_begin(status, "stuck", &release, 3);
    assert_int_equal(json_array_size(json_at(status, "version.history")), HISTORY_LENGTH);
    assert_string_equal(json_text_at(history_last_completed(status), "image"), "good");
}

TEST(time_alone_renews_the_leaves_and_keeps_the_authorities)
{
    AUTO(secrets_free) struct secrets first = { 0 }, before = { 0 }, after = { 0 };
    int64_t now = time(NULL) * SECOND;
    struct hosted_network network;
    assert_int_equal(hosted_network_read(NULL, &network, &(struct error){ 0 }), 0);
    secrets_make("n", "[::1]", &network, NULL, NULL, now, &first);
    assert_in_range(first.due - now, 24 * HOUR * 274, 24 * HOUR * 276);
    secrets_make("n", "[::1]", &network, first.pki, first.kubeconfigs, first.due - MINUTE, &before);
    assert_string_equal(before.stamp.text, first.stamp.text);
    secrets_make("n", "[::1]", &network, first.pki, first.kubeconfigs, first.due + MINUTE, &after);
    const char *key;
    json_t *value;
    json_object_foreach (first.pki, key, value)
        if (json_equal(value, json_object_get(after.pki, key)) !=
            (strstr(key, "ca.") || after_prefix(key, "sa.")))
            fail_msg("%s", key);
    assert_false(json_equal(first.published, after.published));
}

TEST(quantities_are_compared_by_value)
{
    static const struct {
        const char *json;
        int64_t bytes;
    } cases[] = { { "\"1Ki\"", 1024 },      { "\"1.5Mi\"", 1572864 }, { "\"2k\"", 2000 },
                  { "\"3G\"", 3000000000 }, { "\"1e3\"", 1000 },      { "512", 512 },
                  { "\"4000m\"", 4 },       { "\"1x\"", 0 },          { NULL, 0 } };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal((int64_t)quantity_value(span_of(cases[i].json)), cases[i].bytes);
}

TEST(a_claim_is_mounted_only_under_its_own_names)
{
    struct component set = {
        .kind = COMPONENT_STATEFUL_SET,
        .name = "etcd",
        .manifest =
            "{\"spec\":{\"replicas\":2,\"ordinals\":{\"start\":1},"
            "\"volumeClaimTemplates\":[{\"metadata\":{\"name\":\"data\"}},"
            "{\"metadata\":{\"name\":\"idle\"}}],\"template\":{\"spec\":{"
            "\"volumes\":[{\"name\":\"w\",\"persistentVolumeClaim\":{\"claimName\":\"wal\"}}],"
            "\"containers\":[{\"volumeMounts\":[{\"name\":\"data\"},{\"name\":\"w\"}]}]}}}}"
    };
    struct release release = { .components = { (void *[]){ &set }, 1, 1 } };
    AUTO_STRINGS struct vec names = { 0 };
    claims_in_use(&release, &names);
    AUTO_FREE char *text = strings_join(&names, " ");
    assert_string_equal(text, "wal data-etcd-1 data-etcd-2");
    assert_true(claim_is_mounted(&release, "wal"));
    assert_true(claim_is_mounted(&release, "data-etcd-7"));
    assert_false(claim_is_mounted(&release, "data-etcd-0"));
    assert_false(claim_is_mounted(&release, "data-etcd-events-1"));
    assert_false(claim_is_mounted(&release, "idle-etcd-1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_history_and_the_plane_follow_the_spec_one_release_at_a_time),
        cmocka_unit_test(an_entry_starts_now_and_keeps_that_time),
        cmocka_unit_test(available_needs_the_plane_and_the_kubeconfig),
        cmocka_unit_test(only_the_same_or_the_next_minor_version_may_follow),
        cmocka_unit_test(a_long_history_keeps_its_last_completed_entry),
        cmocka_unit_test(time_alone_renews_the_leaves_and_keeps_the_authorities),
        cmocka_unit_test(quantities_are_compared_by_value),
        cmocka_unit_test(a_claim_is_mounted_only_under_its_own_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
