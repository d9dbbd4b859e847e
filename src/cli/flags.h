/* Flags as kubectl parses them, from tables. */
#ifndef BATON_CLI_FLAGS_H
#define BATON_CLI_FLAGS_H

#include <stddef.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* With the type of the field that each fills. */
enum flag_type {
    FLAG_STRING,     /* const char *, borrowed from argv */
    FLAG_CHOICE,     /* the same, one of the placeholder's "a|b|c" */
    FLAG_BOOL,       /* bool */
    FLAG_INTEGER,    /* int64_t */
    FLAG_DURATION,   /* int64_t, in milliseconds */
    FLAG_LIST,       /* struct vec of strings, one for each use, without repeats */
    FLAG_COMMA_LIST, /* the same, and "a,b" is two */
};

/* A table ends with { 0 }. */
struct flag {
    const char *name;
    char letter; /* or 0 */
    enum flag_type type;
    size_t offset;                  /* in the group's values */
    const char *placeholder, *help; /* without help, it is not listed */
};

/* A table and the struct that it fills, which holds the defaults. An array ends with { 0 }.
 * A flag hides those of the same name in later groups. */
struct flag_group {
    const struct flag *flags;
    void *values;
};

/* What is left when the flags are taken out. Both borrow their strings. */
struct arguments {
    struct vec words;
    struct vec rest; /* after "--" */
};

/* `argv` has no program name and ends with NULL. Free the arguments and the groups even after a
 * failure. */
int flags_parse(const struct flag_group *groups, char *const *argv, struct arguments *arguments,
                struct error *err);
/* Only sorts out the arguments: it stores and refuses nothing. True if help is asked for. */
bool flags_skim(const struct flag_group *groups, char *const *argv, struct arguments *arguments);
/* The flag at the end of `argv` that still lacks its value, or NULL. */
const struct flag *flags_pending(const struct flag_group *groups, char *const *argv);
void flags_free(const struct flag_group *groups);
void arguments_free(struct arguments *arguments);

/* Visits each flag that is listed. `help` gives the value that it has now as its default. */
void flags_visit(const struct flag_group *groups,
                 void (*visit)(const struct flag *flag, const char *help, void *arg), void *arg);
/* One entry for each of those. */
void flags_describe(const struct flag_group *groups, struct buf *out);
/* Adds "--name=value", to be freed, for each flag of one of the groups that is not hidden and whose
 * value differs from that in `defaults`, a struct like the group's. */
void flags_spell(const struct flag_group *groups, const struct flag_group *group,
                 const void *defaults, struct vec *words);

#endif
