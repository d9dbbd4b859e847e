#include "cli/common/selector_flag.h"

#include "base/text.h"
#include "kube/object/names.h"

#define BLANKS " \t"

static char *read_word(const char **at)
{
    *at += strspn(*at, BLANKS);
    char *word = xstrndup(*at, strcspn(*at, BLANKS "=!(),"));
    *at += strlen(word);
    return word;
}

static bool accept(const char **at, const char *mark)
{
    const char *rest = after_prefix(*at + strspn(*at, BLANKS), mark);
    if (rest)
        *at = rest;
    return rest != NULL;
}

static bool read_value(const char **at, json_t *values)
{
    AUTO_FREE char *value = read_word(at);
    return (!*value || is_label_value(value)) &&
           json_array_append_new(values, json_string(value)) == 0;
}

/* Reads the operator and the values that follow a label key. Returns the operator's name in a
 * LabelSelector, such as "NotIn", or NULL if the text is malformed. */
static const char *read_test(const char **at, json_t *values)
{
    if (accept(at, "!="))
        return read_value(at, values) ? "NotIn" : NULL;
    if (accept(at, "==") || accept(at, "="))
        return read_value(at, values) ? "In" : NULL;
    AUTO_FREE char *word = read_word(at);
    if (!*word)
        return "Exists";
    if ((!same(word, "in") && !same(word, "notin")) || !accept(at, "("))
        return NULL;
    do {
        if (!read_value(at, values))
            return NULL;
    } while (accept(at, ","));
    return !accept(at, ")") ? NULL : same(word, "in") ? "In" : "NotIn";
}

static bool read_requirement(const char **at, json_t *selector)
{
    bool negated = accept(at, "!");
    AUTO_FREE char *key = read_word(at);
    json_auto_t *values = json_array();
    const char *test = negated ? "DoesNotExist" : read_test(at, values);
    if (!test || !is_label_key(key))
        return false;
    if (same(test, "In") && json_array_size(values) == 1 &&
        !json_object_get(json_at(selector, "matchLabels"), key))
        json_object_set(json_ensure_object(selector, "matchLabels"), key,
                        json_array_get(values, 0));
    else
        json_array_append_new(json_ensure_array(selector, "matchExpressions"),
                              json_build("{s:s,s:s,s:O*}", "key", key, "operator", test, "values",
                                         json_array_size(values) ? values : NULL));
    return true;
}

json_t *selector_parse(const char *text, struct error *err)
{
    json_auto_t *selector = json_object();
    const char *at = text;
    bool valid;
    do
        valid = read_requirement(&at, selector);
    while (valid && accept(&at, ","));
    if (valid && !at[strspn(at, BLANKS)])
        return take(&selector);
    error_set(err,
              "--selector: cannot read \"%s\"; write it as env=dev,tier!=db or \"env in (a,b)\"",
              text);
    return NULL;
}
