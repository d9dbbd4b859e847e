/* Finds the word that a user most likely meant. */
#ifndef BATON_CLI_FRAMEWORK_SUGGEST_H
#define BATON_CLI_FRAMEWORK_SUGGEST_H

#include <stddef.h>

/* Set `typed`, and call suggest() with each candidate. `best` is then the closest candidate, or
 * NULL if none is close to `typed`. */
struct suggestion {
    const char *typed, *best;
    size_t distance;
};

void suggest(struct suggestion *suggestion, const char *candidate);

#endif
