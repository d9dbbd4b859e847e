/* Builds a JSON value from libyaml's events for one document. Scalar types, aliases and merge keys
 * follow kubectl. */
#ifndef BATON_YAML_PARSE_H
#define BATON_YAML_PARSE_H

#include "base/error.h"
#include "base/json.h"

#define YAML_MAX_DEPTH 200
/* All the aliases of one file together may expand to this many bytes. */
#define YAML_MAX_EXPANSION (16 * MIB)

struct yaml_source {
    const char *name;
    size_t line;     /* The text starts on this line of the file. */
    size_t expanded; /* Aliases have expanded to this many bytes so far. */
    json_t *lines;   /* This may be NULL. See yaml_read_with_lines(). */
    bool whole; /* If true, text after the first document is an error. Otherwise it is ignored. */
    bool unique_keys; /* If true, a repeated key is an error. Otherwise its last value counts. */
};

/* Returns the first document of a UTF-8 text, or JSON null if the text has none. */
json_t *yaml_parse(struct span text, struct yaml_source *source, struct error *err);

#endif
