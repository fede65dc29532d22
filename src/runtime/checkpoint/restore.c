/* Fills the added tensors from the checkpoint that the run starts from. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/state/tensor_reader.h"

enum {
    MOST_LISTED_BYTES = 600
};

typedef struct restore {
    train_context_t *ctx;
    const registry_t *registry;
    bool *is_touched;     /* by tensor: it may hold bytes of a damaged checkpoint */
    saved_error_t damage; /* the latest */

    /* For one checkpoint. */
    LIST_OF(wanted_box_t) wanted;
    buffer_t lacking; /* names, each with its terminator */
    uint8_t *verified;
} restore_t;

static void restore_free(restore_t *restore)
{
    free(restore->is_touched);
    free(restore->wanted.all);
    buffer_free(&restore->lacking);
    free(restore->verified);
}

static bool has_other_rank_count(const train_context_t *ctx)
{
    return ctx->checkpoint_world_size && ctx->checkpoint_world_size != ctx->layout.size;
}

static const stored_tensor_t *find_stored(const train_context_t *ctx, const char *name,
                                          bool is_per_rank)
{
    return is_per_rank && has_other_rank_count(ctx)
               ? NULL
               : inventory_find(&ctx->origin.preview.inventory, name);
}

bool training_state_find(train_context_t *ctx, const char *name, train_tensor_t *found)
{
    origin_settle(ctx);
    const stored_tensor_t *shared = find_stored(ctx, name, false);
    const stored_tensor_t *stored =
        shared ? shared : find_stored(ctx, per_rank_name(name, ctx->layout.rank).text, true);
    if (!stored || !stored->dtype)
        return false;
    *found = (train_tensor_t){TRAIN_TENSOR_HEAD, .name = name, .dtype = stored->dtype,
                              .layout = shared ? TRAIN_REPLICATED : TRAIN_PER_RANK,
                              .ndim = (int)stored->whole.ndim};
    memcpy(found->shape, stored->whole.extent, sizeof found->shape);
    return true;
}

static train_status_t do_without(restore_t *restore, size_t index)
{
    const train_context_t *ctx = restore->ctx;
    const added_tensor_t *added = &restore->registry->tensors.all[index];
    const tensor_entry_t *entry = &added->entry;
    if (restore->is_touched[index])
        return FAIL(TRAIN_ERR_FORMAT, "%s, and the checkpoint before it lacks \"%.200s\"",
                    restore->damage.text, entry->name);
    if (ctx->origin.restarts_steps)
        buffer_append(&restore->lacking, entry->name, strlen(entry->name) + 1);
    if (ctx->origin.restarts_steps || added->is_optional)
        return TRAIN_OK;
    if (entry->is_per_rank && has_other_rank_count(ctx))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "\"%.200s\" is per rank, but %s was written by %d ranks and this run has %d; "
                    "make it optional to go on without it",
                    entry->name, ctx->storage.checkpoint_dir, ctx->checkpoint_world_size,
                    ctx->layout.size);
    return FAIL(TRAIN_ERR_ARGUMENT, "the program has \"%.200s\", %s %s, but %s has no such tensor",
                entry->name, dtype_name(entry->dtype), box_shape_text(&entry->whole).text,
                ctx->storage.checkpoint_dir);
}

static train_status_t want(restore_t *restore, size_t index)
{
    const train_context_t *ctx = restore->ctx;
    const added_tensor_t *added = &restore->registry->tensors.all[index];
    const tensor_entry_t *entry = &added->entry;
    const stored_tensor_t *stored = find_stored(ctx, entry->name, entry->is_per_rank);
    if (!stored)
        return do_without(restore, index);
    if (!stored->dtype)
        return FAIL(TRAIN_ERR_TYPE, "\"%.200s\" in %s has a type that we lack, or too many axes",
                    entry->name, ctx->storage.checkpoint_dir);
    /* A resume must be exact. */
    bool converts = ctx->origin.restarts_steps && dtype_converts(stored->dtype, entry->dtype);
    if ((stored->dtype != entry->dtype && !converts) || box_compare(&stored->whole, &entry->whole))
        return FAIL(TRAIN_ERR_TYPE, "\"%.200s\" is %s %s in the program, but %s %s in %s",
                    entry->name, dtype_name(entry->dtype), box_shape_text(&entry->whole).text,
                    dtype_name(stored->dtype), box_shape_text(&stored->whole).text,
                    ctx->storage.checkpoint_dir);
    if (!ARRAY_RESERVE(restore->wanted.all, restore->wanted.capacity, restore->wanted.count + 1))
        return FAIL_MEMORY();
    restore->wanted.all[restore->wanted.count++] =
        (wanted_box_t){stored, entry->box, entry->dtype, added->memory};
    restore->is_touched[index] = true;
    return TRAIN_OK;
}

