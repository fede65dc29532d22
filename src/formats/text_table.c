#include "formats/text_table.h"

void text_table_add(text_table_t *table, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    size_t start = table->cells.size;
    buffer_append_printable(&table->cells, text, strlen(text));
    if (table->cells.failed
        || !ARRAY_RESERVE(table->widths, table->width_capacity, table->column + 1)) {
        table->cells.failed = true;
        return;
    }
    size_t width = text_width(table->cells.data + start, table->cells.size - start);
    table->widths[table->column] = MAX(table->widths[table->column], width);
    table->column++;
    buffer_append_char(&table->cells, '\t');
}

text_table_t text_table_start(const char *alignment, const char *headings)
{
    text_table_t table = {.alignment = alignment};
    for (const char *end; (end = strchr(headings, '|')); headings = end + 1)
        text_table_add(&table, "%.*s", (int)(end - headings), headings);
    return table;
}

void text_table_end_row(text_table_t *table)
{
    buffer_append_char(&table->cells, '\n');
    table->column = 0;
}

void text_table_render(text_table_t *table, const char *indent, buffer_t *out)
{
    size_t column = 0, last = strlen(table->alignment) - 1;
    const char *cell = buffer_text(&table->cells);
    out->failed |= table->cells.failed;
    while (*cell && !out->failed) {
        if (*cell == '\n') {
            while (out->size && out->data[out->size - 1] == ' ')
                out->size--;
            buffer_append_char(out, *cell++);
            column = 0;
            continue;
        }
        size_t size = strcspn(cell, "\t");
        int padding = (int)(table->widths[column] - text_width(cell, size));
        bool right = table->alignment[MIN(column, last)] == 'r';
        buffer_printf(out, "%s%*s%.*s%*s", column ? "  " : indent, right ? padding : 0, "",
                      (int)size, cell, right ? 0 : padding, "");
        cell += size + 1;
        column++;
    }
}

void text_table_free(text_table_t *table)
{
    buffer_free(&table->cells);
    free(table->widths);
}
