/* Reads the manifests that -f names. The path "-" means standard input. */
#ifndef BATON_CLI_COMMON_INPUT_H
#define BATON_CLI_COMMON_INPUT_H

#include "kube/object/kind.h"
#include "yaml/yaml.h"

/* Validates one object of a file. `earlier` is an array of the objects before it in the file. On
 * failure the function appends to `path` where the wrong value is, such as ".spec.adopt.0". */
typedef int input_check(const json_t *object, const json_t *earlier, struct buf *path,
                        struct error *err);

const char *input_name(const char *path); /* the file's name for use in messages */
/* Reads the whole file into `text`. Fails if the file has more than `limit` bytes. */
int input_read_text(const char *path, size_t limit, struct buf *text, struct error *err);

/* Returns the file's objects as an array, which is never empty. Each object is of `kind`, has a
 * name, and has passed `check`. An error names the file and the line. */
json_t *input_objects(const char *path, const struct kind *kind, input_check *check,
                      struct error *err);

#endif
