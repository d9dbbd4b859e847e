#include "base/clock.h"

#include <time.h>

#include <openssl/rand.h>

#include "base/mem.h"

static int64_t read_clock(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
    /* A time of 0 means "never". The offset keeps 0 far in the past even on a machine that has just
     * booted. */
    return read_clock(CLOCK_BOOTTIME) + 1000 * HOUR;
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

static void random_bytes(void *out, size_t size)
{
    while (RAND_bytes(out, (int)size) != 1)
        out_of_memory();
}

int64_t jitter(int64_t ms)
{
    uint16_t chance;
    random_bytes(&chance, sizeof chance);
    return ms + ms * chance / UINT16_MAX;
}

void random_hex(char *out, size_t size)
{
    random_bytes(out, size);
    for (size_t i = 0; i + 1 < size; i++)
        out[i] = "0123456789abcdef"[out[i] & 15];
    out[size - 1] = '\0';
}
