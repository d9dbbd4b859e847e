#include "unit.h"

#include "base/duration.h"
#include "sidecar/store/resources.h"

static struct resource *add_deleted(struct store *store, size_t number, int64_t at)
{
    AUTO_FREE char *key = format("%zu", number);
    struct resource *resource = xcalloc(1, sizeof *resource + strlen(key) + 1);
    stpcpy(resource->key, key);
    resource->api.uid = xstrdup(key);
    resource->api.presence = PRESENCE_GONE;
    resource->api.owner_changed_at = at;
    map_put(&store->resources, resource->key, resource);
    return resource;
}

TEST(deleted_names_are_remembered_for_an_hour_and_up_to_a_limit)
{
    AUTO(store_free) struct store store = { .me = "blue" };
    add_deleted(&store, 0, 0)->references++;
    add_deleted(&store, 1, 0)->api.presence = PRESENCE_LIVING;
    for (size_t i = 2; i < 20002; i++)
        add_deleted(&store, i, (int64_t)i * 100);
    store_sweep(&store, HOUR);
    assert_int_equal(store.resources.count, 20002);

    add_deleted(&store, 20002, HOUR);
    store_sweep(&store, HOUR);
    assert_in_range(store.resources.count, 3, 20002);
    assert_null(map_get(&store.resources, "2"));
    assert_non_null(map_get(&store.resources, "20001"));

    store_sweep(&store, 2 * HOUR + 1);
    assert_int_equal(store.resources.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deleted_names_are_remembered_for_an_hour_and_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
