/* Tests of the health rules. */
#include "quoted.h"
#include "unit.h"

#include "kube/object/health.h"

#define IS(type, status) "{'type':'" type "','status':'" status "'}"
#define CONDITIONS(list) "'conditions':[" list "]"
#define READY IS("Ready", "True")

struct rules {
    const char *healthy[2], *failed;
    bool ignore_generation;
};

/* Evaluates the health of an object at generation 2 whose status has the given members. */
static struct health_report judge(const char *status, struct rules given)
{
    AUTO(health_rules_free)
    struct health_rules rules = { .ignore_generation = given.ignore_generation };
    for (size_t i = 0; i < COUNT(given.healthy) && given.healthy[i]; i++)
        vec_push(&rules.healthy, (void *)given.healthy[i]);
    if (given.failed)
        vec_push(&rules.failed, (void *)given.failed);
    AUTO_FREE char *object = requote(format("{'metadata':{'generation':2},'status':{%s}}", status));
    return health_by_rules(span_of(object), &rules);
}

static void assert_health(const char *status, struct rules rules, enum health health,
                          const char *why)
{
    struct health_report report = judge(status, rules);
    assert_int_equal(report.health, health);
    assert_false(report.failed);
    assert_contains(report.why, why);
}

static const struct rules none;

TEST(with_no_rule_it_must_be_ready)
{
    assert_health(CONDITIONS(READY), none, HEALTH_HEALTHY, "");
    assert_health("", none, HEALTH_UNHEALTHY, "it has no condition Ready");
    assert_health(CONDITIONS("{'type':'Ready','status':'Unknown','reason':'Busy'}"), none,
                  HEALTH_UNHEALTHY, "Ready is Unknown (Busy)");
}

TEST(all_rules_must_hold)
{
    struct rules rules = { .healthy = { "Available", ".status.phase!=Failed" } };
    assert_health(CONDITIONS(IS("Available", "True")), rules, HEALTH_HEALTHY, "");
    assert_health(CONDITIONS(READY), rules, HEALTH_UNHEALTHY, "no condition Available");
    assert_health("'phase':'Failed'," CONDITIONS(IS("Available", "True")), rules, HEALTH_UNHEALTHY,
                  ".status.phase is Failed");
}

TEST(degraded_and_stalled_are_unhealthy_unless_a_rule_names_them)
{
    const char *degraded = CONDITIONS(READY "," IS("Degraded", "True"));
    assert_health(degraded, none, HEALTH_UNHEALTHY, "Degraded is True");
    assert_health(CONDITIONS(READY "," IS("Stalled", "True")), none, HEALTH_UNHEALTHY, "Stalled");
    assert_health(CONDITIONS(READY "," IS("Degraded", "False")), none, HEALTH_HEALTHY, "");
    assert_health(degraded, (struct rules){ .healthy = { "Ready", "Degraded!=Unknown" } },
                  HEALTH_HEALTHY, "");
}

TEST(the_newest_of_repeated_conditions_counts)
{
    assert_health(
        CONDITIONS("{'type':'Ready','status':'True','lastTransitionTime':'2026-01-01T00:00:00Z'},"
                   "{'type':'Ready','status':'False','lastTransitionTime':'2026-01-03T00:00:00Z'},"
                   "{'type':'Ready','status':'True','lastTransitionTime':'2026-01-02T00:00:00Z'}"),
        none, HEALTH_UNHEALTHY, "Ready is False");
}

TEST(a_status_of_an_earlier_spec_says_nothing)
{
    const char *old = "'observedGeneration':'1'," CONDITIONS(READY);
    assert_health(old, none, HEALTH_STALE, "of generation 1, and its spec of 2");
    assert_health(CONDITIONS("{'type':'Ready','status':'True','observedGeneration':1}"), none,
                  HEALTH_STALE, "");
    assert_health(old, (struct rules){ .ignore_generation = true }, HEALTH_HEALTHY, "");
}

TEST(only_a_failure_of_the_present_spec_is_final)
{
    struct rules rules = { .failed = ".status.phase=Lost" };
    const char *old = "'phase':'Lost','observedGeneration':1," CONDITIONS(READY);
    assert_true(judge("'phase':'Lost'," CONDITIONS(READY), rules).failed);
    assert_health("'phase':'Running'," CONDITIONS(READY), rules, HEALTH_HEALTHY, "");
    assert_health(old, rules, HEALTH_UNHEALTHY, ".status.phase is Lost");
    rules.ignore_generation = true;
    assert_true(judge(old, rules).failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_rule_it_must_be_ready),
        cmocka_unit_test(all_rules_must_hold),
        cmocka_unit_test(degraded_and_stalled_are_unhealthy_unless_a_rule_names_them),
        cmocka_unit_test(the_newest_of_repeated_conditions_counts),
        cmocka_unit_test(a_status_of_an_earlier_spec_says_nothing),
        cmocka_unit_test(only_a_failure_of_the_present_spec_is_final),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
