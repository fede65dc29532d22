#include "supervisor/git/git_diff.h"

#include "process/spawn.h"
#include "store/file_names.h"
#include "supervisor/git/safe_patch.h"
#include "tools/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define GIT_TAKES_AT_MOST_S 60.0
#define WAITED_FOR_S 2.0 /* where there is no job for it to run beside */
#define POLL_S 0.002

enum {
    MOST_DIFF_BYTES = 1 << 20,
    NICENESS = 10 /* behind the job. Linux heeds it only within a session */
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
        "git",        "-c",      "core.fsmonitor=",  "-c",         "core.quotePath=false",
        "diff-index", "--patch", "--submodule=diff", diff->commit, "--",
        NULL};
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

static void take_text(git_diff_t *diff, size_t size)
{
    buffer_auto_t patch = {0};
    size_t wanted = MIN(size, (size_t)MOST_DIFF_BYTES);
    char *text = or_die(buffer_room(&patch, wanted));
    if (!(diff->is_known = pread(diff->output, text, wanted, 0) == (ssize_t)wanted))
        return;
    const char *newline = memrchr(text, '\n', wanted);
    diff->mode = patch_make_safe(
        text, wanted < size && newline ? (size_t)(newline + 1 - text) : wanted, &diff->text);
    if (wanted < size)
        buffer_append_text(&diff->text,
                           "libtrain: the rest is left out, as the changes come to over 1 MiB\n");
}

/* It has its mode before it has any contents. */
static void store(const git_diff_t *diff, const char *path)
{
    path_t partial = path_of_partial(path);
    unlink(partial.text);
    int descriptor = open(partial.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, diff->mode);
    if (descriptor < 0)
        return;
    close(descriptor);
    partial_commit(path,
                   file_store(partial.text, O_NOFOLLOW, diff->text.data, diff->text.size, false));
}

static void look_at_git(git_diff_t *diff)
{
    int wait_status = 1;
    struct stat facts;
    bool has_exited = waitpid(diff->pid, &wait_status, WNOHANG) != 0;
    size_t size = fstat(diff->output, &facts) == 0 ? (size_t)facts.st_size : 0;
    bool has_enough = (has_exited && wait_status == 0) || size > MOST_DIFF_BYTES;
    if (has_enough)
        take_text(diff, size);
    if (has_enough || has_exited || clock_now() > diff->deadline)
        end_git(diff, has_exited);
}

void git_diff_tend(git_diff_t *diff, const trial_t *trial, const char *attempt_id)
{
    if (diff->commit)
        start_git(diff);
    if (diff->pid)
        look_at_git(diff);
    if (!diff->is_known || !trial)
        return;
    path_t path = path_format(diff->text.size ? "%s/" GIT_DIFF_FORMAT : "%s/" GIT_CLEAN_FORMAT,
                              trial->directory, attempt_id);
    if (text_equals(path.text, diff->stored.text))
        return;
    if (*diff->stored.text)
        unlink(diff->stored.text);
    diff->stored = path;
    store(diff, path.text);
}

train_status_t git_diff_record(const git_diff_t *diff, trial_t *trial)
{
    const attempt_record_t *attempt = record_last_attempt(&trial->record);
    return diff->is_known && !attempt->git_diff && !attempt->git_clean ? trial_save(trial)
                                                                       : TRAIN_OK;
}

bool git_diff_has_changed(const char *trial_dir, const attempt_record_t *attempt)
{
    buffer_auto_t then = {0};
    if (!attempt->git_clean
        && (!attempt->git_diff
            || file_load(path_join(trial_dir, path_base_name(attempt->git_diff)).text,
                         2 * MOST_DIFF_BYTES, &then)
                   != TRAIN_OK))
        return false;
    AUTO(git_diff_clear) git_diff_t now = {0};
    git_diff_begin(&now);
    for (double until = clock_now() + WAITED_FOR_S; (now.commit || now.pid) && clock_now() < until;
         clock_sleep(POLL_S))
        git_diff_tend(&now, NULL, NULL);
    return now.is_known && !text_equals(buffer_text(&now.text), buffer_text(&then));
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
