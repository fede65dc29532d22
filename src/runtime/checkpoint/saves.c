/* The part of a save that takes place in the program's call. */
#include "base/random.h"
#include "comm/comm.h"
#include "formats/crc32c.h"
#include "runtime/context.h"
#include "store/publish/count.h"

/* All that the ranks must agree on, for one reduction to the greatest. */
typedef struct accord {
    int64_t next_step, inverted_next_step, step, id;
    int64_t has_failed, has_tensors, is_unplanned, must_block, needs_directory;
    int64_t is_stopping, omits_fence, has_news, is_flawed;
    int64_t ranks_from_remark; /* how many there are from the lowest that has one on */
} accord_t;

/* What a rank has to say of a save, besides whether it can go ahead. */
typedef struct own_findings {
    audit_news_t news;
    saved_error_t flaw; /* from the program's check; with no failure, its text is a remark */
} own_findings_t;

static void own_findings_free(own_findings_t *findings)
{
    audit_news_free(&findings->news);
}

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

void saves_fence(train_context_t *ctx)
{
    saver_fence(&ctx->saves);
    keeper_await(&ctx->snapshots, KEEPER_COPYING, KEEPER_COPYING);
}

/* Gives how the latest save of the state went. */
static train_status_t collect(train_context_t *ctx)
{
    saves_t *saves = &ctx->saves;
    stopwatch_begin_saving(&ctx->stopwatch);
    bool is_over = saver_await(ctx, true, INFINITY);
    stopwatch_end_saving(&ctx->stopwatch);
    if (!is_over)
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    if (saves->is_uncollected) {
        saves->outcome = saves->latest.outcome;
        saves->is_uncollected = false;
        /* That is no failure yet. */
        saves->is_told = atomic_load(&saves->must_retake);
        ctx->training.replicas.are_in_doubt |= saves->is_told;
    }
    return error_restore(&saves->outcome);
}

static train_status_t check_own_part(train_context_t *ctx, const checkpoint_save_t *save,
                                     own_findings_t *findings)
{
    if (!save->is_only_snapshot)
        collect(ctx);
    saves_fence(ctx);
    if (!context_is(ctx, CONTEXT_RUNNING))
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    TRY(guard_allow_checkpoint(&ctx->guard));
    TRY(audit_save(ctx, save->manifest.next_step, &findings->news));
    if (save->manifest.next_step < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "next_step is negative");
    audit_note_next_step(ctx, save->manifest.next_step);
    findings->flaw = training_state_ask_program(&ctx->training);
    TRY(devices_follow_program());
    return findings->flaw.status == TRAIN_ERR_STATE ? TRAIN_OK : error_restore(&findings->flaw);
}

/* One that has not fenced since the save before is not trusted to fence after this one. A snapshot
 * may come after any step, and so needs a program that fences in each. */
static bool will_fence(train_context_t *ctx, const checkpoint_save_t *save)
{
    return save->is_only_snapshot ? ctx->snapshots.fenced_steps > 1
                                  : atomic_exchange(&ctx->training.has_fenced, false);
}

static accord_t own_accord(train_context_t *ctx, const checkpoint_save_t *save,
                           const own_findings_t *findings)
{
    training_state_t *state = &ctx->training;
    /* A job that is about to end gains nothing from a copy, and may not live to write it. */
    bool is_stopping =
        !save->is_only_snapshot
        && (atomic_load(&ctx->stopping.reason) || atomic_load(&ctx->shared->stop_signal));
    bool has_remark = findings->flaw.status == TRAIN_OK && *findings->flaw.text;
    accord_t accord = {.next_step = save->manifest.next_step,
                       .inverted_next_step = ~save->manifest.next_step,
                       .step = recorder_position(&ctx->recorder).step,
                       .id = ctx->layout.rank ? 0 : (int64_t)(random_seed() >> 16),
                       .must_block = !save->has_only_state || is_stopping
                                     || (!save->is_only_snapshot && saver_start(ctx) != TRAIN_OK),
                       .needs_directory = atomic_load(&ctx->resume.needs_directory)
                                          || !atomic_load(&ctx->resume.has_restored),
                       .has_tensors = atomic_load(&state->has_tensors),
                       .is_stopping = is_stopping,
                       .has_news = findings->news.reset.size || findings->news.doomed.size,
                       .is_flawed = findings->flaw.status != TRAIN_OK,
                       .ranks_from_remark = has_remark ? ctx->layout.size - ctx->layout.rank : 0};
    bool has_fenced = will_fence(ctx, save);
    pthread_mutex_lock(&state->mutex);
    accord.is_unplanned = !state->is_planned;
    for (size_t i = 0; !has_fenced && i < state->registry.tensors.count; i++)
        accord.omits_fence |= state->registry.tensors.all[i].is_fenced;
    pthread_mutex_unlock(&state->mutex);
    return accord;
}

