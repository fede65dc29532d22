/* The part of a save that can go on while the program computes. */
#include "comm/comm.h"
#include "runtime/context.h"

#define IDLE_S 3600.0

static void enter(saves_t *saves, save_phase_t phase)
{
    atomic_store(&saves->phase, phase);
    condition_signal(&saves->changed);
}

train_status_t saver_go_on(void *data)
{
    train_context_t *ctx = data;
    shared_status_note_progress(ctx->shared);
    return context_is(ctx, CONTEXT_RUNNING) ? TRAIN_OK : FAIL(TRAIN_ERR_STATE, "the job is ending");
}

void saver_make_room(void *data, bool is_full)
{
    train_context_t *ctx = data;
    saves_make_room(ctx, is_full, ctx->saves.latest.manifest.is_interim);
}

train_status_t saver_give_up(train_context_t *ctx, const checkpoint_save_t *save,
                             train_status_t status)
{
    error_format("no checkpoint was saved: %s", train_last_error());
    if (ctx->layout.rank == 0 && *save->scratch_dir.text)
        path_discard(save->scratch_dir.text);
    saves_report(ctx, status);
    pending_requests_note_commit(&ctx->stopping.pending, status);
    return status;
}

static void write_and_vote(train_context_t *ctx, checkpoint_save_t *save)
{
    ballot_t ballot = {0};
    train_status_t status = error_restore(&save->outcome);
    if (status == TRAIN_OK && save->has_state)
        status = snapshot_copy_late(&save->snapshot);
    ballot.tally = save->snapshot.tally;
    enter(&ctx->saves, SAVE_WRITING);
    if (save->has_state)
        status = snapshot_finish(&save->snapshot, status, &ballot.seal);
    if (status == TRAIN_ERR_IO && ctx->layout.rank && !path_is_directory(ctx->storage.trial_dir))
        status = storage_is_not_shared(ctx, ctx->resources.host);
    ballot.outcome = error_save(status);
    vote_part_cast(&ctx->vote, &ballot, &save->snapshot.nan_names);
    buffer_free(&save->snapshot.nan_names);
}

/* Runs the loop until `is_done` gives an outcome. False if the job begins to die first. */
static bool await_vote(waiter_t *waiter, train_context_t *ctx,
                       bool (*is_done)(vote_part_t *vote, saved_error_t *outcome),
                       saved_error_t *outcome)
{
    for (waiter->pause_s = 0; context_is(ctx, CONTEXT_RUNNING); waiter_pause(waiter)) {
        waiter_run_round(waiter);
        if (is_done(&ctx->vote, outcome))
            return true;
    }
    *outcome = error_save(FAIL(TRAIN_ERR_STATE, "the job is ending"));
    return false;
}

static train_status_t withdraw(const checkpoint_save_t *save)
{
    path_discard(save->scratch_dir.text);
    error_format("large fenced replicas differ, so the checkpoint for step %" PRId64
                 " is dropped, and the state is saved again at the next chance",
                 save->manifest.next_step);
    say("%s", train_last_error());
    return VERDICT_REPLICAS_DIFFER;
}

/* Nothing is removed before every ballot is in, since a rank may still be writing. */
static void judge(train_context_t *ctx, checkpoint_save_t *save, waiter_t *waiter)
{
    saved_error_t rows =
        error_save(flush_await_sync(ctx, save->sync, waiter, &save->manifest.rows));
    if (!await_vote(waiter, ctx, vote_part_count, &save->outcome))
        return;
    train_status_t status =
        error_restore(save->outcome.status != TRAIN_OK ? &save->outcome : &rows);
    if (status == TRAIN_OK)
        status = is_tally_even(ctx->vote.vote.tally) ? save_publish(ctx, save) : withdraw(save);
    if (status == TRAIN_OK)
        pending_requests_note_commit(&ctx->stopping.pending, status);
    else if (status != VERDICT_REPLICAS_DIFFER)
        saver_give_up(ctx, save, status);
    save->outcome = error_save(status);
    vote_part_decide(&ctx->vote, &save->outcome);
}

static void finish(train_context_t *ctx)
{
    checkpoint_save_t *save = &ctx->saves.latest;
    waiter_t waiter = {&ctx->loop, .is_in_background = save->is_in_background};
    write_and_vote(ctx, save);
    if (ctx->layout.rank == 0)
        judge(ctx, save, &waiter);
    await_vote(&waiter, ctx, vote_part_take_verdict, &save->outcome);
    if (save->outcome.status == VERDICT_REPLICAS_DIFFER)
        atomic_store(&ctx->saves.must_retake, true);
    else
        staging_set_idle(&ctx->training.staging);
    atomic_store(&ctx->shared->is_saving, false);
    enter(&ctx->saves, SAVE_OVER);
    /* A signal may have been waiting for this. */
    if (atomic_load(&ctx->shared->stop_signal)) {
        shared_status_notify(ctx->shared);
        condition_signal(&ctx->shared->wake_service);
    }
}

static void *serve(void *data)
{
    train_context_t *ctx = data;
    saves_t *saves = &ctx->saves;
    thread_run_behind();
    thread_take_faults();
    for (;;) {
        unsigned seen = condition_count(&saves->changed);
        if (atomic_load(&saves->phase) == SAVE_COPYING)
            finish(ctx);
        else if (worker_sleep(&saves->saver, 0))
            condition_wait(&saves->changed, seen, IDLE_S);
        else
            return NULL;
    }
}

train_status_t saver_start(train_context_t *ctx)
{
    worker_t *saver = &ctx->saves.saver;
    return atomic_load(&saver->is_running) ? TRAIN_OK : worker_start(saver, "saver", serve, ctx);
}

void saver_finish(train_context_t *ctx)
{
    if (ctx->saves.latest.is_in_background)
        enter(&ctx->saves, SAVE_COPYING);
    else
        finish(ctx);
}

void saver_fence(saves_t *saves)
{
    for (;;) {
        unsigned seen = condition_count(&saves->changed);
        if (atomic_load(&saves->phase) != SAVE_COPYING)
            return;
        condition_wait(&saves->changed, seen, IDLE_S);
    }
}

bool saver_await(train_context_t *ctx, bool may_call_mpi, double longest_s)
{
    saves_t *saves = &ctx->saves;
    bool drives_loop = may_call_mpi && !comm_is_threaded();
    for (double deadline = clock_now() + longest_s;;) {
        unsigned seen = condition_count(&saves->changed);
        if (!saves_are_busy(saves))
            return true;
        if (!context_is(ctx, CONTEXT_RUNNING) || clock_now() > deadline)
            return false;
        if (drives_loop)
            loop_run(&ctx->loop, DRIVER_PROGRAM);
        condition_wait(&saves->changed, seen,
                       drives_loop ? WAITER_LONGEST_PAUSE_S : LOOP_LONGEST_PAUSE_S);
    }
}

void saver_stop(train_context_t *ctx)
{
    saves_t *saves = &ctx->saves;
    saver_fence(saves);
    condition_signal(&saves->saver.stop);
    condition_signal(&saves->changed);
    worker_stop(&saves->saver, DRAIN_WRITE_S);
    if (!saves_are_busy(saves))
        staging_resize(&ctx->training.staging, 0);
}
