#include "store/rows/line_reader.h"

/* A row of 100,000 names of 255 quotes, with their spread, stays under the limit. */
enum {
    READ_BYTES = 128 << 10,
    MAX_LINE_BYTES = 256 << 20
};

static train_status_t read_more(line_reader_t *lines, size_t *got)
{
    buffer_t *window = &lines->window;
    buffer_drop_front(window, lines->used);
    lines->used = 0;
    if (window->size > MAX_LINE_BYTES)
        return FAIL(TRAIN_ERR_FORMAT, "%s has a line of over 256 MiB", lines->file->path);
    uint64_t offset = lines->next + window->size;
    size_t wanted = (size_t)MIN(lines->end - MIN(offset, lines->end), READ_BYTES);
    char *room = buffer_room(window, wanted);
    if (!room)
        return FAIL_MEMORY();
    TRY(file_read_at(lines->file, offset, room, wanted, got));
    window->size += *got;
    return TRAIN_OK;
}

train_status_t line_reader_next(line_reader_t *lines, line_t *line)
{
    *line = (line_t){.offset = lines->next};
    for (size_t searched = 0, got = 1; got;) {
        size_t held = lines->window.size - lines->used;
        if (held > searched) {
            const char *start = lines->window.data + lines->used;
            const char *newline = memchr(start + searched, '\n', held - searched);
            if (newline) {
                line->text = start;
                line->size = (size_t)(newline - start);
                lines->used += line->size + 1;
                lines->next += line->size + 1;
                return TRAIN_OK;
            }
        }
        searched = held;
        TRY(read_more(lines, &got));
    }
    /* A writer may take a partial line back, so it is read afresh next time. */
    line_reader_seek(lines, lines->next);
    return TRAIN_OK;
}

void line_reader_seek(line_reader_t *lines, uint64_t offset)
{
    lines->next = offset;
    lines->used = 0;
    buffer_clear(&lines->window);
}

void line_reader_free(line_reader_t *lines)
{
    buffer_free(&lines->window);
}

train_status_t line_index_add(line_index_t *index, int64_t step, line_t line)
{
    if (!ARRAY_RESERVE(index->all, index->capacity, index->count + 1))
        return FAIL_MEMORY();
    index->all[index->count++] = (indexed_line_t){step, line.offset, line.size};
    return TRAIN_OK;
}

static int compare_lines(const void *left, const void *right)
{
    const indexed_line_t *a = left, *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

void line_index_sort(line_index_t *index)
{
    ARRAY_SORT(index->all, index->count, compare_lines);
}

const indexed_line_t *line_index_peek(const line_index_t *index)
{
    return index->taken < index->count ? &index->all[index->taken] : NULL;
}

train_status_t line_index_take(line_index_t *index, file_t *file, buffer_t *text, line_t *line)
{
    const indexed_line_t *next = &index->all[index->taken++];
    char *room = buffer_room(text, next->size);
    *line = (line_t){room, 0, next->offset};
    return room ? file_read_at(file, next->offset, room, next->size, &line->size) : FAIL_MEMORY();
}