static void say_remark(saves_t *saves, const char *text)
{
    uint32_t checksum = crc32c(0, text, strlen(text));
    if (checksum != saves->said_remark)
        say("%s", text);
    saves->said_remark = checksum;
}

/* A stop's save is the last chance for all the other tensors. */
static train_status_t weigh_flaw(const train_context_t *ctx, checkpoint_save_t *save,
                                 const saved_error_t *flaw)
{
    train_status_t status = comm_agree(error_restore(flaw));
    if (!save->manifest.is_for_stop)
        return status;
    if (ctx->layout.rank == 0)
        say("the checkpoint for the stop is saved, but is marked as flawed: %s",
            train_last_error());
    json_auto_t *text = json_text(train_last_error());
    return comm_agree(text ? string_assign(&save->manifest.flaw, json_string_value(text))
                           : FAIL_MEMORY());
}

/* Replicas that differ are stored apart without being compared again. They may have become equal,
 * so they are looked at anew after 1, 2, 4 and so on saves. */
static train_status_t plan_if_needed(train_context_t *ctx, checkpoint_save_t *save,
                                     bool is_unplanned)
{
    replica_facts_t *replicas = &ctx->training.replicas;
    uint64_t count = replicas->saves_while_differing =
        replicas->some_differ ? replicas->saves_while_differing + 1 : 0;
    save->knows_replicas =
        replicas->are_in_doubt || (count && (is_unplanned || !(count & (count - 1))));
    if (is_unplanned || save->knows_replicas)
        TRY(training_state_plan(ctx, save->knows_replicas));
    /* Most that differ do so from the start, and there may be no chance to take this save again. */
    if (save->knows_replicas || ctx->saves.has_handed_over || save->is_only_snapshot
        || !save->heeds_fences || !replicas->are_compared_late)
        return TRAIN_OK;
    save->knows_replicas = true;
    return training_state_plan(ctx, true);
}

train_status_t saves_begin(train_context_t *ctx, checkpoint_save_t *save, train_status_t status)
{
    AUTO(own_findings_free) own_findings_t findings = {0};
    saved_error_t own = error_save(status);
    training_state_take_staging(&ctx->training);
    resume_settle(ctx);
    status = check_own_part(ctx, save, &findings);
    if (own.status == TRAIN_OK)
        own = error_save(status);
    if (!save->is_only_snapshot) {
        atomic_store(&ctx->saves.has_begun, true);
        pending_requests_note_begin(&ctx->stopping.pending);
    }

    accord_t accord = own_accord(ctx, save, &findings);
    accord.has_failed = own.status != TRAIN_OK;
    TRY(comm_allreduce(&accord, sizeof accord / sizeof(int64_t), ELEMENT_INT64, TRAIN_REDUCE_MAX));
    if (accord.has_failed)
        return comm_agree(error_restore(&own));
    if (accord.next_step != ~accord.inverted_next_step)
        return FAIL(TRAIN_ERR_ARGUMENT, "next_step differs between ranks");
    if (accord.ranks_from_remark == ctx->layout.size - ctx->layout.rank)
        say_remark(&ctx->saves, findings.flaw.text);
    TRY(audit_report(ctx, &findings.news, accord.has_news));

    if (save->has_only_state)
        save->scratch_dir = store_staging_path(&ctx->publisher.store,
                                               path_format("%" PRIx64, (uint64_t)accord.id).text);
    save->has_state = save->has_only_state || accord.has_tensors;
    save->is_in_background = !accord.must_block;
    save->heeds_fences = save->is_in_background && !accord.omits_fence;
    save->manifest.step = accord.step;
    save->manifest.is_for_stop = accord.is_stopping;
    save->manifest.restore_verifies = save->has_state && !accord.needs_directory;
    TRY(accord.is_flawed ? weigh_flaw(ctx, save, &findings.flaw) : TRAIN_OK);
    return save->has_state ? plan_if_needed(ctx, save, accord.is_unplanned) : TRAIN_OK;
}

