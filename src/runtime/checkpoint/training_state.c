#include "comm/comm.h"
#include "formats/crc32c.h"
#include "runtime/context.h"

void training_state_init(training_state_t *state)
{
    state->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

train_status_t training_state_add(train_context_t *ctx, const train_tensor_t *tensor)
{
    training_state_t *state = &ctx->training;
    pthread_mutex_lock(&state->mutex);
    train_status_t status = registry_add(&state->registry, tensor, ctx->layout.rank);
    if (status == TRAIN_OK)
        state->is_planned = false;
    else if (state->failed_add.status == TRAIN_OK)
        state->failed_add = error_save(status);
    pthread_mutex_unlock(&state->mutex);
    return status;
}

train_status_t training_state_take_failure(training_state_t *state)
{
    pthread_mutex_lock(&state->mutex);
    train_status_t status = state->failed_add.status;
    if (status != TRAIN_OK)
        error_format("train_state_add has failed: %s", state->failed_add.text);
    state->failed_add.status = TRAIN_OK;
    pthread_mutex_unlock(&state->mutex);
    return status;
}

train_status_t training_state_reserve(train_context_t *ctx)
{
    training_state_t *state = &ctx->training;
    int64_t limit = ctx->settings.checkpoint_memory;
    return staging_resize(&state->staging, limit < 0 ? state->share.bytes
                                                     : MIN(state->share.bytes, (uint64_t)limit));
}

static train_status_t plan(training_state_t *state, const layout_t *layout)
{
    const registry_t *registry = &state->registry;
    buffer_auto_t claims = {0}, all_claims = {0}, portions = {0}, all_portions = {0};
    for (size_t i = 0; i < registry->tensors.count; i++)
        claim_append(&claims, &registry->tensors.all[i].entry, layout->rank, 0);
    TRY(comm_gather_bytes(&claims, &all_claims));
    TRY(comm_agree(layout->rank ? TRAIN_OK
                                : plan_portions(&all_claims, layout->size, &all_portions)));
    TRY(comm_scatter_bytes(&all_portions, registry->tensors.count * sizeof(portion_t), &portions));
    share_free(&state->share);
    return comm_agree(share_make(registry, (const portion_t *)portions.data, &state->share));
}

train_status_t training_state_plan(train_context_t *ctx)
{
    training_state_t *state = &ctx->training;
    pthread_mutex_lock(&state->mutex);
    train_status_t status = plan(state, &ctx->layout);
    state->is_planned = status == TRAIN_OK;
    pthread_mutex_unlock(&state->mutex);
    return status;
}

static train_status_t add_to_checksum(void *checksum, const char *bytes, size_t size)
{
    *(uint32_t *)checksum = crc32c(*(uint32_t *)checksum, bytes, size);
    return TRAIN_OK;
}

static train_status_t claim_with_checksums(const registry_t *registry, int rank, buffer_t *claims)
{
    for (size_t i = 0; i < registry->tensors.count; i++) {
        const added_tensor_t *added = &registry->tensors.all[i];
        uint32_t checksum = 0;
        if (added->entry.is_per_rank)
            continue;
        TRY(tensor_memory_visit(&added->memory, added->entry.name, 0, added->entry.bytes,
                                add_to_checksum, &checksum));
        claim_append(claims, &added->entry, rank, checksum);
    }
    return TRAIN_OK;
}

static train_status_t compare_replicas(const buffer_t *claims)
{
    AUTO(holdings_free) holdings_t holdings = {0};
    TRY(holdings_make(claims, &holdings));
    return holdings_check_replicas(&holdings);
}

train_status_t training_state_check_replicas(train_context_t *ctx)
{
    training_state_t *state = &ctx->training;
    buffer_auto_t claims = {0}, all_claims = {0};
    pthread_mutex_lock(&state->mutex);
    train_status_t status = claim_with_checksums(&state->registry, ctx->layout.rank, &claims);
    pthread_mutex_unlock(&state->mutex);
    TRY(comm_agree(status));
    TRY(comm_gather_bytes(&claims, &all_claims));
    return comm_agree(compare_replicas(&all_claims));
}
