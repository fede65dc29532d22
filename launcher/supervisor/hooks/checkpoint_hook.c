#include "supervisor/hooks/checkpoint_hook.h"

#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/hook_queue.h"
#include "supervisor/hooks/user_command.h"
#include "tools/memory.h"
#include "ui/terminal.h"

#define LOOK_EVERY_S 0.4
#define FIRST_PAUSE_S 1.0
#define PAUSE_FACTOR 3.0
#define LONGEST_PAUSE_S 600.0

enum {
    LEAST_TRIES = 3,
    FIRST_COMPLAINT = 8,
    SAVES_TO_LEAVE_ROOM_FOR = 2
};

/* The process's, since its thread may outlive a hook. */
static trash_t trash;

checkpoint_hook_t checkpoint_hook_make(const settings_t *settings)
{
    return (checkpoint_hook_t){
        settings,
        {"--on-checkpoint", "on_checkpoint.log", OWNER_ON_CHECKPOINT, .is_shown = !settings->quiet},
        .latest = -1,
        .next_complaint = FIRST_COMPLAINT};
}

static int compare_to_retry(const void *checkpoint, const void *retry)
{
    int64_t a = *(const int64_t *)checkpoint, b = ((const hook_retry_t *)retry)->checkpoint;
    return (a > b) - (a < b);
}

static hook_retry_t *find_retry(const checkpoint_hook_t *hook, int64_t checkpoint)
{
    return hook->retries.count ? bsearch(&checkpoint, hook->retries.all, hook->retries.count,
                                         sizeof(hook_retry_t), compare_to_retry)
                               : NULL;
}

static void release(checkpoint_hook_t *hook, const char *trial_dir, int64_t checkpoint)
{
    hook_retry_t *retry = find_retry(hook, checkpoint);
    if (retry)
        memmove(retry, retry + 1,
                (size_t)(hook->retries.all + --hook->retries.count - retry) * sizeof *retry);
    if (hook_queue_release(trial_dir, checkpoint_name(checkpoint).text, &trash) != TRAIN_OK)
        terminal_say("%s", train_last_error());
}

static bool is_given_up(const hook_retry_t *retry)
{
    return retry->most_failures && retry->failures >= retry->most_failures;
}

static void note_failure(checkpoint_hook_t *hook, int64_t checkpoint)
{
    hook_retry_t *retry = find_retry(hook, checkpoint);
    if (!retry) {
        ARRAY_NEED(hook->retries.all, hook->retries.capacity, hook->retries.count + 1);
        retry = &hook->retries.all[hook->retries.count++];
        *retry = (hook_retry_t){checkpoint, .most_failures = hook->has_job_ended ? LEAST_TRIES : 0};
    }
    double pause_s = fmin(FIRST_PAUSE_S * pow(PAUSE_FACTOR, retry->failures++), LONGEST_PAUSE_S);
    retry->due = clock_now() + pause_s;
    if (!is_given_up(retry))
        terminal_say("%s is kept, and --on-checkpoint is tried again in %.0f s",
                     checkpoint_name(checkpoint).text, pause_s);
}

void checkpoint_hook_limit_retries(checkpoint_hook_t *hook)
{
    hook->has_job_ended = true;
    for (size_t i = 0; i < hook->retries.count; i++) {
        hook_retry_t *retry = &hook->retries.all[i];
        retry->most_failures = MAX(retry->failures + 1, LEAST_TRIES);
        retry->due = fmin(retry->due, clock_now() + FIRST_PAUSE_S * PAUSE_FACTOR);
    }
}

static bool lacks_room(const char *trial_dir, const char *newest)
{
    manifest_auto_t manifest = {0};
    return manifest_load(path_join(trial_dir, newest).text, &manifest) == TRAIN_OK
           && path_free_bytes(trial_dir) < SAVES_TO_LEAVE_ROOM_FOR * manifest_bytes(&manifest);
}

/* A command that is too slow, or keeps failing, must not cost the job the room for its next
 * checkpoint. */
