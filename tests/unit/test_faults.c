#include "unit.h"

#include "base/duration.h"
#include "sidecar/policy/fault.h"

#define START HOUR

/* Returns the time of the last change. */
static int64_t change(struct repetition *repetition, int64_t from, int times, int64_t period)
{
    for (int i = 0; i < times; i++)
        repetition_changed(repetition, from + i * period);
    return from + (times - 1) * period;
}

TEST(only_an_answer_that_would_come_again_is_a_rejection)
{
    static const int rejections[] = { 400, 403, 405, 413, 422 };
    static const int others[] = { 0, 200, 201, 401, 404, 409, 410, 429, 500, 503, 504 };
    for (size_t i = 0; i < COUNT(rejections); i++)
        assert_true(status_is_rejection(rejections[i], false));
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(status_is_rejection(others[i], false));
    assert_true(status_is_rejection(500, true));
}

TEST(the_third_rejection_is_a_fault)
{
    struct repetition repetition = { 0 };
    repetition_rejected(&repetition, START);
    repetition_rejected(&repetition, START + 5);
    assert_int_equal(repetition.fault_until, 0);
    repetition_rejected(&repetition, START + 15);
    assert_int_equal(repetition.fault_until, START + 15 + 15 * SECOND);
}

TEST(a_fault_has_no_gap_while_the_client_backs_off)
{
    struct repetition repetition = { 0 };
    int64_t now = START, delay = 5;
    for (int tries = 0; tries < 30; tries++) {
        assert_true(tries < 3 || now < repetition.fault_until);
        repetition_rejected(&repetition, now);
        now += delay;
        delay = MIN(2 * delay, 1000 * SECOND);
    }
}

TEST(a_quick_retry_does_not_shorten_a_fault)
{
    struct repetition repetition = { 0 };
    for (int i = 0; i < 3; i++)
        repetition_rejected(&repetition, START + i * MINUTE);
    repetition_rejected(&repetition, START + 2 * MINUTE + 5);
    assert_int_equal(repetition.fault_until, START + 5 * MINUTE);
}

TEST(twenty_quick_changes_are_a_loop_that_ends_soon_after_they_do)
{
    struct repetition repetition = { 0 };
    int64_t last = change(&repetition, START, 19, SECOND);
    assert_int_equal(repetition.fault_until, 0);
    last = change(&repetition, last + SECOND, 1, 0);
    assert_in_range(repetition.fault_until, last + SECOND, last + 5 * SECOND);
}

TEST(a_heartbeat_is_no_loop)
{
    for (int64_t period = 1500; period <= MINUTE; period += 500) {
        struct repetition repetition = { 0 };
        for (int i = 0; i < 1000; i++) {
            repetition_changed(&repetition, START + i * period);
            assert_int_equal(repetition.fault_until, 0);
        }
    }
}

TEST(bursts_of_changes_do_not_add_up)
{
    struct repetition repetition = { 0 };
    for (int burst = 0; burst < 10; burst++) {
        change(&repetition, START + burst * 10 * SECOND, 15, 10);
        assert_int_equal(repetition.fault_until, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_answer_that_would_come_again_is_a_rejection),
        cmocka_unit_test(the_third_rejection_is_a_fault),
        cmocka_unit_test(a_fault_has_no_gap_while_the_client_backs_off),
        cmocka_unit_test(a_quick_retry_does_not_shorten_a_fault),
        cmocka_unit_test(twenty_quick_changes_are_a_loop_that_ends_soon_after_they_do),
        cmocka_unit_test(a_heartbeat_is_no_loop),
        cmocka_unit_test(bursts_of_changes_do_not_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