static train_status_t choose_name(train_context_t *ctx, checkpoint_save_t *save)
{
    save->number = store_take_number(&ctx->publisher.store);
    return loop_tell_writer(&ctx->loop, json_pack("{s{sI}}", NOTE_CHECKPOINT,
                                                  checkpoint_name(save->number).text,
                                                  (json_int_t)save->manifest.next_step));
}

static train_status_t copy_early(train_context_t *ctx, checkpoint_save_t *save)
{
    training_state_t *state = &ctx->training;
    slot_t *slot = &ctx->snapshots.own[save->has_slot ? save->slot : 0];
    if (save->has_slot)
        save->slot_failure =
            error_save(snapshots_empty_slot(ctx, slot, share_file_bytes(state->share)));
    bool is_in_slot = save->has_slot && save->slot_failure.status == TRAIN_OK;
    if (!is_in_slot && save->is_only_snapshot)
        return error_restore(&save->slot_failure);
    if (!is_in_slot && save->is_in_background && training_state_reserve(ctx) != TRAIN_OK
        && !ctx->saves.warned_of_memory) {
        say("there is too little memory for a copy of the state, so training waits while some of "
            "it is written");
        ctx->saves.warned_of_memory = true;
    }
    devices_pin(is_in_slot ? slot->memory : state->staging.memory,
                is_in_slot ? slot->size : state->staging.size);
    share_let_go(&save->capture.share);
    save->capture = (capture_t){
        .share = share_use(state->share),
        .staged = is_in_slot ? slot->memory + state->share->header.size : state->staging.memory,
        .staging_bytes = is_in_slot               ? state->share->bytes
                         : save->is_in_background ? state->staging.size
                                                  : 0,
        .heeds_fences = save->heeds_fences,
        .compares = !save->knows_replicas,
        .path = state_file_path(save->scratch_dir.text, ctx->layout.rank, ctx->layout.size),
        .go_on = saver_go_on,
        .make_room = saver_make_room,
        .data = ctx};
    return capture_copy_early(&save->capture);
}

/* The ranks copy as if their replicas were equal, and start over if they were not. */
train_status_t saves_copy(train_context_t *ctx, checkpoint_save_t *save)
{
    saved_error_t own = error_save(copy_early(ctx, save));
    if (save->knows_replicas || !ctx->training.replicas.are_compared)
        return error_restore(&own);
    int64_t sums[] = {(int64_t)(save->capture.tally & TALLY_MASK), own.status != TRAIN_OK};
    TRY(comm_allreduce(sums, COUNT_OF(sums), ELEMENT_INT64, TRAIN_REDUCE_SUM));
    if (sums[1] || is_tally_even((uint64_t)sums[0]))
        return error_restore(&own);
    save->knows_replicas = true;
    TRY(training_state_plan(ctx, true));
    return copy_early(ctx, save);
}

static train_status_t hand_over(train_context_t *ctx, const checkpoint_save_t *agreed)
{
    checkpoint_save_t *save = &ctx->saves.latest;
    manifest_clear(&save->manifest);
    share_let_go(&save->capture.share);
    bool follows_io_failure = save->outcome.status == TRAIN_ERR_IO;
    *save = *agreed;
    save->follows_io_failure = follows_io_failure;
    ctx->saves.has_handed_over = true;
    atomic_store(&ctx->training.may_have_changed, false);
    atomic_store(&ctx->shared->is_saving, true);
    save->manifest.training_s = stopwatch_training_s(&ctx->stopwatch);
    save->outcome = error_save(ctx->layout.rank == 0 ? choose_name(ctx, save) : TRAIN_OK);
    save->sync = flush_ask_for_sync(ctx);
    snapshots_offer_slot(ctx, save);
    saved_error_t copied = error_save(save->has_state ? saves_copy(ctx, save) : TRAIN_OK);
    snapshots_follow_copy(ctx, save, error_restore(&copied));
    train_status_t status = error_restore(&copied);
    if (save->has_state && save->outcome.status == TRAIN_OK)
        save->outcome =
            error_save(status == TRAIN_OK ? capture_write_unstaged(&save->capture) : status);
    saver_finish(ctx);
    ctx->saves.is_uncollected = agreed->is_in_background;
    return agreed->is_in_background ? TRAIN_OK : error_restore(&save->outcome);
}

