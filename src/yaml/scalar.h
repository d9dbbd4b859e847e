/* How kubectl interprets an unquoted YAML scalar. The reader and the writer share these rules. */
#ifndef BATON_YAML_SCALAR_H
#define BATON_YAML_SCALAR_H

#include "base/json.h"

/* Returns the scalar as null, a boolean, a number or a string. Returns NULL for .inf and .nan,
 * which JSON cannot represent. */
json_t *yaml_plain_value(const char *text);
/* Appends the shortest text that reads back as the same number, in any locale. */
void buf_add_real(struct buf *buf, double number);

#endif
