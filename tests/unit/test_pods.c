#include "unit.h"

#include "handoff/handoff.h"

#define SIDECAR(args) "'initContainers':[{'name':'baton-sidecar','args':[" args "]}],"
#define BEHIND ",'env':[{'name':'KUBERNETES_SERVICE_HOST','value':'127.0.0.1'}]"
#define CONTAINER(name, image, args, more) \
    "'containers':[{'name':'" name "','image':'" image "','args':[" args "]" more "}]"
#define OPERATOR CONTAINER("manager", "mirror:5000/pg@sha256:00", "'run','--new-flag'", "")
#define POD(metadata, account, spec, phase)                                                        \
    "{'metadata':{'namespace':'ops'" metadata "},'spec':{'serviceAccountName':'" account "'," spec \
    "},'status':{'phase':'" phase "'}}"

static char *quoted(const char *text)
{
    char *json = xstrdup(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    return json;
}

TEST(only_a_live_pod_of_the_same_program_lacks_a_sidecar)
{
    static const struct {
        const char *name, *pod;
        bool lacks;
    } cases[] = {
        { "another version", POD("", "pg", OPERATOR, "Running"), true },
        { "about to start", POD("", "pg", OPERATOR, "Pending"), true },
        { "only observed", POD("", "pg", SIDECAR("'--observe'") OPERATOR, "Running"), true },
        { "injected", POD("", "pg", SIDECAR("") OPERATOR, "Running"), false },
        { "evicted", POD("", "pg", OPERATOR, "Failed"), false },
        { "deleted", POD(",'deletionTimestamp':'x'", "pg", OPERATOR, "Running"), false },
        { "another account", POD("", "db", OPERATOR, "Running"), false },
        { "another image", POD("", "pg", CONTAINER("manager", "ui:1", "'run'", ""), ""), false },
        { "its webhook", POD("", "pg", CONTAINER("manager", "pg:1", "'hook'", ""), ""), false },
        { "its agent", POD("", "pg", CONTAINER("agent", "pg:1", "'run'", ""), ""), false },
    };
    AUTO_FREE char *fenced =
        quoted(POD("", "pg", SIDECAR("") CONTAINER("manager", "example.com/pg:1", "'run'", BEHIND),
                   "Running"));
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *other = quoted(cases[i].pod);
        if (pod_lacks_sidecar(span_of(fenced), span_of(other)) != cases[i].lacks)
            fail_msg("%s", cases[i].name);
    }
}

TEST(a_flag_is_read_in_both_spellings)
{
    AUTO_FREE char *spec = quoted("{" SIDECAR(
        "'--operator-x=no','--operator','pg','--owner-id=1','--owner-id=2'") OPERATOR "}");
    struct span sidecar = sidecar_container(span_of(spec));
    AUTO_FREE char *name = container_flag(sidecar, "--operator");
    AUTO_FREE char *id = container_flag(sidecar, "--owner-id");
    assert_string_equal(name, "pg");
    assert_string_equal(id, "2");
    assert_null(container_flag(sidecar, "--workload"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_live_pod_of_the_same_program_lacks_a_sidecar),
        cmocka_unit_test(a_flag_is_read_in_both_spellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
