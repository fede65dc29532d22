/* Columns of text for a terminal. Control characters in a cell are made visible. */
#pragma once

#include "base/base.h"

enum {
    TEXT_TABLE_GAP = 2 /* between columns */
};

typedef struct text_table {
    const char *alignment; /* 'l' or 'r' for each column; the last goes for any more */
    buffer_t cells;        /* each ends with a tab, and each row with a newline */
    /* Of each column's widest cell. A caller may lower one before rendering: cells then lose their
     * middles, and 0 hides the column. */
    size_t *widths, width_capacity;
    size_t column;
} text_table_t;

/* `headings` has a "|" after each. The caller may add more, and ends their row. */
text_table_t text_table_start(const char *alignment, const char *headings);
void text_table_add(text_table_t *table, const char *format, ...) PRINTF_LIKE(2);
void text_table_add_text(text_table_t *table, const char *text);
void text_table_end_row(text_table_t *table);
void text_table_render(text_table_t *table, const char *indent, buffer_t *out);
void text_table_free(text_table_t *table);
#define text_table_auto_t AUTO(text_table_free) text_table_t
