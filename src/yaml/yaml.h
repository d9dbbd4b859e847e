/* Reads YAML and JSON files as kubectl does, and writes YAML. */
#ifndef BATON_YAML_YAML_H
#define BATON_YAML_YAML_H

#include "base/error.h"
#include "base/json.h"
#include "base/vec.h"

/* Returns the first document, or JSON null if the text has none. Error messages start with `name`
 * and a line number. */
json_t *yaml_read(struct span text, const char *name, struct error *err);
/* Like yaml_read(), for a file of Baton's own. It refuses what kubectl would drop: a second
 * document and a repeated key. */
json_t *yaml_read_strict(struct span text, const char *name, struct error *err);
/* Appends the value as one block-style document that reads back as the same value. Keys keep their
 * order. */
void buf_add_yaml(struct buf *buf, const json_t *value);

/* Like yaml_read(), but also records each value's line number in the object `lines`, under a path
 * such as ".users.0.name". No lines are recorded for JSON input. */
json_t *yaml_read_with_lines(struct span text, const char *name, json_t *lines, struct error *err);

struct yaml_document {
    json_t *value;
    size_t line; /* `text` starts on this line. */
    /* The text points into the stream's text. It includes comments, but not the "---" lines. */
    struct span text;
};

struct yaml_stream {
    struct buf text; /* This is the whole input, as UTF-8 without a leading byte order mark. */
    /* Each item is a struct yaml_document. Empty and null documents are left out. */
    struct vec documents;
};

/* Reads every document of a manifest, which is either YAML with "---" lines between documents, or a
 * series of JSON objects. */
int yaml_read_all(struct span text, const char *name, struct yaml_stream *ret, struct error *err);
/* Like yaml_read_all(), for one of several files that share the limit on alias expansion. Start
 * *expanded at 0. Each call adds what its file used, even if the call fails. */
int yaml_read_all_sharing(struct span text, const char *name, size_t *expanded,
                          struct yaml_stream *ret, struct error *err);
void yaml_stream_free(struct yaml_stream *stream);
/* Appends the document to the array `objects`, or appends its items if the document is a List. The
 * items of a typed list, such as a PodList, get their kind and apiVersion from the list. The
 * appended objects are shared with the document, not copied. */
int yaml_flatten(json_t *document, json_t *objects, struct error *err);

#endif
