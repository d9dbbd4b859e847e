/* An expression is a test on an object, as a user writes it. "Ready=True", or just "Ready", tests a
 * condition, and ".status.phase=Updating" tests a field. "==" means the same as "=". "!=" means the
 * opposite, and also holds if the condition or field is missing. */
#ifndef BATON_KUBE_OBJECT_EXPRESSION_H
#define BATON_KUBE_OBJECT_EXPRESSION_H

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

struct expression {
    char subject[512]; /* The subject is a condition's type or a field's path. */
    bool by_field, negated;
    struct span value; /* The value points into the parsed text. */
};

/* Returns false if the text is not a valid expression. */
bool expression_parse(const char *text, struct expression *ret);
int expression_check(const char *text, struct error *err);

/* Returns the JSON value that the expression compares, which is the field or the condition's
 * status. */
struct span expression_operand(const struct expression *expression, struct span object);
/* True if the expression holds for the object. An invalid expression never holds. */
bool expression_holds(const char *text, struct span object);
/* Returns the first expression in `texts` that holds for the object, or NULL. */
const char *expression_first(const struct vec *texts, struct span object);

#endif
