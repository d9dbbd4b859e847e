/* Tests of reading and writing YAML. */
#include "unit.h"

#include "yaml/yaml.h"

static void check_read(struct span text, const char *expected)
{
    struct error err;
    json_auto_t *value = yaml_read(text, "f", &err);
    if (!value)
        fail_msg("%.*s: %s", SPAN_ARG(text), err.message);
    json_auto_t *wanted = json_parse(span_of(expected));
    AUTO_FREE char *got = json_text(value);
    if (!json_equal(value, wanted))
        fail_msg("%.*s gave %s, not %s", SPAN_ARG(text), got, expected);
}

static void check_refused(struct span text, const char *message)
{
    struct error err;
    assert_null(yaml_read(text, "f", &err));
    assert_contains(err.message, message);
}

static const char *const scalars[][2] = {
    { "y", "true" },
    { "Yes", "true" },
    { "ON", "true" },
    { "n", "false" },
    { "Off", "false" },
    { "yEs", "\"yEs\"" },
    { "~", "null" },
    { "NULL", "null" },
    { "", "null" },
    { "0644", "420" },
    { "0o644", "420" },
    { "0x1F", "31" },
    { "-0x1F", "-31" },
    { "0b101", "5" },
    { "1_000", "1000" },
    { "089", "89" },
    { "1e3", "1000" },
    { "12e03", "12000" },
    { "1.0", "1" },
    { "1.10", "1.1" },
    { ".5", "0.5" },
    { "+1", "1" },
    { "0", "0" },
    { "9223372036854775807", "9223372036854775807" },
    { "-9223372036854775808", "-9223372036854775808" },
    { "9223372036854775808", "9223372036854775808.0" },
    { "1e999", "\"1e999\"" },
    { "1:30", "\"1:30\"" },
    { "2001-12-14", "\"2001-12-14\"" },
    { "1.2.3", "\"1.2.3\"" },
    { "100m", "\"100m\"" },
    { "=", "\"=\"" },
    { "0x", "\"0x\"" },
    { ".", "\".\"" },
    { "_1", "\"_1\"" },
    { "'1'", "\"1\"" },
    { "\"no\"", "\"no\"" },
    { "!!str 1", "\"1\"" },
    { "!!int '7'", "7" },
    { "!!binary aGk=", "\"hi\"" },
    { "!mine 1", "\"1\"" },
    { "\"a\\0b\"", "\"a\\u0000b\"" },
};

TEST(scalars_are_typed_as_kubectl_types_them)
{
    for (size_t i = 0; i < COUNT(scalars); i++)
        check_read(span_of(scalars[i][0]), scalars[i][1]);
}

