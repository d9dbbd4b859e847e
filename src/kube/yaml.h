/* YAML and JSON files, read as kubectl reads them. */
#ifndef BATON_KUBE_YAML_H
#define BATON_KUBE_YAML_H

#include "base/error.h"
#include "base/json.h"

/* The first document, or JSON null if there is none. `name` is for messages, which also give the
 * line. */
json_t *yaml_read(struct span text, const char *name, struct error *err);
/* Adds one document in block style, keys in their order, which reads back as the same value. */
void buf_add_yaml(struct buf *buf, const json_t *value);

#endif
