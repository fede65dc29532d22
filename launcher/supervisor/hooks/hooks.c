#include "supervisor/hooks/hooks.h"

#include "platform/process.h"
#include "process/own_files.h"
#include "process/spawn.h"
#include "store/checkpoint/checkpoint.h"
#include "store/publish/retention.h"
#include "supervisor/hooks/user_command.h"
#include "tools/memory.h"
#include "ui/streams.h"
#include "ui/terminal.h"

#include <poll.h>

#define SYNC_IS_READY_WITHIN_S 10.0
#define SYNC_ENDS_WITHIN_S 60.0
#define SAY_WAIT_AFTER_S 2.0
/* However short the grace period is. */
#define LEAST_HURRIED_WAIT_S 2.0

enum {
    TICK_MS = 50
};

hooks_t hooks_make(const settings_t *settings, int signals, double time_limit)
{
    return (hooks_t){
        settings,
        signals,
        time_limit,
        .on_checkpoint = checkpoint_hook_make(settings),
        .on_end = {"--on-end", "on_end.log", OWNER_ON_END, .is_shown = !settings->quiet},
        .sync = {"--mlflow", "mlflow.log", OWNER_MLFLOW, .is_shown = !settings->quiet}};
}

/* The address goes in a variable, since any user of the host can read a process's arguments. */
static void start_sync(hooks_t *hooks)
{
    path_t trainctl = own_program("trainctl");
    char *command[] = {trainctl.text,         "sync", "--follow", "--until-signal",
                       hooks->trial_dir.text, NULL};
    strings_auto_t variables = {0};
    words_add(&variables, "MLFLOW_TRACKING_URI=%s", hooks->settings->mlflow);
    words_add(&variables, "TRAIN_MLFLOW");
    side_process_start(&hooks->sync, hooks->trial_dir.text, NULL, command, &variables);
}

void hooks_follow(hooks_t *hooks, const char *trial_dir)
{
    if (text_equals(hooks->trial_dir.text, trial_dir))
        return;
    if (*hooks->trial_dir.text) {
        checkpoint_hook_close(&hooks->on_checkpoint, hooks->trial_dir.text);
        side_process_end_now(&hooks->sync);
    }
    hooks->trial_dir = path_format("%s", trial_dir);
    if (hooks->settings->mlflow)
        start_sync(hooks);
}

void hooks_tend(hooks_t *hooks)
{
    if (*hooks->trial_dir.text)
        checkpoint_hook_tend(&hooks->on_checkpoint, hooks->trial_dir.text, false);
    side_process_tend(&hooks->sync);
}

void hooks_hurry(hooks_t *hooks, bool at_once)
{
    hooks->is_hurried = true;
    hooks->is_abandoned |= at_once;
}

static void take_signals(hooks_t *hooks)
{
    for (int signal_number; (signal_number = signals_next(hooks->signals));) {
        if (signal_number == SIGTSTP)
            terminal_suspend(false);
        if (signal_asks_for_stop(signal_number)) {
            streams_hurry();
            bool is_meant = hooks->told_of_wait || hooks->is_hurried;
            hooks_hurry(hooks, signal_number == SIGQUIT || (signal_number == SIGINT && is_meant));
        }
    }
    hooks->is_hurried |= clock_now() >= hooks->time_limit;
}

/* `tend` gives a process that is still to be waited for, or NULL. */
static void wait_for(hooks_t *hooks, const side_process_t *(*tend)(hooks_t *hooks))
{
    double hurried_s = MAX(settings_grace_s(hooks->settings), LEAST_HURRIED_WAIT_S);
    double deadline = INFINITY, say_at = clock_now() + SAY_WAIT_AFTER_S;
    for (const side_process_t *busy;
         !hooks->is_abandoned && clock_now() < deadline && (busy = tend(hooks));) {
        if (clock_now() >= say_at && (!hooks->settings->quiet || hooks->is_hurried)) {
            hooks->told_of_wait = true;
            terminal_say("waiting for %s; Ctrl-C ends it", busy->title.text);
            say_at = INFINITY;
        }
        poll(&(struct pollfd){hooks->signals, POLLIN, 0}, 1, TICK_MS);
        take_signals(hooks);
        if (hooks->is_hurried)
            deadline = fmin(deadline, clock_now() + hurried_s);
    }
}

