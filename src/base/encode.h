/* Base64 and percent-encoding. */
#ifndef BATON_BASE_ENCODE_H
#define BATON_BASE_ENCODE_H

#include "base/buf.h"

void buf_add_base64(struct buf *buf, struct span bytes);
/* Ignores line breaks. False, with nothing added, if the text is not padded base64. */
bool buf_add_from_base64(struct buf *buf, struct span text);

/* Escapes all but letters, digits and "-._~": right for a path segment and for a query value. */
void buf_add_escaped(struct buf *buf, const char *text);
/* A decoded copy, to be freed; NULL for a broken escape or a NUL. In a query, "+" is a space. */
char *unescape(struct span text, bool in_query);

#endif
