/* Each test replays the traffic of an operator with the habits of a real one. */
#include "unit.h"

#include "sidecar/observe/infer.h"
#include "sidecar/observe/summary.h"
#include "yaml/yaml.h"

static struct profile given;
static struct evidence evidence;

static json_t *parse(const char *yaml)
{
    struct error err;
    json_t *value = yaml_read(span_of(yaml), "test", &err);
    if (!value)
        fail_msg("%s", err.message);
    return value;
}

static void observe(const char *resource)
{
    struct error err;
    json_auto_t *document = json_build("{s:[{s:s}]}", "kinds", "resource", resource);
    assert_int_equal(profile_read(document, &given, &err), 0);
    evidence_init(&evidence, &given, "ops");
}

static int forget(void **state UNUSED)
{
    evidence_free(&evidence);
    profile_free(&given);
    return 0;
}

static struct seen_kind *get(const char *url)
{
    AUTO(route_free) struct route route = { 0 };
    struct error err;
    assert_int_equal(route_parse(url, &route, &err), 0);
    return evidence_add_read(&evidence, &route);
}

static struct seen_kind *watch(const char *group, const char *plural_name, const char *name)
{
    AUTO_FREE char *url = format("/apis/%s/v1/%s?watch=true", group, plural_name);
    struct seen_kind *kind = get(url);
    evidence_name_kind(kind, &(struct kind){ .kind = name, .namespaced = true });
    return kind;
}

/* `metadata` and `rest` are members in YAML's flow style. */
static char *object_text(const char *name, const char *metadata, const char *rest)
{
    AUTO_FREE char *yaml =
        format("{metadata: {namespace: shop, name: %s, %s}, %s}", name, metadata, rest);
    json_auto_t *object = parse(yaml);
    return json_text(object);
}

static void exists(struct seen_kind *kind, const char *name, const char *metadata, const char *rest)
{
    AUTO_FREE char *text = object_text(name, metadata, rest);
    evidence_add_resource(kind, span_of(text));
}

static void writes(const char *method, const char *url, const char *metadata)
{
    AUTO(route_free) struct route route = { 0 };
    struct error err;
    struct meta meta;
    assert_int_equal(route_parse(url, &route, &err), 0);
    AUTO_FREE char *text = object_text(route.name ? route.name : "new", metadata, "");
    meta_read(span_of(text), &meta);
    evidence_add_write(&evidence, &(struct observed_write){ &route, method, span_of(text), &meta,
                                                            .exists = !same(method, "POST") });
}

#define CORE "/api/v1/namespaces/shop/"
#define OWNER(group, kind, name)                                               \
    "ownerReferences: [{apiVersion: " group "/v1, kind: " kind ", name: " name \
    ", controller: true}]"

/* Compares the profile, but for its name and evidence, and returns the problems, to be freed. */
static char *expect(const char *yaml)
{
    AUTO(findings_free) struct findings findings = { 0 };
    AUTO(profile_free) struct profile checked = { 0 };
    struct error err;
    infer(&evidence, &findings);
    if (profile_read(findings.profile, &checked, &err) < 0)
        fail_msg("%s", err.message);
    json_auto_t *wanted = parse(yaml), *got = json_deep_copy(findings.profile);
    json_object_del(got, "name");
    json_object_del(got, "evidence");
    AUTO_FREE char *text = json_text(got);
    if (!json_equal(got, wanted))
        fail_msg("got %s", text);
    return strings_join(&findings.problems, "\n");
}

