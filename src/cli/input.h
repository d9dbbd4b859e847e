/* The manifests that -f names. "-" is standard input. */
#ifndef BATON_CLI_INPUT_H
#define BATON_CLI_INPUT_H

#include "kube/yaml.h"

const char *input_name(const char *path); /* for messages */
int input_read(const char *path, struct yaml_stream *ret, struct error *err);
/* The line in the file of a value (".spec.adopt.0"), or of the nearest that holds it. */
size_t input_line(const struct yaml_document *document, const char *path);

#endif
