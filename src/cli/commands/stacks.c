#include "cli/cli.h"
#include "remote/server/request_files.h"
#include "store/record/lock.h"

#define LOOK_EVERY_S 0.05
#define LONGEST_WAIT_S (4 * STACKS_WITHIN_S)
enum {
    MOST_BYTES = 256 << 20
};

static train_status_t await_answer(const char *trial_dir, const char *path)
{
    for (double deadline = clock_now() + LONGEST_WAIT_S; !path_exists(path);
         clock_sleep(LOOK_EVERY_S)) {
        if (live_interrupted || clock_now() > deadline)
            return FAIL(TRAIN_ERR_UNAVAILABLE, "trainrun has not answered");
        if (!lock_is_held(trial_dir))
            return FAIL(TRAIN_ERR_STATE, "the job has ended");
    }
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    path_t trial_dir;
    json_auto_t *answer = NULL;
    buffer_t text = {0};
    if (!live_begin(given, &trial_dir))
        return EXIT_BAD_TRIAL;
    path_t path = stacks_answer_path(trial_dir.text);
    path_discard(path.text);
    if (request_by_file(trial_dir.text, json_pack("{ss}", "command", "stacks"), &live_interrupted,
                        &answer)
            != TRAIN_OK
        || await_answer(trial_dir.text, path.text) != TRAIN_OK
        || file_load(path.text, MOST_BYTES, &text) != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    path_discard(path.text);
    print_lines(&text);
    return 0;
}

static const flag_t flags[] = {{0}};

const command_t stacks_command = {
    "stacks", "[TRIAL]", "Show where each rank of a running job is, and name one that is stuck",
    flags, run};
