/* Seeded chance for the property tests. BATON_SEED=N runs that seed alone; BATON_SEEDS=N runs N. */
#ifndef BATON_TESTS_CHANCE_H
#define BATON_TESTS_CHANCE_H

#include "unit.h"

#include <stdlib.h>

static unsigned seed_under_test; /* 0 outside for_each_seed() */
static uint64_t chance_state;

/* From 0 to limit - 1. */
static inline unsigned below(unsigned limit)
{
    chance_state = chance_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(chance_state >> 33) % limit;
}

static inline bool one_in(unsigned count)
{
    return below(count) == 0;
}

static inline unsigned from_environment(const char *name, unsigned fallback)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : fallback;
}

static inline void for_each_seed(unsigned count, void (*run)(void))
{
    unsigned only = from_environment("BATON_SEED", 0);
    unsigned last = only ? only : from_environment("BATON_SEEDS", count);
    for (seed_under_test = only ? only : 1; seed_under_test <= last; seed_under_test++) {
        chance_state = seed_under_test * 0x9e3779b97f4a7c15U;
        run();
    }
    seed_under_test = 0;
}

static inline int name_the_failed_seed(void **state UNUSED)
{
    if (seed_under_test)
        print_error("to repeat this failure, set BATON_SEED=%u\n", seed_under_test);
    return 0;
}

/* The body runs once for each seed. List it with property_test(). */
#define PROPERTY(name, seeds)              \
    static void name##_once(void);         \
    TEST(name)                             \
    {                                      \
        for_each_seed(seeds, name##_once); \
    }                                      \
    static void name##_once(void)

#define property_test(name) cmocka_unit_test_teardown(name, name_the_failed_seed)

#endif
