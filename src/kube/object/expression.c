#include "kube/object/expression.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "kube/object/field.h"
#include "kube/object/meta.h"

static bool equals_in_any_case(struct span a, const char *b)
{
    return a.size == strlen(b) && strncasecmp(a.data, b, a.size) == 0;
}

static bool is_condition_type(const char *text)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-/", *c))
            return false;
    return *text != '\0';
}

static bool is_condition_status(struct span value)
{
    return equals_in_any_case(value, "True") || equals_in_any_case(value, "False") ||
           equals_in_any_case(value, "Unknown");
}

/* Rejects a value with quotes, a pattern or a second comparison. Such a value would be compared as
 * plain text, and so would never match. */
static bool is_plain_value(struct span value)
{
    return value.size && !strchr("=~\"'", value.data[0]) && !span_contains(value, "&&") &&
           !span_contains(value, "||") && !span_contains(value, ",.");
}

bool expression_parse(const char *text, struct expression *ret)
{
    const char *sign = text + strcspn(text, "=!");
    struct span subject = span_trim(span_between(text, sign));
    *ret = (struct expression){ .negated = *sign == '!', .value = span_of("True") };
    if (subject.size >= sizeof ret->subject || (ret->negated && sign[1] != '='))
        return false;
    memcpy(ret->subject, subject.data, subject.size);
    ret->by_field = ret->subject[0] == '.';
    if (*sign)
        ret->value = span_trim(span_of(sign + (sign[1] == '=' ? 2 : 1)));
    if (ret->by_field)
        return *sign && is_field_path(subject) && is_plain_value(ret->value);
    return is_condition_type(ret->subject) && is_condition_status(ret->value);
}

int expression_check(const char *text, struct error *err)
{
    struct expression parsed;
    if (span_trim((struct span){ text, strcspn(text, "=!") }).size >= sizeof parsed.subject)
        return fail(err,
                    "the field or condition of \"%.40s...\" is longer than the limit of %zu bytes",
                    text, sizeof parsed.subject - 1);
    if (!expression_parse(text, &parsed))
        return fail(
            err,
            "\"%.400s\" is neither a condition, such as Progressing=True, nor a field, such as "
            ".status.phase=Updating; compare with =, == or != to one value without quotes",
            text);
    return 0;
}

struct span expression_operand(const struct expression *expression, struct span object)
{
    return expression->by_field ? field_get(object, expression->subject)
                                : scan_get(object_condition(object, expression->subject), "status");
}

bool expression_holds(const char *text, struct span object)
{
    struct expression expression;
    if (!expression_parse(text, &expression))
        return false;
    struct span operand = expression_operand(&expression, object);
    /* Numbers and booleans are compared by their JSON text. */
    AUTO_FREE char *found =
        scan_is_string(operand) ? scan_dup(operand) : xstrndup(operand.data, operand.size);
    bool equal = expression.by_field ? span_is(expression.value, or_empty(found))
                                     : equals_in_any_case(expression.value, or_empty(found));
    return equal != expression.negated;
}

const char *expression_first(const struct vec *texts, struct span object)
{
    VEC_FOREACH (const char *, text, texts)
        if (expression_holds(text, object))
            return text;
    return NULL;
}