TEST(kinds_that_own_the_given_one_are_found_and_one_with_no_resource_is_named)
{
    observe("rayclusters.ray.io");
    struct seen_kind *clusters = watch("ray.io", "rayclusters", "RayCluster");
    struct seen_kind *jobs = watch("ray.io", "rayjobs", "RayJob");
    struct seen_kind *services = watch("ray.io", "rayservices", "RayService");
    watch("ray.io", "raycronjobs", "RayCronJob");
    watch("other.example.com", "queues", "Queue");
    exists(clusters, "a", "", "status: {conditions: [{type: HeadPodReady, status: 'True'}]}");
    exists(clusters, "job-x", OWNER("ray.io", "RayJob", "job"), "");
    exists(jobs, "job", "", "spec: {clusterSelector: {ray.io/cluster: a}}");
    exists(services, "a", "", "spec: {serveService: {metadata: {name: a}}}");
    writes("PUT", "/apis/ray.io/v1/namespaces/shop/rayservices/a/status", "");
    AUTO_FREE char *problems =
        expect("kinds: [{resource: rayclusters.ray.io, healthy: [HeadPodReady=True]},"
               " {resource: rayjobs.ray.io}, {resource: rayservices.ray.io}]");
    assert_contains(problems, "raycronjobs.ray.io: the operator reads this kind, but none exists");
    assert_null(strstr(problems, "queues"));
}

TEST(a_follower_that_is_only_read_and_what_is_read_at_start_are_found)
{
    observe("clusters.pg.io");
    get("/api/v1/namespaces/ops/configmaps/settings");
    get("/api/v1/namespaces/ops/secrets/pg-ca-secret");
    get("/apis/apps/v1/namespaces/ops/deployments/pg");
    writes("PUT", "/api/v1/namespaces/ops/configmaps/defaults", "");
    writes("PUT", "/apis/coordination.k8s.io/v1/namespaces/ops/leases/lock", "");
    struct seen_kind *clusters = watch("pg.io", "clusters", "Cluster");
    get("/api/v1/namespaces/ops/configmaps/later");
    writes("PUT", "/apis/coordination.k8s.io/v1/namespaces/shop/leases/app",
           OWNER("pg.io", "Cluster", "app"));
    exists(clusters, "app", "", "spec: {imageCatalogRef: {name: images}}");
    exists(watch("pg.io", "databases", "Database"), "db", "",
           "spec: {name: app, owner: app, cluster: {name: app}}");
    exists(watch("pg.io", "grants", "Grant"), "g", "",
           "spec: {databaseRef: {name: db, namespace: shop}}");
    exists(watch("pg.io", "imagecatalogs", "ImageCatalog"), "images", "", "");
    AUTO_FREE char *problems =
        expect("{kinds: [{resource: clusters.pg.io},"
               " {resource: databases.pg.io, follows: .spec.cluster.name},"
               " {resource: grants.pg.io, follows: .spec.databaseRef.name, parent: databases.pg.io,"
               "  parentNamespace: .spec.databaseRef.namespace}],"
               " electionLeases: [lock], configuration: [configmaps/settings],"
               " shared: [configmaps/defaults=default, secrets/pg-ca-secret=default]}");
    assert_string_equal(problems, "");
}

