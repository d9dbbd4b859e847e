/* Checks that the splitter finds the same items however a reply is cut into pieces, and that
 * jansson finds those items too. */
#include "fuzz.h"

#include "kube/informer/splitter.h"

#define LIMIT 64

/* Adds all results to `trace`, and the items to the array `items`. */
static void split(enum split_shape shape, struct span text, size_t step, struct buf *trace,
                  json_t *items)
{
    AUTO(splitter_free) struct splitter splitter = { .shape = shape, .limit = LIMIT };
    for (size_t at = 0; at < text.size; at += step) {
        struct span piece = { text.data + at, MIN(step, text.size - at) }, part;
        for (enum split_result result; (result = splitter_next(&splitter, &piece, &part));) {
            REQUIRE(result != SPLIT_ITEM || part.size <= LIMIT);
            if (result != SPLIT_FRAME)
                buf_add_char(trace, (char)result);
            if (result != SPLIT_TOO_BIG)
                buf_add_span(trace, part);
            if (result == SPLIT_ITEM)
                json_array_append_new(items, strict_json(part));
        }
        REQUIRE(!piece.size && splitter.held.size <= LIMIT);
    }
    buf_add_char(trace, splitter_is_between_items(&splitter) ? '.' : '?');
}

/* True if the list looks like one from the API server: its keys have no escapes, and its items are
 * objects. */
static bool is_plain_list(struct span text, const json_t *list)
{
    size_t index;
    const json_t *item, *items = json_object_get(list, "items");
    json_array_foreach (items, index, item)
        if (!json_is_object(item))
            return false;
    return json_is_array(items) && !json_object_get(list, "rows") && text.size <= LIMIT &&
           !span_contains(text, "\\u");
}

FUZZ(input)
{
    json_auto_t *list = strict_json(input);
    for (enum split_shape shape = SPLIT_VALUES; shape <= SPLIT_LIST; shape++) {
        AUTO_BUF struct buf whole = { 0 };
        json_auto_t *items = json_array();
        split(shape, input, input.size, &whole, items);
        if (shape == SPLIT_LIST && is_plain_list(input, list))
            REQUIRE(json_equal(items, json_object_get(list, "items")));
        for (size_t step = 1; step < 50; step *= 7) {
            AUTO_BUF struct buf cut = { 0 };
            split(shape, input, step, &cut, NULL);
            REQUIRE(cut.size == whole.size && memcmp(cut.data, whole.data, cut.size) == 0);
        }
    }
}
