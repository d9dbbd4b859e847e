#include "unit.h"

#include "base/json.h"
#include "baton/ownership.h"

#define CLAIM(id) "{\"owner\":\"" id "\",\"claimedAt\":\"2026-01-02T03:04:05Z\"}"
#define NOW 1767323045 /* that time */

/* The cases of the ClickHouse operator's own protocol. */
TEST(clickhouse_cases)
{
    static const struct {
        const char *name, *owner, *desired, *claim;
        bool may_reconcile;
        enum baton_step step;
    } cases[] = {
        { "no owner: everyone's", NULL, NULL, NULL, true, BATON_STEP_NONE },
        { "mine", "me", NULL, NULL, true, BATON_STEP_NONE },
        { "another's", "x", NULL, NULL, false, BATON_STEP_NONE },
        { "desired: claim it", "x", "me", NULL, false, BATON_STEP_CLAIM },
        { "an old claim is not refreshed", "x", "me", CLAIM("me"), false, BATON_STEP_NONE },
        { "another is desired: no claim", "x", "x", NULL, false, BATON_STEP_NONE },
        { "mine already: no claim", "me", "me", NULL, true, BATON_STEP_NONE },
        { "claim and desire agree", "me", "x", CLAIM("x"), true, BATON_STEP_HAND_OFF },
        { "no claim: keep it", "me", "x", NULL, true, BATON_STEP_NONE },
        { "only the owner moves the label", "x", "x", CLAIM("x"), false, BATON_STEP_NONE },
        { "not the owner: skip it, with nothing to do", "x", "y", CLAIM("y"), false,
          BATON_STEP_NONE },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (baton_may_reconcile("me", cases[i].owner) != cases[i].may_reconcile ||
            baton_next_step("me", cases[i].owner, cases[i].desired, cases[i].claim, true) !=
                cases[i].step)
            fail_msg("%s", cases[i].name);
}

TEST(gaps_of_that_protocol_are_closed)
{
    assert_int_equal(baton_next_step("me", "", "me", NULL, true), BATON_STEP_CLAIM);
    assert_int_equal(baton_next_step("me", "", "me", CLAIM("me"), true), BATON_STEP_TAKE);
    assert_int_equal(baton_next_step("me", "x", "x", CLAIM("me"), true), BATON_STEP_WITHDRAW);
    assert_int_equal(baton_next_step("me", "x", NULL, CLAIM("me"), true), BATON_STEP_WITHDRAW);
    assert_int_equal(baton_next_step("me", "me", "x", CLAIM("x"), false), BATON_STEP_NONE);
    assert_int_equal(baton_next_step("me", "me", "x", CLAIM("y"), true), BATON_STEP_NONE);
    assert_int_equal(baton_next_step("me", "x", "me", CLAIM("y"), true), BATON_STEP_CLAIM);
    assert_int_equal(baton_next_step(NULL, NULL, NULL, NULL, true), BATON_STEP_NONE);
}

TEST(a_claim_that_does_not_decode_is_none)
{
    static const char *const broken[] = {
        "",
        "x",
        "{\"owner\":\"x\"}",
        "{\"owner\":\"x\",\"claimedAt\":\"yesterday\"}",
        "{\"owner\":7,\"claimedAt\":\"2026-01-02T03:04:05Z\"}",
        CLAIM("x") "junk",
        CLAIM("not an id"),
    };
    char id[BATON_OWNER_ID_SIZE];
    for (size_t i = 0; i < COUNT(broken); i++) {
        assert_false(baton_claimant(broken[i], id));
        assert_string_equal(id, "");
        assert_int_equal(baton_next_step("me", "me", "x", broken[i], true), BATON_STEP_NONE);
    }
    assert_true(baton_claimant(" " CLAIM("1.16500.1") "\n", id));
    assert_string_equal(id, "1.16500.1");
}

TEST(patches_are_conditional)
{
    char patch[BATON_PATCH_SIZE];
    assert_true(
        baton_step_patch(patch, sizeof patch, BATON_STEP_CLAIM, NULL, "me", "me", "7", NOW) > 0);
    json_auto_t *claim = json_parse(span_of(patch));
    assert_string_equal(json_string_at(claim, "metadata.resourceVersion"), "7");
    assert_string_equal(json_string_value(json_object_get(json_at(claim, "metadata.annotations"),
                                                          "baton.dev/operator-owner-claim")),
                        CLAIM("me"));

    baton_step_patch(patch, sizeof patch, BATON_STEP_HAND_OFF, "clickhouse.com", "me", "x", "7",
                     NOW);
    assert_string_equal(patch, "{\"metadata\":{\"resourceVersion\":\"7\","
                               "\"labels\":{\"clickhouse.com/operator-owner\":\"x\"},"
                               "\"annotations\":{\"clickhouse.com/operator-owner-claim\":null}}}");
    assert_string_equal(baton_step_reason(BATON_STEP_CLAIM), "OperatorOwnerClaimed");
    assert_string_equal(baton_step_reason(BATON_STEP_HAND_OFF), "OperatorOwnerHandedOff");
}

TEST(no_patch_is_made_of_bad_arguments)
{
    char patch[BATON_PATCH_SIZE];
    assert_int_equal(
        baton_step_patch(patch, sizeof patch, BATON_STEP_NONE, NULL, "me", "x", "7", NOW), -1);
    assert_int_equal(
        baton_step_patch(patch, sizeof patch, BATON_STEP_CLAIM, NULL, "m\"e", "x", "7", NOW), -1);
    assert_int_equal(
        baton_step_patch(patch, sizeof patch, BATON_STEP_CLAIM, NULL, "me", "x", NULL, NOW), -1);
    assert_int_equal(
        baton_step_patch(patch, sizeof patch, BATON_STEP_CLAIM, "A B", "me", "x", "7", NOW), -1);
    assert_int_equal(baton_step_patch(patch, 20, BATON_STEP_CLAIM, NULL, "me", "x", "7", NOW), -1);
}

TEST(the_id_defaults_to_the_build_version)
{
    unsetenv("OPERATOR_OWNER_ID");
    assert_string_equal(baton_owner_id("1.2.3"), "1.2.3");
    setenv("OPERATOR_OWNER_ID", "blue", 1);
    assert_string_equal(baton_owner_id("1.2.3"), "blue");
    assert_true(baton_owner_id_valid("V1_2.3-rc"));
    assert_false(baton_owner_id_valid("1.2.3+build"));
    assert_false(baton_owner_id_valid(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clickhouse_cases),
        cmocka_unit_test(gaps_of_that_protocol_are_closed),
        cmocka_unit_test(a_claim_that_does_not_decode_is_none),
        cmocka_unit_test(patches_are_conditional),
        cmocka_unit_test(no_patch_is_made_of_bad_arguments),
        cmocka_unit_test(the_id_defaults_to_the_build_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
