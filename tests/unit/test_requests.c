/* Tests of the parsers for what a client sends: URLs, selectors and protobuf. */
#include "unit.h"

#include "kube/object/meta.h"
#include "kube/object/protobuf.h"
#include "kube/object/route.h"
#include "kube/object/selector.h"

TEST(routes)
{
    static const struct {
        const char *url, *described, *forwarded;
        bool watch;
    } cases[] = {
        { "/api/v1/namespaces/a/pods/b/exec?command=x&command=y+z", "pods/exec a/b",
          "/api/v1/namespaces/a/pods/b/exec?command=x&command=y%20z", false },
        { "/apis/apps/v1/%64eployments?w%61tch", "deployments.apps",
          "/apis/apps/v1/deployments?watch=", true },
        { "/apis/apps/v1%2Fwatch/namespaces/a/deployments/", "deployments.apps in a",
          "/apis/apps/v1/watch/namespaces/a/deployments/", true },
        { "/api/v1/pods?watch=FALSE&watch=1", "pods", "/api/v1/pods?watch=FALSE&watch=1", false },
        { "/api/v1/nodes/n?watch=1", "nodes n", "/api/v1/nodes/n?watch=1", false },
        { "/api/v1/namespaces/a/finalize", "namespaces/finalize a", "/api/v1/namespaces/a/finalize",
          false },
        { "/api/v1/pods?a=b;c#d", "pods", "/api/v1/pods?a=b%3Bc%23d", false },
        { "/apis/apps/v1", "/apis/apps/v1", "/apis/apps/v1", false },
        { "/", "/", "/", false },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(route_free) struct route route = { 0 };
        struct error err;
        assert_int_equal(route_parse(cases[i].url, &route, &err), 0);
        AUTO_FREE char *described = route_describe(&route), *forwarded = route_url(&route);
        assert_string_equal(described, cases[i].described);
        assert_string_equal(forwarded, cases[i].forwarded);
        assert_int_equal(route.watch, cases[i].watch);
    }
}

TEST(a_proxys_port_is_no_part_of_its_objects_name)
{
    static const char *const names[] = { "web", "web:80", "https:web:443", "https:web:" };
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *url = format("/api/v1/namespaces/a/services/%s/proxy/x", names[i]);
        AUTO(route_free) struct route route = { 0 };
        assert_int_equal(route_parse(url, &route, &(struct error){ 0 }), 0);
        AUTO_FREE char *path = route_object_path(&route);
        assert_string_equal(path, "/api/v1/namespaces/a/services/web");
    }
}

TEST(routes_with_two_readings_are_refused)
{
    static const char *const urls[] = {
        "",          "api/v1",        "https://h/api", "//api/v1/pods",
        "/api/./v1", "/api/%2e%2e/x", "/api/v1/%zz",   "/api/v1/a%00b",
        "/api?a=%"
    };
    for (size_t i = 0; i < COUNT(urls); i++) {
        struct route route;
        struct error err;
        if (route_parse(urls[i], &route, &err) == 0)
            fail_msg("%s was accepted", urls[i]);
    }
}

TEST(selectors)
{
    struct span labels = span_of("{\"a\":\"1\",\"x.io/b\":\"two\",\"e\":\"\"}");
    static const char *const met[] = { "",
                                       "a",
                                       "!z",
                                       "a=1",
                                       "a==1, x.io/b = two",
                                       "a!=2",
                                       "z!=1",
                                       "a in (0, 1)",
                                       "e=",
                                       "z notin (1)",
                                       "a>0,a<2",
                                       "a notin (2),e" };
    static const char *const unmet[] = { "z",  "!a",  "a=2",     "a!=1", "a notin (1)", "z in (1)",
                                         "z=", "a>1", "a in (1", "a,",   "a=1 b",       "=1" };
    for (size_t i = 0; i < COUNT(met); i++)
        if (!labels_match(met[i], labels))
            fail_msg("%s is met", met[i]);
    for (size_t i = 0; i < COUNT(unmet); i++)
        if (labels_match(unmet[i], labels))
            fail_msg("%s is not met", unmet[i]);

    assert_true(fields_match("metadata.name==a,metadata.namespace!=x", "n", "a"));
    assert_false(fields_match("metadata.name=a", "n", "b"));
    assert_false(fields_match("metadata.namespace!=n", "n", "b"));
    assert_true(span_is(fields_name("spec.x=1,metadata.name=a"), "a"));
}

/* kubectl sends these bytes to create the ConfigMap x. */
static const char created[] =
    "k8s\0\x0a\x0f\x0a\x02v1\x12\x09"
    "ConfigMap\x12\x13\x0a\x11\x0a\x01x\x12\0\x1a\0\x22\0\x2a\0\x32\0\x38\0\x42\0"
    "\x1a\0\x22\0";

TEST(protobuf_edits_keep_the_lengths_right)
{
    char name[201] = "";
    memset(name, 'n', sizeof name - 1); /* With this name, each length needs a second byte. */
    struct meta_edit set = { .name = name,
                             .version = "9",
                             .labels = { { "a", "1" }, { "b", "2" } } };
    struct meta_edit unset = { .labels = { { "a", NULL } } };
    AUTO_BUF struct buf first = { 0 }, second = { 0 }, json = { 0 };
    assert_true(
        buf_add_edited_protobuf(&first, (struct span){ created, sizeof created - 1 }, &set));
    assert_true(buf_add_edited_protobuf(&second, buf_span(&first), &unset));
    assert_true(buf_add_protobuf_metadata(&json, buf_span(&second)));

    struct meta meta;
    assert_true(meta_read(buf_span(&json), &meta));
    assert_string_equal(meta.name, name);
    assert_int_equal(meta.version, 9);
    assert_true(span_is(meta.labels, "{\"b\":\"2\"}"));
    assert_memory_equal(second.data, created, 21);
}

TEST(protobuf_that_is_cut_short_is_refused)
{
    /* The last two fields are optional, so the object is whole without them. */
    for (size_t size = 0; size < sizeof created - 5; size++) {
        AUTO_FREE char *copy = xstrndup(created, size);
        AUTO_BUF struct buf json = { 0 };
        assert_false(buf_add_protobuf_metadata(&json, (struct span){ copy, size }));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routes),
        cmocka_unit_test(routes_with_two_readings_are_refused),
        cmocka_unit_test(a_proxys_port_is_no_part_of_its_objects_name),
        cmocka_unit_test(selectors),
        cmocka_unit_test(protobuf_edits_keep_the_lengths_right),
        cmocka_unit_test(protobuf_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
