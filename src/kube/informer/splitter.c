#include "kube/informer/splitter.h"

static struct span consume(struct span *input, const char *end)
{
    struct span front = span_between(input->data, end);
    *input = span_between(end, span_end(*input));
    return front;
}

static enum split_result read_item(struct splitter *splitter, struct span *input, struct span *ret)
{
    const char *end = scan_resume(&splitter->item, *input);
    struct span piece = consume(input, end ? end : span_end(*input));
    splitter->in_item = !end;
    if (end && !splitter->held.size && piece.size <= splitter->limit) {
        *ret = piece;
        return SPLIT_ITEM;
    }
    if (!buf_add_within(&splitter->held, piece.data, piece.size, splitter->limit)) {
        buf_free(&splitter->held);
        splitter->skipping = !end;
        return SPLIT_TOO_BIG;
    }
    *ret = buf_span(&splitter->held);
    return end ? SPLIT_ITEM : SPLIT_MORE;
}

/* Scans one byte outside the items. Returns true if the byte opens the array of items. */
static bool opens_items(struct splitter *splitter, const char *at)
{
    struct scan_state *frame = &splitter->frame;
    bool was_in_string = frame->in_string;
    if (!was_in_string && frame->depth == 1 && *at == '[') {
        struct span key = { splitter->key, splitter->key_size };
        if (span_is(key, "items") || span_is(key, "rows")) {
            frame->depth++;
            return true;
        }
    }
    scan_resume(frame, (struct span){ at, 1 });
    if (frame->in_string && !was_in_string)
        splitter->key_size = 0;
    else if (frame->in_string && splitter->key_size < sizeof splitter->key)
        splitter->key[splitter->key_size++] = *at;
    return false;
}

enum split_result splitter_next(struct splitter *splitter, struct span *input, struct span *ret)
{
    if (splitter->skipping) {
        const char *end = scan_resume(&splitter->item, *input);
        consume(input, end ? end : span_end(*input));
        splitter->skipping = splitter->in_item = !end;
    }
    if (!splitter->in_item)
        buf_free(&splitter->held);
    bool between_items = splitter->shape == SPLIT_VALUES || splitter->in_items;
    while (input->size && between_items && !splitter->in_item) {
        if (*input->data == '{')
            splitter->in_item = true;
        else if (*input->data == ']' && splitter->in_items)
            between_items = splitter->in_items = false;
        else
            consume(input, input->data + 1);
    }
    if (!input->size)
        return SPLIT_MORE;
    if (splitter->in_item)
        return read_item(splitter, input, ret);

    const char *at = input->data;
    while (at < span_end(*input) && !splitter->in_items)
        splitter->in_items = opens_items(splitter, at++);
    *ret = consume(input, at);
    return SPLIT_FRAME;
}

bool splitter_is_between_items(const struct splitter *splitter)
{
    return !splitter->in_item && !splitter->frame.depth;
}

void splitter_free(struct splitter *splitter)
{
    buf_free(&splitter->held);
}
