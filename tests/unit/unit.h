/* cmocka, and what it needs included first. */
#ifndef BATON_TESTS_UNIT_H
#define BATON_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* Baton has its own */
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

#include "base/text.h"

#define TEST(name) static void name(void **state UNUSED)

#define assert_contains(text, part)                                \
    do {                                                           \
        if (!strstr(or_empty(text), part))                         \
            fail_msg("\"%s\" lacks \"%s\"", or_empty(text), part); \
    } while (0)

#endif
