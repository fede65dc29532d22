#include "supervisor/hooks/checkpoint_hook.h"

#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/holds.h"
#include "supervisor/hooks/user_command.h"
#include "ui/terminal.h"

#include <sys/statvfs.h>

#define LOOK_EVERY_S 0.4

enum {
    FIRST_COMPLAINT = 8,
    SAVES_TO_LEAVE_ROOM_FOR = 2
};

checkpoint_hook_t checkpoint_hook_make(const settings_t *settings)
{
    return (checkpoint_hook_t){
        settings,
        {"--on-checkpoint", "on_checkpoint.log", OWNER_ON_CHECKPOINT, .is_shown = !settings->quiet},
        .latest = -1,
        .next_complaint = FIRST_COMPLAINT};
}

static void release(const char *trial_dir, const char *name)
{
    if (hold_release(trial_dir, name) != TRAIN_OK)
        terminal_say("%s", train_last_error());
}

static bool lacks_room(const char *trial_dir, const char *newest)
{
    struct statvfs disk;
    manifest_auto_t manifest = {0};
    if (statvfs(trial_dir, &disk) != 0 || !disk.f_blocks
        || manifest_load(path_join(trial_dir, newest).text, &manifest) != TRAIN_OK)
        return false;
    double bytes = 0;
    for (size_t i = 0; i < manifest.files.count; i++)
        bytes += (double)manifest.files.all[i].size;
    return (double)disk.f_bavail * (double)disk.f_frsize < SAVES_TO_LEAVE_ROOM_FOR * bytes;
}

/* A command that is too slow must not cost the job the room for its next checkpoint. */
static void watch_queue(checkpoint_hook_t *hook, const char *trial_dir, char **waiting,
                        size_t count)
{
    if (count >= hook->next_complaint) {
        terminal_say("--on-checkpoint is behind: %zu checkpoints wait for it", count);
        hook->next_complaint = 2 * count;
    }
    for (size_t i = 0; i < count; i++) {
        if (!hold_is_unwanted(trial_dir, waiting[i]))
            continue;
        if (!lacks_room(trial_dir, waiting[count - 1]))
            return;
        terminal_say(
            "--on-checkpoint is skipped for %s, which is deleted as the disk is nearly full",
            waiting[i]);
        release(trial_dir, waiting[i]);
    }
}

void checkpoint_hook_tend(checkpoint_hook_t *hook, const char *trial_dir, bool looks_now)
{
    const settings_t *settings = hook->settings;
    if (!settings->on_checkpoint)
        return;
    if (side_process_tend(&hook->process))
        release(trial_dir, checkpoint_name(hook->latest).text);
    else if (clock_now() < hook->next_look && (hook->process.pid || !looks_now))
        return;
    hook->next_look = clock_now() + LOOK_EVERY_S;

    strings_auto_t held = {0};
    holds_list(trial_dir, &held);
    for (size_t i = 0; i < held.count; i++) {
        if (checkpoint_number(held.all[i]) <= hook->latest)
            continue;
        if (hook->process.pid) {
            watch_queue(hook, trial_dir, held.all + i, held.count - i);
            return;
        }
        hook->latest = checkpoint_number(held.all[i]);
        user_command_start(&(user_command_t){settings->on_checkpoint, settings->hook_timeout,
                                             trial_dir, held.all[i], -1},
                           &hook->process);
        if (!hook->process.pid)
            release(trial_dir, held.all[i]);
    }
}

void checkpoint_hook_close(checkpoint_hook_t *hook, const char *trial_dir)
{
    strings_auto_t held = {0};
    side_process_end_now(&hook->process);
    hook->latest = -1;
    if (!hook->settings->on_checkpoint || holds_list(trial_dir, &held) != TRAIN_OK)
        return;
    if (held.count)
        terminal_say(
            "--on-checkpoint has not finished with %s%s; it runs when the trial is next resumed",
            held.all[0], held.count > 1 ? path_format(" and %zu more", held.count - 1).text : "");
    else
        holds_forget(trial_dir); /* of saves that failed, or were set aside */
}
