#include "store/rows/rewind.h"

#include "store/file_names.h"
#include "store/rows/line_reader.h"

enum {
    COPY_BYTES = 256 << 10
};

typedef struct rewind {
    const char *directory;
    const char *name;
    int64_t next_step;
    file_t results;
    line_reader_t lines;
    names_t *names;
    row_t row;
    uint64_t first_moved; /* an offset; UINT64_MAX if nothing moves */
    uint64_t moved, damaged;
    bool interleaved; /* a line that stays follows one that moves */
} rewind_t;

/* A file that is written through a buffer. */
typedef struct sink {
    file_t file;
    buffer_t pending;
} sink_t;

json_t *results_tail_to_json(const results_tail_t *tail)
{
    return json_pack(
        "{s{sI sI} sI sI sI sI}", "summaries", "size", (json_int_t)tail->summaries_size,
        "last_step", (json_int_t)(tail->summaries_size ? tail->summaries_step : -1), "size",
        (json_int_t)tail->size, "last_step", (json_int_t)tail->last.at_step, "iteration",
        (json_int_t)tail->last.iteration, "time_total_ms", (json_int_t)tail->last.time_total_ms);
}

static bool ends_line_at(file_t *file, uint64_t offset)
{
    char last = '\n';
    size_t got = 1;
    return !offset
           || (file_read_at(file, offset - 1, &last, 1, &got) == TRAIN_OK && got && last == '\n');
}

/* After an edit, an offset that was recorded may still fall between two lines, but later ones. */
static bool follows_earlier_step(rewind_t *rewind, uint64_t offset)
{
    char block[4096];
    size_t got;
    uint64_t start = offset - 1;
    for (const char *newline = NULL; start && !newline;) {
        size_t wanted = (size_t)MIN(start, sizeof block);
        start -= wanted;
        if (file_read_at(&rewind->results, start, block, wanted, &got) != TRAIN_OK)
            return false;
        if ((newline = memrchr(block, '\n', got)))
            start += (uint64_t)(newline + 1 - block);
    }
    line_t line;
    row_head_t head;
    rewind->lines.end = offset;
    line_reader_seek(&rewind->lines, start);
    return line_reader_next(&rewind->lines, &line) == TRAIN_OK && line.text
           && row_parse_head(&head, line.text, line.size) == TRAIN_OK
           && head.at_step < rewind->next_step;
}

static bool trust_known_tail(rewind_t *rewind, const json_t *known, results_tail_t *tail)
{
    int64_t size = json_get_int(known, "size", -1),
            last_step = json_get_int(known, "last_step", -1);
    *tail = (results_tail_t){.last.at_step = -1};
    if (size < 0 || last_step >= rewind->next_step
        || !ends_line_at(&rewind->results, (uint64_t)size)
        || (size && !follows_earlier_step(rewind, (uint64_t)size)))
        return false;
    tail->size = (uint64_t)size;
    tail->last.at_step = last_step;
    tail->last.iteration = json_get_int(known, "iteration", 0);
    tail->last.time_total_ms = json_get_int(known, "time_total_ms", 0);
    return true;
}

static train_status_t check_whole(rewind_t *rewind, line_t line)
{
    if (text_equals(rewind->name, RESULTS_FILE))
        return row_parse(&rewind->row, line.text, line.size, rewind->names, 1);
    json_auto_t *parsed = NULL;
    return json_read(line.text, line.size, JSON_DECODE_INT_AS_REAL, NULL, &parsed);
}

/* Leaves the line's head in rewind->row. TRAIN_ERR_FORMAT if it is damaged. */
static train_status_t examine(rewind_t *rewind, line_t line, bool *stays)
{
    *stays = false;
    TRY(row_parse_head(&rewind->row.head, line.text, line.size));
    if (rewind->row.head.at_step >= rewind->next_step)
        return TRAIN_OK;
    TRY(check_whole(rewind, line));
    *stays = true;
    return TRAIN_OK;
}

/* Ends a torn last line, so that it is judged like any other: it may lack only the newline. */
static train_status_t close_last_line(rewind_t *rewind)
{
    TRY(file_size(&rewind->results, &rewind->lines.end));
    if (ends_line_at(&rewind->results, rewind->lines.end))
        return TRAIN_OK;
    rewind->lines.end++;
    return file_write(&rewind->results, "\n", 1);
}

static train_status_t survey(rewind_t *rewind, results_tail_t *tail)
{
    line_reader_seek(&rewind->lines, tail->size);
    for (;;) {
        line_t line;
        bool stays;
        TRY(line_reader_next(&rewind->lines, &line));
        if (!line.text)
            return TRAIN_OK;
        train_status_t status = examine(rewind, line, &stays);
        if (status != TRAIN_OK && status != TRAIN_ERR_FORMAT)
            return status;
        if (!stays) {
            rewind->first_moved = MIN(rewind->first_moved, line.offset);
            ++*(status == TRAIN_OK ? &rewind->moved : &rewind->damaged);
            continue;
        }
        rewind->interleaved |= rewind->first_moved != UINT64_MAX;
        tail->size += line.size + 1;
        if (!rewind->row.head.late && rewind->row.head.at_step >= tail->last.at_step)
            tail->last = rewind->row.head;
    }
}

static train_status_t sink_drain(sink_t *sink, size_t threshold)
{
    if (sink->pending.failed)
        return FAIL_MEMORY();
    if (sink->pending.size < threshold)
        return TRAIN_OK;
    TRY(file_write(&sink->file, sink->pending.data, sink->pending.size));
    buffer_clear(&sink->pending);
    return TRAIN_OK;
}

