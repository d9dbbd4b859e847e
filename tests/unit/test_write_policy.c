#include "unit.h"

#include "kube/object/protobuf.h"
#include "proxy/body.h"
#include "sidecar/policy/write.h"

#define MINE         \
    {                \
        .mine = true \
    }
#define THEIRS        \
    {                 \
        .mine = false \
    }
#define MISSED                                 \
    {                                          \
        .mine = true, .misled = MISLED_BY_LIST \
    }
#define SHOWN_DELETED                             \
    {                                             \
        .mine = true, .misled = MISLED_BY_DELETED \
    }
#define CREATE .action = ACTION_CREATE, .lease = LEASE_ACTIVE
#define UPDATE .action = ACTION_UPDATE, .lease = LEASE_ACTIVE
#define DELETE .action = ACTION_DELETE, .lease = LEASE_ACTIVE
#define CHANGE UPDATE, .effect = EFFECT_CHANGE

TEST(writes)
{
    static const struct {
        const char *name;
        struct write_view view;
        size_t count;
        struct subject_view subjects[2];
        enum write_result result;
        enum refusal_cause cause;
    } cases[] = {
        { "the owner writes", { UPDATE }, 1, { MINE }, WRITE_PASS, CAUSE_NONE },
        { "nobody else does", { UPDATE }, 1, { THEIRS }, WRITE_REFUSE, CAUSE_NOT_OWNER },
        { "not even to change nothing",
          { UPDATE, .co_owned = true, .effect = EFFECT_NONE },
          1,
          { THEIRS },
          WRITE_REFUSE,
          CAUSE_NOT_OWNER },
        { "a label that is on its way is waited for",
          { DELETE },
          1,
          { { .arriving = true } },
          WRITE_HOLD,
          CAUSE_NOT_OWNER },
        { "a closed fence refuses",
          { UPDATE },
          1,
          { { .mine = true, .closed = true } },
          WRITE_REFUSE,
          CAUSE_MOVING },
        { "so does a marked copy",
          { UPDATE },
          1,
          { { .mine = true, .undelivered = true } },
          WRITE_REFUSE,
          CAUSE_UNDELIVERED },
        { "a follower needs its parent",
          { DELETE },
          2,
          { MISSED, { .is_parent = true } },
          WRITE_REFUSE,
          CAUSE_NOT_OWNER },
        { "the last owner cleans up",
          { DELETE },
          1,
          { { .mine = true, .gone = true } },
          WRITE_PASS,
          CAUSE_NONE },
        { "nobody else does that",
          { DELETE },
          1,
          { { .gone = true } },
          WRITE_REFUSE,
          CAUSE_NOT_OWNER },
        { "a Lease that is being taken is waited for",
          { .action = ACTION_UPDATE },
          1,
          { MINE },
          WRITE_HOLD,
          CAUSE_NO_LEASE },
        { "a standby is refused",
          { .action = ACTION_UPDATE, .lease = LEASE_STANDBY },
          1,
          { MINE },
          WRITE_REFUSE,
          CAUSE_NO_LEASE },

        { "a misled process updates", { UPDATE }, 1, { SHOWN_DELETED }, WRITE_PASS, CAUSE_NONE },
        { "but does not delete", { DELETE }, 1, { MISSED }, WRITE_REFUSE, CAUSE_FALSE_ABSENCE },
        { "except a Pod", { DELETE, .pod = true }, 1, { MISSED }, WRITE_PASS, CAUSE_NONE },
        { "or what it created",
          { DELETE, .created_by_operator = true },
          1,
          { MISSED },
          WRITE_PASS,
          CAUSE_NONE },
        { "and after DELETED not even those",
          { DELETE, .pod = true, .created_by_operator = true },
          1,
          { SHOWN_DELETED },
          WRITE_REFUSE,
          CAUSE_FALSE_ABSENCE },
        { "zero replicas are looked into",
          { UPDATE, .may_scale_to_zero = true },
          1,
          { MISSED },
          WRITE_PROBE,
          CAUSE_NONE },
        { "and refused if they are new",
          { UPDATE, .effect = EFFECT_SCALE_TO_ZERO },
          1,
          { MISSED },
          WRITE_REFUSE,
          CAUSE_FALSE_ABSENCE },
        { "and passed if not",
          { CHANGE, .may_scale_to_zero = true },
          1,
          { MISSED },
          WRITE_PASS,
          CAUSE_NONE },

        { "an update that may remove an owner is looked into",
          { UPDATE, .may_remove_owner = true },
          1,
          { MISSED },
          WRITE_PROBE,
          CAUSE_NONE },
        { "and refused if it does",
          { CHANGE, .may_remove_owner = true },
          1,
          { MISSED },
          WRITE_REFUSE,
          CAUSE_FALSE_ABSENCE },
        { "unless the object is a Pod",
          { CHANGE, .may_remove_owner = true, .pod = true },
          1,
          { MISSED },
          WRITE_PASS,
          CAUSE_NONE },

        { "anyone creates an untied object",
          { CREATE, .untied = true, .shared.hidden = true },
          .result = WRITE_PASS },
        { "unless its owner cannot be read",
          { CREATE, .untied = true, .shared = { .hidden = true, .unreadable = true } },
          .result = WRITE_REFUSE,
          CAUSE_SHARED },
        { "the default owner changes it",
          { UPDATE, .untied = true, .shared.is_writer = true },
          .result = WRITE_PASS },
        { "for another, the effect decides", { UPDATE, .untied = true }, .result = WRITE_PROBE },
        { "no change passes",
          { UPDATE, .untied = true, .effect = EFFECT_NONE },
          .result = WRITE_PASS },
        { "a change is refused, and is no dry run",
          { CHANGE, .untied = true },
          .result = WRITE_REFUSE,
          CAUSE_SHARED },
        { "nor is it one for a standby",
          { ACTION_UPDATE, LEASE_STANDBY, .effect = EFFECT_CHANGE, .untied = true,
            .shared.is_writer = true },
          .result = WRITE_REFUSE,
          CAUSE_NO_LEASE },
        { "a partial view changes nothing",
          { CHANGE, .untied = true, .shared = { .is_writer = true, .hidden = true } },
          .result = WRITE_REFUSE,
          CAUSE_SHARED },
        { "nor does one that was partial",
          { CHANGE, .can_restart = true, .untied = true,
            .shared = { .is_writer = true, .misled = MISLED_BY_LIST } },
          .result = WRITE_REFUSE,
          CAUSE_FALSE_ABSENCE },
        { "which never deletes",
          { DELETE, .untied = true, .shared = { .is_writer = true, .misled = MISLED_BY_LIST } },
          .result = WRITE_REFUSE,
          CAUSE_FALSE_ABSENCE },

        { "a declared object's writer changes it",
          { UPDATE, .untied = true,
            .shared = { SHARED_NEWEST, .is_writer = true, .hidden = true } },
          .result = WRITE_PASS },
        { "but does not delete it",
          { DELETE, .untied = true,
            .shared = { SHARED_NEWEST, .is_writer = true, .hidden = true } },
          .result = WRITE_REFUSE,
          CAUSE_SHARED },
        { "the other gets a dry run",
          { CHANGE, .untied = true, .shared.rule = SHARED_NEWEST },
          .result = WRITE_DRY_RUN,
          CAUSE_SHARED },
        { "if its API has them",
          { CHANGE, .untied = true, .shared = { SHARED_NEWEST, .no_dry_run = true } },
          .result = WRITE_REFUSE,
          CAUSE_SHARED },

        { "an object of another's may get a new owner",
          { UPDATE, .co_owned = true },
          1,
          { THEIRS },
          WRITE_PROBE,
          CAUSE_NONE },
        { "if that is this version's",
          { UPDATE, .effect = EFFECT_OWNERS_ADDED },
          1,
          { MISSED },
          WRITE_PASS,
          CAUSE_NONE },
        { "and loses none on a false absence",
          { UPDATE, .effect = EFFECT_OWNERS_REMOVED },
          1,
          { MISSED },
          WRITE_REFUSE,
          CAUSE_FALSE_ABSENCE },
        { "an ambiguous label serves neither",
          { CHANGE, .shared.is_writer = true },
          2,
          { MINE, THEIRS },
          WRITE_REFUSE,
          CAUSE_SHARED },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct write_view view = cases[i].view;
        view.subjects = cases[i].subjects;
        view.subject_count = cases[i].count;
        struct write_decision decision = decide_write(&view);
        if (decision.result != cases[i].result || decision.cause != cases[i].cause)
            fail_msg("%s: ruling %d, cause %d", cases[i].name, decision.result, decision.cause);
    }
}

