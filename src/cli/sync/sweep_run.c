#include "cli/sync/sweep_run.h"

#include "cli/sync/description.h"
#include "cli/sync/turn.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/sweep_member.h"
#include "tools/memory.h"

path_t sweep_directory_of(const train_trial_t *trial)
{
    path_t directory;
    bool is_swept = !trial_is_copy(trial->info.directory, &trial->record)
                    && sweep_of(trial->info.directory, &trial->record, &directory)
                    && path_exists(path_join(directory.text, SWEEP_FILE).text);
    return is_swept ? directory : path_format("%s", "");
}

static path_t name_of(const char *directory)
{
    const char *base = path_base_name(directory);
    return path_format("%.*s", (int)(strlen(base) - strlen(SWEEP_SUFFIX)), base);
}

static train_status_t open_in_turn(const destination_t *destination, const char *directory,
                                   const char *experiment, turn_t *turn, json_t **state, run_t *run)
{
    if (!destination->ignores_turns)
        TRY(turn_take(directory, turn));
    TRY(json_load_object(path_join(directory, SWEEP_FILE).text, state));
    path_t name = name_of(directory);
    run_identity_t identity = {destination_experiment(destination, experiment), name.text,
                               path_base_name(directory), json_get_number(*state, "created", 0),
                               destination->experiment_id};
    return run_open(destination->server, &identity, run);
}

train_status_t sweep_run_open(const destination_t *destination, const char *directory,
                              const char *experiment, run_t *run)
{
    turn_auto_t turn = -1;
    json_auto_t *state = NULL;
    return open_in_turn(destination, directory, experiment, &turn, &state, run);
}

typedef struct standing {
    bool any_running, any_failed, any_cut_short;
    double ended;
} standing_t;

/* Not from the sweep's lock: trainrun still holds that while it waits for the last sync. */
static standing_t survey_trials(const char *directory)
{
    standing_t standing = {0};
    strings_auto_t names = {0};
    path_t parent = path_parent(directory);
    directory_list(parent.text, path_format("%s_", name_of(directory).text).text, &names);
    for (size_t i = 0; i < names.count; i++) {
        train_trial_t *trial;
        if (train_trial_open(path_join(parent.text, names.all[i]).text, &trial) == TRAIN_OK
            && text_equals(sweep_directory_of(trial).text, directory)) {
            standing.any_running |= trial->status == TRIAL_RUNNING;
            standing.any_failed |= trial->status == TRIAL_FAILED;
            standing.any_cut_short |=
                trial->status == TRIAL_PREEMPTED || trial->status == TRIAL_DEAD;
            standing.ended = fmax(standing.ended, describe_end(trial));
        }
        train_trial_close(trial);
    }
    return standing;
}

train_status_t sweep_run_update(const destination_t *destination, const char *directory,
                                const char *experiment)
{
    turn_auto_t turn = -1;
    run_auto_t run = {0};
    json_auto_t *state = NULL, *best = NULL;
    TRY(open_in_turn(destination, directory, experiment, &turn, &state, &run));
    json_auto_t *params = or_die(json_object()), *tags = or_die(json_object());
    TRY(secrets_hide_inside(state, TEXT_IS_VALUE) ? TRAIN_OK : FAIL_MEMORY());
    FOR_EACH_MEMBER (json_object_get(state, "file"), name, value)
        describe_value(params, name, value);
    if (json_load_object(path_join(directory, "best.json").text, &best) == TRAIN_OK
        && secrets_hide_inside(best, TEXT_IS_VALUE))
        describe_value(tags, OWN_TAG "best", best);
    json_object_set_new(tags, DIRECTORY_TAG, json_text(directory));
    TRY(run_add_params(destination->server, &run, params, tags));
    TRY(run_match_tags(destination->server, &run, tags));
    standing_t standing = survey_trials(directory);
    trial_status_t status = standing.any_running     ? TRIAL_RUNNING
                            : standing.any_cut_short ? TRIAL_PREEMPTED
                            : standing.any_failed    ? TRIAL_FAILED
                                                     : TRIAL_FINISHED;
    return run_set_status(destination->server, &run, describe_status(status), standing.ended);
}
