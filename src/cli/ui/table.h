/* Tables with aligned columns, as kubectl prints them. A zeroed struct table is an empty table. */
#ifndef BATON_CLI_UI_TABLE_H
#define BATON_CLI_UI_TABLE_H

#include "base/buf.h"
#include "base/vec.h"

struct table {
    struct vec rows; /* each row is a vec of strings */
};

#define AUTO_TABLE AUTO(table_free)

/* Begins a row with these cells, whose list ends with NULL. Control characters are escaped. */
void table_row(struct table *table, const char *first, ...) __attribute__((sentinel));
/* Adds the row "TITLE VALUE", unless `value` is NULL. */
void table_row_if_set(struct table *table, const char *title, const char *value);
/* Adds a cell to the last row. */
void table_cell(struct table *table, const char *template, ...) PRINTF(2, 3);
void table_render(const struct table *table, struct buf *out);
void table_print(const struct table *table);
void table_free(struct table *table);

/* Returns how many terminal columns the printable text takes. */
size_t text_width(struct span text);
/* Returns the longest start of the printable text that fits in `columns`. */
struct span text_fit(struct span text, size_t columns);

#endif
