/* The part of a save that can go on while the program computes. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/publish/count.h"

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

void saves_make_room(train_context_t *ctx, bool is_full, bool is_interim)
{
    bool may_be_unread = !ctx->saves.has_handed_over
                         || (!ctx->publisher.has_published && ctx->audit.unrestored.count);
    publisher_make_room(&ctx->publisher,
                        (room_request_t){is_full, is_interim, ctx->layout.rank == 0, may_be_unread,
                                         ctx->saves.latest.follows_io_failure,
                                         ctx->settings.on_checkpoint});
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

static saved_error_t write_file(train_context_t *ctx, checkpoint_save_t *save, file_seal_t *seal)
{
    train_status_t status = error_restore(&save->outcome);
    if (status == TRAIN_OK && save->has_state)
        status = capture_copy_late(&save->capture);
    if (save->serves_as_snapshot)
        keeper_take_copy(&ctx->snapshots, status, save->capture.tally);
    enter(&ctx->saves, SAVE_WRITING);
    if (save->has_state)
        status = capture_finish(&save->capture, status, seal);
    if (status == TRAIN_ERR_IO && ctx->layout.rank && !path_is_directory(ctx->storage.trial_dir))
        status = storage_is_not_shared(ctx, ctx->resources.host);
    return error_save(status);
}

/* Runs the loop until the children have voted or, with `verdict`, until that has come. False if the
 * job begins to die first. */
static bool await_vote(train_context_t *ctx, waiter_t *waiter, saved_error_t *verdict)
{
    vote_t *vote = &ctx->vote.vote;
    for (waiter->pause_s = 0; context_is(ctx, CONTEXT_RUNNING); waiter_pause(waiter)) {
        waiter_run_round(waiter);
        sigset_t mask = loop_lock(&ctx->loop);
        bool is_done = verdict ? vote_take_verdict(vote, verdict) : vote_has_heard_children(vote);
        loop_unlock(&ctx->loop, &mask);
        if (is_done)
            return true;
    }
    return false;
}

/* Once the children have voted, nothing else touches the ballot until it is cast. */
static bool write_and_vote(train_context_t *ctx, checkpoint_save_t *save, waiter_t *waiter)
{
    vote_t *vote = &ctx->vote.vote;
    file_seal_t seal = {0};
    saved_error_t outcome = write_file(ctx, save, &seal);
    buffer_auto_t nan_names = save->capture.nan_names;
    save->capture.nan_names = (buffer_t){0};
    keeper_note_nans(&ctx->snapshots, &nan_names);
    if (!await_vote(ctx, waiter, NULL))
        return false;
    bool has_files =
        save->has_state && outcome.status == TRAIN_OK && vote->ballot.outcome.status == TRAIN_OK;
    int stray = has_files ? count_find_stray_child(&ctx->layout, save->scratch_dir.text) : -1;
    if (stray >= 0)
        outcome = error_save(storage_is_not_shared(ctx, path_format("rank %d", stray).text));
    sigset_t mask = loop_lock(&ctx->loop);
    vote_add_outcome(vote, ctx->layout.rank, &outcome);
    vote_cast(vote, save->capture.tally, save->has_state ? &seal : NULL, &nan_names);
    loop_unlock(&ctx->loop, &mask);
    return true;
}

static train_status_t publish(train_context_t *ctx, checkpoint_save_t *save)
{
    AUTO_FREE bad_loss_t *losses = NULL;
    size_t loss_count;
    TRY(loss_watch_list(&ctx->losses, &losses, &loss_count));
    TRY(count_into_manifest(&ctx->vote.vote, &save->manifest));
    save->manifest.world_size = ctx->layout.size;
    save->manifest.finite_step = atomic_load(&ctx->guard.finite_step);
    return publisher_publish(&ctx->publisher,
                             &(publication_t){save->scratch_dir.text, save->number, &save->manifest,
                                              save->began, save->has_only_state,
                                              &ctx->audit.unrestored, losses, loss_count});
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
    vote_t *vote = &ctx->vote.vote;
    waiter->pause_s = 0;
    saved_error_t rows =
        error_save(flush_await_sync(ctx, save->sync, waiter, &save->manifest.rows));
    if (!context_is(ctx, CONTEXT_RUNNING))
        return;
    train_status_t status = vote_outcome(vote);
    if (status == TRAIN_OK)
        status = error_restore(&rows);
    if (status == TRAIN_OK)
        status = is_tally_even(vote->ballot.tally) ? publish(ctx, save) : withdraw(save);
    if (status == TRAIN_OK)
        pending_requests_note_commit(&ctx->stopping.pending, status);
    else if (status != VERDICT_REPLICAS_DIFFER)
        saver_give_up(ctx, save, status);
    saved_error_t verdict = error_save(status);
    sigset_t mask = loop_lock(&ctx->loop);
    vote_decide(vote, &verdict);
    loop_unlock(&ctx->loop, &mask);
}

static void finish(train_context_t *ctx)
{
    checkpoint_save_t *save = &ctx->saves.latest;
    waiter_t waiter = {&ctx->loop, .is_in_background = save->is_in_background};
    if (write_and_vote(ctx, save, &waiter) && ctx->layout.rank == 0)
        judge(ctx, save, &waiter);
    if (!await_vote(ctx, &waiter, &save->outcome))
        save->outcome = error_save(FAIL(TRAIN_ERR_STATE, "the job is ending"));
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