static const side_process_t *tend_until_caught_up(hooks_t *hooks)
{
    side_process_t *sync = &hooks->sync, *on_checkpoint = &hooks->on_checkpoint.process;
    bool has_work = checkpoint_hook_tend(&hooks->on_checkpoint, hooks->trial_dir.text, true);
    side_process_tend(sync);
    /* A scheduler signals every process, so it may have left before the job's end. */
    if (hooks->settings->mlflow && !sync->pid && !sync->has_failed && !hooks->sync_was_told
        && !hooks->sync_was_restarted) {
        hooks->sync_was_restarted = true;
        start_sync(hooks);
    }
    sync->deadline = hooks->job_ended + SYNC_ENDS_WITHIN_S;
    /* After a short job it may have only just started. */
    if (sync->pid && !hooks->sync_was_told
        && (process_signal_action(sync->pid, SIGTERM) == SIGNAL_CAUGHT
            || clock_now() > MAX(sync->began, hooks->job_ended) + SYNC_IS_READY_WITHIN_S))
        hooks->sync_was_told = kill(sync->pid, SIGTERM) == 0;
    return has_work ? on_checkpoint : sync->pid ? sync : NULL;
}

/* A stop does not wait. The trial's next job deletes what is left. */
static void await_deletions(hooks_t *hooks)
{
    while (checkpoint_hook_is_deleting() && !hooks->is_hurried && !hooks->is_abandoned) {
        poll(&(struct pollfd){hooks->signals, POLLIN, 0}, 1, TICK_MS / 10);
        take_signals(hooks);
    }
}

void hooks_catch_up(hooks_t *hooks)
{
    if (!*hooks->trial_dir.text)
        return;
    hooks->job_ended = clock_now();
    checkpoint_hook_limit_retries(&hooks->on_checkpoint);
    wait_for(hooks, tend_until_caught_up);
    await_deletions(hooks);
    strings_auto_t deleted = {0};
    if (hooks->settings->on_checkpoint && !hooks->is_hurried && !hooks->is_abandoned)
        error_report(retention_follow_scores(hooks->trial_dir.text, &deleted));
    checkpoint_hook_close(&hooks->on_checkpoint, hooks->trial_dir.text);
    side_process_end_now(&hooks->sync);
    /* A trial that was moved is reached through a link, which goes with its lock. */
    if (hooks->settings->on_end || hooks->sync.has_failed)
        hooks->trial_dir = path_absolute(hooks->trial_dir.text);
    if (!hooks->sync.has_failed)
        return;
    buffer_auto_t command = {0};
    char *workspace = getenv("MLFLOW_WORKSPACE");
    if (workspace && *workspace) {
        buffer_append_text(&command, "MLFLOW_WORKSPACE=");
        buffer_append_command(&command, (char *[]){workspace, NULL});
        buffer_append_char(&command, ' ');
    }
    buffer_append_command(
        &command, (char *[]){"trainctl", "sync", hooks->trial_dir.text, "--mlflow", "URL", NULL});
    terminal_say("MLflow may lack some of the trial; to send the rest: %s", buffer_text(&command));
}

void hooks_sync_again(const settings_t *settings, int signals, double time_limit,
                      const char *trial_dir)
{
    settings_t only_sync = *settings;
    only_sync.on_checkpoint = only_sync.on_end = NULL;
    only_sync.quiet = true;
    hooks_t hooks = hooks_make(&only_sync, signals, time_limit);
    hooks_follow(&hooks, trial_dir);
    hooks_catch_up(&hooks);
}

static const side_process_t *tend_on_end(hooks_t *hooks)
{
    side_process_tend(&hooks->on_end);
    return hooks->on_end.pid ? &hooks->on_end : NULL;
}

void hooks_run_on_end(hooks_t *hooks, int exit_status)
{
    const settings_t *settings = hooks->settings;
    if (!settings->on_end)
        return;
    if (hooks->is_abandoned || !*hooks->trial_dir.text) {
        terminal_say("--on-end is not run, as %s", hooks->is_abandoned
                                                       ? "trainrun was told to end at once"
                                                       : "there is no trial");
        return;
    }
    strings_auto_t checkpoints = {0};
    manifest_auto_t manifest = {0};
    int64_t newest = -1;
    if (checkpoint_list(hooks->trial_dir.text, &checkpoints) == TRAIN_OK)
        checkpoint_load_newest(hooks->trial_dir.text, &checkpoints, &manifest, &newest);
    user_command_start(
        &(user_command_t){settings->on_end, settings->hook_timeout, hooks->trial_dir.text,
                          newest >= 0 ? checkpoint_name(newest).text : NULL, exit_status},
        &hooks->on_end);
    wait_for(hooks, tend_on_end);
    if (hooks->on_end.pid)
        terminal_say("--on-end is ended before it has finished, as trainrun is to stop");
    side_process_end_now(&hooks->on_end);
}
