/* The memory that snapshots take. The kernel cannot take it back, so they leave ample room. */
#include "comm/comm.h"
#include "runtime/context.h"

/* They end once less than this part of their own size is left. */
#define LEAST_SPARE 0.125
#define LOOK_EVERY_S 1.0

typedef struct demand {
    double bytes, stored_bytes; /* the second is what an earlier attempt has made of the first */
} demand_t;

static size_t count_slots(const snapshots_t *snapshots)
{
    return OWN_SLOTS + (snapshots->copies ? snapshots->partners.wards.count * COPY_SLOTS : 0);
}

static slot_t *slot_at(snapshots_t *snapshots, size_t place)
{
    return place < OWN_SLOTS ? &snapshots->own[place] : &snapshots->copies[place - OWN_SLOTS];
}

static size_t size_at(const train_context_t *ctx, size_t place)
{
    return place < OWN_SLOTS
               ? share_file_bytes(ctx->snapshots.taking.capture.share)
               : ctx->snapshots.partners.wards.all[(place - OWN_SLOTS) / COPY_SLOTS].bytes;
}

static train_status_t set_slots_up(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    size_t wards = snapshots->partners.wards.count;
    if (!(snapshots->copies = memory_zeroed(wards * COPY_SLOTS + 1, sizeof(slot_t))))
        return FAIL_MEMORY();
    for (int index = 0; index < OWN_SLOTS; index++)
        snapshots->own[index] =
            (slot_t){&snapshots->place, false, index, ctx->layout.rank, .ranks = ctx->layout.size};
    for (size_t ward = 0; ward < wards; ward++)
        for (int index = 0; index < COPY_SLOTS; index++)
            *snapshots_copy_slot(snapshots, ward, index) =
                (slot_t){&snapshots->place, true, index, snapshots->partners.wards.all[ward].rank,
                         .ranks = ctx->layout.size};
    return directory_create(ctx->launch.local_storage, false);
}

static train_status_t lack(const train_context_t *ctx, double bytes, const char *what, double spare)
{
    return FAIL(TRAIN_ERR_MEMORY, "a rank needs %s MB for them, and %s on %s can spare it %s MB",
                number_brief(ceil(bytes / 1e6)).text, what, ctx->resources.host,
                number_brief(floor(fmax(spare, 0) / 1e6)).text);
}

static train_status_t check_room(train_context_t *ctx, demand_t demand)
{
    const char *local_storage = ctx->launch.local_storage;
    int64_t limit = ctx->settings.checkpoint_memory;
    if (limit >= 0 && demand.bytes > (double)limit)
        return lack(ctx, demand.bytes, "--checkpoint-memory", (double)limit);
    if (demand.bytes <= demand.stored_bytes)
        return TRAIN_OK;
    double in_storage =
        MOST_OF_LOCAL_STORAGE
        * (demand.stored_bytes + path_free_bytes(local_storage) / ctx->layout.local_size);
    if (demand.bytes > in_storage)
        return lack(ctx, demand.bytes, local_storage, in_storage);
    double in_memory =
        MOST_OF_MEMORY * (demand.stored_bytes + (double)training_state_find_room(ctx).bytes);
    return demand.bytes > in_memory ? lack(ctx, demand.bytes, "the job's memory", in_memory)
                                    : TRAIN_OK;
}

static demand_t find_demand(train_context_t *ctx)
{
    demand_t demand = {0};
    for (size_t place = 0; place < count_slots(&ctx->snapshots); place++) {
        demand.bytes += (double)size_at(ctx, place);
        demand.stored_bytes += (double)slot_stored_bytes(slot_at(&ctx->snapshots, place));
    }
    return demand;
}

train_status_t snapshots_plan_room(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    TRY(partners_find(&snapshots->partners, &ctx->layout));
    TRY(partners_tell_size(&snapshots->partners, size_at(ctx, 0)));
    TRY(comm_agree(set_slots_up(ctx)));
    saved_error_t own = error_save(check_room(ctx, find_demand(ctx)));
    if (comm_agree(error_restore(&own)) == TRAIN_OK)
        return TRAIN_OK;
    if (own.status != TRAIN_OK && ctx->settings.checkpoint_memory < 0)
        snapshot_directory_clear_others(snapshots->place.directory.text, true);
    TRY(comm_combine_bits(&(unsigned){0}));
    return comm_agree(check_room(ctx, find_demand(ctx)));
}

static bool holds_whole(const snapshots_t *snapshots, const slot_t *slot)
{
    return slot->index == (slot->is_copy ? snapshots->whole_copy_slot : snapshots->whole_slot);
}

train_status_t snapshots_map_all(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    for (size_t place = 0; place < count_slots(snapshots); place++) {
        slot_t *slot = slot_at(snapshots, place);
        if (atomic_load(&snapshots->is_ending))
            break;
        if (!holds_whole(snapshots, slot))
            slot_unseal(slot);
        if (!holds_whole(snapshots, slot) || slot_stored_bytes(slot) == size_at(ctx, place))
            TRY(slot_map(slot, size_at(ctx, place)));
        shared_status_note_progress(ctx->shared);
    }
    return TRAIN_OK;
}

train_status_t snapshots_empty_slot(train_context_t *ctx, slot_t *slot, size_t size)
{
    snapshots_t *snapshots = &ctx->snapshots;
    slot_unseal(slot);
    if (slot_is_ready(slot, size))
        return TRAIN_OK;
    double stored_bytes = (double)slot_stored_bytes(slot);
    if (slot->memory && slot->size == size && ctx->layout.local_rank == 0
        && !atomic_exchange(&snapshots->has_reported_removal, true))
        say("something has removed the snapshots in %s on %s, and they are made anew",
            ctx->launch.local_storage, ctx->resources.host);
    slot_unmap(slot);
    /* The other slots will follow. */
    double slots = (double)count_slots(snapshots);
    TRY(check_room(ctx, (demand_t){slots * (double)size, slots * stored_bytes}));
    return slot_map(slot, size);
}

train_status_t snapshots_watch_room(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    if (clock_now() < snapshots->next_look_at_room)
        return TRAIN_OK;
    snapshots->next_look_at_room = clock_now() + LOOK_EVERY_S;
    double bytes = (double)count_slots(snapshots) * (double)size_at(ctx, 0);
    return (double)training_state_find_room(ctx).bytes < LEAST_SPARE * bytes ? FAIL(
               TRAIN_ERR_MEMORY, "the job's memory on %s is nearly used up", ctx->resources.host)
                                                                             : TRAIN_OK;
}

void snapshots_unmap_all(snapshots_t *snapshots)
{
    for (size_t place = 0; place < count_slots(snapshots); place++)
        slot_unmap(slot_at(snapshots, place));
    file_close(&snapshots->place.held, TRAIN_ERR_IO);
}
