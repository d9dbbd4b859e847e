#include "unit.h"

#include "base/duration.h"
#include "handoff/handoff.h"

#define NOW HOUR
#define CLAIM(id) "{\"owner\":\"" id "\",\"claimedAt\":\"2026-01-01T00:00:00Z\"}"
#define REPORT(more) "{\"resources\":[\"widgets.example.com\"]," more "}"

static const struct kind widgets = { "example.com", "v1", "widgets", "Widget", true };

static void add_owner(struct operator_view *view, const char *id, enum liveness liveness,
                      const char *report)
{
    struct owner *owner = NEW(struct owner);
    AUTO_FREE char *holder = format("%s/pod", id);
    text_copy(owner->id, sizeof owner->id, id);
    text_copy(owner->lease.holder, sizeof owner->lease.holder,
              liveness == OWNER_STOPPED || liveness == OWNER_RESTARTING ? "" : holder);
    owner->lease.duration_ms = 15 * SECOND;
    owner->lease.renewed_at = liveness == OWNER_EXPIRED ? NOW - MINUTE : NOW;
    owner->report = xstrdup(report);
    vec_push(&view->owner_leases.owners, owner);
}

static void add_owners(struct operator_view *view)
{
    add_owner(view, "blue", OWNER_RUNNING, REPORT("\"nativeOwners\":[\"native\"]"));
    add_owner(view, "restarts", OWNER_RESTARTING, REPORT("\"restarting\":true"));
    add_owner(view, "misled", OWNER_RUNNING,
              REPORT("\"waits\":[{\"resource\":\"widgets.example.com ns/w\","
                     "\"reason\":\"AwaitingRestart\",\"message\":\"it saw DELETED\"}]"));
    add_owner(view, "green", OWNER_RUNNING, REPORT("\"positions\":{\"widgets.example.com ns\":1}"));
    add_owner(view, "stopped", OWNER_STOPPED, NULL);
    add_owner(view, "silent", OWNER_EXPIRED, NULL);
    add_owner(view, "idle", OWNER_RUNNING, REPORT("\"watching\":false"));
    add_owner(view, "away", OWNER_RUNNING, REPORT("\"positions\":{\"widgets.example.com x\":1}"));
    add_owner(view, "other", OWNER_RUNNING, "{\"resources\":[\"pods\"]}");
    add_owner(view, "busy", OWNER_RUNNING,
              REPORT("\"waits\":[{\"resource\":\"widgets.example.com ns/w\",\"reason\":\"Busy\","
                     "\"message\":\"Progressing is True\",\"since\":\"2026-01-01T00:00:00Z\"}]"));
}

static struct diagnosis judge(const struct operator_view *view, struct ownership_keys marks,
                              bool terminating)
{
    struct diagnosis why;
    diagnose(&(struct subject){ &widgets, "ns", "w", &marks, terminating }, view, NOW, &why);
    return why;
}

