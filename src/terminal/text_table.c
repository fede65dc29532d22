#include "terminal/text_table.h"

#define ELLIPSIS ".."

static size_t plain_length(const char *text)
{
    const char *at = text;
    while (*at >= ' ' && *at <= '~')
        at++;
    return (size_t)(at - text);
}

/* Returns its width. */
static size_t append_cell(buffer_t *cells, const char *text)
{
    size_t start = cells->size, plain = plain_length(text);
    if (!text[plain]) {
        buffer_append(cells, text, plain);
        return plain;
    }
    buffer_append_printable(cells, text, strlen(text));
    if (cells->failed)
        return 0;
    for (size_t at = start; at < cells->size; at++)
        if (cells->data[at] == '\t')
            cells->data[at] = ' ';
    return text_width(cells->data + start, cells->size - start);
}

void text_table_add_text(text_table_t *table, const char *text)
{
    size_t width = append_cell(&table->cells, text);
    if (!ARRAY_RESERVE(table->widths, table->width_capacity, table->column + 1)) {
        table->cells.failed = true;
        return;
    }
    /* An empty column is not a hidden one. */
    table->widths[table->column] = MAX(table->widths[table->column], MAX(width, 1));
    table->column++;
    buffer_append_char(&table->cells, '\t');
}

void text_table_add(text_table_t *table, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_table_add_text(table, text);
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

static void append_spaces(buffer_t *out, size_t count)
{
    char *room = buffer_room(out, count);
    if (room) {
        memset(room, ' ', count);
        out->size += count;
    }
}

/* Names of trials and parameters mostly differ at one end or the other. */
static void append_cut(buffer_t *out, const char *cell, size_t size, size_t width, size_t room)
{
    size_t kept = room - MIN(room, strlen(ELLIPSIS)), head = text_fit(cell, size, kept / 2);
    size_t tail_room = kept - text_width(cell, head), tail = head;
    for (size_t skipped = width - tail_room; text_width(cell + tail, size - tail) > tail_room;)
        tail = text_fit(cell, size, skipped++);
    buffer_append(out, cell, head);
    buffer_append(out, ELLIPSIS, room - kept);
    buffer_append(out, cell + tail, size - tail);
    append_spaces(out, tail_room - text_width(cell + tail, size - tail));
}

/* Returns the end of the cell. */
static const char *render_cell(const char *cell, size_t room, bool right, buffer_t *out)
{
    size_t size = plain_length(cell), width = size;
    if (cell[size] != '\t')
        width = text_width(cell, size = strcspn(cell, "\t"));
    if (width > room) {
        append_cut(out, cell, size, width, room);
    } else {
        append_spaces(out, right ? room - width : 0);
        buffer_append(out, cell, size);
        append_spaces(out, right ? 0 : room - width);
    }
    return cell + size;
}

void text_table_render(text_table_t *table, const char *indent, buffer_t *out)
{
    size_t last = strlen(table->alignment) - 1;
    const char *at = buffer_text(&table->cells);
    for (out->failed |= table->cells.failed; *at && !out->failed; at += *at == '\n') {
        buffer_append_text(out, indent);
        for (size_t column = 0; *at && *at != '\n'; column++, at++) {
            if (!table->widths[column]) {
                at += strcspn(at, "\t");
                continue;
            }
            at = render_cell(at, table->widths[column], table->alignment[MIN(column, last)] == 'r',
                             out);
            append_spaces(out, TEXT_TABLE_GAP);
        }
        while (out->size && out->data[out->size - 1] == ' ')
            out->size--;
        buffer_append_char(out, '\n');
    }
}

void text_table_free(text_table_t *table)
{
    buffer_free(&table->cells);
    free(table->widths);
}
