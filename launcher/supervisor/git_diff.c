#include "supervisor/git_diff.h"

#include "process/spawn.h"
#include "store/file_names.h"
#include "tools/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define GIT_TAKES_AT_MOST_S 60.0

enum {
    MOST_DIFF_BYTES = 1 << 20,
    LEAST_SECRET_BYTES = 6, /* a shorter value, such as 1 or true, is all over any code */
    NICENESS = 10           /* behind the job. Linux heeds it only within a session */
};

void git_diff_begin(git_diff_t *diff)
{
    git_diff_clear(diff);
    path_t commit = git_commit();
    string_assign(&diff->commit, *commit.text ? commit.text : NULL);
}

/* Unlike `git diff`, diff-index ignores the user's colours, prefixes and diff programs, and takes
 * no lock that could fail a commit of theirs. */
static void start_git(git_diff_t *diff)
{
    char *command[] = {
        "git", "-c", "core.fsmonitor=", "diff-index", "--patch", "--submodule=diff", diff->commit,
        "--",  NULL};
    /* git_commit goes by the working directory alone. */
    char *variables[] = {
        "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1",
        NULL};
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    diff->output = memfd_create("git-diff", MFD_CLOEXEC);
    diff->deadline = clock_now() + GIT_TAKES_AT_MOST_S;
    pid_t pid = diff->output < 0 ? -1
                                 : spawn(&(spawn_t){.command = command,
                                                    .variables = variables,
                                                    .streams = {nothing, diff->output, nothing},
                                                    .group = 0,
                                                    .orphan_signal = SIGKILL});
    if (pid > 0)
        setpriority(PRIO_PGRP, (id_t)pid, NICENESS);
    diff->pid = MAX(pid, 0);
    if (!diff->pid && diff->output >= 0)
        close(diff->output);
    close(nothing);
    string_assign(&diff->commit, NULL);
}

/* It is not waited for, since it may be stuck on a file system. */
static void end_git(git_diff_t *diff, bool has_exited)
{
    if (!has_exited)
        kill(-diff->pid, SIGKILL);
    close(diff->output);
    diff->pid = 0;
}

/* Hides the secret wherever it stands between its first and last `margin` bytes. */
static void hide(char *text, size_t size, const char *secret, size_t length, size_t margin)
{
    for (char *at = text; (at = memmem(at, size - (size_t)(at - text), secret, length));
         at += length - margin)
        memset(at + margin, '*', length - 2 * margin);
}

static void hide_password(char *text, size_t size, const char *url)
{
    const char *user = url ? strstr(url, "://") : NULL;
    const char *colon = user ? strchr(user + 1, ':') : NULL,
               *end = user ? strrchr(user, '@') : NULL;
    if (colon && end && end > colon)
        hide(text, size, colon, (size_t)(end + 1 - colon), 1);
}

static bool names_a_secret(const char *variable)
{
    static const char *const endings[] = {
        "TOKEN=", "PASSWORD=", "SECRET=", "API_KEY=", "ACCESS_KEY="};
    size_t head = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (head >= strlen(endings[i])
            && text_starts_with(variable + head - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

/* They may have just been put into a tracked job script or config file. */
static void hide_secrets(char *text, size_t size, const char *url)
{
    hide_password(text, size, url);
    hide_password(text, size, getenv("MLFLOW_TRACKING_URI"));
    for (char **variable = environ; *variable; variable++) {
        const char *value = names_a_secret(*variable) ? strchr(*variable, '=') + 1 : "";
        size_t length = strcspn(value, "\r\n");
        if (length >= LEAST_SECRET_BYTES)
            hide(text, size, value, length, 0);
    }
}

static void take_text(git_diff_t *diff, size_t size, const char *url)
{
    size_t wanted = MIN(size, (size_t)MOST_DIFF_BYTES);
    char *text = or_die(buffer_room(&diff->text, wanted));
    if (!(diff->is_known = pread(diff->output, text, wanted, 0) == (ssize_t)wanted))
        return;
    hide_secrets(text, wanted, url);
    const char *newline = memrchr(text, '\n', wanted);
    diff->text.size = wanted < size && newline ? (size_t)(newline + 1 - text) : wanted;
    if (wanted < size)
        buffer_append_text(&diff->text,
                           "libtrain: the rest is left out, as the changes come to over 1 MiB\n");
}

static void look_at_git(git_diff_t *diff, const char *url)
{
    int wait_status = 1;
    struct stat facts;
    bool has_exited = waitpid(diff->pid, &wait_status, WNOHANG) != 0;
    size_t size = fstat(diff->output, &facts) == 0 ? (size_t)facts.st_size : 0;
    bool has_enough = (has_exited && wait_status == 0) || size > MOST_DIFF_BYTES;
    if (has_enough)
        take_text(diff, size, url);
    if (has_enough || has_exited || clock_now() > diff->deadline)
        end_git(diff, has_exited);
}

void git_diff_tend(git_diff_t *diff, const trial_t *trial, const char *attempt_id, const char *url)
{
    if (diff->commit)
        start_git(diff);
    if (diff->pid)
        look_at_git(diff, url);
    if (!diff->is_known || !trial)
        return;
    path_t path = path_format(diff->text.size ? "%s/" GIT_DIFF_FORMAT : "%s/" GIT_CLEAN_FORMAT,
                              trial->directory, attempt_id);
    if (text_equals(path.text, diff->stored.text))
        return;
    if (*diff->stored.text)
        unlink(diff->stored.text);
    diff->stored = path;
    file_replace(path.text, buffer_text(&diff->text), diff->text.size, false);
}

train_status_t git_diff_record(const git_diff_t *diff, trial_t *trial)
{
    const attempt_record_t *attempt = record_last_attempt(&trial->record);
    return diff->is_known && !attempt->git_diff && !attempt->git_clean ? trial_save(trial)
                                                                       : TRAIN_OK;
}

void git_diff_clear(git_diff_t *diff)
{
    if (diff->pid)
        end_git(diff, false);
    if (*diff->stored.text && !diff->text.size)
        unlink(diff->stored.text);
    free(diff->commit);
    buffer_free(&diff->text);
    *diff = (git_diff_t){0};
}