TEST(each_state_has_its_reason)
{
    static const struct {
        struct ownership_keys marks;
        bool terminating;
        const char *reason, *message;
    } cases[] = {
        { { NULL, NULL, NULL }, false, "Unlabelled", "no default owner" },
        { { "blue", NULL, NULL }, false, "Settled", "blue owns it" },
        { { "blue", "blue", NULL }, true, "Settled", "blue owns it" },
        { { "native", NULL, NULL }, false, "Settled", "native owns it" },
        { { "gone", NULL, NULL }, false, "OwnerGone", "no default owner is running" },
        { { "gone", "green", CLAIM("green") }, true, "TakingOver", "gone has no Lease" },
        { { "restarts", NULL, NULL }, false, "AwaitingRestart", "restarts is being restarted" },
        { { "restarts", "green", CLAIM("green") }, false, "AwaitingRestart", "of restarts" },
        { { "blue", "restarts", NULL }, false, "AwaitingRestart", "of restarts" },
        { { "blue", "misled", NULL }, false, "AwaitingRestart", "it saw DELETED" },
        { { "misled", NULL, NULL }, false, "AwaitingRestart", "it saw DELETED" },
        { { "busy", NULL, NULL }, false, "Settled", "busy owns it" },
        { { "silent", NULL, NULL }, false, "OwnerDown", "no longer renews" },
        { { "blue", "gren", NULL }, false, "DesiredOwnerUnknown", "gren has no Lease" },
        { { "blue", "stopped", CLAIM("stopped") }, false, "DesiredOwnerStopped", "has stopped" },
        { { "blue", "silent", NULL }, false, "DesiredOwnerSilent", "no longer renews" },
        { { "blue", "idle", NULL }, false, "NotWatching", "no watch open" },
        { { "blue", "away", NULL }, false, "NoMatchingWatch", "away does not watch" },
        { { "blue", "other", NULL }, false, "NoMatchingWatch", "other does not watch" },
        { { "blue", "green", NULL }, false, "AwaitingClaim", "matching watch" },
        { { "blue", "green", CLAIM("idle") }, false, "AwaitingClaim", "not claimed" },
        { { "blue", "green", "rubbish" }, false, "AwaitingClaim", "not claimed" },
        { { NULL, "green", CLAIM("green") }, false, "AwaitingLabel", "green has claimed" },
        { { "blue", "green", CLAIM("green") }, false, "AwaitingRelease", "blue lets go" },
        { { "blue", "native", CLAIM("native") }, false, "AwaitingRelease", "blue lets go" },
        { { "native", "green", CLAIM("green") }, false, "AwaitingRelease", "has no Lease" },
        { { "busy", "green", CLAIM("green") }, false, "Busy", "Progressing is True" },
        { { "blue", "green", CLAIM("green") }, true, "Terminating", "stays with blue" },
        { { "silent", "green", CLAIM("green") }, true, "TakingOver", "green takes over" },
        { { "stopped", "green", CLAIM("green") }, false, "TakingOver", "has stopped" },
    };
    AUTO(operator_view_free) struct operator_view view = { 0 };
    add_owners(&view);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct diagnosis why = judge(&view, cases[i].marks, cases[i].terminating);
        assert_string_equal(why.reason, cases[i].reason);
        assert_contains(why.message, cases[i].message);
        assert_string_equal(why.since, same(why.reason, "Busy") ? "2026-01-01T00:00:00Z" : "");
    }
}

TEST(an_unlabelled_resource_names_who_reconciles_it)
{
    AUTO(operator_view_free) struct operator_view view = { 0 };
    add_owners(&view);
    set_string(&view.default_ownership.owner, "blue");
    assert_contains(judge(&view, (struct ownership_keys){ 0 }, false).message, "blue adopts it");
    set_string(&view.default_ownership.owner, "stopped");
    assert_contains(judge(&view, (struct ownership_keys){ 0 }, false).message,
                    "stopped has stopped");
    add_owner(&view, "sharing", OWNER_RUNNING, REPORT("\"unowned\":\"shared\""));
    assert_contains(judge(&view, (struct ownership_keys){ 0 }, false).message, "every version");
}

TEST(an_id_with_no_lease_is_gone_only_where_a_sidecar_would_take_over)
{
    AUTO(operator_view_free) struct operator_view view = { 0 };
    struct ownership_keys marks = { .owner = "restored" };
    assert_string_equal(judge(&view, marks, false).reason, "Settled");
    add_owners(&view);
    set_string(&view.default_ownership.owner, "blue");
    assert_contains(judge(&view, marks, false).message, "blue takes it over");
    add_owner(&view, "sharing", OWNER_RUNNING, REPORT("\"unowned\":\"shared\""));
    assert_string_equal(judge(&view, marks, false).reason, "Settled");
}

TEST(hidden_leases_are_not_called_missing)
{
    struct operator_view view = { .hidden = "forbidden" };
    struct diagnosis why = judge(&view, (struct ownership_keys){ "blue", "green", NULL }, false);
    assert_string_equal(why.reason, "AwaitingClaim");
    assert_string_equal(operator_owner_state(&view, "green", NOW), "Unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_has_its_reason),
        cmocka_unit_test(an_unlabelled_resource_names_who_reconciles_it),
        cmocka_unit_test(an_id_with_no_lease_is_gone_only_where_a_sidecar_would_take_over),
        cmocka_unit_test(hidden_leases_are_not_called_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
