/* Tests of URL parsing and of the choice of a proxy. */
#include "unit.h"

#include "kube/config/proxy.h"

TEST(urls_are_taken_apart)
{
    static const char *const cases[][2] = {
        { "HTTPS://Api.Example.com", "https api.example.com 443 " },
        { "https://a:b@h:6443/k8s/c 1//?x=/#y", "https h 6443 /k8s/c%201" },
        { "https://[fd00::1]:8443/", "https fd00::1 8443 " },
        { "h:8080", "http h 8080 " },
        { "socks5://h", "socks5 h 1080 " },
        { "https://[fe80::1%25eth0]", "https fe80::1%25eth0 443 " },
        { "https://h/a/../b%2Fc", "https h 443 /a/../b%2Fc" },
        { "https://", NULL },
        { "https:///h", NULL },
        { "https://h:0", NULL },
        { "https://fd00::1", NULL },
        { "https://[::1", NULL },
        { "https://h:99999", NULL },
        { "https://a b", NULL },
        { "https://h/\n", NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(url_free) struct url url = { 0 };
        AUTO_FREE char *got = url_parse(cases[i][0], &url) ? format("%s %s %d %s", url.scheme,
                                                                    url.host, url.port, url.prefix)
                                                           : NULL;
        assert_string_equal(or_empty(got), or_empty(cases[i][1]));
    }
}

TEST(no_proxy_follows_gos_rules)
{
    static const struct {
        const char *list, *server;
        bool exempt;
    } cases[] = {
        { NULL, "https://a.example", false },
        { NULL, "https://LOCALHOST", true },
        { NULL, "https://127.9.9.9", true },
        { NULL, "https://[::1]", true },
        { ",, ", "https://a.example", false },
        { "b.example, *", "https://a.example", true },
        { "A.example", "https://a.example", true },
        { "a.example", "https://x.a.example", true },
        { "a.example", "https://xa.example", false },
        { ".a.example", "https://a.example", false },
        { ".a.example", "https://x.a.example", true },
        { "*.a.example", "https://x.a.example", true },
        { "a.example:443", "https://a.example", true },
        { "a.example:443", "https://a.example:6443", false },
        { "192.0.2.1", "https://192.0.2.1:6443", true },
        { "192.0.2.1:1", "https://192.0.2.1:6443", false },
        { "2.1", "https://192.0.2.1", false },
        { "192.0.2.0/25", "https://192.0.2.127", true },
        { "192.0.2.0/25", "https://192.0.2.128", false },
        { "2001:db8::/32", "https://[2001:DB8::5]", true },
        { "::/0", "https://192.0.2.1", false },
        { "2001:db8:0::5", "https://[2001:db8::5]", true },
        { "[2001:db8::5]:443", "https://[2001:db8::5]", true },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(url_free) struct url server = { 0 };
        assert_true(url_parse(cases[i].server, &server));
        if (proxy_exempts(cases[i].list, &server) != cases[i].exempt)
            fail_msg("%s with \"%s\"", cases[i].server, or_empty(cases[i].list));
    }
}

static void check_choice(const char *address, const char *proxy_url, const char *expected)
{
    AUTO(url_free) struct url server = { 0 };
    AUTO(url_free) struct url proxy = { 0 };
    struct error err;
    assert_true(url_parse(address, &server));
    if (proxy_choose(&server, proxy_url, &proxy, &err) < 0)
        assert_contains(err.message, expected);
    else
        assert_string_equal(proxy.scheme ? proxy.host : "direct", expected);
}

TEST(the_variable_follows_the_scheme_and_proxy_url_beats_it)
{
    clearenv();
    setenv("ALL_PROXY", "all", 1);
    check_choice("https://a.example", NULL, "direct");
    setenv("https_proxy", "lower:3128", 1);
    check_choice("https://a.example", NULL, "lower");
    check_choice("http://a.example", NULL, "direct");
    setenv("HTTPS_PROXY", "http://upper", 1);
    check_choice("https://a.example", NULL, "upper");
    setenv("no_proxy", "example", 1);
    check_choice("https://a.example", NULL, "direct");
    check_choice("https://a.example", "socks5://named", "named");
    check_choice("https://a.example", "bare:3128", "proxy-url is not the URL of a proxy");
    setenv("HTTP_PROXY", "ftp://old", 1);
    check_choice("http://a.invalid", NULL, "HTTP_PROXY is not the URL of a proxy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_taken_apart),
        cmocka_unit_test(no_proxy_follows_gos_rules),
        cmocka_unit_test(the_variable_follows_the_scheme_and_proxy_url_beats_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
