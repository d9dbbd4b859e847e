/* Tests of parsing and formatting durations and timestamps. */
#include "unit.h"

#include "base/duration.h"

TEST(durations_follow_gos_syntax)
{
    static const struct {
        const char *text;
        int64_t ms; /* -1: refused */
    } cases[] = {
        { "0", 0 },       { "300ms", 300 }, { "1.5s", 1500 },
        { "1.1s", 1100 }, { ".5m", 30000 }, { "1h30m", 5400000 },
        { "1ns", 1 },     { "2000us", 2 },  { "3000000ns", 3 },
        { "0.07s", 70 },  { "", -1 },       { "5", -1 },
        { "s", -1 },      { "-1s", -1 },    { "1d", -1 },
        { "1s ", -1 },    { ".s", -1 },     { "99999999999999999999h", -1 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t ms = -1;
        if (parse_duration(cases[i].text, &ms) != (cases[i].ms >= 0) || ms != cases[i].ms)
            fail_msg("\"%s\" gave %lld", cases[i].text, (long long)ms);
    }
}

TEST(durations_and_ages_are_written)
{
    static const struct {
        int64_t ms;
        const char *exact, *age;
    } cases[] = {
        { 0, "0s", "0s" },
        { 1500, "1500ms", "1s" },
        { 192 * SECOND, "192s", "3m12s" },
        { 90 * MINUTE, "90m", "90m" },
        { 5 * HOUR, "5h", "5h" },
        { 288 * HOUR, "288h", "12d" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(format_duration(cases[i].ms).text, cases[i].exact);
        assert_string_equal(format_age(cases[i].ms).text, cases[i].age);
    }
    assert_string_equal(format_age(-SECOND).text, "0s");
}

TEST(times_follow_rfc_3339)
{
    static const struct {
        const char *text;
        int64_t ms; /* -1: refused */
    } cases[] = {
        { "1970-01-01T00:00:00Z", 0 },
        { "2024-02-29T12:00:00.123456789Z", 1709208000123 },
        { "2024-02-29T13:30:00+01:30", 1709208000000 },
        { "2024-02-29T11:00:00.5-01:00", 1709208000500 },
        { "2023-02-29T12:00:00Z", -1 },
        { "2024-00-10T12:00:00Z", -1 },
        { "2024-01-00T12:00:00Z", -1 },
        { "2024-01-10T24:00:00Z", -1 },
        { "2024-01-10T12:00:00", -1 },
        { "2024-01-10T12:00:00.Z", -1 },
        { "2024-01-10T12:00:00Zx", -1 },
        { "2024", -1 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t ms = -1;
        if (parse_time(cases[i].text, &ms) != (cases[i].ms >= 0) || ms != cases[i].ms)
            fail_msg("\"%s\" gave %lld", cases[i].text, (long long)ms);
    }
    assert_string_equal(format_time(1709208000123).text, "2024-02-29T12:00:00Z");
    assert_string_equal(format_micro_time(1709208000023).text, "2024-02-29T12:00:00.023000Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_follow_gos_syntax),
        cmocka_unit_test(durations_and_ages_are_written),
        cmocka_unit_test(times_follow_rfc_3339),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
