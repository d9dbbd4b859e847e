/* Tests of registry logins, redirects and pulls. */
#include "unit.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/loop.h"
#include "hosted/release/pull.h"
#include "oci/location.h"
#include "oci/login.h"

#define AUTHS(entries) "{\"auths\":{" entries "}}"
#define ENTRY(key, auth) "\"" key "\":{\"auth\":\"" auth "\"}"
#define AB "YTpi" /* a:b */
#define CD "Yzpk" /* c:d */

TEST(logins_are_found)
{
    static const struct {
        const char *image, *config, *basic, *helper;
    } cases[] = {
        { "r.example/a:1", NULL, NULL, NULL },
        { "r.example/a:1", AUTHS(ENTRY("r.example", AB)), "Basic " AB, NULL },
        { "r.example/a:1", AUTHS(ENTRY("https://r.example/v2/", AB)), "Basic " AB, NULL },
        { "r.example/a:1", AUTHS("\"r.example\":{\"username\":\"a\",\"password\":\"b\"}"),
          "Basic " AB, NULL },
        { "r.example/a/b:1", AUTHS(ENTRY("r.example/a", CD) "," ENTRY("r.example", AB)),
          "Basic " CD, NULL },
        { "r.example/ab:1", AUTHS(ENTRY("r.example/a", AB)), NULL, NULL },
        { "r.example:5000/a:1", AUTHS(ENTRY("r.example", AB)), NULL, NULL },
        { "r.example.example/a:1", AUTHS(ENTRY("r.example", AB) "," ENTRY("", AB)), NULL, NULL },
        { "docker.io/a/b:1", AUTHS(ENTRY("https://index.docker.io/v1/", AB)), "Basic " AB, NULL },
        { "r.example/a:1", AUTHS(ENTRY("https://index.docker.io/v1/", AB)), NULL, NULL },
        { "r.example/a:1", "{\"auths\":{\"r.example\":{}},\"credsStore\":\"s\"}", NULL, "s" },
        { "r.example/a:1", "{\"credHelpers\":{\"r.example\":\"h\"},\"credsStore\":\"s\"}", NULL,
          "h" },
    };
    struct reference reference;
    struct error err;
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(login_free) struct login login = { 0 };
        assert_int_equal(reference_parse(cases[i].image, &reference, &err), 0);
        assert_int_equal(login_find(cases[i].config, &reference, &login, &err), 0);
        if (!same(login.basic, cases[i].basic) || !same(login.helper, cases[i].helper))
            fail_msg("wrong for %s in %s", cases[i].image, or_empty(cases[i].config));
    }
    static const char *const broken[] = { "{secret", "[]", AUTHS(ENTRY("r.example", "secret")) };
    for (size_t i = 0; i < COUNT(broken); i++) {
        struct login login;
        assert_int_equal(login_find(broken[i], &reference, &login, &err), -1);
        assert_null(strstr(err.message, "secret"));
    }
}

