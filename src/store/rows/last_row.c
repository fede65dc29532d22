#include "store/rows/last_row.h"

#include "formats/row.h"
#include "store/file_names.h"

enum {
    BLOCK_BYTES = 4096
};

/* Moves *offset back to just after the newline before it, or to 0. */
static train_status_t back_to_line_start(file_t *file, uint64_t *offset)
{
    char block[BLOCK_BYTES];
    for (const char *newline = NULL; *offset && !newline;) {
        size_t wanted = (size_t)MIN(*offset, sizeof block), got;
        *offset -= wanted;
        TRY(file_read_at(file, *offset, block, wanted, &got));
        if ((newline = memrchr(block, '\n', got)))
            *offset += (uint64_t)(newline + 1 - block);
    }
    return TRAIN_OK;
}

static train_status_t read_last_head(file_t *file, row_head_t *head)
{
    char text[BLOCK_BYTES];
    uint64_t end;
    size_t got;
    TRY(file_size(file, &end));
    TRY(back_to_line_start(file, &end));
    uint64_t start = end -= end > 0;
    TRY(back_to_line_start(file, &start));
    TRY(file_read_at(file, start, text, (size_t)MIN(end - start, sizeof text), &got));
    return row_parse_head(head, text, got);
}

void attempt_complete_times(attempt_record_t *attempt, const char *trial_dir)
{
    attempt_times_t *times = attempt->times;
    row_head_t head = {0};
    file_t file;
    if (!times
        || file_open(&file, path_join(trial_dir, RESULTS_FILE).text, O_RDONLY | O_NONBLOCK)
               != TRAIN_OK
        || file_close(&file, read_last_head(&file, &head)) != TRAIN_OK)
        return;
    double until = fmin((double)head.timestamp_ms / 1000, fmin(attempt->ended, clock_unix()));
    times->training = fmax(times->training, seconds_rounded(until - attempt->started
                                                            - times->starting - times->saving));
}
