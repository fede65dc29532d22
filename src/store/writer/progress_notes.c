#include "store/writer/progress_notes.h"

#include "store/rows/last_row.h"
#include "store/views/views.h"

#define SAVE_INTERVAL_S 1.0
/* The recorded times are this far behind at most. Rows make up for the training. */
#define TIMES_BEHIND_S 0.1
#define TIMES_BEHIND_SHARE 0.005
#define TRAINING_BEHIND_S 60.0

train_status_t progress_notes_open(progress_notes_t *notes, trial_t *trial, stepping_t stepping,
                                   stopwatch_t *stopwatch)
{
    *notes = (progress_notes_t){trial, .stepping = stepping, .stopwatch = stopwatch,
                                .dropped_earlier = (uint64_t)trial->record.dropped};
    TRY(trial_params_open(&notes->params, trial));
    attempt_record_t *attempt = notes->params.attempt;
    if (trial->record.attempts.count > 1 && attempt[-1].status == TRIAL_DEAD)
        attempt_complete_times(attempt - 1, trial->directory);
    if (!attempt->times && !(attempt->times = schema_create(&attempt_times_schema, NULL)))
        return FAIL_MEMORY();
    notes->attempt_began = clock_now() - (clock_unix() - attempt->started);
    return TRAIN_OK;
}

/* A program that has nothing left to train may still log its results, in the step that it starts
 * in, and may even begin that step, as it did when it finished. */
static void choose_proof_of_step(progress_notes_t *notes, const trial_start_t *start)
{
    bool had_finished =
        start->manifest && notes->params.before && notes->params.before->status == TRIAL_FINISHED;
    json_auto_t *overview = had_finished ? overview_load(notes->trial->directory) : NULL;
    notes->stepping_proves = json_get_int(overview, "last_step", -1) != start->step;
    notes->proving_step = start->step + (start->manifest != NULL);
}

static void watch_for_step(progress_notes_t *notes, bool is_proven)
{
    if ((is_proven || (notes->stepping_proves && atomic_load(notes->stepping.has_begun)))
        && trial_params_note_step(&notes->params))
        notes->are_urgent = notes->has_changed = true;
}

void progress_notes_see_step(progress_notes_t *notes, int64_t step)
{
    watch_for_step(notes, step >= notes->proving_step);
}

/* A program need not log in every step, so the rows cannot count them. `is_done` is of the step
 * that it is in. */
static void record_steps(progress_notes_t *notes, bool is_done)
{
    trial_record_t *record = &notes->trial->record;
    if (!atomic_load(notes->stepping.has_begun))
        return;
    if (record->first_step < 0) {
        record->first_step = atomic_load(notes->stepping.first);
        notes->has_changed = true;
    }
    int64_t latest = atomic_load(notes->stepping.latest);
    record->next_step = MAX(record->next_step, latest + (is_done && latest < INT64_MAX));
}

static void record_times(progress_notes_t *notes, double until, bool even_if_close)
{
    attempt_times_t *recorded = notes->params.attempt->times,
                    now = stopwatch_read(notes->stopwatch, notes->attempt_began, until);
    double behind_s = now.starting - recorded->starting + fabs(now.saving - recorded->saving);
    if (!even_if_close && now.training - recorded->training < TRAINING_BEHIND_S
        && behind_s < MAX(TIMES_BEHIND_S, TIMES_BEHIND_SHARE * now.training))
        return;
    now.source = recorded->source;
    *recorded = now;
    notes->has_changed |= !even_if_close;
}

train_status_t progress_notes_restart(progress_notes_t *notes, const trial_start_t *start)
{
    trial_record_t *record = &notes->trial->record;
    notes->params.attempt->first_step = start->step;
    TRY(string_assign(&notes->params.attempt->checkpoint, start->checkpoint));
    choose_proof_of_step(notes, start);
    record->next_step = start->manifest ? MIN(start->step - 1, start->manifest->step) + 1 : -1;
    if (!start->manifest)
        record->first_step = -1;
    else if (record->first_step < 0) /* an earlier release began it */
        record->first_step = MAX(record->attempts.all[0].first_step, 0);
    record_times(notes, 0, true);
    return trial_save(notes->trial);
}

