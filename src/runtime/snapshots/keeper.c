/* The part of a snapshot that goes on while the program computes. */
#include "comm/comm.h"
#include "runtime/context.h"

#define IDLE_S 3600.0
#define LONGEST_EXCHANGE_PAUSE_S 0.001

void keeper_enter(snapshots_t *snapshots, keeper_phase_t phase)
{
    atomic_store(&snapshots->phase, phase);
    condition_signal(&snapshots->changed);
}

void keeper_take_copy(snapshots_t *snapshots, train_status_t status, uint64_t tally)
{
    snapshots->taking.outcome = error_save(status);
    snapshots->taking.capture.tally = tally;
    keeper_enter(snapshots, KEEPER_SUMMING);
}

void keeper_note_nans(snapshots_t *snapshots, const buffer_t *names)
{
    pthread_mutex_lock(&snapshots->mutex);
    strings_add_packed(&snapshots->known_nans, names->data, names->size);
    strings_sort_unique(&snapshots->known_nans);
    pthread_mutex_unlock(&snapshots->mutex);
}

static train_status_t check_nans(train_context_t *ctx, const strings_t *names)
{
    snapshots_t *snapshots = &ctx->snapshots;
    const char *new_one = NULL;
    pthread_mutex_lock(&snapshots->mutex);
    for (size_t i = 0; i < names->count && !new_one; i++)
        if (!strings_contain(&snapshots->known_nans, names->all[i])
            && !strings_contain(&ctx->origin.preview.manifest.nan_tensors, names->all[i]))
            new_one = names->all[i];
    pthread_mutex_unlock(&snapshots->mutex);
    return new_one ? FAIL(TRAIN_ERR_REJECTED, "\"%.200s\" has NaNs", new_one) : TRAIN_OK;
}

static train_status_t sum(train_context_t *ctx, taking_t *taking)
{
    file_seal_t file = {0};
    snapshot_seal_t *seal = &taking->seal;
    train_status_t status = capture_finish_in_place(&taking->capture, &file);
    buffer_auto_t names = taking->capture.nan_names;
    taking->capture.nan_names = (buffer_t){0};
    TRY(status);
    seal->size = file.size;
    seal->crc32c = file.crc32c;
    seal->header_crc32c = file.header_crc32c;
    seal->tally = (int64_t)(taking->capture.tally & TALLY_MASK);
    TRY(strings_add_packed(&seal->nan_tensors, names.data, names.size) ? TRAIN_OK : FAIL_MEMORY());
    return check_nans(ctx, &seal->nan_tensors);
}

static bool may_go_on(const train_context_t *ctx)
{
    return context_is(ctx, CONTEXT_RUNNING) && !atomic_load(&ctx->snapshots.is_ending);
}

static bool has_passed_rows_on(train_context_t *ctx, position_t end)
{
    if (!position_before(end, recorder_position(&ctx->recorder)))
        return false;
    pthread_mutex_lock(&ctx->loop.mutex);
    loop_run_locked(&ctx->loop, DRIVER_BACKGROUND);
    bool has_passed = merge_has_passed(ctx->stream.merge, end) && !ctx->loop.out.size;
    pthread_mutex_unlock(&ctx->loop.mutex);
    return has_passed;
}

/* What the program logs after the call belongs to the step too, so that has to end first. Every
 * rank hurries the rows on, which would otherwise take a tenth of a second for each level of the
 * tree. */
static train_status_t await_rows(train_context_t *ctx, const taking_t *taking)
{
    waiter_t waiter = {0};
    while (may_go_on(ctx) && !has_passed_rows_on(ctx, taking->rows_end))
        waiter_pause(&waiter);
    while (ctx->stream.writer && may_go_on(ctx)) {
        unsigned seen = condition_count(&ctx->writer_changed);
        if (writer_state(ctx->stream.writer).marks >= taking->mark)
            break;
        condition_wait(&ctx->writer_changed, seen, LOOP_LONGEST_PAUSE_S);
    }
    /* A dying job's rows wait for no rank. */
    return may_go_on(ctx) ? TRAIN_OK : FAIL(TRAIN_ERR_STATE, "the job is ending");
}

static train_status_t add_rows(train_context_t *ctx, taking_t *taking)
{
    json_auto_t *mark = writer_take_mark(ctx->stream.writer);
    if (!mark)
        return FAIL(TRAIN_ERR_STATE, "the run may have diverged");
    taking->manifest.rows = json_incref(json_object_get(mark, "rows"));
    taking->manifest.finite_step = json_get_int(mark, "finite_step", -1);
    taking->manifest.created = clock_unix();
    taking->seal.carried = json_incref(json_object_get(mark, "carried"));
    return json_assign(&taking->seal.manifest, schema_to_json(&manifest_schema, &taking->manifest));
}

