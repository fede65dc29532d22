/* trainctl pin and unpin: keep a checkpoint from retention, or no longer. */
#include "cli/catalog.h"
#include "store/checkpoint/holds.h"
#include "store/record/lock.h"

/* A job that looked for holds just before ours was there has renamed the checkpoint by then. */
#define RETENTION_ACTS_WITHIN_S 0.2

static train_status_t pin(const char *checkpoint)
{
    TRY(checkpoint_pin(checkpoint));
    if (lock_is_held(path_parent(checkpoint).text))
        clock_sleep(RETENTION_ACTS_WITHIN_S);
    if (!path_exists(checkpoint)) {
        TRY(checkpoint_unpin(checkpoint));
        return FAIL(TRAIN_ERR_BUSY, "the job has just deleted %s", checkpoint);
    }
    say("pinned %s", checkpoint);
    return TRAIN_OK;
}

static train_status_t unpin(const char *checkpoint)
{
    bool was_pinned = checkpoint_is_pinned(checkpoint);
    TRY(checkpoint_unpin(checkpoint));
    say(was_pinned ? "unpinned %s" : "%s was not pinned", checkpoint);
    return TRAIN_OK;
}

static int change_each(const command_line_t *given, train_status_t (*change)(const char *))
{
    int exit_status = 0;
    for (size_t i = 0; i < MAX(json_array_size(given->targets), 1); i++) {
        path_t path;
        int own = catalog_find_checkpoint(
            given, json_string_value(json_array_get(given->targets, i)), &path);
        own = own || change(path.text) == TRAIN_OK ? own : complain(EXIT_BAD_TRIAL);
        exit_status = MAX(exit_status, own);
    }
    return exit_status;
}

static int run_pin(const command_line_t *given)
{
    return change_each(given, pin);
}

static int run_unpin(const command_line_t *given)
{
    return change_each(given, unpin);
}

static const flag_t flags[] = {{0}};

const command_t pin_command = {
    "pin", "CHECKPOINT...", "Keep a checkpoint, whatever the --keep settings say", flags, run_pin};
const command_t unpin_command = {
    "unpin", "CHECKPOINT...", "Leave a checkpoint to the --keep settings again", flags, run_unpin};
