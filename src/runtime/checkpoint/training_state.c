#include "comm/comm.h"
#include "formats/rank_groups.h"
#include "runtime/context.h"
#include "store/state/planning/ties.h"

/* Time for more adds, or for a restore, which knows better. */
#define WARM_AFTER_ADDS_S 0.05

enum {
    ROOM_GRAIN_BYTES = 2 << 20, /* a smaller change is no reason to map the staging memory anew */
    HARMLESS_PART = 8           /* of a host's free memory */
};

void training_state_init(training_state_t *state)
{
    state->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

saved_error_t training_state_ask_program(training_state_t *state)
{
    saved_error_t answer = {0};
    pthread_mutex_lock(&state->mutex);
    train_state_check_f check = state->check;
    void *user = state->check_user;
    pthread_mutex_unlock(&state->mutex);
    if (check)
        answer.status = check(user, answer.text, sizeof answer.text);
    answer.text[sizeof answer.text - 1] = '\0';
    return answer;
}

/* The program may then free the memory that a name had. */
static void give_memory_back(train_context_t *ctx)
{
    saves_fence(ctx);
    atomic_store(&ctx->training.may_have_changed, true);
}

train_status_t training_state_add(train_context_t *ctx, const train_tensor_t *tensor)
{
    training_state_t *state = &ctx->training;
    bool replaces = false;
    pthread_mutex_lock(&state->mutex);
    train_status_t status = registry_add(&state->registry, tensor, ctx->layout.rank,
                                         !atomic_load(&ctx->audit.is_past_first_step), &replaces);
    state->is_planned &= status != TRAIN_OK;
    atomic_store(&state->has_tensors, state->registry.tensors.count > 0);
    atomic_store(&ctx->audit.is_due, true);
    if (state->may_warm)
        atomic_store(&state->warm_at, clock_now() + WARM_AFTER_ADDS_S);
    pthread_mutex_unlock(&state->mutex);
    if (replaces)
        give_memory_back(ctx);
    return status;
}

void training_state_remove(train_context_t *ctx, const char *name)
{
    training_state_t *state = &ctx->training;
    pthread_mutex_lock(&state->mutex);
    bool was_there = registry_remove(&state->registry, name);
    state->is_planned &= !was_there;
    atomic_store(&state->has_tensors, state->registry.tensors.count > 0);
    pthread_mutex_unlock(&state->mutex);
    if (was_there)
        give_memory_back(ctx);
}

memory_room_t training_state_find_room(train_context_t *ctx)
{
    training_state_t *state = &ctx->training;
    if (!state->has_cgroup)
        state->cgroup = cgroup_find("");
    state->has_cgroup = true;
    return memory_room_find("", &state->cgroup, ctx->layout.local_size);
}

static train_status_t reserve(train_context_t *ctx, uint64_t share_bytes)
{
    training_state_t *state = &ctx->training;
    int64_t limit = ctx->settings.checkpoint_memory;
    uint64_t wanted = limit < 0 ? share_bytes : MIN(share_bytes, (uint64_t)limit);
    /* The kernel would not see a device write to pages that it has been offered. */
    if (devices_are_in_use() && state->staging.yields)
        staging_resize(&state->staging, 0);
    if (wanted <= ROOM_GRAIN_BYTES)
        return staging_resize(&state->staging, wanted);
    memory_room_t room = training_state_find_room(ctx);
    bool fits = wanted <= room.bytes;
    TRY(staging_resize(&state->staging,
                       fits ? wanted : room.bytes - room.bytes % ROOM_GRAIN_BYTES));
    /* The page cache takes such memory too, and the next save is then slower. */
    state->staging.yields =
        !devices_are_in_use() && (room.has_limit || wanted > room.bytes / HARMLESS_PART);
    return fits ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t training_state_reserve(train_context_t *ctx)
{
    return reserve(ctx, ctx->training.share->bytes);
}

/* Only the ranks together can tell. The pages of a wrong guess are kept when it is put right. */
static uint64_t guess_share_bytes(const tensor_list_t *tensors, int ranks)
{
    uint64_t own = 0, replicated = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        const tensor_entry_t *entry = &tensors->all[i].entry;
        bool is_whole = !entry->is_per_rank && box_compare(&entry->box, &entry->whole) == 0;
        *(is_whole ? &replicated : &own) += entry->bytes;
    }
    return own + replicated / (uint64_t)ranks;
}

void training_state_warm_if_due(train_context_t *ctx)
{
    training_state_t *state = &ctx->training;
    double due = atomic_load(&state->warm_at);
    if (!(due > 0 && clock_now() >= due) || pthread_mutex_trylock(&state->mutex) != 0)
        return;
    atomic_store(&state->warm_at, 0);
    if (state->may_warm && !devices_are_in_use()) {
        reserve(ctx, guess_share_bytes(&state->registry.tensors, ctx->layout.size));
        staging_warm(&state->staging);
    }
    pthread_mutex_unlock(&state->mutex);
}

void training_state_take_staging(training_state_t *state)
{
    pthread_mutex_lock(&state->mutex);
    state->may_warm = false;
    pthread_mutex_unlock(&state->mutex);
}

static void report_odd(replica_facts_t *replicas, const odd_replicas_t *odd)
{
    bool has_news = false;
    for (size_t i = 0; i < odd->names.count; i++)
        has_news |= !strings_contain(&replicas->reported, odd->names.all[i]);
    if (!has_news)
        return;
    buffer_auto_t ranks = {0};
    buffer_append_ranks(&ranks, odd->ranks);
    say("replicas differ, on %s, from the lowest rank's: %s. Each rank's are saved; another "
        "number of ranks, and any reader, gets the lowest rank's",
        buffer_text(&ranks), strings_brief(&odd->names).text);
    strings_add_all(&replicas->reported, odd->names.all);
    strings_sort_unique(&replicas->reported);
}

static train_status_t learn_of_replicas(replica_facts_t *replicas, const portion_t *portions,
                                        size_t count)
{
    enum {
        IS_COMPARED = 1,
        IS_ODD = 2,
        IS_LATE = 4
    };
    unsigned bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (portions[i].weight ? IS_COMPARED : 0) | (portions[i].is_odd ? IS_ODD : 0)
                | (portions[i].weight && portions[i].is_compared_late ? IS_LATE : 0);
    TRY(comm_combine_bits(&bits));
    replicas->are_compared = bits & IS_COMPARED;
    replicas->are_compared_late = bits & IS_LATE;
    replicas->some_differ = bits & IS_ODD;
    return TRAIN_OK;
}

static train_status_t plan(train_context_t *ctx, const tensor_list_t *tensors, json_t *ties,
                           bool has_checksums, share_t **share)
{
    const layout_t *layout = &ctx->layout;
    buffer_auto_t claims = {0}, all_claims = {0}, own = {0}, all_portions = {0};
    AUTO(odd_replicas_free) odd_replicas_t odd = {0};
    claims_append(&claims, tensors, layout->rank, has_checksums);
    TRY(team_gather_bytes(&ctx->team, &claims, &all_claims));
    TRY(comm_agree(layout->rank ? TRAIN_OK
                                : plan_portions(&all_claims, layout->size, &all_portions, &odd)));
    report_odd(&ctx->training.replicas, &odd);
    TRY(team_scatter_bytes(&ctx->team, &all_portions, tensors->count * sizeof(portion_t), &own));
    const portion_t *portions = (const portion_t *)own.data;
    TRY(learn_of_replicas(&ctx->training.replicas, portions, tensors->count));
    return comm_agree(share_create(tensors, portions, ties, layout->rank, share));
}

/* Only if all ranks have the same ties is a name sure to be its twin everywhere. */
static train_status_t plan_untied(train_context_t *ctx, const tensor_list_t *tensors,
                                  bool has_checksums, share_t **share)
{
    AUTO(untied_free) untied_t untied = {0};
    TRY(comm_agree(tensors_untie(tensors, &untied)));
    int64_t sums[] = {untied.sum, ~untied.sum};
    TRY(comm_allreduce(sums, COUNT_OF(sums), ELEMENT_INT64, TRAIN_REDUCE_MAX));
    return sums[0] == ~sums[1] ? plan(ctx, &untied.tensors, untied.ties, has_checksums, share)
                               : plan(ctx, tensors, NULL, has_checksums, share);
}

static train_status_t sum_replicas(tensor_list_t *tensors)
{
    for (size_t i = 0; i < tensors->count; i++) {
        added_tensor_t *added = &tensors->all[i];
        added->checksum = 0;
        if (!added->entry.is_per_rank)
            TRY(added_tensor_sum(added, &added->checksum));
    }
    return TRAIN_OK;
}

train_status_t training_state_plan(train_context_t *ctx, bool compares)
{
    training_state_t *state = &ctx->training;
    tensor_list_t *tensors = &state->registry.tensors;
    pthread_mutex_lock(&state->mutex);
    train_status_t status = compares ? comm_agree(sum_replicas(tensors)) : TRAIN_OK;
    if (status == TRAIN_OK)
        status = plan_untied(ctx, tensors, compares, &state->share);
    state->is_planned = status == TRAIN_OK;
    state->replicas.are_in_doubt &= !(compares && status == TRAIN_OK);
    pthread_mutex_unlock(&state->mutex);
    return status;
}

train_status_t training_state_plan_for(train_context_t *ctx, const tensor_list_t *tensors,
                                       json_t *ties, share_t **share)
{
    pthread_mutex_lock(&ctx->training.mutex);
    ctx->training.is_planned = false;
    pthread_mutex_unlock(&ctx->training.mutex);
    return plan(ctx, tensors, ties, true, share);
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
    train_status_t status = devices_follow_program();
    if (status == TRAIN_OK)
        status = sum_replicas(&state->registry.tensors);
    claims_append(&claims, &state->registry.tensors, ctx->layout.rank, true);
    pthread_mutex_unlock(&state->mutex);
    TRY(comm_agree(status));
    TRY(team_gather_bytes(&ctx->team, &claims, &all_claims));
    return comm_agree(compare_replicas(&all_claims));
}
