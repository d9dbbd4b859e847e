/* Splits a streamed JSON reply into its items, and buffers at most one item at a time. */
#ifndef BATON_KUBE_INFORMER_SPLITTER_H
#define BATON_KUBE_INFORMER_SPLITTER_H

#include "base/scan.h"

enum split_shape {
    SPLIT_VALUES, /* In a watch, each top-level value is an item. */
    SPLIT_LIST,   /* In a list or a Table, each element of "items" or "rows" is an item. */
};

enum split_result {
    SPLIT_MORE, /* The input is used up. */
    SPLIT_ITEM, /* *ret is a whole item. */
    /* *ret is part of a list outside its items. Commas and blanks between items are left out. */
    SPLIT_FRAME,
    SPLIT_TOO_BIG, /* An item is larger than the limit. The next call skips that item. */
};

/* The caller sets `shape` and `limit`, and zeroes the other fields. */
struct splitter {
    enum split_shape shape;
    size_t limit;

    struct buf held; /* This buffers an item that began in an earlier piece of input. */
    struct scan_state item, frame;
    bool in_item, in_items, skipping;
    char key[8]; /* This holds the start of the last string seen at the list's top level. */
    size_t key_size;
};

/* Consumes bytes from *input up to the next result. *ret is valid until the next call. */
enum split_result splitter_next(struct splitter *splitter, struct span *input, struct span *ret);
/* True if no item or list is left open, so that the reply may end here. */
bool splitter_is_between_items(const struct splitter *splitter);
void splitter_free(struct splitter *splitter);

#endif
