/* A table-driven flag parser that accepts the same syntax as kubectl. */
#ifndef BATON_CLI_FRAMEWORK_FLAGS_H
#define BATON_CLI_FRAMEWORK_FLAGS_H

#include <stddef.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* The comment on each flag type gives the C type of the field that such a flag fills. */
enum flag_type {
    FLAG_STRING,     /* const char *, borrowed from argv */
    FLAG_CHOICE,     /* const char *, one of the placeholder's "a|b|c" */
    FLAG_BOOL,       /* bool */
    FLAG_INTEGER,    /* int64_t */
    FLAG_DURATION,   /* int64_t, in milliseconds */
    FLAG_LIST,       /* struct vec of strings, one for each use, without repeats */
    FLAG_COMMA_LIST, /* as FLAG_LIST, and "a,b" counts as two items */
};

/* One row of a table of flags. A table ends with { 0 }. */
struct flag {
    const char *name;
    char letter; /* the short form, or 0 for none */
    enum flag_type type;
    size_t offset; /* the field's offset in flag_group.values */
    /* A flag whose `help` is NULL is accepted, but is not listed in the help. */
    const char *placeholder, *help;
};

/* A table of flags and the struct that they fill, whose initial values are the defaults. An array
 * of groups ends with { 0 }. A flag hides any flag of the same name in a later group. */
struct flag_group {
    const struct flag *flags;
    void *values;
};

/* The words of the command line that are not flags. The strings are borrowed from argv. */
struct arguments {
    struct vec words;
    struct vec rest; /* the words after "--" */
};

/* Stores each flag's value in its group. `argv` has no program name, and ends with NULL. Call
 * arguments_free() and flags_free() afterwards, even after a failure. */
int flags_parse(const struct flag_group *groups, char *const *argv, struct arguments *arguments,
                struct error *err);
/* Collects the arguments like flags_parse(), but stores no flag and ignores errors. Returns true if
 * `argv` has -h or --help. */
bool flags_skim(const struct flag_group *groups, char *const *argv, struct arguments *arguments);
/* Returns the flag at the end of `argv` that still lacks its value, or NULL. */
const struct flag *flags_pending(const struct flag_group *groups, char *const *argv);
void flags_free(const struct flag_group *groups);
void arguments_free(struct arguments *arguments);

/* Calls `visit` for each flag that the help lists. `help` is the flag's description, followed by
 * its current value as the default. */
void flags_visit(const struct flag_group *groups,
                 void (*visit)(const struct flag *flag, const char *help, void *arg), void *arg);
/* Appends the "Flags:" section of the help, without that heading. */
void flags_describe(const struct flag_group *groups, struct buf *out);
/* Turns the values of `group`, which is one of `groups`, back into arguments. Adds an allocated
 * "--name=value" to `words` for each flag that is not hidden and whose value differs from the one
 * in `defaults`, a struct of the same type as the group's values. */
void flags_to_arguments(const struct flag_group *groups, const struct flag_group *group,
                        const void *defaults, struct vec *words);

#endif
