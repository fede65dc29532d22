#include "api/reader/reader.h"
#include "base/random.h"
#include "site/scheduler.h"
#include "store/choice/claim.h"
#include "store/file_names.h"
#include "store/record/attempts.h"
#include "store/record/program_sum.h"
#include "store/views/views.h"
#include "sweep/sweep.h"
#include "tools/memory.h"

/* In format 1, trials were drawn in the order in which the file listed its parameters. Up to 2, a
 * point could be drawn twice. */
enum {
    STATE_FORMAT = 3
};

/* Its trials' names are its own, an id and an index, and must fit a path whole. */
enum {
    NAME_BYTES = 80,
    ID_DIGITS = 5,
    INDEX_DIGITS = 5
};

static bool is_match(const json_t *found, const json_t *wanted)
{
    json_auto_t *state = or_die(secrets_hidden_copy(found)); /* an earlier release stored them */
    FOR_EACH_MEMBER ((json_t *)wanted, key, value) {
        const json_t *stored = json_object_get(state, key);
        if (text_equals(key, "file") ? !sweep_files_match((json_t *)stored, value)
            : strstr(key, "from") && json_is_string(value)
                ? !origin_is_named(json_string_value(stored), json_string_value(value))
                : !json_equal(stored, value))
            return false;
    }
    return true;
}

static json_t *origin_or_null(const char *given)
{
    return json_text(given ? origin_name(given).text : NULL);
}

/* What makes a sweep the same as another. */
static json_t *describe(const sweep_t *sweep, const settings_t *settings, char *const *command)
{
    json_t *words = json_array();
    for (; *command; command++)
        json_array_append_new(words, json_text(*command));
    json_auto_t *facts =
        or_die(json_pack("{sO so so so so}", "file", sweep->file.source, "command", words, "params",
                         settings_given_params(settings), "from_checkpoint",
                         origin_or_null(settings->from_checkpoint), "init_from",
                         origin_or_null(settings->init_from)));
    if (!settings_have_init_rules(settings, NULL))
        json_object_set_new(facts, "init_rules", or_die(settings_init_rules(settings)));
    return or_die(secrets_hidden_copy(facts));
}

/* Whose a sweep is, as for a trial: see store/choice/match.c. */
static json_t *describe_owner(char *const *command)
{
    return or_die(json_pack("{so ss ss}", "working_dir", json_text(path_absolute(".").text),
                            "program_crc32c", program_sum_of(command, ".").text, "array_index",
                            scheduler_job().array_index));
}

static bool differs_in(const json_t *found, const json_t *own, const char *key)
{
    const char *theirs = json_get_text(found, key, ""), *ours = json_get_text(own, key, "");
    return *theirs && *ours && !text_equals(theirs, ours);
}

/* Why that sweep is not this command's to go on with; or empty. */
static path_t find_obstacle(const json_t *found, const settings_t *settings, const json_t *own)
{
    const json_t *owner = json_object_get(found, "owner");
    if ((settings->resume_same || !settings->trial) && differs_in(owner, own, "working_dir")
        && differs_in(owner, own, "program_crc32c"))
        return path_format("it ran in %s, and its program or script had other contents. To go on "
                           "with it, give --resume and --trial %s",
                           json_get_text(owner, "working_dir", ""),
                           settings->trial ? settings->trial : "sweep");
    if (!settings->trial && differs_in(owner, own, "array_index"))
        return path_format("it is of array index %s. For an array whose tasks go on with that one "
                           "sweep, give --trial sweep",
                           json_get_text(owner, "array_index", ""));
    const char *key = settings->init_from ? "init_from" : "from_checkpoint",
               *given = settings->init_from ? settings->init_from : settings->from_checkpoint;
    return given && !settings->resume_same
                   && !origin_is_named(json_get_text(found, key, NULL), given)
               ? path_format("it was not started with this %s",
                             settings->init_from ? "--init-from" : "--from-checkpoint")
               : (path_t){""};
}

/* Sets *state to that of the newest sweep of this name that matches `wanted`, or else, under
 * --resume, of the newest. */
