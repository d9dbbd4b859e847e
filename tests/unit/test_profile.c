#include "unit.h"

#include "kube/object/expression.h"
#include "kube/object/field.h"
#include "profile/profile.h"
#include "yaml/yaml.h"

static const struct kind_resolver by_spelling = { kind_resolve_by_spelling, NULL };

static int read_text(const char *text, struct profile *profile, struct error *err)
{
    json_auto_t *document = yaml_read(span_of(text), "profile", err);
    return document ? profile_read(document, profile, err) : -1;
}

/* The tables spell JSON with backquotes, to need no backslashes. To be freed. */
static char *with_quotes(const char *text)
{
    char *json = xstrdup(text);
    for (char *c = json; (c = strchr(c, '`'));)
        *c = '"';
    return json;
}

TEST(a_profile_is_read)
{
    AUTO(profile_free) struct profile profile = { 0 };
    struct error err;
    assert_int_equal(
        read_text(
            "name: pg\n"
            "kinds:\n"
            "- {resource: dbs.a.io, view: paused, pause: {label: a.io/off, value: 'yes'},\n"
            "   wake: restart, restartAfterLoss: true, healthy: [Ready=True]}\n"
            "- {resource: pools.a.io, scope: Cluster, pause: {field: .spec.off, value: true},\n"
            "   wake: {annotation: a.io/now}, view: visible}\n"
            "- {resource: users.a.io, follows: .spec.pool, parent: pools.a.io}\n"
            "- {resource: jobs.a.io, follows: owner}\n",
            &profile, &err),
        0);
    assert_int_equal(profile.kind_count, 4);
    const struct profile_kind *db = must(profile.kinds);
    const struct profile_kind *pool = db + 1, *user = db + 2, *job = db + 3;
    assert_true(db->view == VIEW_PAUSED && pool->view == VIEW_VISIBLE && user->view == VIEW_HIDDEN);
    assert_string_equal(db->pause_path, ".metadata.labels['a.io/off']");
    assert_string_equal(db->pause_value, "\"yes\"");
    assert_string_equal(pool->pause_value, "true");
    assert_string_equal(pool->wake_annotation, "a.io/now");
    assert_true(db->restart_after_gain && db->restart_after_loss && !pool->restart_after_gain);
    assert_true(pool->cluster_scoped && !db->cluster_scoped);
    assert_true(user->follower && user->parent == 1 && job->follower && !job->follows);
    assert_ptr_equal(profile_kind(&profile, "users.a.io"), user);
    assert_null(profile_kind(&profile, "users"));
}

