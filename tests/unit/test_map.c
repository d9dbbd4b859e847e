/* Tests of the hash map. */
#include "unit.h"

#include <stdio.h>

#include "base/map.h"

TEST(a_map_agrees_with_an_array_through_churn)
{
    static char keys[500][8];
    bool present[COUNT(keys)] = { 0 };
    AUTO(map_free) struct map map = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < COUNT(keys); i++)
        snprintf(keys[i], sizeof *keys, "k%zu", i);
    for (uint32_t step = 0, chance = 1; step < 50000; step++) {
        chance = chance * 1664525 + 1013904223;
        size_t i = (chance >> 8) % COUNT(keys);
        bool put = chance >> 31;
        void *before = present[i] ? keys[i] : NULL;
        assert_ptr_equal(map_get(&map, keys[i]), before);
        assert_ptr_equal(put ? map_put(&map, keys[i], keys[i]) : map_remove(&map, keys[i]), before);
        count = count + put - present[i];
        present[i] = put;
        assert_int_equal(map.count, count);
    }
    assert_true(map.capacity <= 4 * COUNT(keys));
}

TEST(entries_may_be_freed_while_walking)
{
    AUTO(map_free) struct map map = { 0 };
    for (int i = 0; i < 100; i++) {
        char *key = format("%d", i);
        map_put(&map, key, key);
    }
    MAP_FOREACH (char *, key, &map)
        free(map_remove(&map, key));
    assert_int_equal(map.count, 0);
    map_put(&map, "new", &map);
    assert_null(map_get(&map, "7"));
}

TEST(the_hash_is_fnv_1a)
{
    assert_int_equal(hash_text(""), 0xcbf29ce484222325U);
    assert_int_equal(hash_text("foobar"), 0x85944171f73967e8U);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array_through_churn),
        cmocka_unit_test(entries_may_be_freed_while_walking),
        cmocka_unit_test(the_hash_is_fnv_1a),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
