/* Base64 and percent-encoding. */
#ifndef BATON_BASE_ENCODE_H
#define BATON_BASE_ENCODE_H

#include "base/buf.h"

void buf_add_base64(struct buf *buf, struct span bytes);
/* Decodes base64, ignoring line breaks. Returns false and appends nothing if the text is not padded
 * base64. */
bool buf_add_from_base64(struct buf *buf, struct span text);

/* Percent-encodes everything except letters, digits and "-._~". The result is safe as a path
 * segment and as a query value. */
void buf_add_escaped(struct buf *buf, const char *text);
/* Returns a percent-decoded copy, which the caller frees. Returns NULL if the text has a malformed
 * escape or a NUL. With `in_query`, "+" decodes to a space. */
char *unescape(struct span text, bool in_query);
/* Appends the decoded value of a key in a Secret, which is given as JSON text. */
void buf_add_secret_value(struct buf *out, struct span secret, const char *key);

#endif
