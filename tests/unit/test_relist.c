/* Tests of which entries a list deletes from a store. */
#include "unit.h"

#include "kube/informer/relist.h"

TEST(an_entry_is_deleted_if_the_list_is_newer_and_lacks_it)
{
    static const struct relist ended = { .requested_at = 1000, .version = 50 };
    static const struct {
        int64_t received_at, version;
        bool listed, omitted;
    } cases[] = {
        { 999, 40, false, true },
        { 999, 90, false, true }, /* etcd was restored */
        { 1000, 40, true, false },
        { 1001, 51, false, false }, /* it was created after the list's snapshot */
        { 1001, 50, false, true },  /* a write's reply came late, and it was deleted meanwhile */
        { 1001, 0, false, false },  /* it has not been read yet */
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(
            relist_omitted(&ended, cases[i].received_at, cases[i].version, cases[i].listed),
            cases[i].omitted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_is_deleted_if_the_list_is_newer_and_lacks_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
