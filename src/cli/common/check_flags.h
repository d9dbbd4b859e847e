/* The --check-* flags, which give a rollout one Prometheus check and one resource check. A manifest
 * can have more checks. */
#ifndef BATON_CLI_COMMON_CHECK_FLAGS_H
#define BATON_CLI_COMMON_CHECK_FLAGS_H

#include "base/json.h"
#include "cli/framework/flags.h"

struct check_options {
    const char *prometheus, *query, *fail_above, *fail_below, *secret;
    const char *resource, *namespace;
    struct vec healthy;
};

extern const struct flag check_flags[]; /* fills a struct check_options */

/* Sets spec.checks, if the flags ask for any check. */
int set_checks(json_t *spec, const struct check_options *options, struct error *err);
/* Validates the health expressions `texts`, and appends them to the array `name` in `holder`.
 * `flag` names their flag in an error. */
int set_expressions(json_t *holder, const char *name, const char *flag, const struct vec *texts,
                    struct error *err);

#endif