static train_status_t seal_own(train_context_t *ctx, taking_t *taking)
{
    snapshots_t *snapshots = &ctx->snapshots;
    saved_error_t own =
        taking->outcome.status == TRAIN_OK ? error_save(sum(ctx, taking)) : taking->outcome;
    atomic_store(&taking->awaits_rows_since, clock_now());
    keeper_enter(snapshots, KEEPER_AWAITING_ROWS);
    TRY(await_rows(ctx, taking));
    TRY(error_restore(&own));
    TRY(ctx->stream.writer ? add_rows(ctx, taking) : TRAIN_OK);
    TRY(snapshot_seal_format(&taking->seal, &taking->seal_text));
    return slot_seal(&snapshots->own[taking->slot], &taking->seal_text);
}

static train_status_t seal_copies(const snapshots_t *snapshots)
{
    for (size_t i = 0; i < snapshots->partners.wards.count; i++) {
        const buffer_t *seal = &snapshots->partners.wards.all[i].seal;
        if (seal->size)
            TRY(slot_seal(snapshots_copy_slot(snapshots, i, snapshots->taking.copy_slot), seal));
    }
    return TRAIN_OK;
}

/* True once it is over. */
static bool continue_exchange(snapshots_t *snapshots)
{
    taking_t *taking = &snapshots->taking;
    bool is_over = false;
    train_status_t status =
        taking->has_begun_exchange
            ? TRAIN_OK
            : partners_begin(&snapshots->partners, snapshots->own[taking->slot].memory,
                             &taking->seal_text);
    taking->has_begun_exchange = true;
    if (status == TRAIN_OK)
        status = partners_continue(&snapshots->partners, &is_over);
    if (status != TRAIN_OK)
        snapshots->failure = taking->outcome = error_save(status);
    else if (is_over && (status = seal_copies(snapshots)) != TRAIN_OK)
        taking->outcome = error_save(status);
    return is_over || status != TRAIN_OK;
}

void keeper_help(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    if (keeper_is_in(snapshots, KEEPER_IDLE) || comm_is_threaded() || ctx->layout.size == 1)
        return;
    loop_run(&ctx->loop, DRIVER_PROGRAM);
    if (keeper_is_in(snapshots, KEEPER_EXCHANGING) && continue_exchange(snapshots))
        keeper_enter(snapshots, KEEPER_IDLE);
}

/* A GPU's copy takes no CPU time, but holds its bus. */
static void copy_late(snapshots_t *snapshots, taking_t *taking)
{
    double began = clock_now();
    taking->outcome = error_save(capture_copy_late(&taking->capture));
    taking->cost_s += clock_now() - began;
    keeper_enter(snapshots, KEEPER_SUMMING);
}

static void finish(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    taking_t *taking = &snapshots->taking;
    double began = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    taking->outcome = error_save(seal_own(ctx, taking));
    if (taking->outcome.status != TRAIN_OK)
        buffer_clear(&taking->seal_text);
    bool is_over = !snapshots->partners.exchange;
    if (!is_over && comm_is_threaded()) {
        keeper_enter(snapshots, KEEPER_EXCHANGING);
        for (waiter_t waiter = {0};
             !continue_exchange(snapshots) && worker_sleep(&snapshots->keeper, 0);
             waiter_pause(&waiter))
            waiter.pause_s = fmin(waiter.pause_s, LONGEST_EXCHANGE_PAUSE_S);
        is_over = true;
    }
    taking->cost_s += clock_seconds(CLOCK_THREAD_CPUTIME_ID) - began;
    keeper_enter(snapshots, is_over ? KEEPER_IDLE : KEEPER_EXCHANGING);
}

static void *serve(void *data)
{
    train_context_t *ctx = data;
    snapshots_t *snapshots = &ctx->snapshots;
    thread_run_behind();
    thread_take_faults();
    for (;;) {
        unsigned seen = condition_count(&snapshots->changed);
        if (keeper_is_in(snapshots, KEEPER_MAPPING)) {
            snapshots->failure = error_save(snapshots_map_all(ctx));
            keeper_enter(snapshots, KEEPER_IDLE);
        } else if (keeper_is_in(snapshots, KEEPER_COPYING)) {
            copy_late(snapshots, &snapshots->taking);
        } else if (keeper_is_in(snapshots, KEEPER_SUMMING)) {
            finish(ctx);
        } else if (worker_sleep(&snapshots->keeper, 0)) {
            condition_wait(&snapshots->changed, seen, IDLE_S);
        } else {
            return NULL;
        }
    }
}

train_status_t keeper_start(train_context_t *ctx)
{
    return worker_start(&ctx->snapshots.keeper, "keeper", serve, ctx);
}

void keeper_await(snapshots_t *snapshots, keeper_phase_t first, keeper_phase_t last)
{
    for (;;) {
        unsigned seen = condition_count(&snapshots->changed);
        int phase = atomic_load(&snapshots->phase);
        if (phase < (int)first || phase > (int)last)
            return;
        condition_wait(&snapshots->changed, seen, IDLE_S);
    }
}

void keeper_stop(snapshots_t *snapshots)
{
    condition_signal(&snapshots->keeper.stop);
    condition_signal(&snapshots->changed);
    worker_stop(&snapshots->keeper, INFINITY);
}
