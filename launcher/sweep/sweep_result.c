/* What a sweep has found. */
#include "sweep/sweep.h"
#include "tools/memory.h"
#include "tune/importance.h"
#include "ui/terminal.h"

#define BEST_FILE "best.json"
#define LEAST_SHARE_SHOWN 0.05

enum {
    MOST_SHARES_SHOWN = 5
};

/* All that it was given, in the types that the program read. */
static train_status_t store_params(const char *trial_dir, const char *path)
{
    record_auto_t record = {0};
    json_auto_t *in_force = NULL;
    TRY(record_load(trial_dir, &record));
    TRY(record_load_params(trial_dir, &in_force));
    json_auto_t *params = or_die(json_object());
    FOR_EACH_MEMBER (record.given_params, name, given)
        json_object_set(params, name,
                        json_object_get(in_force, name) ? json_object_get(in_force, name) : given);
    return json_store(path, params, true);
}

/* A trial that failed or diverged is the worst. */
static void find_shares(const sweep_t *sweep, double *shares)
{
    AUTO_FREE scored_values_t *trials = or_die(memory_zeroed((size_t)sweep->count, sizeof *trials));
    json_auto_t *held = or_die(json_array());
    double sign = text_equals(sweep->file.mode, "max") ? 1 : -1;
    size_t count = 0;
    for (int64_t index = 0; index < sweep->count; index++) {
        const sweep_trial_t *trial = &sweep->trials[index];
        bool is_scored = trial_status_is_success(trial->status);
        json_t *values =
            is_scored || trial->status == TRIAL_FAILED ? sweep_trial_values(sweep, index) : NULL;
        if (values && json_array_append_new(held, values) == 0)
            trials[count++] = (scored_values_t){
                values, is_scored && !isnan(trial->score) ? sign * trial->score : -INFINITY};
    }
    for (size_t d = 0; d < sweep->file.space.count; d++)
        shares[d] = domain_importance(&sweep->file.space, d, trials, count);
}

static void say_what_mattered(const sweep_t *sweep)
{
    const space_t *space = &sweep->file.space;
    AUTO_FREE double *shares = or_die(memory_zeroed(space->count + 1, sizeof *shares));
    buffer_auto_t text = {0};
    find_shares(sweep, shares);
    for (int shown = 0; shown < MOST_SHARES_SHOWN; shown++) {
        size_t most = space->count;
        for (size_t d = 0; d < space->count; d++)
            most = shares[d] >= LEAST_SHARE_SHOWN && shares[d] > shares[most] ? d : most;
        if (most == space->count)
            break;
        buffer_printf(&text, "%s%s %.0f%%", shown ? ", " : "", space->all[most].name,
                      100 * shares[most]);
        shares[most] = 0;
    }
    if (text.size)
        terminal_say("what mattered most: %s", buffer_text(&text));
    else if (space->count > 1)
        terminal_say("these trials do not show which parameter mattered most");
}

void sweep_conclude(const sweep_t *sweep, bool quiet)
{
    int64_t best = sweep_best_trial(sweep);
    path_t path = path_join(sweep->directory.text, BEST_FILE);
    if (best < 0 && sweep->file.metric && !quiet)
        terminal_say("no trial has ended well with a value of %s", sweep->file.metric);
    if (best < 0)
        return;
    bool is_stored = store_params(sweep->trials[best].directory, path.text) == TRAIN_OK;
    if (!is_stored)
        terminal_say("%s", train_last_error());
    if (quiet)
        return;
    say_what_mattered(sweep);
    json_auto_t *params = sweep_trial_params(sweep, best);
    buffer_auto_t line = {0}, flag = {0};
    buffer_append_json(&line, params, false);
    buffer_append_command(&flag, (char *[]){"--params", path.text, NULL});
    if (is_stored)
        terminal_say("to train with the best parameters: %s", buffer_text(&flag));
    terminal_say("best: trial %" PRId64 ", with %s %s\n  %s\n  %s", best, sweep->file.metric,
                 number_brief(sweep->trials[best].score).text, buffer_text(&line),
                 sweep->trials[best].directory);
}
