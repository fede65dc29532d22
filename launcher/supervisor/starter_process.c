#include "supervisor/starter_process.h"

#include "process/spawn.h"
#include "tools/memory.h"
#include "ui/terminal.h"

#include <poll.h>
#include <sys/wait.h>

enum {
    MOST_MESSAGE_BYTES = 1 << 20,
    READS_PER_POLL = 16,
    STARTER_AS_OWNER = -3
};

train_status_t starter_process_start(starter_process_t *process, const strings_t *command,
                                     const strings_t *variables)
{
    int input[2] = {STDIN_FILENO, -1}, out[2], error[2];
    /* In a session of its own, which keeps Ctrl-C from it, it cannot read our terminal. */
    if ((isatty(STDIN_FILENO) && pipe2(input, O_CLOEXEC) != 0) || pipe2(out, O_CLOEXEC) != 0
        || pipe2(error, O_CLOEXEC) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot make a pipe: %s", strerror(errno));
    process->pid = spawn(&(spawn_t){command->all,
                                    variables->all,
                                    {input[0], out[1], error[1]},
                                    SPAWN_NEW_SESSION,
                                    SIGTERM,
                                    true});
    if (input[0] != STDIN_FILENO)
        close(input[0]);
    close(out[1]);
    close(error[1]);
    fcntl(process->keyboard = input[1], F_SETFL, O_NONBLOCK);
    fcntl(process->streams[0] = out[0], F_SETFL, O_NONBLOCK);
    fcntl(process->streams[1] = error[0], F_SETFL, O_NONBLOCK);
    process->reports = or_die(memory_zeroed((size_t)process->job->size, sizeof(buffer_t)));
    process->exited = process->pid < 0;
    return process->exited ? TRAIN_ERR_IO : TRAIN_OK;
}

static void take_reports(starter_process_t *process, int rank, const char *bytes, size_t size)
{
    buffer_t *line = &process->reports[rank];
    buffer_append(line, bytes, size);
    /* Each report is sent by itself, so it ends where a frame does. */
    if (!size || bytes[size - 1] != '\n')
        return;
    json_auto_t *report = json_loadb(line->data, line->size, 0, NULL);
    job_take_report(process->job, rank, report);
    buffer_free(line);
}

static void take_data(void *data, int rank, channel_t channel, const char *bytes, size_t size)
{
    starter_process_t *process = data;
    if (rank >= process->job->size)
        return;
    if (channel == CHANNEL_REPORTS)
        take_reports(process, rank, bytes, size);
    else
        output_take(process->output, rank, channel, bytes, size);
    if (channel != CHANNEL_REPORTS && process->scan)
        scan_take(process->scan, rank, channel, bytes, size);
}

static void take_message(void *data, const char *text, size_t size)
{
    starter_process_t *process = data;
    bool is_about_us = memmem(text, size, "Forwarding signal", strlen("Forwarding signal"));
    /* Open MPI ends some messages with a NUL, which would hide those that follow. */
    for (size_t i = 0; i < size && !is_about_us && process->messages.size < MOST_MESSAGE_BYTES; i++)
        if (text[i])
            buffer_append_char(&process->messages, text[i]);
}

static void read_stream(starter_process_t *process, int index)
{
    buffer_t *received = &process->received[index];
    for (int reads = 0; process->streams[index] >= 0 && (process->exited || reads < READS_PER_POLL);
         reads++) {
        enum {
            BLOCK_BYTES = 64 << 10
        };
        ssize_t got =
            read(process->streams[index], or_die(buffer_room(received, BLOCK_BYTES)), BLOCK_BYTES);
        if (got < 0)
            return;
        received->size += (size_t)got;
        process->last_heard = clock_now();
        if (got == 0) {
            close(process->streams[index]);
            process->streams[index] = -1;
            buffer_append(received, "\n", received->size ? 1 : 0);
        }
        stderr_channel_receive(received,
                               &(stderr_channel_handler_t){take_data, take_message, process});
    }
}

static void copy_typing(starter_process_t *process)
{
    char typed[4096];
    ssize_t got = read(STDIN_FILENO, typed, sizeof typed);
    if (got > 0 && (write(process->keyboard, typed, (size_t)got) >= 0 || errno == EAGAIN))
        return;
    close(process->keyboard);
    process->keyboard = -1;
}

static void reap(starter_process_t *process)
{
    int status;
    if (!process->exited && waitpid(process->pid, &status, WNOHANG) == process->pid) {
        process->exited = true;
        process->exit_status = exit_status_of_child(status);
    }
}

void starter_process_poll(starter_process_t *process, int signals, double longest_s)
{
    /* A background job that read its terminal would be stopped. */
    bool may_type = process->keyboard >= 0 && tcgetpgrp(STDIN_FILENO) == getpgrp();
    struct pollfd sources[] = {{process->streams[0], POLLIN, 0},
                               {process->streams[1], POLLIN, 0},
                               {may_type ? STDIN_FILENO : -1, POLLIN, 0},
                               {signals, POLLIN, 0}};
    reap(process); /* the caller may have taken its SIGCHLD since the last poll */
    poll(sources, COUNT_OF(sources), process->exited ? 0 : (int)(1000 * longest_s) + 1);
    reap(process);
    for (int index = 0; index < 2; index++)
        if (sources[index].revents || process->exited)
            read_stream(process, index);
    if (sources[2].revents && tcgetpgrp(STDIN_FILENO) == getpgrp())
        copy_typing(process);
    output_flush(process->output, process->exited);
}

void starter_process_signal(const starter_process_t *process, int signal_number)
{
    if (!process->exited)
        kill(process->pid, signal_number);
}

void starter_process_show_messages(starter_process_t *process)
{
    const char *fresh = buffer_text(&process->messages) + process->messages_shown;
    terminal_write(STDERR_FILENO, STARTER_AS_OWNER, "", fresh, strlen(fresh));
    terminal_flush();
    process->messages_shown = process->messages.size;
}

void starter_process_free(starter_process_t *process)
{
    for (int rank = 0; process->reports && rank < process->job->size; rank++)
        buffer_free(&process->reports[rank]);
    free(process->reports);
    for (int index = 0; index < 2; index++) {
        if (process->reports && process->streams[index] >= 0)
            close(process->streams[index]);
        buffer_free(&process->received[index]);
    }
    if (process->reports && process->keyboard >= 0)
        close(process->keyboard);
    buffer_free(&process->messages);
}
