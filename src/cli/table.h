/* Aligned columns, as kubectl prints them. Zero-initialised is empty. */
#ifndef BATON_CLI_TABLE_H
#define BATON_CLI_TABLE_H

#include "base/buf.h"
#include "base/vec.h"

struct table {
    struct vec rows; /* each a vec of strings */
};

#define AUTO_TABLE AUTO(table_free)

/* Begins a row, with these cells and then NULL. Cells are made printable. */
void table_row(struct table *table, const char *first, ...) __attribute__((sentinel));
/* Adds a cell to the last row. */
void table_cell(struct table *table, const char *template, ...) PRINTF(2, 3);
void table_render(const struct table *table, struct buf *out);
void table_print(const struct table *table);
void table_free(struct table *table);

/* The columns that printable text takes on a terminal. */
size_t text_width(struct span text);
/* As much of the start of printable text as fits. */
struct span text_fit(struct span text, size_t columns);

#endif
