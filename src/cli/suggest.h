/* Finds the word that a user most likely meant. */
#ifndef BATON_CLI_SUGGEST_H
#define BATON_CLI_SUGGEST_H

#include <stddef.h>

/* Set `typed`, and offer each candidate in turn. `best` stays NULL unless one is close. */
struct suggestion {
    const char *typed, *best;
    size_t distance;
};

void suggest(struct suggestion *suggestion, const char *candidate);

#endif
