#include "cli/catalog.h"
#include "config/values.h"
#include "store/file_names.h"
#include "store/record/lock.h"
#include "tools/memory.h"

#define LOG_PREFIX "rank_"
#define LOG_SUFFIX ".log"
#define FOLLOW_INTERVAL_S 0.2

enum {
    BLOCK_BYTES = 64 << 10,
    LONGEST_LINE_BYTES = 1 << 20
};

/* It is opened for each look, since there may be more ranks than descriptors. */
typedef struct rank_log {
    int rank;
    uint64_t offset;
    buffer_t unfinished;
} rank_log_t;

typedef struct logs {
    path_t directory;
    const char *ranks;
    int64_t tail; /* -1 for all */
    bool has_prefix;
    LIST_OF(rank_log_t) found; /* in the order of their ranks */
    buffer_t out;
} logs_t;

static int compare_ranks(const void *left, const void *right)
{
    int a = ((const rank_log_t *)left)->rank, b = ((const rank_log_t *)right)->rank;
    return (a > b) - (a < b);
}

/* -1 if it is not a log's name. */
static int rank_of(const char *name)
{
    int64_t rank;
    return number_parse_int(name + strlen(LOG_PREFIX), name + strlen(name), &rank) && rank >= 0
                   && rank <= INT32_MAX
                   && text_equals(name, path_format(LOG_PREFIX "%d" LOG_SUFFIX, (int)rank).text)
               ? (int)rank
               : -1;
}

static train_status_t find_new_logs(logs_t *logs)
{
    strings_auto_t names = {0};
    size_t known = logs->found.count;
    if (path_exists(logs->directory.text))
        TRY(directory_list(logs->directory.text, LOG_PREFIX, &names));
    for (size_t i = 0; i < names.count; i++) {
        rank_log_t log = {.rank = rank_of(names.all[i])};
        bool is_wanted = false;
        if (log.rank >= 0)
            rank_list_has(logs->ranks, log.rank, &is_wanted);
        if (is_wanted
            && !(known && bsearch(&log, logs->found.all, known, sizeof log, compare_ranks))) {
            ARRAY_NEED(logs->found.all, logs->found.capacity, logs->found.count + 1);
            logs->found.all[logs->found.count++] = log;
        }
    }
    ARRAY_SORT(logs->found.all, logs->found.count, compare_ranks);
    logs->has_prefix |= logs->found.count > 1;
    return TRAIN_OK;
}

/* Of a code that sets a colour or erases the line, as progress bars use; else 0. */
static size_t style_code_length(const char *at, const char *end)
{
    if (end - at < 3 || at[0] != '\x1b' || at[1] != '[')
        return 0;
    const char *last = at + 2;
    while (last < end && (is_digit(*last) || *last == ';'))
        last++;
    return last < end && (*last == 'm' || *last == 'K') ? (size_t)(last + 1 - at) : 0;
}

/* What a terminal showed of it in the end, without colours. Other control codes are made visible.
 */
static void append_line(logs_t *logs, int rank, const char *line, const char *end)
{
    while (end > line && end[-1] == '\r')
        end--;
    const char *overwritten = memrchr(line, '\r', (size_t)(end - line));
    if (logs->has_prefix)
        buffer_printf(&logs->out, "[%d] ", rank);
    for (const char *at = overwritten ? overwritten + 1 : line; at < end;) {
        size_t size = style_code_length(at, end);
        if (!size) {
            const char *next = memchr(at + 1, '\x1b', (size_t)(end - at - 1));
            size = (size_t)((next ? next : end) - at);
            buffer_append_printable(&logs->out, at, size);
        }
        at += size;
    }
    buffer_append_char(&logs->out, '\n');
}

static void take_lines(logs_t *logs, rank_log_t *log, bool is_final)
{
    const char *start = buffer_text(&log->unfinished), *at = start;
    const char *end = start + log->unfinished.size;
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
        append_line(logs, log->rank, at, newline);
    if (at < end && (is_final || end - at >= LONGEST_LINE_BYTES)) {
        append_line(logs, log->rank, at, end);
        at = end;
    }
    if (at == end)
        buffer_free(&log->unfinished);
    else
        buffer_drop_front(&log->unfinished, (size_t)(at - start));
    print_raw(&logs->out, BLOCK_BYTES);
}