TEST(an_annotation_ties_and_issuers_stay_visible)
{
    observe("certificates.certs.io");
    writes("PUT", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/lock", "");
    exists(watch("certs.io", "certificates", "Certificate"), "web", "",
           "spec: {issuerRef: {name: ca}, secretName: web-tls}");
    exists(watch("certs.io", "issuers", "Issuer"), "ca", "", "spec: {ca: {secretName: web}}");
    exists(watch("certs.io", "clusterissuers", "ClusterIssuer"), "unused", "", "");
    exists(watch("acme.certs.io", "orders", "Order"), "web-1",
           OWNER("certs.io", "Certificate", "web"), "spec: {issuerRef: {name: web}}");
    exists(watch("certs.io", "policies", "Policy"), "p", "", "spec: {issuerRef: {name: web}}");
    writes("PUT", "/apis/certs.io/v1/namespaces/shop/issuers/ca/status", "");
    writes("PUT", "/apis/certs.io/v1/clusterissuers/unused/status", "");
    writes("PUT", "/apis/acme.certs.io/v1/namespaces/shop/orders/web-1/status", "");
    writes("PATCH", CORE "secrets/web-tls",
           "annotations: {certs.io/common-name: web, certs.io/certificate-name: web}");
    AUTO_FREE char *problems = expect(
        "{kinds: [{resource: certificates.certs.io, ties: [{annotation: "
        "certs.io/certificate-name}]},"
        " {resource: orders.acme.certs.io, follows: owner}], electionLeases: [kube-system/lock],"
        " shared: ['issuers.certs.io/*=default', 'clusterissuers.certs.io/*=default']}");
    assert_string_equal(problems, "");
}

TEST(kinds_that_share_a_name_get_no_false_tie)
{
    observe("servers.metrics.io");
    exists(watch("metrics.io", "servers", "Server"), "main", "", "spec: {monitorSelector: {}}");
    exists(watch("metrics.io", "routers", "Router"), "main", "",
           "spec: {serviceAccountName: main, storage: {name: main}}");
    exists(watch("metrics.io", "servicemonitors", "ServiceMonitor"), "main", "", "");
    exists(watch("metrics.io", "rules", "Rule"), "r", "labels: {role: main}", "");
    writes("PUT", "/apis/metrics.io/v1/namespaces/shop/servicemonitors/main/status", "");
    writes("PUT", CORE "secrets/owned", OWNER("metrics.io", "Router", "main"));
    writes("PUT", CORE "services/routers-operated",
           "ownerReferences: [{apiVersion: metrics.io/v1, kind: Router, name: main}]");
    writes("PUT", CORE "secrets/a", "labels: {instance: main, router: main}");
    writes("PUT", CORE "secrets/b", "labels: {instance: main, app: server}");
    writes("PUT", CORE "secrets/c", "labels: {instance: main}");
    writes("PUT", CORE "secrets/router-main-0", "");
    AUTO_FREE char *problems = expect(
        "{kinds: [{resource: servers.metrics.io, ties: [{label: instance, selector: app=server}]},"
        " {resource: routers.metrics.io, ties: [{label: router}, {name: "
        "'secrets/router-{name}-*'}]}],"
        " shared: ['servicemonitors.metrics.io/*=default', services/routers-operated=newest]}");
    assert_contains(problems, "secrets shop/c could belong to one of");
}

TEST(an_object_that_may_depend_on_the_resources_is_never_declared_shared)
{
    observe("widgets.example.com");
    struct seen_kind *widgets = get("/apis/example.com/v1/namespaces/shop/widgets?watch=true");
    evidence_name_kind(widgets, &(struct kind){ .kind = "Widget", .namespaced = true });
    exists(widgets, "web", "", "");
    exists(widgets, "db", "", "");
    exists(widgets, "db-2", "", "");
    writes("PUT", CORE "services/db", "labels: {app: web}, " OWNER("example.com", "Widget", "db"));
    writes("PUT", CORE "configmaps/routes", "labels: {app: web}");
    writes("PUT", CORE "secrets/internal-db-2", "");
    writes("POST", CORE "configmaps", "");
    AUTO_FREE char *problems = expect(
        "{kinds: [{resource: widgets.example.com, ties: [{name: 'secrets/internal-{name}'}]}],"
        " watchNamespaces: [shop]}");
    assert_contains(problems, "configmaps shop/routes is tied to no resource");
    assert_null(strchr(problems, '\n'));

    AUTO(findings_free) struct findings findings = { 0 };
    AUTO_BUF struct buf summary = { 0 };
    infer(&evidence, &findings);
    buf_add_summary(&summary, &evidence, &findings);
    assert_contains(summary.data, "  --resource widgets.example.com --watch-namespace shop\n"
                                  "The profile below says more");
    assert_contains(summary.data, "\n# Profile for this operator:\nname: example\n");
    assert_true(has_suffix(summary.data, "\n...\n"));
}

int main(void)
{
#define CASE(name) cmocka_unit_test_teardown(name, forget)
    const struct CMUnitTest tests[] = {
        CASE(kinds_that_own_the_given_one_are_found_and_one_with_no_resource_is_named),
        CASE(a_follower_that_is_only_read_and_what_is_read_at_start_are_found),
        CASE(an_annotation_ties_and_issuers_stay_visible),
        CASE(kinds_that_share_a_name_get_no_false_tie),
        CASE(an_object_that_may_depend_on_the_resources_is_never_declared_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
