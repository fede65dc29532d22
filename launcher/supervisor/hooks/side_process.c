#include "supervisor/hooks/side_process.h"

#include "platform/process.h"
#include "process/spawn.h"
#include "store/file_names.h"
#include "ui/terminal.h"

#include <sys/wait.h>

/* From SIGTERM to SIGKILL; and from that to leaving behind one that is stuck in the kernel. */
#define DIES_WITHIN_S 2.0
#define POLL_S 0.01

enum {
    SHOWN_AT_ONCE_BYTES = 64 << 10,
    HIDDEN_AT_ONCE_BYTES = 1 << 20,
    LAST_LINE_BYTES = 400
};

static void note_in_log(side_process_t *process, const char *text)
{
    path_t line = path_format("--- %s ---\n", text);
    if (!file_is_open(&process->log))
        return;
    file_write(&process->log, line.text, strlen(line.text));
    file_size(&process->log, &process->shown);
}

/* Without its log, as on a full disk, the command may be needed all the more. */
static void open_log(side_process_t *process, const char *trial_dir)
{
    path_t logs = path_join(trial_dir, LOGS_DIRECTORY);
    directory_make_own(logs.text);
    if (file_open(&process->log, path_join(logs.text, process->log_name).text,
                  O_RDWR | O_CREAT | O_APPEND)
        != TRAIN_OK)
        terminal_say("%s; the output of %s is lost", train_last_error(), process->name);
}

/* The command writes to the log itself, so this can only come afterwards. */
static void hide_secrets(const side_process_t *process)
{
    file_t log;
    uint64_t size;
    size_t got;
    if (!file_is_open(&process->log) || file_open(&log, process->log.path, O_RDWR) != TRAIN_OK)
        return;
    AUTO_FREE char *text = memory_resize(NULL, HIDDEN_AT_ONCE_BYTES);
    for (uint64_t at = process->log_start;
         text && file_size(&log, &size) == TRAIN_OK && at < size
         && file_read_at(&log, at, text, HIDDEN_AT_ONCE_BYTES, &got) == TRAIN_OK && got;
         at += got) {
        const char *newline = at + got < size ? memrchr(text, '\n', got) : NULL;
        got = newline ? (size_t)(newline + 1 - text) : got;
        if (secrets_star_out(text, got, TEXT_IS_PROSE))
            file_write_at(&log, at, text, got);
    }
    file_close(&log, TRAIN_ERR_IO);
}

static void forget(side_process_t *process)
{
    hide_secrets(process);
    process->pid = 0;
    file_close(&process->log, TRAIN_ERR_IO);
}

void side_process_start(side_process_t *process, const char *trial_dir, const char *subject,
                        char *const *command, const strings_t *variables)
{
    process->title =
        path_format("%s%s%s", process->name, subject ? " for " : "", subject ? subject : "");
    process->began = clock_now();
    process->deadline = INFINITY;
    process->kill_at = 0;
    open_log(process, trial_dir);
    note_in_log(process, process->title.text);
    process->log_start = process->shown;

    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int output = file_is_open(&process->log) ? process->log.descriptor : nothing;
    /* Its own session keeps Ctrl-C from it, which asks only the job to stop. */
    process->pid = spawn(&(spawn_t){.command = command,
                                    .variables = variables->all,
                                    .streams = {nothing, output, output},
                                    .group = SPAWN_NEW_SESSION,
                                    .orphan_signal = SIGTERM});
    close(nothing);
    if ((process->has_failed = process->pid < 0)) {
        terminal_say("%s has failed: %s", process->title.text, train_last_error());
        forget(process);
    }
}

/* Of a flood, only the end. Unless `all`, an unfinished line waits. */
static void show_output(side_process_t *process, bool all)
{
    char text[SHOWN_AT_ONCE_BYTES];
    uint64_t size;
    size_t got;
    if (!process->is_shown || !file_is_open(&process->log)
        || file_size(&process->log, &size) != TRAIN_OK || size <= process->shown)
        return;
    if (size - process->shown > sizeof text) {
        terminal_say("some output of %s is only in %s", process->name, process->log.path);
        process->shown = size - sizeof text / 2;
    }
    if (file_read_at(&process->log, process->shown, text, sizeof text, &got) != TRAIN_OK)
        return;
    const char *newline = memrchr(text, '\n', got);
    size_t whole = all ? got : newline ? (size_t)(newline + 1 - text) : 0;
    path_t prefix = path_format("[%s] ", process->name + strspn(process->name, "-"));
    terminal_write(STDERR_FILENO, process->owner, prefix.text, text, whole);
    if (whole && text[whole - 1] != '\n')
        terminal_write(STDERR_FILENO, process->owner, prefix.text, "\n", 1);
    terminal_flush();
    process->shown += whole;
}

/* With a colon in front; or nothing, if all has been shown. */
static path_t last_unshown_line(side_process_t *process)
{
    char text[LAST_LINE_BYTES + 1];
    uint64_t size;
    size_t got;
    if (!file_is_open(&process->log) || file_size(&process->log, &size) != TRAIN_OK
        || file_read_at(&process->log, MAX(process->shown, size - MIN(size, LAST_LINE_BYTES)), text,
                        LAST_LINE_BYTES, &got)
               != TRAIN_OK)
        got = 0;
    while (got && text[got - 1] == '\n')
        got--;
    text[got] = '\0';
    const char *newline = strrchr(text, '\n');
    return path_format("%s%s", got ? ": " : "", newline ? newline + 1 : text);
}

static void report_failure(side_process_t *process, int wait_status)
{
    path_t what = process->kill_at > 0 ? path_format("took too long, and was ended after %.0f s",
                                                     process->deadline - process->began)
                  : WIFSIGNALED(wait_status)
                      ? path_format("was killed by %s", signal_name(WTERMSIG(wait_status)).text)
                      : path_format("exited with status %d", WEXITSTATUS(wait_status));
    bool has_log = file_is_open(&process->log);
    terminal_say("%s %s%s%s%s", process->title.text, what.text, last_unshown_line(process).text,
                 has_log ? "; see " : "", has_log ? process->log.path : "");
    note_in_log(process, what.text);
}

/* Goes through the stages of an end that is due. True when there is no more to wait for. */
static bool has_gone(side_process_t *process, int *wait_status)
{
    double now = clock_now();
    bool is_gone = waitpid(process->pid, wait_status, WNOHANG) != 0;
    if (process->kill_at == 0) {
        if (!is_gone && now >= process->deadline) {
            kill(-process->pid, SIGTERM);
            process->kill_at = now + DIES_WITHIN_S;
        }
        return is_gone;
    }
    /* A shell dies at once, and what it has started may not. */
    if (now < process->kill_at)
        return is_gone && kill(-process->pid, 0) != 0;
    kill(-process->pid, SIGKILL);
    return is_gone || now >= process->kill_at + DIES_WITHIN_S;
}

bool side_process_tend(side_process_t *process)
{
    int wait_status = 0;
    if (!process->pid)
        return false;
    bool is_gone = has_gone(process, &wait_status);
    show_output(process, is_gone);
    if (!is_gone)
        return false;
    if ((process->has_failed = wait_status || process->kill_at > 0))
        report_failure(process, wait_status);
    forget(process);
    return true;
}

void side_process_end_now(side_process_t *process)
{
    if (!process->pid)
        return;
    process->deadline = clock_now();
    for (int wait_status; !has_gone(process, &wait_status);)
        clock_sleep(POLL_S);
    show_output(process, true);
    note_in_log(process, "interrupted");
    process->has_failed = true;
    forget(process);
}
