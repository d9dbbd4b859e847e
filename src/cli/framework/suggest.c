#include "cli/framework/suggest.h"

#include "base/text.h"

#define LONGEST 64

/* Returns the edit distance: how many letters must be added, dropped, changed or swapped with a
 * neighbour to turn `a` into `b`. */
static size_t edits(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_size; i++)
        for (size_t j = 0; j <= b_size; j++) {
            size_t least = i + j;
            if (i && j)
                least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    return cost[a_size][b_size];
}

void suggest(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_size = strlen(suggestion->typed), size = strlen(candidate);
    if (typed_size > LONGEST || size > LONGEST)
        return;
    size_t distance = edits(suggestion->typed, typed_size, candidate, size);
    bool close = distance <= (typed_size > 4 ? 2 : 1) ||
                 (typed_size >= 3 && after_prefix(candidate, suggestion->typed));
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
