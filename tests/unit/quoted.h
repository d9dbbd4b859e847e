/* JSON that is written with ' for ". */
#ifndef BATON_TESTS_QUOTED_H
#define BATON_TESTS_QUOTED_H

#include "base/text.h"

/* Takes over the text, and returns it. */
static inline char *requote(char *text)
{
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    return text;
}

#endif