TEST(keys_anchors_and_merges_follow_kubectl)
{
    static const char *const cases[][2] = {
        { "{on: 1, n: 2, 0x10: 3, 1.50: 4}", "{\"true\":1,\"false\":2,\"16\":3,\"1.5\":4}" },
        { "a: 1\na: 2", "{\"a\":2}" },
        { "[&a 1, *a, &a 2, *a]", "[1,1,2,2]" },
        { "{a: 1, b: 1, <<: {a: 2, c: 2}, c: 3}", "{\"a\":2,\"b\":1,\"c\":3}" },
        { "[&x {a: 1}, {<<: [*x, {a: 2, b: 2}]}]", "[{\"a\":1},{\"a\":1,\"b\":2}]" },
        { "'<<': {a: 1}", "{\"<<\":{\"a\":1}}" },
        { "a: 1\n---\nb: [", "{\"a\":1}" },
        { "# nothing\n", "null" },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check_read(span_of(cases[i][0]), cases[i][1]);
}

TEST(an_alias_is_a_copy)
{
    struct error err;
    json_auto_t *value = yaml_read(span_of("a: &x {k: 1}\nb: *x"), "f", &err);
    json_object_clear(json_at(value, "a"));
    assert_non_null(json_at(value, "b.k"));
}

#define BYTES(text) ((struct span){ text, sizeof(text) - 1 })

TEST(any_common_encoding_is_read)
{
    check_read(BYTES("\xef\xbb\xbfk: 1"), "{\"k\":1}");
    check_read(BYTES("k: |\r\n  a\r\n  b\r\n"), "{\"k\":\"a\\nb\\n\"}");
    check_read(BYTES("\xff\xfek\0:\0 \0\x3d\xd8\x11\xdd"), "{\"k\":\"\\ud83d\\udd11\"}");
    check_read(BYTES("\xfe\xff\0k\0:\0 \0\xe9"), "{\"k\":\"\\u00e9\"}");
    check_read(BYTES("\t{\n\t\"k\":\t\"\\ud83d\\udd11\\/\"\n}"), "{\"k\":\"\\ud83d\\udd11/\"}");
    check_read(BYTES("\xef\xbb\xbf\t{\"k\":1}"), "{\"k\":1}");
    check_read(BYTES("\xff\xfe\t\0{\0\"\0k\0\"\0:\0\x31\0}\0"), "{\"k\":1}");
    check_refused(BYTES("\xff\xfek\0\n\0\x3d\xd8"), "f:2: not valid UTF-16");
    check_refused(BYTES("\xff\xfek"), "not valid UTF-16");
}

TEST(bad_input_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        { "a:\n\tb: 1", "f:2: not valid YAML" },
        { "a:\n\tb: 1", "spaces, not tabs" },
        { "a:\u00a01\nb: 2", "f:1: not valid YAML" },
        { "a:\u00a01\nb: 2", "no-break spaces" },
        { "a: x\u00a0y\nb: c: d", "check the indentation" },
        { "a: 1\nb: \xff", "f:2: " },
        { "a: 1\nb: -.inf", "f:2: -.inf is not a number" },
        { "~: 1", "a key must be text" },
        { "[a]: 1", "a key must be text" },
        { "a: *b", "*b refers to no" },
        { "&a [*a]", "*a refers to no" },
        { "<<: 1", "<< takes a map" },
        { "<<: [1]", "<< takes a map" },
        { "!!int x", "does not fit its tag" },
        { "!!binary '*'", "must be base64" },
        { "{\n\"a\": [1\n}", "f:3: not valid YAML or JSON" },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check_refused(span_of(cases[i][0]), cases[i][1]);
}

TEST(depth_and_expansion_have_limits)
{
    AUTO_BUF struct buf nested = { 0 };
    AUTO_BUF struct buf wide = { 0 };
    AUTO_BUF struct buf chained = { 0 };
    buf_add_text(&wide, "a0: &a0 x\n");
    buf_add_text(&chained, "a0: &a0 x\n");
    for (int i = 0; i < 300; i++) {
        buf_add_text(&nested, "[[[");
        buf_printf(&wide, "a%d: &a%d [*a%d, *a%d]\n", i + 1, i + 1, i, i);
        buf_printf(&chained, "a%d: &a%d [*a%d]\n", i + 1, i + 1, i);
    }
    check_refused(buf_span(&nested), "levels deep");
    check_refused(buf_span(&wide), "aliases expand to more than");
    check_refused(buf_span(&chained), "levels deep");
}

/* Returns each document of the stream as LINE<TEXT>VALUE, or the error message. */
static char *describe_stream(const char *text)
{
    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    struct error err;
    struct buf out = { 0 };
    if (yaml_read_all(span_of(text), "f", &stream, &err) < 0)
        return xstrdup(err.message);
    VEC_FOREACH (const struct yaml_document *, document, &stream.documents) {
        buf_printf(&out, "%zu<%.*s>", document->line, SPAN_ARG(document->text));
        buf_add_json(&out, document->value);
    }
    return buf_take(&out);
}

TEST(a_stream_is_split_as_kubectl_splits_it)
{
    static const char *const cases[][2] = {
        { "", "" },
        { "---\n# c\na: 1\n--- # d\n\n---\nnull\n---\r\nb: 2\n---",
          "2<# c\na: 1\n>{\"a\":1}9<b: 2\n>{\"b\":2}" },
        { "a: |\n  x\n  ---", "1<a: |\n  x\n  --->{\"a\":\"x\\n---\\n\"}" },
        { "a: 1\n---\n\xef\xbb\xbfk: 2", "1<a: 1\n>{\"a\":1}3<\xef\xbb\xbfk: 2>{\"k\":2}" },
        { "{\"a\":1}{}\n\n{\n}\n", "1<{\"a\":1}>{\"a\":1}1<{}>{}3<{\n}>{}" },
        { "{\"a\":1}\n---\n{b: 2}\n", "1<{\"a\":1}>{\"a\":1}3<{b: 2}\n>{\"b\":2}" },
        { "a: 1\n...\n# c\n", "1<a: 1\n...\n# c\n>{\"a\":1}" },
        { "a: 1\r---\r", "1<a: 1\r---\r>{\"a\":1}" },
    }, *const refused[][2] = {
        { "a: 1\r---\rb: 2\r", "f:3: its lines end with CR alone" },
        { "---\na: 1\n...\nb: 2", "f:4: the document has ended" },
        { "  a: 1\nb: 2", "f:2: the document has ended" },
        { "{a: 1}\n{b: 2}", "f:2: the document has ended" },
        { "a: 1\n--- b: 2", "f:2: only a comment may follow" },
        { "a: &x 1\n---\nb: *x", "f:3: *x refers to no" },
        { "%YAML 1.1\n---\na: 1", "not valid YAML" },
        { "{\"a\":1}\n{\"b\":", "not valid YAML or JSON" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *got = describe_stream(cases[i][0]);
        assert_string_equal(got, cases[i][1]);
    }
    for (size_t i = 0; i < COUNT(refused); i++) {
        AUTO_FREE char *got = describe_stream(refused[i][0]);
        assert_contains(got, refused[i][1]);
    }
}

TEST(lists_are_flattened)
{
    static const char *const cases[][2] = {
        { "kind: Pod", "[{\"kind\":\"Pod\"}]" },
        { "kind: AllowList", "[{\"kind\":\"AllowList\"}]" },
        { "{kind: List, items: null}", "[]" },
        { "{kind: List, items: [{kind: A}, {kind: B}]}", "[{\"kind\":\"A\"},{\"kind\":\"B\"}]" },
        { "{apiVersion: v1, kind: PodList, items: [{}]}",
          "[{\"apiVersion\":\"v1\",\"kind\":\"Pod\"}]" },
        { "{kind: List, items: [{kind: List}]}", "item 1 of the List is itself a List" },
        { "{kind: List, items: [{}, 1]}", "item 2 of the List is not an object" },
        { "[{kind: Pod}]", "must be one object" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        json_auto_t *document = yaml_read(span_of(cases[i][0]), "f", &err);
        json_auto_t *objects = json_array();
        AUTO_FREE char *got =
            yaml_flatten(document, objects, &err) < 0 ? xstrdup(err.message) : json_text(objects);
        assert_contains(got, cases[i][1]);
    }
}

TEST(output_looks_like_kubectls)
{
    static const char text[] =
        "z: 0.1\nlist:\n- name: a\n  args:\n  - --flag=1\n  - \"on\"\n- - 1\n"
        "  - null\nmap:\n  empty: {}\n  none: []\n  script: |\n    a\n\n"
        "      b\ntime: \"2001-12-14T21:59:43Z\"\nimage: a/b:1.2\n";
    struct error err;
    json_auto_t *value = yaml_read(span_of(text), "f", &err);
    AUTO_BUF struct buf out = { 0 };
    buf_add_yaml(&out, value);
    assert_string_equal(buf_text(&out), text);
}

static void check_written(const json_t *value)
{
    AUTO_BUF struct buf out = { 0 };
    buf_add_yaml(&out, value);
    AUTO_FREE char *expected = json_text(value);
    check_read(buf_span(&out), expected);
}

static void check_round_trip(const char *text)
{
    json_auto_t *nested = json_build("{s:s,s:[s,{s:[s]}]}", text, text, "list", text, text, text);
    json_auto_t *alone = json_string(text);
    check_written(nested);
    check_written(alone);
}

TEST(any_string_reads_back_the_same)
{
    static const char *const parts[] = {
        "",  "a", "1",   " ",    "\n",       "\t",     "\r",     ":",
        "#", "-", "---", "...",  "<<",       "\"",     "'",      "\\",
        "{", "?", "|",   "\x7f", "\xc2\x85", "\u2028", "\ufeff", "\U0001f511"
    };
    for (size_t i = 0; i < COUNT(scalars); i++)
        check_round_trip(scalars[i][0]);
    for (size_t i = 0, n = COUNT(parts); i < n * n * n; i++) {
        AUTO_FREE char *text = format("%s%s%s", parts[i % n], parts[i / n % n], parts[i / n / n]);
        check_round_trip(text);
    }
    AUTO_FREE char *long_key = format("k%02000d", 0);
    check_round_trip(long_key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_typed_as_kubectl_types_them),
        cmocka_unit_test(keys_anchors_and_merges_follow_kubectl),
        cmocka_unit_test(an_alias_is_a_copy),
        cmocka_unit_test(any_common_encoding_is_read),
        cmocka_unit_test(bad_input_is_named_with_its_line),
        cmocka_unit_test(depth_and_expansion_have_limits),
        cmocka_unit_test(a_stream_is_split_as_kubectl_splits_it),
        cmocka_unit_test(lists_are_flattened),
        cmocka_unit_test(output_looks_like_kubectls),
        cmocka_unit_test(any_string_reads_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
