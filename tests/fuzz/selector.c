/* Checks that two selectors joined by a comma match exactly the labels that both selectors match.
 * The sidecar relies on this to narrow a view. */
#include "fuzz.h"

#include "kube/object/selector.h"

FUZZ(input)
{
    AUTO_FREE char *selector = next_line(&input);
    AUTO_FREE char *narrowed = format("%s,owner=blue", selector);
    bool both = labels_match(selector, input) && labels_match("owner=blue", input);
    if (span_trim(span_of(selector)).size)
        REQUIRE(labels_match(narrowed, input) == both);

    struct span name = fields_name(selector);
    if (name.data && fields_match(selector, "shop", "db"))
        REQUIRE(span_is(name, "db"));

    json_auto_t *object = strict_json(input);
    AUTO_FREE char *text = selector_text(object);
    labels_match(text, span_of("{\"a\":\"1\"}"));
}
