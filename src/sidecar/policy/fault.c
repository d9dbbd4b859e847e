#include "sidecar/policy/fault.h"

#include "base/duration.h"
#include "base/mem.h"

#define REJECTIONS 3
#define LEAST_REJECTION_MEMORY (15 * SECOND)
#define LOOP_CHANGES 20
#define LOOP_PERIOD SECOND      /* greatest mean time between two changes in a loop */
#define LOOP_BREAK (3 * SECOND) /* this long without a change ends a loop */

bool status_is_rejection(int status, bool webhook_failed)
{
    return status == 400 || status == 403 || status == 405 || status == 413 || status == 422 ||
           webhook_failed;
}

void repetition_rejected(struct repetition *repetition, int64_t now)
{
    int64_t gap = repetition->count ? now - repetition->last_at : 0;
    repetition->last_at = now;
    if (++repetition->count >= REJECTIONS)
        repetition->fault_until =
            MAX(repetition->fault_until, now + MAX(3 * gap, LEAST_REJECTION_MEMORY));
}

void repetition_changed(struct repetition *repetition, int64_t now)
{
    bool slowed = now - repetition->first_at > LOOP_BREAK + repetition->count * LOOP_PERIOD;
    if (!repetition->count || now - repetition->last_at > LOOP_BREAK || slowed)
        *repetition = (struct repetition){ .first_at = now };
    repetition->last_at = now;
    if (++repetition->count >= LOOP_CHANGES)
        repetition->fault_until = now + LOOP_BREAK;
}
