#include "logs/output.h"

#include "config/values.h"
#include "store/file_names.h"
#include "tools/memory.h"
#include "ui/terminal.h"

enum {
    LONGEST_LINE_BYTES = 64 << 10,
    MOST_HELD_LOG_BYTES = 4 << 20,
    LOG_BATCH_BYTES = 64 << 10
};

/* A log is opened for each batch, since there may be more ranks than descriptors. */
#define LOG_INTERVAL_S 0.1
/* After this long, an unfinished line is taken for a prompt or a progress bar. */
#define PROMPT_AFTER_S 0.1

typedef struct rank_output {
    buffer_t partial[2], log;
    bool shown;
} rank_output_t;

struct output {
    int first_rank, count;
    bool prefixed, alone, warned, logs_pending;
    path_t trial_dir;
    double last_log_write, first_rank_spoke;
    rank_output_t ranks[];
};

output_t *output_create(const settings_t *settings, int first_rank, int count, int size)
{
    output_t *output =
        or_die(memory_zeroed(1, sizeof *output + (size_t)count * sizeof(rank_output_t)));
    output->first_rank = first_rank;
    output->count = count;
    output->alone = size == 1;
    output->prefixed = settings->rank_prefix;
    for (int i = 0; i < count; i++)
        rank_list_has(settings->show_ranks ? settings->show_ranks : "all", first_rank + i,
                      &output->ranks[i].shown);
    return output;
}

void output_destroy(output_t *output)
{
    if (!output)
        return;
    output_flush(output, true);
    for (int i = 0; i < output->count; i++) {
        buffer_free(&output->ranks[i].partial[CHANNEL_STDOUT]);
        buffer_free(&output->ranks[i].partial[CHANNEL_STDERR]);
        buffer_free(&output->ranks[i].log);
    }
    free(output);
}

static path_t log_path(const output_t *output, int index)
{
    return path_format("%s/" LOGS_DIRECTORY "/rank_%d.log", output->trial_dir.text,
                       output->first_rank + index);
}

static void write_log(output_t *output, int index)
{
    buffer_t *log = &output->ranks[index].log;
    if (!output->trial_dir.text[0])
        return;
    if (file_store(log_path(output, index).text, O_APPEND, log->data, log->size, false) != TRAIN_OK
        && !output->warned) {
        terminal_say("%s; the logs will be incomplete", train_last_error());
        output->warned = true;
    }
    buffer_clear(log);
}

static void take_log_back(output_t *output, int index)
{
    buffer_t earlier = {0}, *log = &output->ranks[index].log;
    file_load(log_path(output, index).text, SIZE_MAX, &earlier);
    buffer_append(&earlier, log->data, log->size);
    buffer_free(log);
    *log = earlier;
}

void output_set_trial(output_t *output, const char *trial_dir, bool move_existing)
{
    for (int i = 0; i < output->count && move_existing && output->trial_dir.text[0]; i++)
        take_log_back(output, i);
    /* Where the storage cannot be seen, making a look-alike would only confuse. */
    output->trial_dir = path_format("%s", path_is_directory(trial_dir) ? trial_dir : "");
    if (output->trial_dir.text[0])
        directory_make_own(path_join(trial_dir, LOGS_DIRECTORY).text);
    for (int i = 0; i < output->count; i++)
        write_log(output, i);
}

static void add_to_log(output_t *output, int index, const char *text, size_t size)
{
    buffer_t *log = &output->ranks[index].log;
    if (log->size > MOST_HELD_LOG_BYTES)
        buffer_drop_front(log, log->size / 2);
    buffer_append(log, text, size);
    output->logs_pending = true;
    if (log->size >= LOG_BATCH_BYTES)
        write_log(output, index);
}

static void release(output_t *output, int index, channel_t channel, size_t size)
{
    rank_output_t *rank = &output->ranks[index];
    buffer_t *partial = &rank->partial[channel];
    char prefix[32] = "";
    if (!size)
        return;
    if (output->prefixed)
        snprintf(prefix, sizeof prefix, "[%d] ", output->first_rank + index);
    if (rank->shown)
        terminal_write(channel == CHANNEL_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
                       2 * index + (int)channel, prefix, partial->data, size);
    add_to_log(output, index, partial->data, size);
    buffer_drop_front(partial, size);
}

void output_take(output_t *output, int rank, channel_t channel, const char *data, size_t size)
{
    int index = rank - output->first_rank;
    buffer_t *partial = &output->ranks[index].partial[channel];
    const char *newline = memrchr(data, '\n', size);
    if (index == 0 && (newline || !partial->size))
        output->first_rank_spoke = clock_now();
    buffer_append(partial, data, size);
    if (partial->failed)
        or_die(NULL);
    if (newline)
        release(output, index, channel, partial->size - (size_t)(data + size - newline - 1));
    else if (partial->size >= LONGEST_LINE_BYTES)
        release(output, index, channel, partial->size);
}

void output_note(output_t *output, const char *line)
{
    for (int i = 0; i < output->count; i++)
        add_to_log(output, i, line, strlen(line));
}

static void release_partial_lines(output_t *output, int index)
{
    for (channel_t channel = CHANNEL_STDOUT; channel <= CHANNEL_STDERR; channel++)
        release(output, index, channel, output->ranks[index].partial[channel].size);
}

void output_flush(output_t *output, bool all)
{
    double now = clock_now();
    for (int i = 0; all && i < output->count; i++)
        release_partial_lines(output, i);
    if (output->first_rank == 0 && now - output->first_rank_spoke > PROMPT_AFTER_S
        && (output->alone || (output->count > 1 && isatty(STDOUT_FILENO))))
        release_partial_lines(output, 0);
    terminal_flush();

    if (!output->logs_pending || (!all && now - output->last_log_write < LOG_INTERVAL_S))
        return;
    for (int i = 0; i < output->count; i++)
        if (output->ranks[i].log.size)
            write_log(output, i);
    output->last_log_write = now;
    output->logs_pending = false;
}