static train_status_t find_earlier(sweep_t *sweep, const char *name, const json_t *wanted,
                                   const settings_t *settings, const json_t *owner, json_t **state)
{
    bool must_match = settings->resume_same;
    path_t near_miss = {""};
    strings_auto_t entries = {0};
    bool has_match = false;
    directory_list(sweep->experiment_dir.text, path_format("%s_", name).text, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        path_t directory = path_join(sweep->experiment_dir.text, entries.all[i]);
        path_t path = path_join(directory.text, SWEEP_FILE);
        json_auto_t *found = NULL;
        if (strlen(entries.all[i]) != strlen(name) + 1 + ID_DIGITS + strlen(SWEEP_SUFFIX)
            || !text_equals(strrchr(entries.all[i], '.'), SWEEP_SUFFIX) || !path_exists(path.text))
            continue;
        TRY(json_load_object(path.text, &found));
        bool matches = is_match(found, wanted);
        path_t obstacle = find_obstacle(found, settings, owner);
        if (*obstacle.text && (matches || !must_match))
            near_miss = path_format("%s is not continued: %s", directory.text, obstacle.text);
        if (*obstacle.text)
            continue;
        if (matches > has_match
            || (matches == has_match
                && json_get_number(found, "created", 0) > json_get_number(*state, "created", 0))) {
            SWAP(*state, found);
            sweep->directory = directory;
            has_match = matches;
        }
    }
    if (*near_miss.text && (!*state || (must_match && !has_match)))
        say("%s", near_miss.text);
    if (!*state || has_match)
        return TRAIN_OK;
    json_auto_t *file = secrets_hidden_copy(json_object_get(*state, "file"));
    if (must_match) {
        say("no sweep matches, so this is a new one. The newest, %s, %s", sweep->directory.text,
            json_object_get(*state, "command")
                ? "has another file, command, origin or parameters"
                : "has recorded no command; only --resume continues it");
        json_decref(*state);
        *state = NULL;
    } else if (!sweep_files_match(file, json_object_get(wanted, "file"))) {
        return FAIL(
            TRAIN_ERR_SETTING,
            "the sweep's file has changed since %s began; leave out --resume to start another",
            sweep->directory.text);
    }
    return TRAIN_OK;
}

static train_status_t create(sweep_t *sweep, const char *name, json_t *wanted, json_t **state)
{
    sweep->directory = path_format("%s/%s_%.*s" SWEEP_SUFFIX, sweep->experiment_dir.text, name,
                                   ID_DIGITS, hex_id_random().text);
    *state = json_pack(
        "{si sf sI}", "format", STATE_FORMAT, "created", clock_seconds(CLOCK_REALTIME), "seed",
        (json_int_t)(sweep->file.has_seed ? sweep->file.seed : (int64_t)(random_seed() >> 33)));
    json_object_update(or_die(*state), wanted);
    if (sweep->file.metric) {
        json_object_set_new(*state, "metric", json_string(sweep->file.metric));
        json_object_set_new(*state, "mode", json_string(sweep->file.mode));
        json_object_set_new(*state, "scope",
                            json_string(sweep->file.scores_best ? "best" : "last"));
    }
    json_object_set_new(*state, "repeats",
                        json_integer((json_int_t)json_array_size(sweep->file.repeats)));
    TRY(directory_create(sweep->directory.text, true));
    return json_store(path_join(sweep->directory.text, SWEEP_FILE).text, *state, true);
}

/* Gives how many trials have begun, since a smaller budget than before leaves none of them out. */
static int64_t take_stock(const sweep_t *sweep)
{
    strings_auto_t entries = {0};
    int64_t count = 0, index;
    directory_list(sweep->experiment_dir.text, path_format("%s_", sweep->name.text).text, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        const char *digits = entries.all[i] + strlen(sweep->name.text) + 1;
        const char *rest = number_parse_int(digits, digits + strlen(digits), &index);
        if (rest != digits + INDEX_DIGITS || *rest != '_' || strlen(rest + 1) != ID_LENGTH)
            continue;
        count = MAX(count, index + 1);
        path_t directory = path_join(sweep->experiment_dir.text, entries.all[i]);
        if (trial_never_started(directory.text))
            path_discard(directory.text);
    }
    return count;
}

