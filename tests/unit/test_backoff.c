/* Tests of the exponential back-off in base/backoff.h. */
#include "unit.h"

#include "base/backoff.h"

TEST(the_delay_doubles_from_the_first_up_to_the_limit)
{
    static const int64_t expected[] = { 200, 400, 800, 1600, 2500, 2500 };
    int64_t delay = 0;
    for (size_t i = 0; i < COUNT(expected); i++) {
        delay = backoff_next(delay, 200, 2500);
        assert_int_equal(delay, expected[i]);
        assert_int_equal(backoff_after((int64_t)i + 1, 200, 2500), expected[i]);
    }
}

TEST(the_limit_wins_over_the_first_and_the_previous_delay)
{
    assert_int_equal(backoff_next(0, 200, 50), 50);
    assert_int_equal(backoff_next(60000, 200, 2500), 2500);
}

TEST(any_count_of_failures_is_safe)
{
    assert_int_equal(backoff_after(0, 200, 2500), 0);
    assert_int_equal(backoff_after(INT64_MAX, 200, 2500), 2500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_delay_doubles_from_the_first_up_to_the_limit),
        cmocka_unit_test(the_limit_wins_over_the_first_and_the_previous_delay),
        cmocka_unit_test(any_count_of_failures_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
