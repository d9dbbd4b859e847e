/* Checks that the JSON scanner is safe on any bytes, and agrees with jansson on valid JSON. */
#include "fuzz.h"

#include "base/scan.h"
#include "kube/object/meta.h"

#define MAX_DEPTH 32 /* The depth is limited because each level scans its text again. */

/* Compares a scanned value with jansson's `tree`, which is NULL if the text is not valid JSON. */
static void compare(struct span value, const json_t *tree, int depth)
{
    size_t count = 0;
    if (depth > MAX_DEPTH)
        return;
    for (struct scan it = scan_object(value); scan_next(&it); count++) {
        AUTO_FREE char *key = scan_dup(it.key);
        const json_t *member = key ? json_object_get(tree, key) : NULL;
        struct span found = scan_get(value, or_empty(key));
        REQUIRE(!tree || (member && found.data == it.value.data && found.size == it.value.size));
        compare(it.value, member, depth + 1);
    }
    for (struct scan it = scan_array(value); scan_next(&it); count++)
        compare(it.value, json_array_get(tree, count), depth + 1);

    char small[8];
    AUTO_FREE char *text = scan_dup(value);
    bool fits = scan_copy(value, small, sizeof small);
    int64_t number = scan_integer(value, 0);
    if (!tree)
        return;
    REQUIRE(count == json_object_size(tree) + json_array_size(tree));
    REQUIRE(scan_is_object(value) == json_is_object(tree));
    REQUIRE(!text == !json_is_string(tree) && same(text, json_string_value(tree)));
    REQUIRE(!text || (scan_equals(value, text) && fits == (strlen(text) < sizeof small)));
    /* scan_integer() may return its fallback for a number of more than 18 characters. */
    REQUIRE(number == json_integer_value(tree) || value.size > 18);
}

static void replace_a_member(struct span object, json_t *tree)
{
    AUTO_BUF struct buf edited = { 0 };
    buf_add_json_with(&edited, object, "a", span_of("[1]"));
    if (!json_is_object(tree))
        return;
    json_auto_t *got = strict_json(buf_span(&edited));
    json_object_set_new(tree, "a", json_build("[i]", 1));
    REQUIRE(json_equal(got, tree));
}

FUZZ(input)
{
    struct meta meta;
    json_auto_t *tree = strict_json(input);
    compare(scan_value(input), tree, 0);
    if (meta_read(input, &meta) && tree && *meta.name)
        REQUIRE(same(meta.name, json_string_at(tree, "metadata.name")));
    object_condition(input, "Ready");
    replace_a_member(input, tree);
}
