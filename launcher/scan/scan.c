#include "scan/scan.h"

#include "tools/memory.h"
#include "ui/terminal.h"

/* A pattern is doubted after many lines with numbers that no pattern took, or a few and a while. */
#define DOUBT_AFTER_S 10.0
enum {
    MANY_MISSED_LINES = 200,
    FEW_MISSED_LINES = 3
};

/* Of one pattern on one rank. */
typedef struct count {
    int64_t printed, offset; /* the latest step as it was printed, and what is added to that */
    int64_t step;            /* in which it last matched */
    bool has_matched;
} count_t;

typedef struct scanned_rank {
    line_cutter_t lines;
    int64_t step;
    count_t *counts;
    struct scan *scan;
} scanned_rank_t;

struct scan {
    patterns_t patterns;
    bool *is_settled; /* by pattern: it has matched, or been reported */
    bool has_steps, told_of_offset;
    size_t missed_lines;
    double first_miss;
    char latest_miss[160];
    names_t *names;
    printed_rows_t *rows;
    const char *directory;
    int size;
    scanned_rank_t ranks[];
};

scan_t *scan_open(trial_t *trial, const settings_t *settings, const launch_spec_t *spec)
{
    if (!settings->scan.count || !trial || !trial->record.attempts.count)
        return NULL;
    int size = trial->record.world_size;
    scan_t *scan = or_die(memory_zeroed(1, sizeof *scan + (size_t)size * sizeof(scanned_rank_t)));
    patterns_parse(&settings->scan, &scan->patterns); /* the launch has checked them */
    scan->is_settled = or_die(memory_zeroed(scan->patterns.count, sizeof(bool)));
    scan->names = or_die(names_create());
    scan->rows = printed_rows_create(trial, settings, spec, scan->names);
    scan->directory = trial->directory;
    scan->size = size;
    for (size_t i = 0; i < scan->patterns.count; i++)
        for (size_t part = 0; part < scan->patterns.all[i].parts.count; part++)
            scan->has_steps |= scan->patterns.all[i].parts.all[part].kind == PART_STEP;
    for (int rank = 0; rank < size; rank++)
        scan->ranks[rank] = (scanned_rank_t){
            .counts = or_die(memory_zeroed(scan->patterns.count, sizeof(count_t))), .scan = scan};
    return scan;
}

/* A count that starts again, as in each epoch, would pile values on steps that are past. */
static int64_t find_step(scanned_rank_t *rank, const pattern_t *pattern, count_t *count,
                         int64_t printed)
{
    scan_t *scan = rank->scan;
    if (printed < 0)
        return rank->step + (!scan->has_steps && count->has_matched && count->step == rank->step);
    if (printed < count->printed) {
        count->offset = MIN(count->offset + count->printed + (printed == 0), INT64_MAX / 2);
        if (!scan->told_of_offset)
            terminal_say("--scan '%s': the step has gone back from %" PRId64 " to %" PRId64
                         ", so later ones are counted on from there",
                         pattern->source, count->printed, printed);
        scan->told_of_offset = true;
    }
    count->printed = printed;
    return count->offset + printed;
}

static void take_match(scanned_rank_t *rank, size_t index, const match_t *match)
{
    scan_t *scan = rank->scan;
    count_t *count = &rank->counts[index];
    count->step = find_step(rank, &scan->patterns.all[index], count, match->step);
    count->has_matched = scan->is_settled[index] = true;
    rank->step = MAX(rank->step, count->step);
    for (const struct field_value *field = match->values; field < match->values + match->count;
         field++) {
        printed_value_t value = {
            rank->step,   count->step < rank->step ? count->step : ON_RANK_AXIS,
            NULL,         (int)(rank - scan->ranks),
            field->value, clock_now()};
        if (names_intern(scan->names, field->name, strlen(field->name), &value.name) == TRAIN_OK)
            printed_rows_add(scan->rows, value);
    }
}

static void take_line(void *data, const char *line)
{
    scanned_rank_t *rank = data;
    scan_t *scan = rank->scan;
    bool is_missed = strpbrk(line, "0123456789");
    for (size_t i = 0; i < scan->patterns.count; i++) {
        match_t match;
        if (pattern_match(&scan->patterns.all[i], line, &match)) {
            take_match(rank, i, &match);
            is_missed = false;
        }
    }
    if (is_missed && !scan->missed_lines++)
        scan->first_miss = clock_now();
    if (is_missed)
        text_printable(scan->latest_miss, sizeof scan->latest_miss, line, strlen(line));
}

void scan_take(scan_t *scan, int rank, channel_t channel, const char *bytes, size_t size)
{
    line_cutter_take(&scan->ranks[rank].lines, channel, bytes, size, take_line, &scan->ranks[rank]);
}

static void report_unmatched(scan_t *scan, const char *when)
{
    for (size_t i = 0; i < scan->patterns.count; i++) {
        if (!scan->is_settled[i])
            terminal_say("warning: --scan '%s' has matched no line%s%s%s",
                         scan->patterns.all[i].source, when,
                         scan->missed_lines ? ". The latest other line with a number is: " : "",
                         scan->latest_miss);
        scan->is_settled[i] = true;
    }
}

trial_status_t scan_tend(scan_t *scan)
{
    if (scan->missed_lines >= MANY_MISSED_LINES
        || (scan->missed_lines >= FEW_MISSED_LINES
            && clock_now() > scan->first_miss + DOUBT_AFTER_S))
        report_unmatched(scan, " so far");
    printed_rows_tend(scan->rows);
    return printed_rows_verdict(scan->rows);
}

const char *scan_directory(const scan_t *scan)
{
    return printed_rows_have_begun(scan->rows) ? scan->directory : NULL;
}

void scan_close(scan_t *scan, trial_status_t status)
{
    if (!scan)
        return;
    for (int rank = 0; rank < scan->size; rank++) {
        /* A program that was ended may have been cut off in the middle of a number. */
        line_cutter_finish(&scan->ranks[rank].lines, status == TRIAL_FINISHED ? take_line : NULL,
                           &scan->ranks[rank]);
        free(scan->ranks[rank].counts);
    }
    if (status == TRIAL_FINISHED)
        report_unmatched(scan, "");
    printed_rows_finish(scan->rows, status);
    names_destroy(scan->names);
    patterns_free(&scan->patterns);
    free(scan->is_settled);
    free(scan);
}
