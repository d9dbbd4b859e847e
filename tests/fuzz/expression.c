/* Checks that an expression is refused with a message or parsed, that "!=" gives the opposite of
 * "=", and that health rules accept any object. The first line is the expression, and the rest is
 * the object. */
#include "fuzz.h"

#include "kube/object/expression.h"
#include "kube/object/health.h"

FUZZ(input)
{
    AUTO_FREE char *text = next_line(&input);
    struct expression parsed;
    struct error err = { 0 };
    if (expression_check(text, &err) < 0) {
        REQUIRE(*err.message);
        return;
    }
    REQUIRE(expression_parse(text, &parsed));
    bool holds = expression_holds(text, input);

    AUTO_FREE char *value = text_of(parsed.value);
    AUTO_FREE char *opposite =
        format("%s%s%s", parsed.subject, parsed.negated ? "==" : "!=", value);
    struct expression other;
    if (expression_parse(opposite, &other) && same(other.subject, parsed.subject) &&
        span_is(other.value, value))
        REQUIRE(expression_holds(opposite, input) != holds);

    AUTO(health_rules_free) struct health_rules rules = { 0 };
    vec_push(&rules.healthy, text);
    struct health_report report = health_by_rules(input, &rules);
    REQUIRE(report.health == HEALTH_HEALTHY ? holds : *report.why != '\0');
}