static void find_directories(sweep_t *sweep, const char *prefix)
{
    strings_auto_t entries = {0};
    directory_list(sweep->experiment_dir.text, prefix, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        const char *digits = entries.all[i] + strlen(sweep->name.text) + 1;
        path_t directory = path_join(sweep->experiment_dir.text, entries.all[i]);
        record_auto_t record = {0};
        int64_t index;
        if (number_parse_int(digits, digits + strlen(digits), &index) && index >= 0
            && index < sweep->count && !sweep->trials[index].directory
            && record_load(directory.text, &record) == TRAIN_OK
            && !trial_is_copy(directory.text, &record))
            sweep->trials[index].directory = or_die(string_copy(directory.text));
    }
}

/* All its trials start from one checkpoint, in every run of the sweep. */
static train_status_t settle_parent(sweep_t *sweep, settings_t *settings, json_t *state)
{
    const char *key =
        json_is_string(json_object_get(state, "init_from")) ? "init_from" : "from_checkpoint";
    char **origin = *key == 'i' ? &settings->init_from : &settings->from_checkpoint;
    if (json_object_get(state, "parent")) {
        string_assign(&settings->init_from, NULL);
        string_assign(&settings->from_checkpoint, NULL);
        TRY(string_assign(origin, json_get_text(state, key, NULL)));
        sweep->parent = or_die(schema_create(&parent_schema, json_object_get(state, "parent")));
    } else {
        bool is_new = sweep->parent;
        TRY(is_new ? TRAIN_OK : parent_find(settings, &sweep->parent));
        if (!sweep->parent)
            return TRAIN_OK;
        TRY(parent_secure(&sweep->parent, settings, sweep->directory.text));
        /* The trials that an earlier release has run were handed no parameters. */
        if (!is_new) {
            json_decref(sweep->parent->settings);
            sweep->parent->settings = NULL;
        }
        json_object_set_new(state, "parent", or_die(schema_to_json(&parent_schema, sweep->parent)));
        json_object_set_new(state, "init_from", origin_or_null(settings->init_from));
        json_object_set_new(state, "from_checkpoint", origin_or_null(settings->from_checkpoint));
    }
    parent_borrow(sweep->parent, sweep->directory.text);
    return json_assign(&settings->parent, json_incref(json_object_get(state, "parent")));
}

static void make_room(sweep_t *sweep, int64_t least_trials, int64_t least_points)
{
    const sweep_file_t *file = &sweep->file;
    sweep->goal =
        (goal_t){{path_format("%s", file->metric ? file->metric : ""),
                  text_equals(file->mode, "max") ? TRAIN_HIGHER_IS_BETTER : TRAIN_LOWER_IS_BETTER},
                 file->scores_best};
    sweep->repeats = (int64_t)json_array_size(file->repeats);
    int64_t points = MAX((least_trials + sweep->repeats - 1) / sweep->repeats, least_points);
    sweep->count = points * sweep->repeats;
    sweep->usage = or_die(memory_zeroed(file->space.count + 1, sizeof *sweep->usage));
    sweep->trials = or_die(memory_zeroed((size_t)sweep->count, sizeof *sweep->trials));
    sweep->points = or_die(memory_zeroed((size_t)points, sizeof *sweep->points));
    sweep_load_choices(sweep);
}

void sweep_imagine(sweep_t *sweep, int64_t point_count)
{
    sweep->seed = sweep->file.seed;
    make_room(sweep, 0, point_count);
}