static size_t bitmap_bytes(const inventory_t *inventory)
{
    return inventory->count.blocks / 8 + 1;
}

static train_status_t want_all(restore_t *restore)
{
    const preview_t *preview = &restore->ctx->origin.preview;
    restore->wanted.count = 0;
    buffer_clear(&restore->lacking);
    free(restore->verified);
    if (!(restore->verified = memory_zeroed(bitmap_bytes(&preview->inventory), 1)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < restore->registry->tensors.count; i++) {
        TRY(error_restore(&preview->unreadable));
        TRY(want(restore, i));
    }
    return TRAIN_OK;
}

static train_status_t read_own(restore_t *restore)
{
    train_context_t *ctx = restore->ctx;
    const origin_t *origin = &ctx->origin;
    const char *path = ctx->storage.checkpoint_dir;
    if (!origin->has_sound_files && !atomic_load(&origin->is_verified))
        TRY(checkpoint_read_share(path, &origin->preview.manifest,
                                  (file_share_t){ctx->layout.rank, ctx->layout.size, true}, NULL));
    return tensors_read(&origin->preview.inventory, restore->wanted.all, restore->wanted.count,
                        restore->verified);
}

/* If the ranks have read all of it between them, train_get_checkpoint has nothing left to do. */
static train_status_t note_verified(const restore_t *restore)
{
    origin_t *origin = &restore->ctx->origin;
    const inventory_t *inventory = &origin->preview.inventory;
    TRY(comm_combine_bitmap(restore->verified, bitmap_bytes(inventory)));
    uint64_t count = 0;
    for (size_t i = 0; i < bitmap_bytes(inventory); i++)
        count += (uint64_t)__builtin_popcount(restore->verified[i]);
    origin->has_sound_files = true;
    if (count == inventory->count.blocks && manifest_count_state_files(&origin->preview.manifest))
        atomic_store(&origin->is_verified, true);
    return TRAIN_OK;
}

static train_status_t say_what_lacks(const char *path, const buffer_t *names)
{
    json_auto_t *seen = json_object();
    buffer_auto_t list = {0};
    size_t listed = 0;
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1) {
        const char *name = names->data + at;
        if (!json_object_get(seen, name) && list.size < MOST_LISTED_BYTES)
            buffer_printf(&list, "%s%.200s", listed++ ? ", " : "", name);
        if (json_object_set_new(seen, name, json_true()))
            return FAIL_MEMORY();
    }
    if (listed < json_object_size(seen))
        buffer_printf(&list, " and %zu more", json_object_size(seen) - listed);
    if (listed)
        say("%s lacks these tensors, which stay as they are: %s", path, buffer_text(&list));
    return TRAIN_OK;
}

static train_status_t account_for_lacking(const restore_t *restore)
{
    enum {
        FOUND_SOME = 1,
        LACKS_SOME = 2
    };
    const char *path = restore->ctx->storage.checkpoint_dir;
    unsigned bits = (restore->wanted.count ? FOUND_SOME : 0)
                    | (restore->lacking.size || restore->lacking.failed ? LACKS_SOME : 0);
    TRY(comm_combine_bits(&bits));
    if (bits == LACKS_SOME)
        return FAIL(TRAIN_ERR_ARGUMENT, "--init-from: %s has none of the program's tensors", path);
    if (!(bits & LACKS_SOME))
        return TRAIN_OK;
    buffer_auto_t names = {0};
    TRY(comm_gather_bytes(&restore->lacking, &names));
    return comm_agree(say_what_lacks(path, &names));
}

