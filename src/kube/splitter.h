/* Cuts a streamed JSON reply into its items, holding no more than one of them at a time. */
#ifndef BATON_KUBE_SPLITTER_H
#define BATON_KUBE_SPLITTER_H

#include "base/scan.h"

enum split_shape {
    SPLIT_VALUES, /* a watch: each top-level value is an item */
    SPLIT_LIST,   /* a list or a Table: each element of "items" or "rows" is one */
};

enum split_result {
    SPLIT_MORE,    /* the input is used up */
    SPLIT_ITEM,    /* a whole item */
    SPLIT_FRAME,   /* a list's bytes outside its items, less the commas and blanks between them */
    SPLIT_TOO_BIG, /* an item is over the ceiling; to go on skips it */
};

/* Set `shape` and `ceiling`, and zero the rest. */
struct splitter {
    enum split_shape shape;
    size_t ceiling;

    struct buf held; /* an item that began in an earlier piece */
    struct scan_state item, frame;
    bool in_item, in_items, skipping;
    char key[8]; /* the start of the last string at the list's top level */
    size_t key_size;
};

/* Consumes from *input. *ret is valid until the next call. */
enum split_result splitter_next(struct splitter *splitter, struct span *input, struct span *ret);
/* Whether the reply may end here. */
bool splitter_at_rest(const struct splitter *splitter);
void splitter_free(struct splitter *splitter);

#endif
