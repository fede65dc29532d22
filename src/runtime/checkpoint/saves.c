/* The part of a save that takes place in the program's call. */
#include "base/random.h"
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/file_names.h"

/* All that the ranks must agree on, for one reduction to the greatest. */
typedef struct accord {
    int64_t next_step, inverted_next_step, step, id;
    int64_t has_failed, has_tensors, is_unplanned, must_block, needs_directory;
} accord_t;

train_status_t storage_is_not_shared(const train_context_t *ctx, const char *host)
{
    return FAIL(TRAIN_ERR_IO,
                "%s cannot see the storage (%s). For checkpoints, set --storage to a "
                "directory that every host shares",
                host, ctx->storage.root);
}

/* Other failures are printed once for each kind, but each lost checkpoint is news. */
train_status_t saves_report(train_context_t *ctx, train_status_t status)
{
    if (status == TRAIN_OK || ctx->layout.rank != 0)
        return status;
    saved_error_t failure = error_save(status);
    say("%s", failure.text);
    error_report(loop_tell_writer(&ctx->loop, json_pack("{sb}", NOTE_FAILED_CHECKPOINT, true)));
    return error_restore(&failure);
}

train_status_t saves_collect(train_context_t *ctx)
{
    saves_t *saves = &ctx->saves;
    stopwatch_begin_saving(&ctx->stopwatch);
    bool is_over = saver_await(ctx, true, INFINITY);
    stopwatch_end_saving(&ctx->stopwatch);
    if (!is_over)
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    if (saves->is_uncollected) {
        saves->outcome = saves->latest.outcome;
        saves->is_uncollected = saves->is_told = false;
    }
    return error_restore(&saves->outcome);
}

train_status_t saves_wait(train_context_t *ctx)
{
    train_status_t status = saves_collect(ctx);
    ctx->saves.is_told = true;
    return status;
}

static train_status_t check_own_part(train_context_t *ctx, const checkpoint_save_t *save)
{
    saves_collect(ctx);
    if (!context_is(ctx, CONTEXT_RUNNING))
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    TRY(guard_allow_checkpoint(&ctx->guard, INT64_MAX));
    TRY(training_state_take_failure(&ctx->training));
    if (atomic_load(&ctx->training.is_undefined))
        return FAIL(TRAIN_ERR_STATE,
                    "the state is undefined, since the run has failed to restore it");
    if (save->manifest.next_step < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "next_step is negative");
    return TRAIN_OK;
}

static accord_t own_accord(train_context_t *ctx, const checkpoint_save_t *save)
{
    training_state_t *state = &ctx->training;
    /* A job that is about to end gains nothing from a copy, and may not live to write it. */
    bool is_stopping = atomic_load(&ctx->stopping.reason) || atomic_load(&ctx->shared->stop_signal);
    accord_t accord = {.next_step = save->manifest.next_step,
                       .inverted_next_step = ~save->manifest.next_step,
                       .step = recorder_position(&ctx->recorder).step,
                       .id = ctx->layout.rank ? 0 : (int64_t)(random_seed() >> 16),
                       .must_block =
                           !save->has_only_state || is_stopping || saver_start(ctx) != TRAIN_OK,
                       .needs_directory = atomic_load(&ctx->origin.needs_directory)
                                          || !atomic_load(&ctx->origin.has_restored)};
    pthread_mutex_lock(&state->mutex);
    accord.has_tensors = state->registry.tensors.count > 0;
    accord.is_unplanned = !state->is_planned;
    pthread_mutex_unlock(&state->mutex);
    return accord;
}

train_status_t saves_begin(train_context_t *ctx, checkpoint_save_t *save, train_status_t status)
{
    saved_error_t own = error_save(status);
    origin_settle(ctx);
    status = check_own_part(ctx, save);
    if (own.status == TRAIN_OK)
        own = error_save(status);
    atomic_store(&ctx->saves.has_begun, true);
    pending_requests_note_begin(&ctx->stopping.pending);

    accord_t accord = own_accord(ctx, save);
    accord.has_failed = own.status != TRAIN_OK;
    TRY(comm_allreduce(&accord, sizeof accord / sizeof(int64_t), ELEMENT_INT64, TRAIN_REDUCE_MAX));
    if (accord.has_failed)
        return comm_agree(error_restore(&own));
    if (accord.next_step != ~accord.inverted_next_step)
        return FAIL(TRAIN_ERR_ARGUMENT, "next_step differs between ranks");

    if (save->has_only_state)
        save->scratch_dir = path_format("%s/" SCRATCH_PREFIX "%" PRIx64, ctx->storage.trial_dir,
                                        (uint64_t)accord.id);
    save->has_state = save->has_only_state || accord.has_tensors;
    save->is_in_background = !accord.must_block;
    save->manifest.step = accord.step;
    save->manifest.restore_verifies = save->has_state && !accord.needs_directory;
    return save->has_state && accord.is_unplanned ? training_state_plan(ctx) : TRAIN_OK;
}