TEST(challenges_are_parsed)
{
    static const struct {
        const char *header;
        enum challenge_scheme scheme;
        const char *url;
    } cases[] = {
        { "", CHALLENGE_OTHER, NULL },
        { "Negotiate YQ==", CHALLENGE_OTHER, NULL },
        { "Bearer service=s", CHALLENGE_OTHER, NULL },
        { "Bearer realm=\"open\\", CHALLENGE_OTHER, NULL },
        { "basic realm=\"a, Bearer realm=b\"", CHALLENGE_BASIC, NULL },
        { "Bearer realm=\"r\",service=\"a b\",scope=\"x,y\"", CHALLENGE_BEARER,
          "r?service=a%20b&scope=s" },
        { "Basic realm=x, BEARER Realm = r?a=1 , Other realm=y", CHALLENGE_BEARER,
          "r?a=1&scope=s" },
        { "Bearer error=\"a \\\" b\", realm=\"r\"", CHALLENGE_BEARER, "r?scope=s" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(challenge_free) struct challenge challenge = challenge_parse(cases[i].header);
        AUTO_FREE char *url = challenge.realm ? challenge_token_url(&challenge, "s") : NULL;
        if (challenge.scheme != cases[i].scheme || !same(url, cases[i].url))
            fail_msg("%s gave %d and \"%s\"", cases[i].header, challenge.scheme, or_empty(url));
    }
}

TEST(tokens_are_fit_for_a_header)
{
    static const char *const cases[][2] = {
        { "{\"token\":\"a.b=\"}", "Bearer a.b=" },
        { "{\"token\":\"\",\"access_token\":\"c\"}", "Bearer c" },
        { "{\"token\":\"a\\r\\nHost:b\"}", NULL },
        { "{\"token\":1}", NULL },
        { "<html>", NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *value = token_parse(span_of(cases[i][0]));
        assert_string_equal(or_empty(value), or_empty(cases[i][1]));
    }
}

#define FAR "https://r.example/v2/a"
#define NEAR "http://127.0.0.1:5000/v2/a"

TEST(plain_http_is_for_loopback_alone)
{
    static const struct {
        const char *registry, *from, *target, *url;
    } cases[] = {
        { FAR, FAR, "/b?c=d%2F#e", "https://r.example/b?c=d%2F" },
        { FAR, FAR, "https://s.example/b", "https://s.example/b" },
        { NEAR, NEAR, "b", "http://127.0.0.1:5000/v2/b" },
        { NEAR, NEAR, "http://[::1]:1/b", "http://[::1]:1/b" },
        { NEAR, NEAR, "http://localhost:1/b", "http://localhost:1/b" },
        { FAR, FAR, "http://r.example/b", NULL },
        { FAR, FAR, "HTTP://r.example/b", NULL },
        { FAR, FAR, NEAR, NULL },
        { FAR, "https://127.0.0.1/", NEAR, NULL },
        { NEAR, FAR, NEAR, NULL },
        { NEAR, NEAR, "//s.example/b", NULL },
        { NEAR, NEAR, "http://127.0.0.1.example/b", NULL },
        { NEAR, NEAR, "http://127.0.0.1@s.example/b", NULL },
        { FAR, FAR, "https://a:b@s.example/", NULL },
        { FAR, FAR, "ftp://s.example/b", NULL },
        { NEAR, NEAR, "file:///b", NULL },
        { FAR, FAR, "", NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        AUTO_FREE char *url =
            location_follow(cases[i].registry, cases[i].from, cases[i].target, &err);
        if (!same(url, cases[i].url))
            fail_msg("%s from %s gave \"%s\"", cases[i].target, cases[i].from, or_empty(url));
    }
    assert_true(location_same_origin(FAR, "https://R.example:443/b"));
    assert_false(location_same_origin(FAR, "https://r.example:444/v2/a"));
    assert_false(location_same_origin(FAR, "http://r.example:443/v2/a"));
    assert_false(location_same_origin(FAR, "https://s.r.example/v2/a"));
}

static void keep_reason(struct release *release UNUSED, const struct refusal *refusal, void *arg)
{
    *(const char **)arg = refusal->reason;
}

TEST(a_pull_ends_later_or_never)
{
    struct event_base *loop = loop_new();
    const char *reason = NULL;
    pull_start(loop, "no reference", NULL, keep_reason, (void *)&reason);
    assert_null(reason);
    loop_run_once(loop);
    assert_string_equal(take(&reason), "ReferenceInvalid");

    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), peer;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(listen(listener, 1), 0);
    AUTO_FREE char *image = format("127.0.0.1:%d/a:1", ntohs(address.sin_port));
    struct pull *pull = pull_start(loop, image, NULL, keep_reason, (void *)&reason);
    while ((peer = accept(listener, NULL, NULL)) < 0 && !reason)
        loop_run_once(loop);
    assert_null(reason);
    pull_cancel(pull);
    pull_cancel(pull_start(loop, "no reference", NULL, keep_reason, (void *)&reason));
    assert_int_equal(event_base_dispatch(loop), 1); /* nothing is left to wait for */
    assert_null(reason);
    close(peer);
    close(listener);
    loop_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logins_are_found),
        cmocka_unit_test(challenges_are_parsed),
        cmocka_unit_test(tokens_are_fit_for_a_header),
        cmocka_unit_test(plain_http_is_for_loopback_alone),
        cmocka_unit_test(a_pull_ends_later_or_never),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
