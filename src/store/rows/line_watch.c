#include "store/rows/line_watch.h"

#include "store/file_names.h"
#include "store/rows/line_reader.h"
#include "store/rows/rewind.h"

/* It may hold someone's edits, so it is kept. *kept is left empty if there is nothing there. */
static train_status_t set_newcomer_aside(const char *path, path_t *kept)
{
    if (!path_exists(path) && !path_is_link(path))
        return TRAIN_OK;
    int number = 0;
    do
        *kept = path_format("%s.replaced-%d", path, ++number);
    while (path_exists(kept->text) || path_is_link(kept->text));
    return path_rename(path, kept->text);
}

static train_status_t put_back(line_watch_t *watch)
{
    line_writer_t *lines = watch->lines;
    path_t kept = {""};
    file_t restored;
    TRY(set_newcomer_aside(lines->path.text, &kept));
    train_status_t status = file_copy_to(&lines->file, lines->path.text);
    /* NFS keeps nothing of a file that another host has removed. */
    if (status == TRAIN_ERR_IO && errno == ESTALE) {
        watch->needs_recount = true;
        return *kept.text ? path_rename(kept.text, lines->path.text) : TRAIN_OK;
    }
    TRY(status);
    TRY(file_open(&restored, lines->path.text, O_RDWR | O_APPEND));
    restored.size = lines->file.size;
    file_close(&lines->file, TRAIN_ERR_IO);
    lines->file = restored;
    path_sync(path_parent(lines->path.text).text);
    say("%s was %s while the job wrote it, and has been put back%s%s", lines->path.text,
        *kept.text ? "replaced" : "renamed or deleted",
        *kept.text ? ". What stood in its place is now " : "", path_base_name(kept.text));
    return TRAIN_OK;
}

typedef struct tally {
    line_reader_t reader;
    names_t *names;
    row_t row;
    uint64_t own_values, earlier_steps;
} tally_t;

static void tally_free(tally_t *tally)
{
    line_reader_free(&tally->reader);
    row_free(&tally->row);
    names_destroy(tally->names);
}

static train_status_t count_values(const line_watch_t *watch, line_t line, tally_t *tally)
{
    if (!text_equals(path_base_name(watch->lines->path.text), RESULTS_FILE)) {
        tally->own_values++;
        return TRAIN_OK;
    }
    TRY(row_parse(&tally->row, line.text, line.size, tally->names, watch->world_size));
    for (size_t i = 0; i < tally->row.count; i++)
        if (!text_starts_with(tally->row.values[i].name->text, SYSTEM_PREFIX))
            tally->own_values += (uint64_t)tally->row.values[i].ranks;
    return TRAIN_OK;
}

static train_status_t count_lines(const line_watch_t *watch, tally_t *tally)
{
    for (int64_t latest_step = -1;;) {
        line_t line;
        row_head_t head;
        TRY(line_reader_next(&tally->reader, &line));
        if (!line.text)
            return TRAIN_OK;
        if (row_parse_head(&head, line.text, line.size) != TRAIN_OK)
            continue;
        if (head.at_step >= watch->first_step
            && count_values(watch, line, tally) == TRAIN_ERR_MEMORY)
            return TRAIN_ERR_MEMORY;
        tally->earlier_steps += head.at_step < watch->first_step && head.at_step > latest_step;
        latest_step = MAX(latest_step, head.at_step);
    }
}

static uint64_t shortfall(uint64_t expected, uint64_t found)
{
    return expected - MIN(expected, found);
}

static train_status_t take_as_it_is(line_watch_t *watch)
{
    line_writer_t *lines = watch->lines;
    file_close(&lines->file, TRAIN_ERR_IO);
    lines->torn = false;
    TRY(lines_mend(lines->path.text, &lines->size));
    TRY(line_writer_open(lines));

    AUTO(tally_free) tally_t tally = {{&lines->file, .end = lines->size}, .names = names_create()};
    TRY(tally.names ? count_lines(watch, &tally) : FAIL_MEMORY());
    watch->lost_values = shortfall(lines->written_values, tally.own_values)
                         + shortfall(watch->earlier_steps, tally.earlier_steps);
    watch->needs_recount = false;
    if (watch->lost_values)
        say("%s was changed while the job wrote it. At least %" PRIu64
            " values are gone from it, and are counted as dropped",
            lines->path.text, watch->lost_values);
    else
        say("%s was changed while the job wrote it; the change is kept", lines->path.text);
    return TRAIN_OK;
}

train_status_t line_watch_check(line_watch_t *watch, bool *edited)
{
    file_t *file = &watch->lines->file;
    file_change_t change =
        file_is_open(file) && !watch->needs_recount ? file_find_change(file) : FILE_UNCHANGED;
    if (change == FILE_DISPLACED) {
        TRY(put_back(watch));
        change = file_find_change(file);
    }
    if (!(watch->needs_recount |= change == FILE_RESIZED))
        return TRAIN_OK;
    *edited = true;
    return take_as_it_is(watch);
}

void line_watch_give_up(line_watch_t *watch)
{
    const line_writer_t *lines = watch->lines;
    if (watch->needs_recount
        || (file_is_open(&lines->file) && file_find_change(&lines->file) != FILE_UNCHANGED))
        watch->lost_values = lines->written_values + watch->earlier_steps;
}
