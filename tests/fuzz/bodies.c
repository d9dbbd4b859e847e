/* Checks that stripping Baton's ownership keys removes them all and changes nothing else, and that
 * an update gets them back. */
#include "fuzz.h"

#include "sidecar/policy/keys.h"

static const char live_object[] =
    "{\"metadata\":{\"name\":\"a\",\"resourceVersion\":\"7\",\"labels\":{\"app\":\"x\","
    "\"baton.dev/operator-owner\":\"blue\"},\"annotations\":{\"baton.dev/operator-owner-claim\":"
    "\"{}\"}}}";

static void drop_key(json_t *object, const char *map, const char *key)
{
    json_t *metadata = json_object_get(object, "metadata");
    json_t *entries = json_object_get(metadata, map);
    if (json_object_del(entries, key) == 0 && !json_object_size(entries))
        json_object_del(metadata, map);
}

static void strip(const struct keys *keys, struct span object)
{
    AUTO_BUF struct buf out = { 0 };
    buf_add_without_keys(&out, keys, object);
    json_auto_t *expected = strict_json(object);
    json_auto_t *got = strict_json(buf_span(&out));
    drop_key(expected, "labels", keys->owner);
    drop_key(expected, "labels", keys->desired);
    drop_key(expected, "annotations", keys->claim);
    REQUIRE(!json_is_object(expected) || json_equal(got, expected));
}

static void guard(const struct keys *keys, const char *type, struct span bytes)
{
    AUTO(body_free) struct body body = { 0 };
    AUTO_BUF struct buf out = { 0 };
    struct meta live;
    struct error err;
    int status = 0;
    if (body_read(type, bytes, &body, &status, &err) < 0) {
        REQUIRE(status >= 400 && status < 500);
        return;
    }
    meta_read(span_of(live_object), &live);
    if (body.form == BODY_JSON)
        buf_add_guarded_update(&out, keys, &body, &(struct ownership_keys){ .owner = "blue" }, 7);
    else
        buf_add_guarded_patch(&out, keys, &body, &live);

    json_auto_t *sent = strict_json(buf_span(&body.bytes));
    json_auto_t *got = strict_json(buf_span(&out));
    if (body.form == BODY_JSON_PATCH ? !json_is_array(sent) : !json_is_object(sent))
        return;
    REQUIRE(got);
    const json_t *labels = json_at(got, "metadata.labels");
    const json_t *owner = json_object_get(labels, keys->owner);
    REQUIRE(!json_object_get(labels, keys->desired));
    REQUIRE(!owner || same(json_string_value(owner), "blue"));
    REQUIRE(body.form != BODY_JSON || owner);
    REQUIRE(body.form != BODY_APPLY || !owner);
}

FUZZ(input)
{
    static const char *const types[] = { "application/json", "application/merge-patch+json",
                                         "application/json-patch+json",
                                         "application/apply-patch+yaml" };
    struct keys keys;
    struct error err;
    REQUIRE(keys_init(&keys, NULL, &err) == 0);
    strip(&keys, input);
    for (size_t i = 0; i < COUNT(types); i++)
        guard(&keys, types[i], input);
}
