/* trainctl rewind: takes a trial back to one of its checkpoints, and deletes nothing. */
#include "store/rows/rewind.h"
#include "cli/catalog.h"
#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/holds.h"
#include "store/choice/address.h"
#include "store/file_names.h"
#include "store/views/views.h"

typedef struct way_back {
    int64_t number; /* of the checkpoint; -1 for the trial's start */
    int64_t next_step;
    manifest_t manifest;
} way_back_t;

static void way_back_free(way_back_t *way)
{
    manifest_clear(&way->manifest);
}

static train_status_t find_way(const trial_t *trial, const char *selector, way_back_t *way)
{
    checkpoint_address_t address;
    int64_t step;
    *way = (way_back_t){.number = -1, .next_step = record_origin_step(&trial->record)};
    train_status_t status = address_select(trial->directory, selector, &address);
    if (status == TRAIN_ERR_SETTING && text_to_int(selector + 1, &step) && step == way->next_step)
        return TRAIN_OK;
    TRY(status);
    TRY(manifest_load(address.path.text, &way->manifest));
    way->number = checkpoint_number(path_base_name(address.path.text));
    way->next_step = way->manifest.next_step;
    return TRAIN_OK;
}

static train_status_t list_later(const char *trial_dir, int64_t number, strings_t *later)
{
    strings_auto_t names = {0};
    TRY(checkpoint_list(trial_dir, &names));
    for (size_t i = names.count; i-- > 0 && checkpoint_number(names.all[i]) > number;) {
        if (checkpoint_is_borrowed(trial_dir, names.all[i]))
            return FAIL(TRAIN_ERR_BUSY, "another trial still starts from %s/%s; nothing is changed",
                        trial_dir, names.all[i]);
        if (!strings_add(later, "%s", names.all[i]))
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

/* No snapshot from before this counts any more. */
static train_status_t mark_as_stopped(trial_t *trial)
{
    trial_record_t *record = &trial->record;
    attempt_record_t *attempt = record_last_attempt(record);
    if (attempt && attempt->status == TRIAL_RUNNING)
        attempt->status = TRIAL_DEAD;
    record->status = TRIAL_STOPPED;
    record->ended = isnan(record->ended) ? clock_unix() : record->ended;
    record->views_complete = false;
    failure_destroy(record->failure);
    record->failure = NULL;
    TRY(string_assign(&record->snapshots_in, NULL));
    return trial_save(trial);
}

/* After a kill at any point, the trial resumes rightly, and the command can be run again. */
static train_status_t go_back(trial_t *trial, const char *selector, int64_t skip_steps)
{
    trial_record_t *record = &trial->record;
    AUTO(way_back_free) way_back_t way = {0};
    strings_auto_t later = {0};
    results_tail_t tail;
    bool unchanged;
    TRY(find_way(trial, selector, &way));
    TRY(list_later(trial->directory, way.number, &later));
    TRY(mark_as_stopped(trial));
    for (size_t i = 0; i < later.count; i++)
        TRY(checkpoint_set_aside(trial->directory, later.all[i], REWOUND_PREFIX));
    TRY(path_sync(trial->directory));
    TRY(results_rewind(trial->directory, way.next_step, way.manifest.rows, &tail, &unchanged));
    TRY(skip_steps ? skips_add(&record->skips, way.next_step, skip_steps) : TRAIN_OK);
    record->next_step = MIN(record->next_step, way.next_step);
    TRY(trial_repair(trial));
    if (later.count)
        say("set aside, with names that start with " REWOUND_PREFIX ": %s",
            strings_brief(&later).text);
    if (skip_steps)
        say("the data of steps %" PRId64 " to %" PRId64 " is left out from now on", way.next_step,
            way.next_step + skip_steps - 1);
    say("a resume of %s now goes on from step %" PRId64, trial->directory, way.next_step);
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    const char *target = json_string_value(json_array_get(given->targets, 0));
    const char *selector = target ? address_find_selector(target) : NULL;
    int64_t skip_steps = 0;
    if (flag_count(given, "skip-steps", 0, INT32_MAX, &skip_steps) != TRAIN_OK)
        return complain(EXIT_USAGE);
    if (!selector) {
        say("rewind needs a trial and the step of one of its checkpoints, as in TRIAL@1000");
        return EXIT_USAGE;
    }
    path_t word = address_before_selector(target, selector);
    catalog_auto_t catalog = catalog_open_target(given, word.text, false);
    if (catalog.count > 1)
        say("%s means %zu trials; give the id or the path of one", word.text, catalog.count);
    if (catalog.count != 1)
        return EXIT_BAD_TRIAL;
    trial_t *trial = NULL;
    train_status_t status =
        trial_open(catalog.entries->trial->info.directory, hex_id_random().text, &trial);
    int exit_status = status == TRAIN_OK && go_back(trial, selector, skip_steps) == TRAIN_OK
                          ? 0
                          : complain(EXIT_BAD_TRIAL);
    trial_close(trial);
    return exit_status;
}

static const flag_t flags[] = {
    {"skip-steps", "N", "Leave out the data of N steps from there on", 0}, {0}};

const command_t rewind_command = {
    "rewind", "TRIAL@STEP", "Set aside all that came later, so that a resume goes on from there",
    flags, run};
