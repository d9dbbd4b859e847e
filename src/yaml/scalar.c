#include "yaml/scalar.h"

#include <locale.h>
#include <math.h>

#include "base/text.h"

#define DIGITS "0123456789"

static bool among(const char *text, const char *words)
{
    struct span rest = span_of(words), word;
    while (span_split(&rest, ' ', &word))
        if (span_is(word, text))
            return true;
    return false;
}

/* Parses an integer as kubectl does: like Go's ParseInt with base 0, and then like ParseUint. */
static json_t *read_integer(const char *text)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    unsigned base = 10;
    if (text[0] == '0' && text[1]) {
        base = strchr("xX", text[1]) ? 16 : strchr("bB", text[1]) ? 2 : 8;
        text += strchr("xXbBoO", text[1]) ? 2 : 1;
    }
    if (!*text)
        return NULL;
    uint64_t value = 0;
    for (; *text; text++) {
        unsigned digit = (unsigned)hex_digit(*text);
        if (digit >= base || value > (UINT64_MAX - digit) / base)
            return NULL;
        value = value * base + digit;
    }
    if (value > (uint64_t)INT64_MAX + negative)
        return json_real(negative ? -(double)value : (double)value);
    return json_integer((json_int_t)(negative ? 0 - value : value));
}

static bool is_decimal(const char *text)
{
    text += *text == '-' || *text == '+';
    size_t whole = strspn(text, DIGITS), fraction = 0;
    text += whole;
    if (*text == '.') {
        fraction = strspn(++text, DIGITS);
        text += fraction;
    }
    if (*text == 'e' || *text == 'E') {
        text += 1 + (text[1] == '-' || text[1] == '+');
        if (!strspn(text, DIGITS))
            return false;
        text += strspn(text, DIGITS);
    }
    return (whole || fraction) && !*text;
}

static double to_double(const char *text)
{
    locale_t plain = must(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    double number = strtod_l(text, NULL, plain);
    freelocale(plain);
    return number;
}

static json_t *read_number(const char *text)
{
    AUTO_BUF struct buf digits = { 0 };
    for (; *text; text++)
        if (*text != '_')
            buf_add_char(&digits, *text);
    json_t *integer = read_integer(buf_text(&digits));
    if (integer || !is_decimal(buf_text(&digits)))
        return integer;
    double number = to_double(buf_text(&digits));
    /* kubectl converts YAML to JSON text, in which 1.0 becomes 1. */
    if (fabs(number) < 0x1p63 && number == floor(number))
        return json_integer((json_int_t)number);
    /* An overflow gives NULL, and the caller then treats the scalar as a string. */
    return json_real(number);
}

json_t *yaml_plain_value(const char *text)
{
    if (!*text || among(text, "~ null Null NULL"))
        return json_null();
    if (among(text, "y Y yes Yes YES on On ON true True TRUE"))
        return json_true();
    if (among(text, "n N no No NO off Off OFF false False FALSE"))
        return json_false();
    if (among(text, ".nan .NaN .NAN") ||
        among(text + (*text == '-' || *text == '+'), ".inf .Inf .INF"))
        return NULL;
    json_t *number = strchr(DIGITS "+-.", *text) ? read_number(text) : NULL;
    return number ? number : must(json_string_nocheck(text));
}

void buf_add_real(struct buf *buf, double number)
{
    json_auto_t *value = must(json_real(number));
    for (int digits = 1;; digits++) {
        AUTO_FREE char *text =
            must(json_dumps(value, JSON_ENCODE_ANY | (size_t)JSON_REAL_PRECISION(digits)));
        if (digits == 17 || to_double(text) == number) {
            buf_add_text(buf, text);
            return;
        }
    }
}