static void watch_queue(checkpoint_hook_t *hook, const char *trial_dir, const strings_t *held)
{
    size_t waiting = held->count - (hook->process.pid && held->count);
    if (waiting >= hook->next_complaint) {
        terminal_say("--on-checkpoint is behind: %zu checkpoints wait for it", waiting);
        hook->next_complaint = 2 * waiting;
    }
    bool is_full = hook_queue_take_plea_for_room(trial_dir);
    for (size_t i = 0; i < held->count; i++) {
        int64_t number = checkpoint_number(held->all[i]);
        if ((hook->process.pid && number == hook->running)
            || !hook_queue_is_unwanted(trial_dir, held->all[i]))
            continue;
        if (!is_full && !lacks_room(trial_dir, held->all[held->count - 1]))
            return;
        terminal_say(
            "--on-checkpoint is skipped for %s, which is deleted as the disk is nearly full",
            held->all[i]);
        release(hook, trial_dir, number);
    }
}

/* Has the one after it, which waits too, taken its place? */
static bool is_replaced(const char *trial_dir, const strings_t *held, size_t index)
{
    manifest_auto_t own = {0}, next = {0};
    return index + 1 < held->count && hook_queue_is_unwanted(trial_dir, held->all[index])
           && manifest_load(path_join(trial_dir, held->all[index]).text, &own) == TRAIN_OK
           && manifest_load(path_join(trial_dir, held->all[index + 1]).text, &next) == TRAIN_OK
           && own.next_step == next.next_step;
}

static void take_turn(checkpoint_hook_t *hook, const char *trial_dir, const strings_t *held,
                      size_t index)
{
    const settings_t *settings = hook->settings;
    hook->running = checkpoint_number(held->all[index]);
    hook->latest = MAX(hook->latest, hook->running);
    if (is_replaced(trial_dir, held, index)) {
        release(hook, trial_dir, hook->running);
        return;
    }
    user_command_start(&(user_command_t){settings->on_checkpoint, settings->hook_timeout, trial_dir,
                                         held->all[index], -1},
                       &hook->process);
    if (!hook->process.pid)
        note_failure(hook, hook->running);
}

bool checkpoint_hook_tend(checkpoint_hook_t *hook, const char *trial_dir, bool looks_now)
{
    if (!hook->settings->on_checkpoint)
        return false;
    bool has_ended = side_process_tend(&hook->process);
    if (has_ended && hook->process.has_failed)
        note_failure(hook, hook->running);
    else if (has_ended)
        release(hook, trial_dir, hook->running);
    else if (clock_now() < hook->next_look && (hook->process.pid || !looks_now))
        return true;
    hook->next_look = clock_now() + LOOK_EVERY_S;

    strings_auto_t held = {0};
    bool has_retries = false;
    hook_queue_list(trial_dir, &held);
    for (size_t i = 0; i < held.count && !hook->process.pid; i++) {
        int64_t number = checkpoint_number(held.all[i]);
        const hook_retry_t *retry = find_retry(hook, number);
        if (retry ? !is_given_up(retry) && clock_now() >= retry->due : number > hook->latest)
            take_turn(hook, trial_dir, &held, i);
        retry = find_retry(hook, number);
        has_retries |= retry && !is_given_up(retry);
    }
    if (hook->process.pid || has_retries)
        watch_queue(hook, trial_dir, &held);
    return hook->process.pid || has_retries;
}

bool checkpoint_hook_is_deleting(void)
{
    return trash_is_busy(&trash);
}

void checkpoint_hook_close(checkpoint_hook_t *hook, const char *trial_dir)
{
    strings_auto_t held = {0};
    side_process_end_now(&hook->process);
    free(hook->retries.all);
    *hook = checkpoint_hook_make(hook->settings);
    if (!hook->settings->on_checkpoint || hook_queue_list(trial_dir, &held) != TRAIN_OK)
        return;
    if (held.count)
        terminal_say(
            "--on-checkpoint has not finished with %s%s; it runs when the trial is next resumed",
            held.all[0], held.count > 1 ? path_format(" and %zu more", held.count - 1).text : "");
    else
        hook_queue_forget(trial_dir); /* of saves that failed, or were set aside */
}
