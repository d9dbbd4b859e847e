/* One YAML document as a JSON value: libyaml's events, with kubectl's types, aliases and merges. */
#ifndef BATON_KUBE_YAML_PARSE_H
#define BATON_KUBE_YAML_PARSE_H

#include "base/error.h"
#include "base/json.h"

#define YAML_MAX_DEPTH 200
/* What all the aliases of one file may expand to. */
#define YAML_MAX_EXPANSION (16 * MIB)

struct yaml_source {
    const char *name;
    size_t line;     /* of the text's first byte */
    size_t expanded; /* so far */
    json_t *lines;   /* optional; see yaml_read_with_lines() */
    bool whole;      /* refuse what follows the first document, instead of ignoring it */
};

/* The first document of UTF-8 text, or JSON null if there is none. */
json_t *yaml_parse(struct span text, struct yaml_source *source, struct error *err);

#endif
