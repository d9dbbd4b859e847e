/* What an unquoted YAML scalar means to kubectl. Shared by the reader and the writer. */
#ifndef BATON_KUBE_YAML_SCALAR_H
#define BATON_KUBE_YAML_SCALAR_H

#include "base/json.h"

/* Null, a boolean, a number or a string; NULL for .inf and .nan, which JSON cannot hold. */
json_t *yaml_plain_value(const char *text);
/* The shortest text that reads back as the number, whatever the locale. */
void buf_add_real(struct buf *buf, double number);

#endif
