/* `stop` and `checkpoint`: what the program is told at its next poll. */
#include "cli/cli.h"
#include "remote/server/request_files.h"
#include "store/record/lock.h"

#define LOOK_EVERY_S 0.1

static int stop(const command_line_t *given)
{
    path_t trial_dir;
    json_auto_t *answer = NULL;
    if (!live_begin(given, &trial_dir))
        return EXIT_BAD_TRIAL;
    if (request_by_file(trial_dir.text, json_pack("{ss}", "command", "stop"), &live_interrupted,
                        &answer)
        != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    say("asked %s to stop", trial_dir.text);
    while (flag_values(given, "wait") && lock_is_held(trial_dir.text)) {
        if (live_interrupted)
            return EXIT_BAD_TRIAL;
        clock_sleep(LOOK_EVERY_S);
    }
    return 0;
}

static int checkpoint(const command_line_t *given)
{
    path_t trial_dir;
    json_auto_t *answer = NULL;
    bool waits = flag_values(given, "wait");
    if (!live_begin(given, &trial_dir))
        return EXIT_BAD_TRIAL;
    if (request_by_file(trial_dir.text,
                        json_pack("{ss sb}", "command", "checkpoint", "wait", waits),
                        &live_interrupted, &answer)
        != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    buffer_t text = {0};
    if (waits)
        buffer_append_text(&text, json_get_text(answer, "directory", ""));
    else
        say("asked %s to save a checkpoint", trial_dir.text);
    print_lines(&text);
    return 0;
}

static const flag_t stop_flags[] = {{"wait", NULL, "Return only once the job has ended", 0}, {0}};
static const flag_t checkpoint_flags[] = {
    {"wait", NULL, "Return only once it is saved, and print its directory", 0}, {0}};

const command_t stop_command = {"stop", "[TRIAL]", "Ask a running job to save and end", stop_flags,
                                stop};
const command_t checkpoint_command = {
    "checkpoint", "[TRIAL]", "Ask a running job to save, and go on", checkpoint_flags, checkpoint};