static train_status_t sink_close(sink_t *sink, train_status_t status)
{
    if (status == TRAIN_OK && file_is_open(&sink->file)
        && (status = sink_drain(sink, 0)) == TRAIN_OK)
        status = file_sync(&sink->file);
    buffer_free(&sink->pending);
    return file_close(&sink->file, status);
}

/* A damaged line is kept as a string, so that the side file stays valid JSON. */
static void append_moved(buffer_t *out, line_t line, bool damaged)
{
    if (damaged) {
        buffer_append_text(out, "{\"damaged\":");
        buffer_append_json_string(out, line.text, line.size);
        buffer_append_text(out, "}\n");
    } else {
        buffer_append(out, line.text, line.size + 1);
    }
}

static train_status_t sort_lines(rewind_t *rewind, sink_t *side, sink_t *kept)
{
    line_reader_seek(&rewind->lines, rewind->interleaved ? 0 : rewind->first_moved);
    for (;;) {
        line_t line;
        TRY(line_reader_next(&rewind->lines, &line));
        if (!line.text)
            return TRAIN_OK;
        bool stays = line.offset < rewind->first_moved;
        train_status_t status = stays ? TRAIN_OK : examine(rewind, line, &stays);
        if (status == TRAIN_OK && !stays && line.offset + line.size + 1 == rewind->lines.end)
            status = check_whole(rewind, line); /* it may be torn */
        if (status != TRAIN_OK && status != TRAIN_ERR_FORMAT)
            return status;
        append_moved(stays ? &kept->pending : &side->pending, line, status != TRAIN_OK);
        TRY(sink_drain(stays ? kept : side, COPY_BYTES));
    }
}

static train_status_t open_side_file(const char *directory, sink_t *side)
{
    uint64_t size;
    TRY(file_open(&side->file, path_join(directory, SUPERSEDED_FILE).text,
                  O_RDWR | O_CREAT | O_APPEND));
    TRY(file_size(&side->file, &size));
    if (!ends_line_at(&side->file, size))
        buffer_append_char(&side->pending, '\n');
    return TRAIN_OK;
}

/* The side file is durable before result.json changes, so a kill can only duplicate lines there. */
static train_status_t move_lines(rewind_t *rewind)
{
    sink_t side = {0}, kept = {0};
    path_t draft = path_join(rewind->directory, SCRATCH_PREFIX "lines");
    train_status_t status = open_side_file(rewind->directory, &side);
    if (status == TRAIN_OK && rewind->interleaved)
        status = file_open(&kept.file, draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    if (status == TRAIN_OK)
        status = sort_lines(rewind, &side, &kept);
    TRY(sink_close(&kept, sink_close(&side, status)));
    if (rewind->interleaved)
        return path_rename(draft.text, rewind->results.path);
    return file_truncate(&rewind->results, rewind->first_moved);
}

static train_status_t rewind_file(rewind_t *rewind, const json_t *known, results_tail_t *tail,
                                  bool *unchanged)
{
    bool trusted = trust_known_tail(rewind, known, tail);
    uint64_t known_size = tail->size;
    TRY(close_last_line(rewind));
    TRY(survey(rewind, tail));
    *unchanged = trusted && tail->size == known_size;
    if (rewind->first_moved == UINT64_MAX)
        return TRAIN_OK;
    TRY(move_lines(rewind));
    if (rewind->moved)
        say("moved %" PRIu64 " line%s of %s, from step %" PRId64 " on, to " SUPERSEDED_FILE,
            rewind->moved, rewind->moved == 1 ? "" : "s", rewind->name, rewind->next_step);
    if (rewind->damaged)
        say("moved %" PRIu64 " torn or damaged line%s of %s to " SUPERSEDED_FILE, rewind->damaged,
            rewind->damaged == 1 ? "" : "s", rewind->name);
    return TRAIN_OK;
}

static train_status_t rewind_named(const char *directory, const char *name, int64_t next_step,
                                   const json_t *known, results_tail_t *tail, bool *unchanged)
{
    rewind_t rewind = {.directory = directory,
                       .name = name,
                       .next_step = next_step,
                       .names = names_create(),
                       .first_moved = UINT64_MAX};
    rewind.lines.file = &rewind.results;
    train_status_t status = rewind.names ? TRAIN_OK : FAIL_MEMORY();
    if (status == TRAIN_OK)
        status = file_open(&rewind.results, path_join(directory, name).text,
                           O_RDWR | O_CREAT | O_APPEND);
    if (status == TRAIN_OK)
        status = rewind_file(&rewind, known, tail, unchanged);
    line_reader_free(&rewind.lines);
    row_free(&rewind.row);
    names_destroy(rewind.names);
    return file_close(&rewind.results, status);
}

train_status_t results_rewind(const char *directory, int64_t next_step, const json_t *known,
                              results_tail_t *tail, bool *unchanged)
{
    TRY(rewind_named(directory, RESULTS_FILE, next_step, known, tail, unchanged));
    const json_t *known_summaries = json_object_get(known, "summaries");
    results_tail_t summaries = {0};
    bool summaries_unchanged = !json_get_int(known_summaries, "size", 0);
    if (path_exists(path_join(directory, SUMMARIES_FILE).text))
        TRY(rewind_named(directory, SUMMARIES_FILE, next_step, known_summaries, &summaries,
                         &summaries_unchanged));
    tail->summaries_size = summaries.size;
    tail->summaries_step = summaries.last.at_step;
    *unchanged = *unchanged && summaries_unchanged;
    return TRAIN_OK;
}

train_status_t lines_mend(const char *path, uint64_t *size)
{
    results_tail_t tail = {0};
    bool unchanged;
    TRY(rewind_named(path_parent(path).text, path_base_name(path), INT64_MAX, NULL, &tail,
                     &unchanged));
    *size = tail.size;
    return TRAIN_OK;
}
