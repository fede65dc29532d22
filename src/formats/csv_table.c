#include "formats/csv_table.h"

void csv_append_text(buffer_t *out, const char *text)
{
    /* Spreadsheets may trim spaces before they look, and some locales split cells at ";". */
    char first = text[strspn(text, " ")];
    bool quoted = strpbrk(text, ",;\"\t\r\n") != NULL;
    if (quoted)
        buffer_append_char(out, '"');
    if (first && strchr("=+-@'\t\r", first))
        buffer_append_char(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            buffer_append_char(out, '"');
        buffer_append_char(out, *text);
    }
    if (quoted)
        buffer_append_char(out, '"');
}

bool csv_table_has_room(const csv_table_t *table, const row_t *row)
{
    return table->count < CSV_ASSURED_COLUMNS || table->count < CSV_COLUMNS_PER_VALUE * row->count;
}

bool csv_table_has_column(const csv_table_t *table, const name_t *name)
{
    return name->id < table->id_capacity && table->has_column[name->id];
}

bool csv_table_add_column(csv_table_t *table, const name_t *name)
{
    if (!ARRAY_RESERVE(table->has_column, table->id_capacity, (size_t)name->id + 1))
        return false;
    if (table->has_column[name->id])
        return true;
    if (!ARRAY_RESERVE(table->columns, table->capacity, table->count + 1))
        return false;
    table->columns[table->count++] = name;
    table->has_column[name->id] = true;
    return true;
}

void csv_table_append_header(const csv_table_t *table, buffer_t *out)
{
    buffer_append_text(out, "step,timestamp,time_total_s,training_iteration");
    for (size_t i = 0; i < table->count; i++) {
        buffer_append_char(out, ',');
        csv_append_text(out, table->columns[i]->text);
    }
    buffer_append_char(out, '\n');
}

void csv_table_append_row(const csv_table_t *table, const row_t *row, buffer_t *out)
{
    char *room = buffer_room(out, table->count + (row->count + 5) * NUMBER_ROOM);
    if (!room)
        return;
    char *end = number_format_int(room, row->head.step);
    *end++ = ',';
    end = number_format_thousandths(end, row->head.timestamp_ms);
    *end++ = ',';
    end = number_format_thousandths(end, row->head.time_total_ms);
    *end++ = ',';
    end = number_format_int(end, row->head.iteration);
    for (size_t i = 0; i < table->count; i++) {
        const row_value_t *value = row_find(row, table->columns[i]);
        *end++ = ',';
        if (value && value->digits && value->digit_count < NUMBER_ROOM)
            end = mempcpy(end, value->digits, value->digit_count);
        else if (value)
            end = number_format(end, value->value);
    }
    *end++ = '\n';
    out->size += (size_t)(end - room);
}

void csv_table_free(csv_table_t *table)
{
    free(table->columns);
    free(table->has_column);
    *table = (csv_table_t){0};
}
