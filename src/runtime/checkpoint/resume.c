#include "comm/comm.h"
#include "config/values.h"
#include "runtime/context.h"
#include "store/record/attempts.h"

static void announce(const train_context_t *ctx)
{
    const origin_t *origin = &ctx->origin;
    const manifest_t *manifest = &origin->preview.manifest;
    if (!origin->path)
        say("resuming %s from the start: it has no checkpoint", ctx->storage.trial_dir);
    else if (origin->is_snapshot)
        say("resuming %s from a snapshot, at step %" PRId64, ctx->storage.trial_dir,
            origin->first_step);
    else if (origin->is_own)
        say("resuming %s from %s, at step %" PRId64, ctx->storage.trial_dir,
            path_base_name(origin->path), origin->first_step);
    else
        say("starting from %s, at step %" PRId64, origin->path, origin->first_step);
    if (origin_has_other_rank_count(origin, ctx->layout.size))
        say("the checkpoint was written by %d ranks, and this run has %d", manifest->world_size,
            ctx->layout.size);
    if (manifest->flaw)
        say("the checkpoint was saved for a stop, and is flawed: %s", manifest->flaw);
}

/* A snapshot has no place in the line of checkpoints, which goes on from the newest. */
static train_status_t follow_checkpoint(train_context_t *ctx)
{
    const origin_t *origin = &ctx->origin;
    manifest_auto_t newest = {0};
    const manifest_t *manifest = origin->is_snapshot ? &newest : &origin->preview.manifest;
    int64_t number = -1;
    if (origin->is_snapshot)
        TRY(checkpoint_load_newest(ctx->storage.trial_dir, &origin->candidates.own, &newest,
                                   &number));
    else if (origin->is_own && origin->path)
        number = checkpoint_number(path_base_name(origin->path));
    atomic_store(&ctx->publisher.longest_save_s, origin->restarts_steps ? 0 : manifest->save_s);
    return publisher_start_from(&ctx->publisher, manifest, number);
}

/* All on rank 0 that goes on from where the origin left off, but for the rows. */
static train_status_t inherit(train_context_t *ctx)
{
    const origin_t *origin = &ctx->origin;
    const manifest_t *own = context_trial_start(ctx).manifest;
    TRY(follow_checkpoint(ctx));
    ctx->stopping.last_point = publisher_last_point(&ctx->publisher);
    TRY(loss_watch_restart(&ctx->losses, own, ctx->names));
    atomic_store(&ctx->guard.finite_step, own ? own->finite_step : -1);
    stopwatch_inherit(&ctx->stopwatch, own ? manifest_training_s(own) : 0);
    return own && !origin->is_snapshot ? score_forget_if_repeated(origin->path, own) : TRAIN_OK;
}

static train_status_t note_lost_score(train_context_t *ctx, const trial_record_t *record)
{
    const manifest_t *manifest = context_trial_start(ctx).manifest;
    if (!manifest || !ctx->settings.keep_by || ctx->origin.is_snapshot)
        return TRAIN_OK;
    /* An attempt that resumed from it has decided already, and has since moved the rows. */
    for (size_t i = record->attempts.count - 1; i-- > 0;) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        if (attempt->first_step >= manifest->next_step || trial_status_is_success(attempt->status))
            return TRAIN_OK;
        if (attempt->first_step >= 0)
            break;
    }
    return score_note_if_interrupted(ctx->origin.path, manifest,
                                     ranking_parse(ctx->settings.keep_by).metric.text);
}

train_status_t resume_prepare_root(train_context_t *ctx, const trial_record_t *record)
{
    ctx->publisher.first_step = record_origin_step(record);
    TRY(inherit(ctx));
    return note_lost_score(ctx, record);
}

/* The trial of a forked child is the parent's, and so is the choice of where it goes on from. */
static bool may_move(void *data)
{
    train_context_t *ctx = data;
    return recorder_is_provisional(&ctx->recorder) && !context_is(ctx, CONTEXT_FORKED);
}

/* After the end the trial may be another job's. */
static bool may_set_aside(void *data)
{
    const train_context_t *ctx = data;
    return ctx->layout.rank == 0
           && (context_is(ctx, CONTEXT_STARTING) || context_is(ctx, CONTEXT_RUNNING));
}

/* Nothing has been logged for good, so the stream and the trial's files can begin again. */
static train_status_t begin_again(void *data)
{
    train_context_t *ctx = data;
    sigset_t mask = loop_lock(&ctx->loop);
    bool is_in_time = recorder_is_provisional(&ctx->recorder);
    if (is_in_time)
        ctx->metrics.collector.position.step = ctx->origin.first_step;
    loop_unlock(&ctx->loop, &mask);
    if (!is_in_time)
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    if (ctx->layout.rank != 0)
        return TRAIN_OK;
    announce(ctx);
    TRY(inherit(ctx));
    trial_start_t start = context_trial_start(ctx);
    return writer_restart(ctx->stream.writer, &start);
}

