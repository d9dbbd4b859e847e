#include "quoted.h"
#include "unit.h"

#include "runtime/window.h"

TEST(a_window_is_read_from_words_or_json)
{
    static const char *const cases[][2] = {
        { "22:00-04:00", "daily 22:00 to 04:00 UTC" },
        { " Sat,Sun 00:00-23:59 Europe/Berlin\n", "Sat, Sun 00:00 to 23:59 Europe/Berlin" },
        { "01:00-02:00 Etc/GMT-3", "daily 01:00 to 02:00 Etc/GMT-3" },
        { "{'days':['Mon'],'start':'01:00','end':'02:00'}", "Mon 01:00 to 02:00 UTC" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *text = requote(xstrdup(cases[i][0]));
        json_auto_t *window = window_parse(text, &(struct error){ 0 });
        assert_non_null(window);
        AUTO_FREE char *described = window_describe(window);
        assert_string_equal(described, cases[i][1]);
    }
}

TEST(anything_else_is_refused)
{
    static const char *const cases[] = {
        "",
        "Sat",
        "22:00",
        "22:00-",
        "2:00-4:00",
        "22:00-24:00",
        "22:60-04:00",
        "Saturday 22:00-04:00",
        "Sat,Sat 22:00-04:00",
        "Sat, Sun 22:00-04:00",
        "22:00-04:00 Sat UTC",
        "22:00-04:00 ../UTC",
        "\xff 22:00-04:00",
        "{",
        "{}",
        "{'start':'01:00','end':2}",
        "{'start':'01:00','end':'02:00','days':'Mon'}",
        "{'start':'01:00','end':'02:00','day':['Mon']}",
        "{'start':'01:00','end':'02:00','timeZone':1}",
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *text = requote(xstrdup(cases[i]));
        struct error err = { 0 };
        json_auto_t *window = window_parse(text, &err);
        if (window)
            fail_msg("%s was read as a window", text);
        assert_contains(err.message, "is not a maintenance window");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_is_read_from_words_or_json),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
