/* Tests of loading a client's configuration from kubeconfig files. */
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "kube/config/credentials.h"

#define CONTEXT "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
#define CLUSTER(fields) "clusters: [{name: k, cluster: {" fields "}}]\n"
#define USER(fields) "users: [{name: u, user: {" fields "}}]\n"
#define SECURE CLUSTER("server: 'https://h.invalid'")

static char folder[] = "/tmp/baton-test-config-XXXXXX";

static int enter_folder(void **state UNUSED)
{
    clearenv();
    return !mkdtemp(folder) || chdir(folder) < 0 || mkdir("sub", 0700) < 0 ? -1 : 0;
}

static int remove_one(const char *path, const struct stat *info UNUSED, int type UNUSED,
                      struct FTW *walk UNUSED)
{
    return remove(path);
}

static int remove_folder(void **state UNUSED)
{
    return nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void save(const char *path, const char *text)
{
    struct error err;
    assert_int_equal(file_replace(path, span_of(text), 0600, &err), 0);
}

static struct config load(const char *paths, struct kube_options options)
{
    struct config config;
    struct error err;
    setenv("KUBECONFIG", paths, 1);
    if (config_load(&options, &config, &err) < 0)
        fail_msg("%s", err.message);
    return config;
}

static struct config load_text(const char *text)
{
    save("config", text);
    return load("config", (struct kube_options){ 0 });
}

TEST(entries_merge_whole_and_paths_start_at_their_own_file)
{
    save("empty", "");
    save("first", "current-context: ''\n" CLUSTER("server: 'https://first.invalid'"));
    save("sub/second", CONTEXT CLUSTER("server: 'https://b.invalid', tls-server-name: b")
                           USER("tokenFile: token"));
    save("third", "current-context: other");
    save("token", "outer");
    save("sub/token", "inner\n");
    AUTO(config_free)
    struct config config =
        load("missing::empty:first:sub/second:first:third", (struct kube_options){ 0 });
    assert_string_equal(config.address, "https://first.invalid");
    assert_null(config.tls_server_name);
    assert_string_equal(config.token, "inner");

    assert_int_equal(symlink("sub/second", "link"), 0);
    AUTO(config_free) struct config linked = load("link", (struct kube_options){ 0 });
    assert_string_equal(linked.token, "outer");
}

TEST(the_namespace_is_the_flags_then_the_contexts_then_default)
{
    save("config", SECURE "current-context: a\ncontexts: [{name: a, context: {cluster: k}},"
                          " {name: b, context: {cluster: k, namespace: team}}]");
    static const char *const cases[][3] = { { NULL, NULL, "default" },
                                            { "b", "", "team" },
                                            { "b", "flag", "flag" } };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(config_free)
        struct config config =
            load("config", (struct kube_options){ NULL, cases[i][0], cases[i][1] });
        assert_string_equal(config.namespace, cases[i][2]);
    }
}

TEST(plain_http_gets_impersonation_but_no_credentials)
{
    AUTO(config_free)
    struct config config =
        load_text(CONTEXT CLUSTER("server: 'h.invalid:8080'") USER("token: secret, as: ann"));
    assert_string_equal(config.address, "http://h.invalid:8080");
    assert_null(config.token);
    assert_true(strings_have(&config.impersonation, "Impersonate-User: ann"));
}

TEST(a_password_in_the_server_stays_out_of_messages)
{
    AUTO(config_free)
    struct config config =
        load_text(CONTEXT CLUSTER("server: 'https://a:secret@h.invalid/p/'") USER(""));
    assert_string_equal(config.address, "https://h.invalid/p");
}

TEST(a_token_file_is_read_again_when_its_copy_is_old)
{
    struct error err;
    save("token", "first");
    AUTO(config_free) struct config config = load_text(CONTEXT SECURE USER("tokenFile: token"));
    struct credentials credentials = { .config = &config };
    assert_int_equal(credentials_prepare(&credentials, &err), 1);
    save("token", "second");
    credentials_prepare(&credentials, &err);
    assert_string_equal(config.token, "first");
    credentials.token_due_ms -= 50 * SECOND;
    credentials_prepare(&credentials, &err);
    assert_string_equal(config.token, "second");
}

TEST(what_cannot_be_sent_is_refused)
{
    static const char *const cases[][2] = {
        { CONTEXT SECURE USER("token: \"a\\nb\""), "config:4: user \"u\": its token holds a line" },
        { CONTEXT SECURE USER("as: \"a\\r\\nb\""), "to impersonate holds a line break" },
        { CONTEXT SECURE USER("auth-provider: {name: oidc}"), "has no id-token" },
        { CONTEXT SECURE USER("as-user-extra: {a: b}"), "as-user-extra.a must be a list" },
        { CONTEXT SECURE USER("exec: {}"), "exec has no command" },
        { CONTEXT CLUSTER("server: 'ftp://h'"), "config:3: cluster \"k\": its server is not" },
        { CONTEXT CLUSTER("server: h/path"), "its server is not a valid URL" },
        { CONTEXT CLUSTER("server: 'https://h', tls-server-name: a/b"), "is not a host name" },
        { "clusters: {}", "config:1: clusters must be a list" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct config config;
        struct error err;
        save("config", cases[i][0]);
        assert_int_equal(
            config_load(&(struct kube_options){ .kubeconfig = "config" }, &config, &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_merge_whole_and_paths_start_at_their_own_file),
        cmocka_unit_test(the_namespace_is_the_flags_then_the_contexts_then_default),
        cmocka_unit_test(plain_http_gets_impersonation_but_no_credentials),
        cmocka_unit_test(a_password_in_the_server_stays_out_of_messages),
        cmocka_unit_test(a_token_file_is_read_again_when_its_copy_is_old),
        cmocka_unit_test(what_cannot_be_sent_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
