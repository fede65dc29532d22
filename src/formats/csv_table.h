/* Rows as a wide CSV table: the row's own keys, then a column for each name. */
#pragma once

#include "formats/row.h"

/* Start it zeroed. */
typedef struct csv_table {
    const name_t **columns;
    size_t count, capacity;
    bool *has_column; /* by id */
    size_t id_capacity;
} csv_table_t;

/* A table takes rows times columns, so names that keep coming cannot all have one. It may always
 * grow to the first number, and beyond that to a multiple of the values in one row. */
enum {
    CSV_ASSURED_COLUMNS = 2000,
    CSV_COLUMNS_PER_VALUE = 16
};
bool csv_table_has_room(const csv_table_t *table, const row_t *row);
bool csv_table_has_column(const csv_table_t *table, const name_t *name);
/* Does nothing for a name that has a column. False if memory ran out. */
bool csv_table_add_column(csv_table_t *table, const name_t *name);
void csv_table_append_header(const csv_table_t *table, buffer_t *out);
/* Values that have no column are left out. */
void csv_table_append_row(const csv_table_t *table, const row_t *row, buffer_t *out);
void csv_table_free(csv_table_t *table);

/* Text cells of a CSV file. */

/* Quotes where needed. Text that a spreadsheet would run as a formula gets a leading apostrophe;
 * so does text that starts with one, so that a reader can always strip the first. */
void csv_append_text(buffer_t *out, const char *text);
