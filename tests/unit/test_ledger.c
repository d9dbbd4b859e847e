#include "unit.h"

#include "base/duration.h"
#include "sidecar/ledger.h"

static struct resource *bury(struct ledger *ledger, size_t number, int64_t at)
{
    AUTO_FREE char *key = format("%zu", number);
    struct resource *resource = xcalloc(1, sizeof *resource + strlen(key) + 1);
    stpcpy(resource->key, key);
    resource->uid = xstrdup(key);
    resource->presence = PRESENCE_GONE;
    resource->changed_hands_at = at;
    map_put(&ledger->resources, resource->key, resource);
    return resource;
}

TEST(deleted_names_are_remembered_for_an_hour_and_up_to_a_ceiling)
{
    AUTO(ledger_free) struct ledger ledger = { .me = "blue" };
    bury(&ledger, 0, 0)->pins++;
    bury(&ledger, 1, 0)->presence = PRESENCE_LIVING;
    for (size_t i = 2; i < 20002; i++)
        bury(&ledger, i, (int64_t)i * 100);
    ledger_sweep(&ledger, HOUR);
    assert_int_equal(ledger.resources.count, 20002);

    bury(&ledger, 20002, HOUR);
    ledger_sweep(&ledger, HOUR);
    assert_in_range(ledger.resources.count, 3, 20002);
    assert_null(map_get(&ledger.resources, "2"));
    assert_non_null(map_get(&ledger.resources, "20001"));

    ledger_sweep(&ledger, 2 * HOUR + 1);
    assert_int_equal(ledger.resources.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deleted_names_are_remembered_for_an_hour_and_up_to_a_ceiling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
