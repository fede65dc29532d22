/* The program's side of a restore: whether it may come now, and what follows from it. */
#include "store/origin/restore.h"
#include "comm/comm.h"
#include "runtime/context.h"

bool training_state_find(train_context_t *ctx, const char *name, train_tensor_t *found)
{
    resume_settle(ctx);
    const stored_tensor_t *shared = origin_find_tensor(&ctx->origin, ctx->layout.size, name, false);
    const stored_tensor_t *stored =
        shared ? shared
               : origin_find_tensor(&ctx->origin, ctx->layout.size,
                                    per_rank_name(name, ctx->layout.rank).text, true);
    if (!stored || !stored->dtype || origin_leaves_out(&ctx->origin, stored))
        return false;
    *found = (train_tensor_t){TRAIN_TENSOR_HEAD, .name = name, .dtype = stored->dtype,
                              .layout = shared ? TRAIN_REPLICATED : TRAIN_PER_RANK,
                              .ndim = (int)stored->whole.ndim};
    memcpy(found->shape, stored->whole.extent, sizeof found->shape);
    return true;
}

train_status_t training_state_read(train_context_t *ctx, const char *name, void *data, size_t *size)
{
    resume_prepare_to_read(ctx);
    pthread_mutex_lock(&ctx->resume.mutex);
    train_status_t status = restore_one_alone(&ctx->origin, name, data, size);
    pthread_mutex_unlock(&ctx->resume.mutex);
    return status;
}

/* Spares the first save its plan and its page faults. A run from borrowed weights may only be
 * evaluating them. */
static void prepare_for_saves(train_context_t *ctx)
{
    bool will_save = ctx->origin.is_own || interval_is_set(ctx->settings.checkpoint_every);
    training_state_t *state = &ctx->training;
    state->replicas.are_in_doubt |= ctx->origin.preview.inventory.count.odd_replicas
                                    && !origin_has_other_rank_count(&ctx->origin, ctx->layout.size);
    /* The save reports any failure, unless more tensors have mended it by then. */
    if (will_save && training_state_plan(ctx, false) == TRAIN_OK) {
        if (ctx->snapshots.is_on) /* its saves will probably use their slots */
            return;
        training_state_reserve(ctx);
        if (devices_are_in_use())
            devices_pin(state->staging.memory, state->staging.size);
        else
            staging_warm(&state->staging);
    }
}

static bool has_unrestored_tensor(training_state_t *state)
{
    bool has_one = false;
    pthread_mutex_lock(&state->mutex);
    for (size_t i = 0; i < state->registry.tensors.count; i++)
        has_one |= !state->registry.tensors.all[i].history.is_restored;
    pthread_mutex_unlock(&state->mutex);
    return has_one;
}

/* A program that restores in the middle of its run expects to go back to where it last saved. */
static train_status_t check_is_in_time(train_context_t *ctx)
{
    enum {
        HAS_TRAINED = 1,
        HAS_SOMETHING_TO_FILL = 2
    };
    if (ctx->saves.has_handed_over || (ctx->origin.is_snapshot && ctx->snapshots.count))
        return FAIL(
            TRAIN_ERR_STATE,
            "nothing was restored: this run started from %s, which has given way to its own "
            "save. To go back to its latest checkpoint, exit with an error under "
            "--max-restarts",
            ctx->origin.path ? ctx->origin.path : "its initial state");
    unsigned bits = atomic_load(&ctx->audit.is_past_first_step) ? HAS_TRAINED : 0;
    pthread_mutex_lock(&ctx->resume.mutex);
    if (ctx->origin.path || has_unrestored_tensor(&ctx->training))
        bits |= HAS_SOMETHING_TO_FILL;
    pthread_mutex_unlock(&ctx->resume.mutex);
    TRY(comm_combine_bits(&bits));
    return bits == HAS_TRAINED ? FAIL(TRAIN_ERR_STATE, "nothing was restored: the run has trained, "
                                                       "and has no checkpoint to go back to")
                               : TRAIN_OK;
}

static train_status_t fill_tensors(train_context_t *ctx)
{
    train_status_t status = devices_follow_program();
    TRY(comm_agree(status == TRAIN_OK ? late_restore_begin(ctx) : status));
    TRY(resume_agree(ctx));
    TRY(restore_tensors(&ctx->origin, &ctx->team, &ctx->training.registry));
    return comm_agree(late_restore_end(ctx));
}

static train_status_t warn_of_per_rank(train_context_t *ctx)
{
    const tensor_list_t *tensors = &ctx->training.registry.tensors;
    buffer_auto_t own = {0};
    strings_auto_t names = {0};
    pthread_mutex_lock(&ctx->training.mutex);
    for (size_t i = 0; i < tensors->count; i++)
        if (tensors->all[i].entry.is_per_rank && !tensors->all[i].is_optional)
            buffer_append_packed(&own, given_name(tensors->all[i].entry.name, true).text);
    pthread_mutex_unlock(&ctx->training.mutex);
    TRY(team_gather_names(&ctx->team, &own, &names));
    if (names.count)
        say("--min-ranks cannot work: these tensors are per rank, and fewer ranks could not "
            "restore "
            "them: %s. Make them optional",
            strings_brief(&names).text);
    return TRAIN_OK;
}

train_status_t training_state_restore(train_context_t *ctx, int64_t *next_step)
{
    training_state_t *state = &ctx->training;
    TRY(check_is_in_time(ctx));
    training_state_take_staging(state);
    saves_fence(ctx);
    train_status_t status = comm_agree(audit_restore(ctx));
    pthread_mutex_lock(&ctx->resume.mutex);
    pthread_mutex_lock(&state->mutex);
    if (status == TRAIN_OK)
        status = fill_tensors(ctx);
    for (size_t i = 0; status == TRAIN_OK && i < state->registry.tensors.count; i++)
        state->registry.tensors.all[i].history.is_restored = true;
    atomic_store(&state->is_undefined, status != TRAIN_OK);
    atomic_store(&ctx->audit.is_due, true);
    pthread_mutex_unlock(&state->mutex);
    resume_settle(ctx);
    *next_step = ctx->origin.first_step;
    pthread_mutex_unlock(&ctx->resume.mutex);
    /* It was sound a moment ago, so a rank wants what lies on another host. */
    if (status == TRAIN_ERR_FORMAT && ctx->origin.is_snapshot)
        snapshots_leave_for_storage(ctx, train_last_error());
    TRY(status);
    if (!atomic_exchange(&ctx->resume.has_restored, true) && ctx->settings.min_ranks)
        error_report(warn_of_per_rank(ctx));
    prepare_for_saves(ctx);
    return TRAIN_OK;
}