TEST(a_wrong_profile_is_refused_with_the_place)
{
#define KIND(fields) "kinds: [{resource: a.b.io, " fields "}]"
#define SECOND_KIND(fields) "kinds: [{resource: a.b.io}, {resource: c.b.io, " fields "}]"
    static const struct {
        const char *text, *message;
    } cases[] = {
        { "[]", "expected a map with the fields name," },
        { "kind: x", "\"kind\" is unknown" },
        { "name: My Operator", "a DNS label" },
        { "evidence: guess", "run, source or observed" },
        { "versions: [1.2]", "put it in quotes" },
        { "images: one", "images must be a list" },
        { "electionLeases: [a/b/c]", "[NAMESPACE/]NAME" },
        { "shared: [secrets/a]", "=newest" },
        { "shared: [secrets/a=oldest]", "=newest" },
        { "configuration: [settings]", "RESOURCE/NAME" },
        { "kinds: [{view: hidden}]", "needs a resource" },
        { "kinds: [{resource: Dbs.b.io}]", "lower case" },
        { "kinds: [{resource: leases.coordination.k8s.io}]", "Leases cannot" },
        { "kinds: [{resource: a.b.io}, {resource: a.b.io}]", "named twice" },
        { KIND("view: paused"), "kind 1 (a.b.io): the view paused needs" },
        { KIND("pause: {label: a, annotation: b, value: c}"), "exactly one of" },
        { KIND("pause: {label: a, value: true}"), "text in quotes" },
        { KIND("wake: touch"), "wake: expected restart" },
        { KIND("restartAfterLoss: 'yes'"), "true or false" },
        { KIND("healthy: [Ready>1]"), "is not an expression" },
        { KIND("ties: [{name: secrets/fixed}]"), "tie 1: name" },
        { KIND("ties: [{selector: a=b}]"), "exactly one of" },
        { KIND("follows: .spec.x"), "the first kind must" },
        { SECOND_KIND("parent: a.b.io"), "need follows" },
        { SECOND_KIND("follows: .spec.x, parent: z.b.io"), "not among the kinds" },
        { SECOND_KIND("follows: '.spec.x[0]'"), "is not a field" },
        { "otherKinds: {resource: a.b.io}", "otherKinds: expected a map" },
        { "otherKinds: {view: paused}", "otherKinds: the view paused needs" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(profile_free) struct profile profile = { 0 };
        struct error err = { 0 };
        if (read_text(cases[i].text, &profile, &err) == 0)
            fail_msg("%s was accepted", cases[i].text);
        assert_contains(err.message, cases[i].message);
    }
}

/* Each flag is given at most once. */
struct given {
    const char *image, *profile, *resource, *follower, *view, *pause, *label, *annotation, *busy,
        *lease, *shared;
};

static struct vec one(const char *const *text)
{
    return (struct vec){ .items = (void **)text, .count = *text != NULL };
}

static int build(const struct given *given, struct profile *profile, struct error *err)
{
    struct profile_flags flags = {
        .profile = given->profile,
        .pause_annotation = given->pause,
        .resources = one(&given->resource),
        .followers = one(&given->follower),
        .views = one(&given->view),
        .child_labels = one(&given->label),
        .child_annotations = one(&given->annotation),
        .busy_when = one(&given->busy),
        .election_leases = one(&given->lease),
        .shared = one(&given->shared),
    };
    if (profile_flags_check(&flags, err) < 0)
        return -1;
    return profile_build(&flags, given->image, &by_spelling, profile, err);
}

#define DBS .resource = "dbs.a.io"
#define RAY "rayclusters.ray.io"

TEST(a_profile_is_picked_by_name_then_image_then_kind)
{
    static const struct {
        struct given given;
        const char *name;
        bool built_in;
    } cases[] = {
        { { DBS }, NULL, false },
        { { .resource = RAY }, "kuberay", true },
        { { .resource = "rayjobs.v1.ray.io" }, "kuberay", true },
        { { .image = "quay.io/kuberay/operator:v1.7.0" }, "kuberay", true },
        { { .image = "mirror.example.com:5000/quay/kuberay/operator@sha256:00" }, "kuberay", true },
        { { .image = "quay.io/notkuberay/operator:1", DBS }, NULL, false },
        { { .image = "example.com/operator:1", DBS }, NULL, false },
        { { .image = "quay.io/strimzi/operator:1", .resource = RAY }, "strimzi", true },
        { { .image = "quay.io/strimzi/operator:1", .profile = "kuberay" }, "kuberay", true },
        { { .profile = "none", .resource = RAY }, NULL, false },
        { { .profile = "{name: kuberay}", DBS }, "kuberay", false },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(profile_free) struct profile profile = { 0 };
        struct error err = { 0 };
        if (build(&cases[i].given, &profile, &err) < 0 || !same(profile.name, cases[i].name) ||
            profile.built_in != cases[i].built_in)
            fail_msg("case %zu picked \"%s\" %s", i, or_empty(profile.name), err.message);
    }
}

TEST(flags_add_to_the_profile)
{
    static const struct {
        struct given given;
        const char *want;
    } cases[] = {
        { { .resource = "dbs.v2.a.io" }, "kinds: [{resource: dbs.a.io, version: v2}]" },
        { { .resource = "configmaps.v1." }, "kinds: [{resource: configmaps, version: v1}]" },
        { { DBS, .follower = "jobs.a.io=.spec.db", .view = "visible", .label = "db",
            .busy = "Busy=True" },
          "kinds: [{resource: dbs.a.io, view: visible, ties: [{label: db}], busy: [Busy=True]},"
          " {resource: jobs.a.io, view: visible, follows: .spec.db}]" },
        { { DBS, .follower = "jobs.a.io=.spec.db", .annotation = "jobs.a.io=a.io/job" },
          "kinds: [{resource: dbs.a.io},"
          " {resource: jobs.a.io, follows: .spec.db, ties: [{annotation: a.io/job}]}]" },
        { { DBS, .pause = "a.io/off=a=b" },
          "kinds: [{resource: dbs.a.io, view: paused, pause: {annotation: a.io/off, value: "
          "a=b}}]" },
        { { DBS, .profile = "{otherKinds: {wake: restart}}" },
          "{otherKinds: {wake: restart}, kinds: [{resource: dbs.a.io, wake: restart}]}" },
        { { DBS, .profile = "{electionLeases: [x/a, b]}", .lease = "y/a" },
          "{electionLeases: [y/a, b], kinds: [{resource: dbs.a.io}]}" },
        { { DBS, .profile = "{electionLeases: [x/a]}", .lease = "a" },
          "{electionLeases: [x/a], kinds: [{resource: dbs.a.io}]}" },
        { { .profile = "{kinds: [{resource: a.a.io, ties: &t []}, {resource: b.a.io, ties: *t}]}",
            .label = "b.a.io=b" },
          "kinds: [{resource: a.a.io, ties: []}, {resource: b.a.io, ties: [{label: b}]}]" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(profile_free) struct profile profile = { 0 }, want = { 0 };
        struct error err = { 0 };
        if (build(&cases[i].given, &profile, &err) < 0 || read_text(cases[i].want, &want, &err) < 0)
            fail_msg("case %zu: %s", i, err.message);
        AUTO_FREE char *got = json_text(profile.document);
        if (!json_equal(profile.document, want.document))
            fail_msg("case %zu gave %s", i, got);
    }
}

TEST(wrong_flags_and_refused_profiles_fail_with_the_reason)
{
    static const struct {
        struct given given;
        const char *message;
    } cases[] = {
        { { .image = "example.com/unknown:1" }, "--resource or --profile is required" },
        { { .profile = "kopf" }, "kopf has no kinds" },
        { { .profile = "no-such-profile" }, "neither a file nor in" },
        { { .resource = "dnsendpoints.externaldns.k8s.io" }, "DNS zone" },
        { { .resource = "dbs" }, "PLURAL.GROUP" },
        { { DBS, .follower = "dbs.a.io=.spec.db" }, "named twice" },
        { { DBS, .follower = "jobs.a.io" }, "RESOURCE=FIELD" },
        { { DBS, .view = "secret" }, "hidden, paused or visible" },
        { { DBS, .view = "paused" }, "--pause-annotation" },
        { { DBS, .view = "jobs.a.io=visible" }, "with --resource too" },
        { { DBS, .pause = "off" }, "KEY=VALUE" },
        { { DBS, .label = "a b" }, "--child-label" },
        { { DBS, .busy = ".status.n>1" }, "--busy-when" },
        { { DBS, .lease = "A" }, "--election-lease \"A\"" },
        { { DBS, .shared = "secrets/a" }, "--shared \"secrets/a\"" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(profile_free) struct profile profile = { 0 };
        struct error err = { 0 };
        if (build(&cases[i].given, &profile, &err) == 0)
            fail_msg("case %zu was accepted", i);
        assert_contains(err.message, cases[i].message);
    }
}

TEST(the_last_declaration_of_a_shared_object_counts)
{
    static const struct {
        const char *resource, *name;
        enum shared_rule want;
    } cases[] = {
        { "secrets", "ca-1", SHARED_NEWEST },
        { "secrets", "ca-2", SHARED_DEFAULT },
        { "secrets", "other", SHARED_UNDECLARED },
        { "secrets.a.io", "ca-1", SHARED_UNDECLARED },
        { "customresourcedefinitions.apiextensions.k8s.io", "x", SHARED_NEWEST },
        { "mutatingwebhookconfigurations.admissionregistration.k8s.io", "x", SHARED_DEFAULT },
    };
    AUTO(profile_free) struct profile profile = { 0 };
    struct error err;
    assert_int_equal(
        read_text("shared: [secrets/ca-*=newest, secrets/ca-2=default]", &profile, &err), 0);
    for (size_t i = 0; i < COUNT(cases); i++)
        if (profile_shared_rule(&profile, cases[i].resource, cases[i].name) != cases[i].want)
            fail_msg("%s/%s", cases[i].resource, cases[i].name);
}

/* Notes each tie that leads to one of the resources that exist, as "KIND:NAMESPACE/NAME". */
static bool note_if_exists(const struct tie *tie, void *found)
{
    if (!same(tie->name, "db") && !same(tie->name, "db-2"))
        return false;
    buf_separate(found, " ");
    buf_printf(found, "%zu:%s/%s", tie->kind, tie->namespace, tie->name);
    return true;
}

TEST(the_strongest_tie_that_leads_to_a_resource_counts)
{
#define OWNER(kind, name, more) "{apiVersion: a.io/v1, kind: " kind ", name: " name more "}"
    static const struct {
        const char *resource, *metadata, *want;
    } cases[] = {
        { "pods", "labels: {other: db}", "" },
        { "pods", "labels: {db: gone}", "" },
        { "pods", "labels: {db: db}", "0:shop/db" },
        { "pods", "labels: {db: db, home: ops}", "0:ops/db" },
        { "pods", "annotations: {a.io/db: db-2}", "0:shop/db-2" },
        { "pods", "labels: {app: db}", "" },
        { "pods", "labels: {app: db, type: pool}", "1:shop/db" },
        { "pods", "labels: {db: db, app: db, type: pool}", "0:shop/db 1:shop/db" },
        { "pods", "labels: {job: db}", "" }, /* that kind is not served */
        { "secrets", "name: data-db-0", "0:shop/db" },
        { "secrets", "name: data-db-2-0", "0:shop/db-2" },
        { "secrets", "name: data-db", "" },
        { "configmaps", "name: data-db-0", "" },
        { "pods", "labels: {db: db}, ownerReferences: [" OWNER("Pool", "db-2", "") "]",
          "1:shop/db-2" },
        { "pods", "labels: {db: db}, ownerReferences: [" OWNER("Pool", "gone", "") "]",
          "0:shop/db" },
        { "pods", "ownerReferences: [" OWNER("Db", "db", "") "," OWNER("Db", "db-2", "") "]",
          "0:shop/db 0:shop/db-2" },
        { "pods",
          "ownerReferences: [" OWNER("Db", "db", "") "," OWNER("Db", "db-2",
                                                               ", controller: true") "]",
          "0:shop/db-2" },
        { "pods", "ownerReferences: [{apiVersion: b.io/v1, kind: Db, name: db}]", "" },
    };
    static const struct kind db = { "a.io", "v1", "dbs", "Db", true },
                             pool = { "a.io", "v1", "pools", "Pool", true };
    static const struct kind *const served[] = { &db, &pool, NULL };
    AUTO(profile_free) struct profile profile = { 0 };
    struct error err;
    assert_int_equal(
        read_text("kinds:\n"
                  "- resource: dbs.a.io\n"
                  "  ties:\n"
                  "  - {label: db, namespaceLabel: home}\n"
                  "  - annotation: a.io/db\n"
                  "  - name: secrets/data-{name}-*\n"
                  "- {resource: pools.a.io, ties: [{label: app, selector: type=pool}]}\n"
                  "- {resource: jobs.a.io, ties: [{label: job}]}\n",
                  &profile, &err),
        0);
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *yaml = format("metadata: {namespace: shop, %s}", cases[i].metadata);
        json_auto_t *object = yaml_read(span_of(yaml), "object", &err);
        AUTO_FREE char *text = json_text(object);
        AUTO_BUF struct buf found = { 0 };
        struct meta meta;
        assert_true(meta_read(span_of(text), &meta));
        struct tie_search search = { &profile, served, note_if_exists, &found };
        if (ties_find(&search, cases[i].resource, &meta) != (*cases[i].want != '\0') ||
            !same(buf_text(&found), cases[i].want))
            fail_msg("%s gave \"%s\"", cases[i].metadata, buf_text(&found));
    }
}

#define OBJECT                                                                                   \
    "{`metadata`:{`labels`:{`a.io/b`:`c`}},`status`:{`phase`:`Up`,`n`:3,`on`:true,`conditions`:" \
    "[{`type`:`Ready`,`status`:`True`},{`type`:`a.io/Busy`,`status`:`False`}]}}"

TEST(a_path_leads_to_a_field)
{
    static const struct {
        const char *path, *want; /* NULL: it is no path */
    } cases[] = {
        { ".status.n", "3" },
        { "status.on", "true" },
        { ".metadata.labels['a.io/b']", "`c`" },
        { ".status.missing.deeper", "" },
        { ".status.n.deeper", "" },
        { "", NULL },
        { ".", NULL },
        { ".status..n", NULL },
        { ".status.conditions[0]", NULL },
        { ".metadata.labels['a.io/b", NULL },
        { "{.status.n}", NULL },
        { ".status.*", NULL },
    };
    AUTO_FREE char *object = with_quotes(OBJECT);
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *want = with_quotes(or_empty(cases[i].want));
        struct span value = field_get(span_of(object), cases[i].path);
        if (is_field_path(span_of(cases[i].path)) != (cases[i].want != NULL) ||
            (cases[i].want && (*want ? !span_is(value, want) : value.data != NULL)))
            fail_msg("%s", cases[i].path);
    }
}

TEST(setting_a_field_creates_its_parents_and_keeps_the_rest)
{
    static const struct {
        const char *before, *path, *want;
    } cases[] = {
        { "{}", ".a.b", "{`a`:{`b`:1}}" },
        { "{`a`:null}", ".a['b.c']", "{`a`:{`b.c`:1}}" },
        { "{`a`:{`b`:0,`c`:2},`d`:3}", ".a.b", "{`a`:{`b`:1,`c`:2},`d`:3}" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *before = with_quotes(cases[i].before), *after = with_quotes(cases[i].want);
        AUTO_BUF struct buf out = { 0 };
        buf_add_with_field(&out, span_of(before), span_of(cases[i].path), span_of("1"));
        json_auto_t *got = json_parse(buf_span(&out)), *want = json_parse(span_of(after));
        if (!json_equal(got, want))
            fail_msg("%s gave %s", before, buf_text(&out));
    }
}

TEST(an_expression_holds_or_does_not_or_is_refused)
{
    static const struct {
        const char *text;
        enum { FAILS, HOLDS, REFUSED } want;
    } cases[] = {
        { "Ready", HOLDS },
        { "Ready=true", HOLDS },
        { "Ready == False", FAILS },
        { "a.io/Busy!=True", HOLDS },
        { "Missing=False", FAILS },
        { "Missing!=True", HOLDS },
        { ".status.phase=Up", HOLDS },
        { ".status.phase=up", FAILS },
        { ".status.n==3", HOLDS },
        { ".status.on!=true", FAILS },
        { ".status.missing!=Up", HOLDS },
        { ".metadata.labels['a.io/b']=c", HOLDS },
        { "", REFUSED },
        { "!Ready", REFUSED },
        { "Ready=Yes", REFUSED },
        { "status.phase=Up", REFUSED },
        { ".status.phase", REFUSED },
        { ".status.phase=", REFUSED },
        { ".status.phase='Up'", REFUSED },
        { ".status.phase=~Up", REFUSED },
        { ".status.n>=3", REFUSED },
        { ".status.n=3 && Ready", REFUSED },
    };
    AUTO_FREE char *object = with_quotes(OBJECT);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        if ((expression_check(cases[i].text, &err) < 0) != (cases[i].want == REFUSED) ||
            expression_holds(cases[i].text, span_of(object)) != (cases[i].want == HOLDS))
            fail_msg("%s", cases[i].text);
    }
}

/* Building fails for a refused profile, and then the message has its name. */
static void assert_picks(const struct given *given, const char *name)
{
    AUTO(profile_free) struct profile picked = { 0 };
    AUTO_FREE char *refusal = format("two versions of %s cannot", name);
    struct error err;
    if (build(given, &picked, &err) < 0)
        assert_contains(err.message, refusal);
    else
        assert_string_equal(picked.name, name);
}

TEST(every_built_in_profile_is_valid_and_is_picked_by_its_images_and_kinds)
{
    assert_non_null(profile_files[0].path);
    for (const struct embedded_file *file = profile_files; file->path; file++) {
        AUTO(profile_free) struct profile profile = { 0 };
        struct error err;
        if (read_text(file->text, &profile, &err) < 0)
            fail_msg("%s: %s", file->path, err.message);
        const char *evidence = json_string_at(profile.document, "evidence");
        assert_ptr_equal(profile_file(or_empty(profile.name)), file);
        assert_true(same(evidence, "run") || same(evidence, "source"));
        assert_true(json_array_size(json_at(profile.document, "versions")));
        size_t index;
        json_t *image;
        json_array_foreach (json_at(profile.document, "images"), index, image)
            assert_picks(&(struct given){ .image = json_string_value(image) }, profile.name);
        for (size_t i = 0; i < profile.kind_count; i++)
            assert_picks(&(struct given){ .resource = profile.kinds[i].resource }, profile.name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_is_read),
        cmocka_unit_test(a_wrong_profile_is_refused_with_the_place),
        cmocka_unit_test(a_profile_is_picked_by_name_then_image_then_kind),
        cmocka_unit_test(flags_add_to_the_profile),
        cmocka_unit_test(wrong_flags_and_refused_profiles_fail_with_the_reason),
        cmocka_unit_test(the_last_declaration_of_a_shared_object_counts),
        cmocka_unit_test(the_strongest_tie_that_leads_to_a_resource_counts),
        cmocka_unit_test(a_path_leads_to_a_field),
        cmocka_unit_test(setting_a_field_creates_its_parents_and_keeps_the_rest),
        cmocka_unit_test(an_expression_holds_or_does_not_or_is_refused),
        cmocka_unit_test(every_built_in_profile_is_valid_and_is_picked_by_its_images_and_kinds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
