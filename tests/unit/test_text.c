/* Tests of the string helpers, base64 and percent-encoding. */
#include "unit.h"

#include "base/encode.h"

TEST(base64_goes_both_ways)
{
    static const char *const cases[][2] = { { "", "" },
                                            { "f", "Zg==" },
                                            { "fo", "Zm8=" },
                                            { "foo", "Zm9v" },
                                            { "\xfb\xff\xfe!", "+//+IQ==" } };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf text = { 0 };
        AUTO_BUF struct buf bytes = { 0 };
        buf_add_base64(&text, span_of(cases[i][0]));
        assert_string_equal(buf_text(&text), cases[i][1]);
        buf_add_text(&text, "\r\n");
        assert_true(buf_add_from_base64(&bytes, buf_span(&text)));
        assert_true(span_is(buf_span(&bytes), cases[i][0]));
    }
}

TEST(broken_base64_adds_nothing)
{
    static const char *const cases[] = {
        "Zg", "Zg=", "=", "==", "Z===", "Zg==Zg==", "Zm9v ", "Zm-_"
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf bytes = { 0 };
        assert_false(buf_add_from_base64(&bytes, span_of(cases[i])));
        assert_int_equal(bytes.size, 0);
    }
}

TEST(percent_encoding_goes_both_ways)
{
    AUTO_BUF struct buf escaped = { 0 };
    buf_add_escaped(&escaped, "a-._~ /+%\u00e9");
    assert_string_equal(buf_text(&escaped), "a-._~%20%2F%2B%25%C3%A9");
    AUTO_FREE char *in_path = unescape(span_of("a+%2f"), false);
    AUTO_FREE char *in_query = unescape(span_of("a+%2B"), true);
    assert_string_equal(in_path, "a+/");
    assert_string_equal(in_query, "a +");
    assert_null(unescape(span_of("%2"), false));
    assert_null(unescape(span_of("%zz"), false));
    assert_null(unescape(span_of("%00"), false));
}

TEST(integers_are_whole_and_in_range)
{
    static const char *const refused[] = {
        NULL, "", "-", "+1", "1 ", "1.0", "9223372036854775808"
    };
    int64_t value;
    assert_true(parse_integer(span_of("9223372036854775807"), &value) && value == INT64_MAX);
    assert_true(parse_integer(span_of("-007"), &value) && value == -7);
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(parse_integer(span_of(refused[i]), &value));
}

TEST(a_copy_never_cuts_a_character)
{
    char out[4];
    text_copy(out, sizeof out, "ab\u00e9");
    assert_string_equal(out, "ab");
    text_copy(out, sizeof out, "a\u00e9z");
    assert_string_equal(out, "a\u00e9");
    text_copy(out, sizeof out, NULL);
    assert_string_equal(out, "");
}

TEST(printable_text_cannot_act_on_a_terminal)
{
    static const char *const cases[][2] = {
        { "a \u00e9\u20ac\U0001f511", "a \u00e9\u20ac\U0001f511" },
        { "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
        { "\xc2\x9b", "\\xc2\\x9b" },
        { "\xc0\xaf", "\\xc0\\xaf" },
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },
        { "\xe2\x82", "\\xe2\\x82" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUF struct buf out = { 0 };
        buf_add_printable(&out, cases[i][0]);
        assert_string_equal(buf_text(&out), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_goes_both_ways),
        cmocka_unit_test(broken_base64_adds_nothing),
        cmocka_unit_test(percent_encoding_goes_both_ways),
        cmocka_unit_test(integers_are_whole_and_in_range),
        cmocka_unit_test(a_copy_never_cuts_a_character),
        cmocka_unit_test(printable_text_cannot_act_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
