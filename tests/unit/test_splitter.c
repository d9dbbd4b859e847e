/* Tests of the splitter, which cuts a streamed reply into items. */
#include "unit.h"

#include "kube/informer/splitter.h"

/* Records the splitter's results: frames unchanged, items between "<" and ">", and "!" for an item
 * that is too big. */
static void feed(struct splitter *splitter, struct span piece, struct buf *out)
{
    struct span part;
    for (enum split_result result; (result = splitter_next(splitter, &piece, &part));) {
        if (result == SPLIT_TOO_BIG)
            buf_add_char(out, '!');
        else
            buf_printf(out, result == SPLIT_ITEM ? "<%.*s>" : "%.*s", SPAN_ARG(part));
    }
    assert_int_equal(piece.size, 0);
}

/* Splits the text into three pieces at every possible pair of places, and checks each result. */
static void check(enum split_shape shape, const char *text, const char *expected, bool at_rest)
{
    const char *end = text + strlen(text);
    for (const char *first = text; first <= end; first++) {
        for (const char *second = first; second <= end; second++) {
            AUTO(splitter_free) struct splitter splitter = { .shape = shape, .limit = 24 };
            AUTO_BUF struct buf out = { 0 };
            feed(&splitter, span_between(text, first), &out);
            feed(&splitter, span_between(first, second), &out);
            feed(&splitter, span_between(second, end), &out);
            assert_string_equal(buf_text(&out), expected);
            assert_int_equal(splitter_is_between_items(&splitter), at_rest);
        }
    }
}

TEST(a_watch_is_cut_by_value_not_by_line)
{
    check(SPLIT_VALUES, "{\"a\":\n{}}{\"b\":\"}\\\"\\\\\"}\n {}\n",
          "<{\"a\":\n{}}><{\"b\":\"}\\\"\\\\\"}><{}>", true);
}

TEST(a_list_gives_its_items_and_its_frame)
{
    check(SPLIT_LIST, "{\"k\":1,\"items\": [ {\"a\":[\"]\"]} ,\n{} ],\"metadata\":{}}\n",
          "{\"k\":1,\"items\": [<{\"a\":[\"]\"]}><{}>],\"metadata\":{}}\n", true);
    check(SPLIT_LIST, "{\"columns\":[{}],\"rows\":[{}]}", "{\"columns\":[{}],\"rows\":[<{}>]}",
          true);
}

TEST(only_the_top_level_items_are_items)
{
    static const char *const frames[] = {
        "{\"items\":[]}",          "{\"items\":null,\"b\":[{}]}",  "{\"a\":{\"items\":[{}]}}",
        "{\"itemsAndMore\":[{}]}", "{\"a\":\"items\",\"b\":[{}]}", "{\"a\":\"\\\"items\\\":[{}]\"}"
    };
    for (size_t i = 0; i < COUNT(frames); i++)
        check(SPLIT_LIST, frames[i], frames[i], true);
}

TEST(an_item_over_the_limit_is_reported_once_and_skipped)
{
    check(SPLIT_VALUES, "{\"a\":\"0123456789012345\"}{\"a\":\"01234567890123456{{{{\"}{}",
          "<{\"a\":\"0123456789012345\"}>!<{}>", true);
    check(SPLIT_LIST, "{\"items\":[{\"a\":\"01234567890123456789\"},{}]}", "{\"items\":[!<{}>]}",
          true);
}

TEST(a_truncated_reply_is_not_between_items)
{
    check(SPLIT_VALUES, "{}{\"a\"", "<{}>", false);
    check(SPLIT_LIST, "{\"items\":[{}", "{\"items\":[<{}>", false);
    check(SPLIT_LIST, "{\"items\":[{}]", "{\"items\":[<{}>]", false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_watch_is_cut_by_value_not_by_line),
        cmocka_unit_test(a_list_gives_its_items_and_its_frame),
        cmocka_unit_test(only_the_top_level_items_are_items),
        cmocka_unit_test(an_item_over_the_limit_is_reported_once_and_skipped),
        cmocka_unit_test(a_truncated_reply_is_not_between_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
