#include "kube/object/names.h"

#include <ctype.h>

#include "base/map.h"
#include "base/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_word(struct span text, size_t longest, const char *ends, const char *inside)
{
    if (!text.size || text.size > longest)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        bool at_end = i == 0 || i == text.size - 1;
        if (!strchr(ends, text.data[i]) && (at_end || !strchr(inside, text.data[i])))
            return false;
    }
    return true;
}

static bool is_subdomain(struct span text)
{
    if (!text.size || text.size >= NAME_SIZE)
        return false;
    for (struct span part; span_split(&text, '.', &part);)
        if (!is_word(part, NAME_SIZE, LOWER, "-"))
            return false;
    return true;
}

bool is_label_value(const char *text)
{
    return is_word(span_of(text), LABEL_VALUE_SIZE - 1, LOWER UPPER, "-_.");
}

bool is_label_key(const char *text)
{
    const char *slash = text ? strchr(text, '/') : NULL;
    return slash ? is_subdomain(span_between(text, slash)) && is_label_value(slash + 1)
                 : is_label_value(text);
}

bool is_dns_label(const char *text)
{
    return is_word(span_of(text), LABEL_VALUE_SIZE - 1, LOWER, "-");
}

bool is_dns_subdomain(const char *text)
{
    return is_subdomain(span_of(text));
}

char *name_part(const char *label_value)
{
    if (is_dns_subdomain(label_value))
        return xstrdup(label_value);
    struct buf part = { 0 };
    for (const char *c = label_value; *c; c++)
        buf_add_char(&part, (char)(isalnum((unsigned char)*c) ? tolower((unsigned char)*c) : '-'));
    buf_printf(&part, "-%08x", (unsigned)(hash_text(label_value) & 0xffffffffU));
    return buf_take(&part);
}