train_status_t sweep_open(sweep_t *sweep, settings_t *settings, char *const *command)
{
    char name[NAME_BYTES + 1];
    text_file_name(name, sizeof name, settings->trial ? settings->trial : "sweep");
    sweep->experiment_dir = experiment_directory(settings, settings->experiment);
    json_auto_t *state = NULL, *wanted = describe(sweep, settings, command),
                *owner = describe_owner(command);
    if (settings->resume || settings->resume_same)
        TRY(find_earlier(sweep, name, wanted, settings, owner, &state));
    if (!state) {
        TRY(parent_find(settings, &sweep->parent));
        json_object_set(wanted, "owner", owner);
        TRY(create(sweep, name, wanted, &state));
    }
    if (json_get_int(state, "format", 1) == 1)
        TRY(sweep_file_reorder(&sweep->file, json_object_get(state, "file")));
    sweep->seed = json_get_int(state, "seed", 0);
    sweep->may_repeat = json_get_int(state, "format", 1) <= 2;
    TRY(lock_acquire(sweep->directory.text, hex_id_random().text, &sweep->lock));
    TRY(settle_parent(sweep, settings, state));
    json_object_set(state, "owner", owner);
    TRY(json_store(path_join(sweep->directory.text, SWEEP_FILE).text, state, true));

    const char *base = path_base_name(sweep->directory.text);
    sweep->name = path_format("%.*s", (int)(strlen(base) - strlen(SWEEP_SUFFIX)), base);
    make_room(sweep, take_stock(sweep), sweep->file.point_count);
    find_directories(sweep, path_format("%s_", sweep->name.text).text);
    for (int64_t index = 0; index < sweep->count; index++) {
        sweep_trial_t *trial = &sweep->trials[index];
        if (!trial->directory || !sweep_refresh_trial(sweep, index, TRIAL_UNKNOWN)
            || !trial_status_is_success(trial->status))
            trial->status = TRIAL_UNKNOWN;
        if (trial->directory && !sweep_trial_values(sweep, index))
            return FAIL(TRAIN_ERR_FORMAT,
                        "%s has lost its choice for trial %" PRId64 ", so the sweep cannot go on",
                        sweep->directory.text, index);
        sweep_note_usage(sweep, index);
    }
    return TRAIN_OK;
}

void sweep_close(sweep_t *sweep)
{
    for (int64_t index = 0; sweep->trials && index < sweep->count; index++) {
        free(sweep->trials[index].directory);
    }
    for (int64_t point = 0; sweep->points && point < sweep->count / sweep->repeats; point++) {
        free(sweep->points[point].place);
        json_decref(sweep->points[point].values);
    }
    free(sweep->points);
    free(sweep->usage);
    free(sweep->trials);
    parent_release(&sweep->parent);
    lock_release(sweep->lock);
    sweep_file_free(&sweep->file);
}

path_t sweep_trial_name(const sweep_t *sweep, int64_t index)
{
    return path_format("%s_%05" PRId64, sweep->name.text, index);
}

bool sweep_refresh_trial(sweep_t *sweep, int64_t index, trial_status_t known)
{
    sweep_trial_t *trial = &sweep->trials[index];
    train_trial_t *stored = NULL;
    if (!trial->directory)
        find_directories(sweep, path_format("%s_", sweep_trial_name(sweep, index).text).text);
    bool is_there = train_trial_open(trial->directory, &stored) == TRAIN_OK;
    json_auto_t *overview = is_there ? overview_load(trial->directory) : NULL;
    trial->status = known                                                        ? known
                    : is_there && stored->status && stored->status != TRIAL_DEAD ? stored->status
                                                                                 : TRIAL_FAILED;
    trial->standing =
        standing_of((size_t)index, (membership_t){index / sweep->repeats, sweep->repeats},
                    trial->status, overview, &sweep->goal);
    train_trial_close(stored);
    return is_there;
}

bool sweep_trial_is_done(const sweep_t *sweep, int64_t index)
{
    const sweep_trial_t *seeds = &sweep->trials[index - index % sweep->repeats];
    bool is_stopped = false;
    for (int64_t i = 0; i < sweep->repeats && !sweep->trials[index].directory; i++)
        is_stopped |= seeds[i].status == TRIAL_STOPPED;
    return trial_status_is_success(sweep->trials[index].status)
           || (is_stopped && !sweep->trials[index].status);
}

standing_t *sweep_rank(const sweep_t *sweep, size_t *count)
{
    standing_t *standings = or_die(memory_zeroed((size_t)sweep->count, sizeof *standings));
    *count = 0;
    for (int64_t index = 0; index < sweep->count; index++)
        if (sweep->trials[index].status)
            standings[(*count)++] = sweep->trials[index].standing;
    standings_rank(standings, *count, &sweep->goal);
    return standings;
}
