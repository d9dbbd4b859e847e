#include "base/encode.h"

#include <ctype.h>

#include <openssl/evp.h>

#include "base/scan.h"
#include "base/text.h"

void buf_add_base64(struct buf *buf, struct span bytes)
{
    AUTO_FREE unsigned char *text = xcalloc(bytes.size / 3 + 2, 4);
    int size = EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    buf_add(buf, text, (size_t)size);
}

bool buf_add_from_base64(struct buf *buf, struct span text)
{
    AUTO_BUF struct buf joined = { 0 };
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '\r' || c == '\n')
            continue;
        /* OpenSSL skips blanks and accepts "=" anywhere. kubectl rejects both, so check for them
         * here. */
        if (c == '=' ? ++padding > 2
                     : padding || !(isalnum((unsigned char)c) || c == '+' || c == '/'))
            return false;
        buf_add_char(&joined, c);
    }
    AUTO_FREE unsigned char *bytes = xcalloc(joined.size + 1, 1);
    int size = EVP_DecodeBlock(bytes, (const unsigned char *)buf_text(&joined), (int)joined.size);
    if (size < 0)
        return false;
    buf_add(buf, bytes, (size_t)size - padding);
    return true;
}

void buf_add_escaped(struct buf *buf, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            buf_add_char(buf, *text);
        else
            buf_printf(buf, "%%%02X", (unsigned char)*text);
    }
}

char *unescape(struct span text, bool in_query)
{
    AUTO_FREE char *plain = xcalloc(text.size + 1, 1);
    for (size_t i = 0, used = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '%') {
            if (text.size - i < 3 || hex_digit(text.data[i + 1]) < 0 ||
                hex_digit(text.data[i + 2]) < 0)
                return NULL;
            c = (char)(hex_digit(text.data[i + 1]) * 16 + hex_digit(text.data[i + 2]));
            i += 2;
        } else if (c == '+' && in_query) {
            c = ' ';
        }
        if (!c)
            return NULL;
        plain[used++] = c;
    }
    return take(&plain);
}

void buf_add_secret_value(struct buf *out, struct span secret, const char *key)
{
    AUTO_FREE char *encoded = scan_dup(scan_get(scan_get(secret, "data"), key));
    buf_add_from_base64(out, span_of(or_empty(encoded)));
}
