/* YAML and JSON files, read as kubectl reads them. */
#ifndef BATON_KUBE_YAML_H
#define BATON_KUBE_YAML_H

#include "base/error.h"
#include "base/json.h"
#include "base/vec.h"

/* The first document, or JSON null if there is none. `name` is for messages, which also give the
 * line. */
json_t *yaml_read(struct span text, const char *name, struct error *err);
/* Adds one document in block style, keys in their order, which reads back as the same value. */
void buf_add_yaml(struct buf *buf, const json_t *value);

/* Like yaml_read(). Where it can, it also puts the line of each value into the object `lines`,
 * under the value's path: ".users.0.name". */
json_t *yaml_read_with_lines(struct span text, const char *name, json_t *lines, struct error *err);

struct yaml_document {
    json_t *value;
    size_t line;      /* where `text` starts */
    struct span text; /* within the stream's text: with its comments, without the "---" lines */
};

struct yaml_stream {
    struct buf text;      /* the whole input, as UTF-8 without a leading BOM */
    struct vec documents; /* struct yaml_document; empty and null ones are left out */
};

/* Every document of a manifest: YAML split at "---" lines, or JSON objects one after another. */
int yaml_read_all(struct span text, const char *name, struct yaml_stream *ret, struct error *err);
/* The same for one of several files that share the limit on aliases. *expanded starts at 0 and
 * counts what they have used, even after a failure. */
int yaml_read_all_sharing(struct span text, const char *name, size_t *expanded,
                          struct yaml_stream *ret, struct error *err);
void yaml_stream_free(struct yaml_stream *stream);
/* Appends the document to the array `objects`, or its items if it is a List. The items of a typed
 * list are given its kind and apiVersion. They stay shared with the document. */
int yaml_flatten(json_t *document, json_t *objects, struct error *err);

#endif