static train_status_t list_candidates(train_context_t *ctx, const trial_t *trial)
{
    const char *given = ctx->settings.from_checkpoint;
    TRY(candidates_list(&ctx->origin.candidates, trial->directory, &trial->record));
    if (ctx->origin.candidates.own.count && given
        && !origin_is_named(trial->record.from_checkpoint, given))
        say("--from-checkpoint is not used: the trial that is resumed has checkpoints of its own");
    return TRAIN_OK;
}

train_status_t resume_begin(train_context_t *ctx, trial_t *trial)
{
    /* A tensor's copy function runs with it held, and may call the library. */
    ctx->resume.mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    ctx->origin.hooks = (origin_hooks_t){may_move, may_set_aside, begin_again, ctx};
    TRY(comm_agree(trial ? list_candidates(ctx, trial) : TRAIN_OK));
    /* A sweep's pruner is shown the trial's rows at the start, and could not take any back. */
    TRY(origin_choose(&ctx->origin, &ctx->team, !ctx->launch.pruning));
    /* With an origin it will restore, and snapshots have memory of their own. */
    ctx->training.may_warm = !ctx->origin.path && !ctx->launch.local_storage;
    if (trial && (ctx->origin.path || trial->record.attempts.count > 1))
        announce(ctx);
    return TRAIN_OK;
}

void resume_settle(train_context_t *ctx)
{
    if (!may_move(ctx))
        return;
    pthread_mutex_lock(&ctx->resume.mutex);
    sigset_t mask = loop_lock(&ctx->loop);
    collector_settle(&ctx->metrics.collector);
    loop_unlock(&ctx->loop, &mask);
    pthread_mutex_unlock(&ctx->resume.mutex);
}

/* No other rank need be in this call, so each reads all of it. */
static void verify_alone(train_context_t *ctx)
{
    train_status_t status = origin_verify(&ctx->origin, &team_alone);
    if (status == TRAIN_OK)
        return;
    origin_abandon(&ctx->origin, status);
    /* With no directory, the program would take the trial for a new one, unless it has gone on to
     * checkpoints of its own. */
    if (context_is(ctx, CONTEXT_RUNNING) && !atomic_load(&ctx->saves.has_begun)) {
        atomic_store(&ctx->training.is_undefined, true);
        shared_status_fail(ctx->shared, ctx->origin.failure.text);
    }
}

void resume_hand_out_directory(train_context_t *ctx)
{
    const origin_t *origin = &ctx->origin;
    atomic_store(&ctx->snapshots.is_unwanted, true);
    if (origin->is_snapshot) {
        snapshots_leave_for_storage(ctx, "the program asks for its checkpoint's directory");
        return;
    }
    if (!atomic_load(&ctx->resume.has_restored) || !origin_is(origin, ORIGIN_VERIFIED))
        atomic_store(&ctx->resume.needs_directory, true);
    if (!atomic_load(&ctx->resume.has_directory)) {
        pthread_mutex_lock(&ctx->resume.mutex);
        if (origin->path && !origin_is(origin, ORIGIN_VERIFIED))
            verify_alone(ctx);
        if (!atomic_load(&ctx->resume.has_directory))
            ctx->storage.checkpoint_dir = origin->path;
        atomic_store(&ctx->resume.has_directory, true);
        pthread_mutex_unlock(&ctx->resume.mutex);
    }
    resume_settle(ctx);
}

typedef struct standing {
    int64_t place, negated_place, is_settled;
} standing_t;

static train_status_t find_standing(train_context_t *ctx, standing_t *all)
{
    TRY(comm_agree(error_restore(&ctx->origin.failure)));
    int64_t place = origin_place(&ctx->origin);
    *all = (standing_t){place, -place, !recorder_is_provisional(&ctx->recorder)};
    return comm_allreduce(all, sizeof *all / sizeof(int64_t), ELEMENT_INT64, TRAIN_REDUCE_MAX);
}

train_status_t resume_agree(train_context_t *ctx)
{
    standing_t all;
    TRY(find_standing(ctx, &all));
    if (all.place != -all.negated_place) {
        resume_hand_out_directory(ctx);
        TRY(find_standing(ctx, &all));
    }
    if (all.place != -all.negated_place)
        return FAIL(TRAIN_ERR_IO, "the ranks differ in which checkpoints they find damaged");
    if (all.is_settled)
        resume_settle(ctx);
    return TRAIN_OK;
}

void resume_prepare_to_read(train_context_t *ctx)
{
    atomic_store(&ctx->resume.needs_directory, true);
    pthread_mutex_lock(&ctx->resume.mutex);
    if (ctx->origin.path && origin_is(&ctx->origin, ORIGIN_PREVIEWED))
        verify_alone(ctx);
    pthread_mutex_unlock(&ctx->resume.mutex);
    resume_settle(ctx);
}