TEST(effects)
{
#define OWNED(owners, rest) "{\"metadata\":{\"ownerReferences\":[" owners "]}" rest "}"
    static const struct {
        const char *stored, *dry_run;
        enum effect effect;
        size_t references;
    } cases[] = {
        { "{\"metadata\":{},\"a\":1}", "{\"a\":1,\"metadata\":{\"managedFields\":[]}}", EFFECT_NONE,
          0 },
        { OWNED("1", ""), OWNED("1,2", ""), EFFECT_OWNERS_ADDED, 1 },
        { OWNED("1,2", ""), OWNED("1,3", ""), EFFECT_OWNERS_REMOVED, 2 },
        { OWNED("1", ""), OWNED("1,2", ",\"a\":1"), EFFECT_CHANGE, 0 },
        { "{\"spec\":{\"replicas\":1}}", "{\"spec\":{\"replicas\":0}}", EFFECT_SCALE_TO_ZERO, 0 },
        { "{\"spec\":{\"replicas\":0}}", "{\"spec\":{\"replicas\":0,\"a\":1}}", EFFECT_CHANGE, 0 },
        { "{\"kind\":\"Scale\",\"spec\":{\"replicas\":1}}", "{\"kind\":\"Scale\"}",
          EFFECT_SCALE_TO_ZERO, 0 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *references = json_array();
        assert_int_equal(effect_of(span_of(cases[i].stored), span_of(cases[i].dry_run), references),
                         cases[i].effect);
        assert_int_equal(json_array_size(references), cases[i].references);
    }
}

TEST(zero_replicas_are_seen_in_protobuf)
{
    /* The envelope holds an object with empty metadata, and a spec with only its first field. */
    char bytes[] = "k8s\0\x12\x06\x0a\x00\x12\x02\x08\x00";
    AUTO(route_free) struct route route = { 0 };
    struct error err;
    assert_int_equal(route_parse("/apis/apps/v1/namespaces/a/statefulsets/db", &route, &err), 0);
    for (char replicas = 0; replicas < 2; replicas++) {
        AUTO(body_free) struct body body = { 0 };
        bytes[sizeof bytes - 2] = replicas;
        struct span text = { bytes, sizeof bytes - 1 };
        assert_int_equal(body_read(TYPE_PROTOBUF, text, &body, &(int){ 0 }, &err), 0);
        assert_int_equal(body_may_scale_to_zero(&body, &route), replicas == 0);
    }
}

TEST(updates_that_may_remove_an_owner)
{
    static const struct {
        const char *subresource, *type, *body;
        bool may;
    } cases[] = {
        { "", TYPE_JSON, OWNED("{\"uid\":\"1\"}", ""), false },
        { "", TYPE_JSON, OWNED("{\"uid\":\"2\"}", ""), true },
        { "/status", TYPE_JSON, OWNED("{\"uid\":\"2\"}", ""), true },
        { "/scale", TYPE_JSON, OWNED("{\"uid\":\"2\"}", ""), false },
        { "", TYPE_MERGE_PATCH, "{\"metadata\":{\"labels\":null}}", false },
        { "", TYPE_MERGE_PATCH, "{\"metadata\":{\"ownerReferences\":null}}", true },
        { "", "application/json-patch+json", "[{\"op\":\"remove\",\"path\":\"/spec/a\"}]", false },
        { "", "application/json-patch+json",
          "[{\"op\":\"move\",\"from\":\"/metadata\",\"path\":\"/a\"}]", true },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(route_free) struct route route = { 0 };
        AUTO(body_free) struct body body = { 0 };
        AUTO_FREE char *url =
            format("/apis/apps/v1/namespaces/a/statefulsets/db%s", cases[i].subresource);
        struct error err;
        assert_int_equal(route_parse(url, &route, &err), 0);
        assert_int_equal(body_read(cases[i].type, span_of(cases[i].body), &body, &(int){ 0 }, &err),
                         0);
        assert_int_equal(body_may_remove_owner(&body, &route, "1"), cases[i].may);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes),
        cmocka_unit_test(effects),
        cmocka_unit_test(updates_that_may_remove_an_owner),
        cmocka_unit_test(zero_replicas_are_seen_in_protobuf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
