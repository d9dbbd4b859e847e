/* The manifests that -f names. "-" is standard input. */
#ifndef BATON_CLI_INPUT_H
#define BATON_CLI_INPUT_H

#include "kube/kind.h"
#include "kube/yaml.h"

/* On failure it has extended `path` to the value at fault: ".spec.adopt.0". `earlier` is an array
 * of the file's objects before this one. */
typedef int input_check(const json_t *object, const json_t *earlier, struct buf *path,
                        struct error *err);

const char *input_name(const char *path); /* for messages */
/* An array of the file's objects, of which there is at least one. Each is of `kind`, has a name and
 * has passed `check`. A fault is reported with its line. */
json_t *input_objects(const char *path, const struct kind *kind, input_check *check,
                      struct error *err);

#endif