/* A row names its checkpoint before that exists, so a failed one's number is not used again. */
static train_status_t choose_name(train_context_t *ctx, checkpoint_save_t *save)
{
    path_t unused;
    TRY(checkpoint_next_name(ctx->storage.trial_dir, &unused));
    int64_t number = MAX(checkpoint_number(unused.text), ctx->saves.next_number);
    ctx->saves.next_number = number + 1;
    save->name = checkpoint_name(number);
    return loop_tell_writer(&ctx->loop, json_pack("{s{sI}}", NOTE_CHECKPOINT, save->name.text,
                                                  (json_int_t)save->manifest.next_step));
}

static train_status_t take_snapshot(train_context_t *ctx, checkpoint_save_t *save)
{
    training_state_t *state = &ctx->training;
    if (save->is_in_background && training_state_reserve(ctx) != TRAIN_OK
        && !ctx->saves.warned_of_memory) {
        say("there is no memory for a copy of the state, so training waits while it is written; "
            "--checkpoint-memory can ask for less");
        ctx->saves.warned_of_memory = true;
    }
    save->snapshot =
        (snapshot_t){.share = &state->share,
                     .staged = state->staging.memory,
                     .staged_bytes = save->is_in_background ? state->staging.size : 0,
                     .path = path_format("%s/" STATE_FILE_FORMAT, save->scratch_dir.text,
                                         ctx->layout.rank, ctx->layout.size),
                     .go_on = saver_go_on,
                     .data = ctx};
    return snapshot_take(&save->snapshot);
}

static train_status_t hand_over(train_context_t *ctx, const checkpoint_save_t *agreed)
{
    checkpoint_save_t *save = &ctx->saves.latest;
    *save = *agreed;
    atomic_store(&ctx->shared->is_saving, true);
    attempt_times_t times = stopwatch_read(&ctx->stopwatch, 0, clock_now());
    save->manifest.training_s = seconds_rounded(times.inherited + times.training);
    train_status_t status = ctx->layout.rank == 0 ? choose_name(ctx, save) : TRAIN_OK;
    save->outcome = error_save(status);
    save->sync = flush_ask_for_sync(ctx);
    if (status == TRAIN_OK && save->has_state)
        save->outcome = error_save(take_snapshot(ctx, save));
    saver_finish(ctx);
    ctx->saves.is_uncollected = agreed->is_in_background;
    return agreed->is_in_background ? TRAIN_OK : error_restore(&save->outcome);
}

train_status_t saves_finish(train_context_t *ctx, checkpoint_save_t *save, train_status_t status)
{
    saves_t *saves = &ctx->saves;
    if (status == TRAIN_OK) {
        status = hand_over(ctx, save);
    } else {
        saver_give_up(ctx, save, status);
        manifest_clear(&save->manifest);
    }
    /* Also after a failure, or a full disk would be tried again in every step. */
    ctx->stopping.last_checkpoint = clock_now();
    stopwatch_count_save(&ctx->stopwatch);
    if (save->has_only_state || status == TRAIN_OK) {
        saves->outcome = error_save(status);
        saves->is_told = true;
    }
    return status;
}

train_status_t saves_save_state(train_context_t *ctx, int64_t next_step)
{
    checkpoint_save_t save = {.manifest.next_step = next_step, .has_only_state = true};
    train_status_t status = saves_collect(ctx);
    saved_error_t earlier = error_save(ctx->saves.is_told ? TRAIN_OK : status);
    TRY(saves_finish(ctx, &save, saves_begin(ctx, &save, TRAIN_OK)));
    return error_restore(&earlier);
}