/* The record goes first: a later attempt takes the parameters of the one that it says has trained.
 */
train_status_t progress_notes_save(progress_notes_t *notes)
{
    trial_params_record_unread(&notes->params);
    if (notes->has_changed)
        TRY(trial_save(notes->trial));
    notes->has_changed = false;
    TRY(trial_params_save(&notes->params));
    notes->are_urgent = false;
    return TRAIN_OK;
}

/* At once, since the job may be killed before it can end, or end in another way. */
train_status_t progress_notes_fail(progress_notes_t *notes, failure_t *failure)
{
    failure_destroy(notes->params.attempt->failure);
    notes->params.attempt->failure = failure;
    notes->has_changed = true;
    return progress_notes_save(notes);
}

void progress_notes_take(progress_notes_t *notes, const json_t *note)
{
    trial_record_t *record = &notes->trial->record;
    notes->has_changed |= trial_params_take(&notes->params, json_object_get(note, NOTE_PARAMS));
    record->failed_checkpoints += json_get_bool(note, NOTE_FAILED_CHECKPOINT);
    notes->has_changed |= json_get_bool(note, NOTE_FAILED_CHECKPOINT);

    int64_t total_steps = json_get_int(note, NOTE_TOTAL_STEPS, record->total_steps);
    notes->has_changed |= total_steps != record->total_steps;
    record->total_steps = total_steps;

    const json_t *snapshots = json_object_get(note, NOTE_SNAPSHOTS);
    notes->are_snapshots_spent |= json_is_false(snapshots);
    if (json_is_string(snapshots)) {
        error_report(string_assign(&record->snapshots_in, json_string_value(snapshots)));
        notes->are_urgent = notes->has_changed = true;
        notes->next_save = 0;
    }

    json_t *descriptions = json_object_get(note, NOTE_METRICS);
    if (descriptions && !record->metrics)
        record->metrics = json_object();
    notes->has_changed |= json_object_update(record->metrics, descriptions) == 0;

    FOR_EACH_MEMBER (json_object_get(note, NOTE_CHECKPOINT), name, next_step) {
        record_steps(notes, json_integer_value(next_step) > atomic_load(notes->stepping.latest));
        progress_notes_see_step(notes, json_integer_value(next_step));
    }
}

void progress_notes_count_dropped(progress_notes_t *notes, uint64_t in_attempt)
{
    int64_t dropped = (int64_t)(notes->dropped_earlier + in_attempt);
    notes->has_changed |= dropped != notes->trial->record.dropped;
    notes->trial->record.dropped = dropped;
}

train_status_t progress_notes_maintain(progress_notes_t *notes, double now, double *idle_s)
{
    train_status_t status = TRAIN_OK;
    watch_for_step(notes, false);
    record_steps(notes, false);
    record_times(notes, notes->last_step_began, false);
    if (now >= notes->next_save && (notes->params.is_unsaved || notes->has_changed)) {
        notes->next_save = now + SAVE_INTERVAL_S;
        status = progress_notes_save(notes);
    }
    if (notes->params.is_unsaved || notes->has_changed)
        *idle_s = MAX(notes->next_save - now, 0);
    return status;
}

/* A job that has failed may have stood still since its last step began. */
void progress_notes_stop_clock(progress_notes_t *notes, trial_status_t status)
{
    record_times(notes, status && status != TRIAL_FAILED ? clock_now() : notes->last_step_began,
                 true);
}

void progress_notes_conclude(progress_notes_t *notes, trial_status_t status)
{
    watch_for_step(notes, false);
    record_steps(notes, status == TRIAL_FINISHED);
    if (notes->are_snapshots_spent && status && status != TRIAL_FAILED)
        string_assign(&notes->trial->record.snapshots_in, NULL);
    trial_params_record_unread(&notes->params);
}
