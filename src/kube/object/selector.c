#include "kube/object/selector.h"

#include "base/scan.h"
#include "base/text.h"
#include "kube/object/names.h"

#define BLANKS " \t\r\n"

static struct span read_word(const char **at)
{
    *at += strspn(*at, BLANKS);
    struct span word = { *at, strcspn(*at, BLANKS "=!(),<>") };
    *at += word.size;
    return word;
}

static bool accept(const char **at, const char *mark)
{
    const char *rest = after_prefix(*at + strspn(*at, BLANKS), mark);
    if (rest)
        *at = rest;
    return rest != NULL;
}

/* Reads a set such as "(a,b)". Returns 1 if the value is in the set, 0 if it is not, or -1 if the
 * set is malformed. */
static int read_set(const char **at, const char *value)
{
    bool found = false;
    if (!accept(at, "("))
        return -1;
    do {
        struct span word = read_word(at);
        found |= value && span_is(word, value);
    } while (accept(at, ","));
    return accept(at, ")") ? found : -1;
}

static bool read_comparison(const char **at, const char *value, bool greater)
{
    int64_t have, bound;
    return parse_integer(read_word(at), &bound) && parse_integer(span_of(value), &have) &&
           (greater ? have > bound : have < bound);
}

/* Reads one requirement. Returns true if the requirement is well formed and the labels meet it. */
static bool read_requirement(const char **at, struct span labels)
{
    bool negated = accept(at, "!");
    struct span word = read_word(at);
    AUTO_FREE char *key = xstrndup(word.data, word.size);
    AUTO_FREE char *value = scan_dup(scan_get(labels, key));
    if (!word.size)
        return false;
    if (negated)
        return !value;
    if (accept(at, "!=")) {
        word = read_word(at);
        return !value || !span_is(word, value);
    }
    if (accept(at, "==") || accept(at, "="))
        return value && span_is(read_word(at), value);
    if (accept(at, ">") || accept(at, "<"))
        return read_comparison(at, value, (*at)[-1] == '>');
    word = read_word(at);
    if (span_is(word, "in") || span_is(word, "notin"))
        return read_set(at, value) == span_is(word, "in");
    return !word.size && value;
}

bool labels_match(const char *selector, struct span labels)
{
    if (!span_trim(span_of(selector)).size)
        return true;
    do {
        if (!read_requirement(&selector, labels))
            return false;
    } while (accept(&selector, ","));
    return !selector[strspn(selector, BLANKS)];
}

char *selector_text(const json_t *selector)
{
    if (!selector)
        return NULL;
    struct buf text = { 0 };
    const char *key;
    json_t *value, *term;
    size_t index, at;
    json_object_foreach (json_object_get(selector, "matchLabels"), key, value) {
        buf_separate(&text, ",");
        buf_printf(&text, "%s=%s", key, or_empty(json_string_value(value)));
    }
    json_array_foreach (json_object_get(selector, "matchExpressions"), index, term) {
        const char *relation = json_string_at(term, "operator");
        buf_separate(&text, ",");
        buf_printf(&text, "%s%s", same(relation, "DoesNotExist") ? "!" : "",
                   json_text_at(term, "key"));
        if (!same(relation, "In") && !same(relation, "NotIn"))
            continue;
        buf_add_text(&text, same(relation, "In") ? " in (" : " notin (");
        json_array_foreach (json_object_get(term, "values"), at, value)
            buf_printf(&text, "%s%s", at ? "," : "", or_empty(json_string_value(value)));
        buf_add_char(&text, ')');
    }
    return buf_take(&text);
}

struct field_term {
    struct span field, value;
    bool negated;
};

/* Reads the next term of a field selector. Escapes are not handled, because only names are
 * compared, and names contain no "," or "=". */
static bool next_term(struct span *rest, struct field_term *ret)
{
    if (!span_split(rest, ',', &ret->value))
        return false;
    span_split(&ret->value, '=', &ret->field);
    ret->negated = ret->field.size && ret->field.data[ret->field.size - 1] == '!';
    ret->field.size -= ret->negated;
    if (ret->value.size && ret->value.data[0] == '=')
        ret->value.data++, ret->value.size--;
    return true;
}

bool fields_match(const char *selector, const char *namespace, const char *name)
{
    struct field_term term;
    for (struct span rest = span_of(selector); next_term(&rest, &term);) {
        const char *have = span_is(term.field, "metadata.name")        ? name
                           : span_is(term.field, "metadata.namespace") ? or_empty(namespace)
                                                                       : NULL;
        if (have && span_is(term.value, have) == term.negated)
            return false;
    }
    return true;
}

struct span fields_name(const char *selector)
{
    struct field_term term;
    for (struct span rest = span_of(selector); next_term(&rest, &term);)
        if (span_is(term.field, "metadata.name") && !term.negated)
            return term.value;
    return (struct span){ 0 };
}