train_status_t saves_finish(train_context_t *ctx, checkpoint_save_t *save, train_status_t status)
{
    saves_t *saves = &ctx->saves;
    /* A program that was told to save in some step may call that one its next. */
    int64_t next_step =
        MAX(save->manifest.next_step,
            save->has_only_state ? 0 : save->manifest.step + (save->manifest.step < INT64_MAX));
    atomic_store(&saves->must_retake, false);
    if (status == TRAIN_OK) {
        status = hand_over(ctx, save);
    } else {
        saver_give_up(ctx, save, status);
        manifest_clear(&save->manifest);
        atomic_store(&ctx->shared->is_saving, saves_are_busy(saves));
    }
    /* Also after a failure, or a full disk would be tried again in every step. */
    stopping_note_save(ctx, next_step);
    stopwatch_count_save(&ctx->stopwatch);
    if (save->has_only_state || status == TRAIN_OK) {
        saves->outcome = error_save(status);
        saves->is_told = true;
    }
    return status;
}

train_status_t saves_save_state(train_context_t *ctx, int64_t next_step, bool is_interim)
{
    train_status_t status = collect(ctx);
    checkpoint_save_t save = {.manifest = {.next_step = next_step, .is_interim = is_interim},
                              .began = clock_now(),
                              .has_only_state = true};
    saved_error_t earlier = error_save(ctx->saves.is_told ? TRAIN_OK : status);
    TRY(saves_finish(ctx, &save, saves_begin(ctx, &save, TRAIN_OK)));
    return error_restore(&earlier);
}

/* Into `share`. Rank 0 names the tensors, even if nothing can be saved. */
static train_status_t plan_from_remains(train_context_t *ctx, share_t **share)
{
    const capture_t *capture = &ctx->saves.latest.capture;
    tensor_list_t remains = {0};
    train_status_t status = comm_agree(capture_list_remains(capture, &remains));
    if (status == TRAIN_OK)
        status = training_state_plan_for(ctx, &remains, capture->share->ties, share);
    free(remains.all);
    TRY(status);
    bool remains_whole =
        capture_is_staged_whole(capture) && !atomic_load(&ctx->training.may_have_changed);
    return comm_agree(
        remains_whole ? TRAIN_OK
                      : FAIL(TRAIN_ERR_STATE,
                             "large fenced replicas differed, and the state has changed since. "
                             "Call train_state_wait in place of the fence after the last save"));
}

/* With no later save to take its place. The program's other tensors may have changed or gone by
 * now, so they come from the staging memory. */
static train_status_t retake(train_context_t *ctx)
{
    const checkpoint_save_t *latest = &ctx->saves.latest;
    checkpoint_save_t save = {latest->scratch_dir,
                              {.next_step = latest->manifest.next_step,
                               .step = latest->manifest.step,
                               .restore_verifies = latest->manifest.restore_verifies,
                               .is_interim = latest->manifest.is_interim},
                              clock_now(),
                              .has_state = true,
                              .has_only_state = true,
                              .knows_replicas = true};
    AUTO(share_let_go) share_t *share = NULL;
    /* A rank that has not come here may be in any blocking collective, which this cannot match. */
    TRY(comm_barrier_while(waiter_run_loop, &(waiter_t){.loop = &ctx->loop}));
    train_status_t status = plan_from_remains(ctx, &share);
    if (status == TRAIN_OK)
        SWAP(ctx->training.share, share);
    status = saves_finish(ctx, &save, status);
    ctx->saves.is_told = false;
    return status;
}

train_status_t saves_settle(train_context_t *ctx)
{
    saves_fence(ctx);
    train_status_t status = collect(ctx);
    return status == VERDICT_REPLICAS_DIFFER && atomic_load(&ctx->saves.must_retake) ? retake(ctx)
                                                                                     : status;
}

train_status_t saves_wait(train_context_t *ctx)
{
    train_status_t status = saves_settle(ctx);
    ctx->saves.is_told = true;
    return status;
}
