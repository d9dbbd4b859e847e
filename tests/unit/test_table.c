#include "unit.h"

#include "cli/ui/table.h"

static void assert_rendered(const struct table *table, const char *expected)
{
    AUTO_BUF struct buf out = { 0 };
    table_render(table, &out);
    assert_string_equal(buf_text(&out), expected);
}

TEST(columns_align_without_trailing_spaces)
{
    AUTO_TABLE struct table table = { 0 };
    assert_rendered(&table, "");
    table_row(&table, "ID", "OWNED", "POD", NULL);
    table_row(&table, "green", NULL);
    table_cell(&table, "%d", 12);
    table_cell(&table, "%s", "");
    table_row(&table, "b", "", "p", NULL);
    assert_rendered(&table, "ID      OWNED   POD\n"
                            "green   12\n"
                            "b               p\n");
}

TEST(cells_are_measured_as_they_are_shown)
{
    AUTO_TABLE struct table table = { 0 };
    table_row(&table, "\033[2J", "a", NULL);
    table_row(&table, "grün", "b", NULL);
    table_row(&table, "日本", "c", NULL);
    assert_rendered(&table, "\\x1b[2J   a\n"
                            "grün      b\n"
                            "日本      c\n");
}

TEST(fitting_never_cuts_a_character)
{
    assert_true(span_is(text_fit(span_of("a日本"), 4), "a日"));
    assert_true(span_is(text_fit(span_of("ab"), 9), "ab"));
    assert_true(span_is(text_fit(span_of("ab"), 0), ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_align_without_trailing_spaces),
        cmocka_unit_test(cells_are_measured_as_they_are_shown),
        cmocka_unit_test(fitting_never_cuts_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
