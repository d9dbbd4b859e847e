/* What the kernel knows of the previewed operator's work, which its API requests do not show. */
#ifndef BATON_PREVIEW_ENGINE_ACTIVITY_H
#define BATON_PREVIEW_ENGINE_ACTIVITY_H

#include <stdbool.h>
#include <stdint.h>

/* Both fields are totals, so only the difference between two samples has a meaning. */
struct activity_sample {
    int64_t cpu_ms;  /* the CPU time of the operator's processes */
    int64_t blocked; /* grows whenever a connection or a datagram does not get through */
};

/* `proc` is where the /proc of the operator's PID namespace is mounted. The calling process is not
 * counted. Returns false if the counters cannot be read. */
bool activity_read(const char *proc, struct activity_sample *ret);

#endif