/* Sets *offset to the start of the last `lines` lines. */
static train_status_t find_tail(file_t *file, uint64_t size, int64_t lines, uint64_t *offset)
{
    char block[BLOCK_BYTES];
    *offset = lines ? 0 : size;
    /* The newline that ends the file starts no line. */
    for (uint64_t end = size - MIN(size, 1); end && lines;) {
        size_t wanted = (size_t)MIN(end, sizeof block), got;
        end -= wanted;
        TRY(file_read_at(file, end, block, wanted, &got));
        while (lines && got--)
            if (block[got] == '\n' && !--lines)
                *offset = end + got + 1;
    }
    return TRAIN_OK;
}

/* Only as far as the file went at first, so that a chatty rank does not keep the others waiting. */
static train_status_t read_news(logs_t *logs, rank_log_t *log, file_t *file)
{
    uint64_t size;
    TRY(file_size(file, &size));
    if (logs->tail >= 0)
        TRY(find_tail(file, size, logs->tail, &log->offset));
    if (size < log->offset) /* somebody has emptied it */
        log->offset = 0;
    for (size_t got = 1; got && log->offset < size; log->offset += got) {
        char *room = or_die(buffer_room(&log->unfinished, BLOCK_BYTES));
        TRY(file_read_at(file, log->offset, room, BLOCK_BYTES, &got));
        log->unfinished.size += got;
        take_lines(logs, log, false);
    }
    return TRAIN_OK;
}

static train_status_t print_news(logs_t *logs, bool is_final)
{
    TRY(find_new_logs(logs));
    for (size_t i = 0; i < logs->found.count; i++) {
        rank_log_t *log = &logs->found.all[i];
        file_t file;
        TRY(file_open(
            &file,
            path_format("%s/" LOG_PREFIX "%d" LOG_SUFFIX, logs->directory.text, log->rank).text,
            O_RDONLY | O_NONBLOCK));
        TRY(file_close(&file, read_news(logs, log, &file)));
        take_lines(logs, log, is_final);
    }
    logs->tail = -1;
    return TRAIN_OK;
}

static train_status_t print_logs(logs_t *logs, const train_trial_info_t *trial, bool follows)
{
    int64_t only;
    logs->directory = path_join(trial->directory, LOGS_DIRECTORY);
    logs->has_prefix = trial->world_size > 1 && !text_to_int(logs->ranks, &only);
    if (follows && !path_exists(logs->directory.text) && lock_is_held(trial->directory))
        say("waiting for logs, which there will be only if trainrun started the job");
    for (bool goes_on = true; goes_on; clock_sleep(goes_on ? FOLLOW_INTERVAL_S : 0)) {
        /* trainrun holds the lock between attempts too, and until it has written the last line. */
        goes_on = follows && lock_is_held(trial->directory);
        train_status_t status = print_news(logs, !goes_on);
        print_raw(&logs->out, 0);
        TRY(status);
    }
    if (logs->found.count)
        return TRAIN_OK;
    if (path_exists(logs->directory.text))
        return FAIL(TRAIN_ERR_FORMAT, "%s has no log of the ranks %s; the trial has %d",
                    logs->directory.text, logs->ranks, trial->world_size);
    return FAIL(TRAIN_ERR_FORMAT, "%s has no logs; only trainrun keeps a program's output",
                trial->directory);
}

static int run(const command_line_t *given)
{
    logs_t logs = {.ranks = flag_text(given, "ranks", "all"), .tail = -1};
    bool unused;
    if (!rank_list_has(logs.ranks, 0, &unused)) {
        say("--ranks: expected ranks such as 0,4-7, not '%s'", logs.ranks);
        return EXIT_USAGE;
    }
    if (flag_count(given, "tail", 0, INT32_MAX, &logs.tail) != TRAIN_OK)
        return complain(EXIT_USAGE);
    catalog_auto_t catalog = catalog_open(given, true);
    if (!catalog.count)
        return EXIT_BAD_TRIAL;
    train_status_t status =
        print_logs(&logs, &catalog.entries[0].trial->info, flag_values(given, "follow"));
    for (size_t i = 0; i < logs.found.count; i++)
        buffer_free(&logs.found.all[i].unfinished);
    free(logs.found.all);
    buffer_free(&logs.out);
    return status == TRAIN_OK ? 0 : complain(EXIT_BAD_TRIAL);
}

static const flag_t flags[] = {
    {"ranks", "LIST", "Whose output, as 2 or 0,4-7. Default: all", 0},
    {"tail", "N", "Start with the last N lines of each rank", 0},
    {"follow", NULL, "Then print new lines until the job ends", 'f'},
    {0},
};

const command_t logs_command = {"logs", "[TRIAL]", "Print what a trial's ranks wrote", flags, run};
