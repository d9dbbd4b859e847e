/* Tests of the JSON scanner. */
#include "unit.h"

#include "base/json.h"
#include "base/scan.h"

static const char object[] =
    " { \"a\" : { \"s\":\"}\\\"\", \"n\" : -12 }, \"\\u0062\":[1, {}, \"x\"],"
    "\"t\":true,\"t\":false}";

TEST(values_are_found_by_path)
{
    static const char *const cases[][2] = {
        { "a.n", "-12" }, { ".a.s", "\"}\\\"\"" }, { "b", "[1, {}, \"x\"]" }, { "t", "true" },
        { "s", NULL },    { "a.n.deeper", NULL },  { "b.0", NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct span value = scan_path(span_of(object), cases[i][0]);
        assert_true(cases[i][1] ? span_is(value, cases[i][1]) : !value.data);
    }
    assert_int_equal(scan_integer(scan_path(span_of(object), "a.n"), 0), -12);
    assert_int_equal(scan_integer(scan_path(span_of(object), "t"), 7), 7);
}

TEST(arrays_are_walked_and_other_values_are_empty)
{
    static const char *const cases[][2] = {
        { "[1, {} ,\"x\",[2]]", "1|{}|\"x\"|[2]|" }, { "[ ]", "" }, { "null", "" }, { NULL, "" }
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf seen = { 0 };
        for (struct scan it = scan_array(span_of(cases[i][0])); scan_next(&it);)
            buf_printf(&seen, "%.*s|", SPAN_ARG(it.value));
        assert_string_equal(buf_text(&seen), cases[i][1]);
    }
}

TEST(strings_are_decoded)
{
    static const char *const cases[][2] = {
        { "\"\"", "" },
        { "\"a\\n\\/\\\\\\\"\"", "a\n/\\\"" },
        { "\"\\u00e9\\u20ac\\ud83d\\udd11\"", "\u00e9\u20ac\U0001f511" },
        { "\"\\u0000\\ud83dx\\u\"", "\ufffd\ufffdx\ufffd" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *text = scan_dup(span_of(cases[i][0]));
        assert_string_equal(text, cases[i][1]);
        assert_true(scan_equals(span_of(cases[i][0]), cases[i][1]));
    }
    char small[3];
    assert_true(scan_copy(span_of("\"ab\""), small, sizeof small));
    assert_false(scan_copy(span_of("\"abc\""), small, sizeof small));
    assert_string_equal(small, "");
    assert_null(scan_dup(span_of("12")));
    assert_false(scan_equals(span_of("\"ab\""), "a"));
}

TEST(cut_text_is_never_read_past_its_end)
{
    for (size_t size = 1; size < strlen(object); size++) {
        AUTO_FREE char *copy = memcpy(xcalloc(size, 1), object, size);
        struct span cut = { copy, size };
        assert_null(scan_value(cut).data);
        assert_null(scan_get(cut, "missing").data);
        free(scan_dup(scan_path(cut, "a.s")));
    }
}

TEST(a_value_ends_at_the_same_place_however_it_is_aligned_and_cut)
{
    for (int shift = 0; shift < 32; shift++) {
        AUTO_FREE char *value =
            format("{%*s\"]}]} no brackets count in here ]}\":[{},[[{\"{[\":1}]]],"
                   "\"a\\\"}\\\\\":{\"f:a\":{},\"f:b\":{\"}\":\"\"}}}",
                   shift, "");
        AUTO_FREE char *text = format("%s, \"and what follows it\":{}}]", value);
        const char *end = text + strlen(value);
        for (const char *cut = text; cut < end; cut++) {
            struct scan_state it = { 0 };
            assert_null(scan_resume(&it, span_between(text, cut)));
            assert_ptr_equal(scan_resume(&it, span_of(cut)), end);
            assert_false(it.depth || it.in_string || it.escaped);
        }
    }
}

TEST(one_member_is_replaced_added_or_removed)
{
    static const char *const cases[][3] = {
        { "{\"a\":1,\"k\":2,\"b\":1.50}", "3", "{\"a\":1,\"k\":3,\"b\":1.50}" },
        { "{\"a\":1}", "3", "{\"a\":1,\"k\":3}" },
        { "{\"k\":1,\"a\":1,\"\\u006b\":2}", NULL, "{\"a\":1}" },
        { "{\"k\":1,\"k\":2}", "3", "{\"k\":3}" },
        { "null", "3", "{\"k\":3}" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf out = { 0 };
        buf_add_json_with(&out, span_of(cases[i][0]), "k", span_of(cases[i][1]));
        assert_string_equal(buf_text(&out), cases[i][2]);
    }
}

TEST(text_becomes_a_json_string)
{
    AUTO_BUF struct buf out = { 0 };
    buf_add_json_string(&out, span_of("a\"\\\n\x01\u00e9"));
    json_auto_t *value = json_parse(buf_span(&out));
    assert_string_equal(json_string_value(value), "a\"\\\n\x01\u00e9");
}

TEST(values_are_counted_outside_strings)
{
    assert_int_equal(scan_count_values(span_of("1")), 1);
    assert_int_equal(scan_count_values(span_of("{\"a\":[1,2],\"b\":{\"c\":3}}")), 6);
    assert_int_equal(scan_count_values(span_of("[\",{[\\\",\",2]")), 3);
    assert_int_equal(scan_count_values(span_of("[1,\"cut,")), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_found_by_path),
        cmocka_unit_test(arrays_are_walked_and_other_values_are_empty),
        cmocka_unit_test(strings_are_decoded),
        cmocka_unit_test(cut_text_is_never_read_past_its_end),
        cmocka_unit_test(a_value_ends_at_the_same_place_however_it_is_aligned_and_cut),
        cmocka_unit_test(one_member_is_replaced_added_or_removed),
        cmocka_unit_test(text_becomes_a_json_string),
        cmocka_unit_test(values_are_counted_outside_strings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