/* What the ranks know of the origin, which some may have asked about alone. */
typedef struct standing {
    int64_t place, negated_place, is_settled, is_verified;
} standing_t;

static train_status_t find_standing(train_context_t *ctx, standing_t *all)
{
    origin_t *origin = &ctx->origin;
    TRY(comm_agree(error_restore(&origin->failure)));
    int64_t place = ctx->storage.checkpoint_dir ? (int64_t)origin->earlier.count : -1;
    *all = (standing_t){place, -place, !recorder_is_provisional(&ctx->recorder),
                        atomic_load(&origin->is_verified)};
    return comm_allreduce(all, sizeof *all / sizeof(int64_t), ELEMENT_INT64, TRAIN_REDUCE_MAX);
}

static train_status_t agree_on_origin(train_context_t *ctx, standing_t *all)
{
    TRY(find_standing(ctx, all));
    if (all->place != -all->negated_place) {
        origin_verify(ctx);
        TRY(find_standing(ctx, all));
    }
    if (all->place != -all->negated_place)
        return FAIL(TRAIN_ERR_IO, "the ranks differ in which checkpoints they find damaged");
    if (all->is_settled)
        origin_settle(ctx);
    return TRAIN_OK;
}

static train_status_t restore_from_newest_whole(restore_t *restore)
{
    train_context_t *ctx = restore->ctx;
    restore->is_touched = memory_zeroed(restore->registry->tensors.count + 1, sizeof(bool));
    train_status_t status = training_state_take_failure(&ctx->training);
    TRY(comm_agree(restore->is_touched ? status : FAIL_MEMORY()));
    for (standing_t all;;) {
        TRY(agree_on_origin(ctx, &all));
        if (!ctx->storage.checkpoint_dir)
            return TRAIN_OK;
        TRY(comm_agree(want_all(restore)));
        status = comm_agree(read_own(restore));
        if (status != TRAIN_ERR_FORMAT || all.is_verified)
            break;
        restore->damage = error_save(status);
        TRY(comm_agree(origin_fall_back(ctx, false)));
    }
    TRY(status);
    TRY(note_verified(restore));
    return account_for_lacking(restore);
}

/* Spares the first save its plan and its page faults. A run from borrowed weights may only be
 * evaluating them. */
static void prepare_for_saves(train_context_t *ctx)
{
    bool will_save = ctx->origin.is_own || ctx->settings.checkpoint_every > 0;
    if (!will_save || atomic_load(&ctx->saves.has_begun))
        return;
    /* The save reports any failure, unless more tensors have mended it by then. */
    if (training_state_plan(ctx) == TRAIN_OK && training_state_reserve(ctx) == TRAIN_OK)
        staging_warm(&ctx->training.staging);
}

/* Retention, or a save of the same step, may have deleted it. That is no damage. */
static train_status_t check_origin_remains(train_context_t *ctx)
{
    if (!atomic_load(&ctx->saves.has_begun))
        return TRAIN_OK;
    saves_collect(ctx);
    pthread_mutex_lock(&ctx->origin.mutex);
    const char *path = ctx->storage.checkpoint_dir;
    train_status_t status = !path || path_exists(path)
                                ? TRAIN_OK
                                : FAIL(TRAIN_ERR_STATE,
                                       "nothing was restored: this run started from %s, which has "
                                       "given way to a later checkpoint",
                                       path);
    pthread_mutex_unlock(&ctx->origin.mutex);
    return comm_agree(status);
}

train_status_t training_state_restore(train_context_t *ctx)
{
    training_state_t *state = &ctx->training;
    AUTO(restore_free) restore_t restore = {.ctx = ctx, .registry = &state->registry};
    saver_fence(&ctx->saves);
    TRY(check_origin_remains(ctx));
    pthread_mutex_lock(&ctx->origin.mutex);
    pthread_mutex_lock(&state->mutex);
    train_status_t status = restore_from_newest_whole(&restore);
    pthread_mutex_unlock(&state->mutex);
    origin_settle(ctx);
    pthread_mutex_unlock(&ctx->origin.mutex);
    atomic_store(&state->is_undefined, status != TRAIN_OK);
    TRY(status);
    atomic_store(&ctx->origin.has_restored, true);
    prepare_for_saves(ctx);
    return TRAIN_OK;
}
