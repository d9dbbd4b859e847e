#include "cli/ui/table.h"

#include <locale.h>
#include <wchar.h>

#include "base/text.h"
#include "cli/ui/output.h"

#define GAP 3

/* Switches to a UTF-8 locale only for this one call. The process otherwise stays in the C locale,
 * so that numbers and names parse the same everywhere. */
static size_t character_width(struct span character)
{
    static locale_t utf8;
    if (character.size == 1)
        return 1;
    if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        return 1;
    locale_t before = uselocale(utf8);
    wchar_t wide = 0;
    mbrtowc(&wide, character.data, character.size, &(mbstate_t){ 0 });
    int width = wcwidth(wide);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static size_t measure(struct span *text, size_t limit)
{
    size_t width = 0, at = 0;
    while (at < text->size) {
        size_t end = at + 1;
        while (end < text->size && (text->data[end] & 0xC0) == 0x80)
            end++;
        size_t next = width + character_width((struct span){ text->data + at, end - at });
        if (next > limit)
            break;
        width = next;
        at = end;
    }
    text->size = at;
    return width;
}

size_t text_width(struct span text)
{
    return measure(&text, SIZE_MAX);
}

struct span text_fit(struct span text, size_t columns)
{
    measure(&text, columns);
    return text;
}

void table_cell(struct table *table, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    vec_push(table->rows.items[table->rows.count - 1], vformat_printable(template, arguments));
    va_end(arguments);
}

void table_row(struct table *table, const char *first, ...)
{
    va_list arguments;
    vec_push(&table->rows, NEW(struct vec));
    va_start(arguments, first);
    for (const char *cell = first; cell; cell = va_arg(arguments, const char *))
        table_cell(table, "%s", cell);
    va_end(arguments);
}

void table_row_if_set(struct table *table, const char *title, const char *value)
{
    if (value)
        table_row(table, title, value, NULL);
}

void table_render(const struct table *table, struct buf *out)
{
    size_t columns = 1;
    VEC_FOREACH (const struct vec *, row, &table->rows)
        columns = MAX(columns, row->count);
    AUTO_FREE size_t *widths = xcalloc(columns, sizeof *widths);
    VEC_FOREACH (const struct vec *, row, &table->rows)
        for (size_t i = 0; i < row->count; i++)
            widths[i] = MAX(widths[i], text_width(span_of(row->items[i])));
    VEC_FOREACH (const struct vec *, row, &table->rows) {
        /* Padding is written only before a cell that has text, so that no line ends in spaces. */
        size_t pending_padding = 0;
        for (size_t i = 0; i < row->count; i++) {
            const char *cell = row->items[i];
            if (*cell) {
                buf_printf(out, "%*s%s", (int)pending_padding, "", cell);
                pending_padding = 0;
            }
            pending_padding += widths[i] - text_width(span_of(cell)) + GAP;
        }
        buf_add_char(out, '\n');
    }
}

void table_print(const struct table *table)
{
    AUTO_BUF struct buf out = { 0 };
    table_render(table, &out);
    print_buf(&out);
}

void table_free(struct table *table)
{
    VEC_FOREACH (struct vec *, row, &table->rows)
        vec_free_all(row);
    vec_free_all(&table->rows);
}
