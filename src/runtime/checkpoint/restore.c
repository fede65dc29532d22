/* Fills the added tensors from the checkpoint that the run starts from. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/state/tensor_reader.h"

typedef struct restore {
    train_context_t *ctx;
    const registry_t *registry;
    bool *is_touched;     /* by tensor: it may hold bytes of a damaged checkpoint */
    saved_error_t damage; /* the latest */

    /* For one checkpoint. */
    LIST_OF(wanted_box_t) wanted;
    buffer_t lacking; /* names, packed */
    bool *overflows;  /* by tensor */
    uint8_t *verified;
} restore_t;

static void restore_free(restore_t *restore)
{
    free(restore->is_touched);
    free(restore->wanted.all);
    buffer_free(&restore->lacking);
    free(restore->overflows);
    free(restore->verified);
}

static const stored_tensor_t *find_stored(const train_context_t *ctx, const char *name,
                                          bool is_per_rank)
{
    return is_per_rank && origin_has_other_rank_count(ctx)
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
        buffer_append_packed(&restore->lacking, given_name(entry->name, entry->is_per_rank).text);
    if (ctx->origin.restarts_steps || added->is_optional)
        return TRAIN_OK;
    if (entry->is_per_rank && origin_has_other_rank_count(ctx))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "\"%.200s\" is per rank, but %s was written by %d ranks and this run has %d; "
                    "make it optional to go on without it",
                    entry->name, ctx->storage.checkpoint_dir, ctx->checkpoint_world_size,
                    ctx->layout.size);
    return FAIL(TRAIN_ERR_ARGUMENT, "the program has \"%.200s\", %s %s, but %s has no such tensor",
                entry->name, dtype_name(entry->dtype), box_shape_text(&entry->whole).text,
                ctx->storage.checkpoint_dir);
}

/* This rank's own version of the box, if it differed from the lowest holder's. */
static const stored_tensor_t *find_odd_replica(const train_context_t *ctx,
                                               const tensor_entry_t *entry)
{
    const inventory_t *inventory = &ctx->origin.preview.inventory;
    return inventory->count.odd_replicas && ctx->checkpoint_world_size == ctx->layout.size
               ? inventory_find_odd_replica(inventory,
                                            odd_replica_name(entry, ctx->layout.rank).text)
               : NULL;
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
    const stored_tensor_t *own = find_odd_replica(ctx, entry);
    if (own && (own->dtype != stored->dtype || box_volume(&own->whole) != box_volume(&entry->box)))
        return FAIL(TRAIN_ERR_FORMAT, "the replicas of \"%.200s\" in %s differ in type or shape",
                    entry->name, ctx->storage.checkpoint_dir);
    restore->wanted.all[restore->wanted.count++] =
        (wanted_box_t){own ? own : stored, own ? own->whole : entry->box, entry->dtype,
                       added->memory, &restore->overflows[index]};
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

/* Afterwards every rank knows which of the stored tensors some rank has been given. */
static train_status_t note_restored(const restore_t *restore)
{
    preview_t *preview = &restore->ctx->origin.preview;
    const inventory_t *inventory = &preview->inventory;
    size_t bytes = (inventory->count.tensors + inventory->count.odd_replicas) / 8 + 1;
    if (!preview->restored)
        preview->restored = memory_zeroed(bytes, 1);
    TRY(comm_agree(preview->restored ? TRAIN_OK : FAIL_MEMORY()));
    for (size_t i = 0; preview->restored && i < restore->wanted.count; i++) {
        size_t place = (size_t)(restore->wanted.all[i].tensor - inventory->tensors);
        preview->restored[place / 8] |= (uint8_t)(1U << place % 8);
    }
    return comm_combine_bitmap(preview->restored, bytes);
}

static void say_names(const char *path, const char *what, const strings_t *names)
{
    if (names->count)
        say("--init-from: %s %s: %s", path, what, strings_brief(names).text);
}

/* Nothing there need match the program, so the user is told all that came of it. */
static train_status_t account_for_init(const restore_t *restore)
{
    const train_context_t *ctx = restore->ctx;
    const char *path = ctx->storage.checkpoint_dir;
    buffer_auto_t own_overflows = {0};
    strings_auto_t taken = {0}, left = {0}, lacking = {0}, overflows = {0};
    for (size_t i = 0; i < restore->registry->tensors.count; i++)
        if (restore->overflows[i])
            buffer_append_packed(&own_overflows, restore->registry->tensors.all[i].entry.name);
    TRY(comm_gather_names(&restore->lacking, &lacking));
    TRY(comm_gather_names(&own_overflows, &overflows));
    train_status_t status = ctx->layout.rank ? TRAIN_OK : origin_list_tensors(ctx, true, &taken);
    if (status == TRAIN_OK && ctx->layout.rank == 0)
        status = origin_list_tensors(ctx, false, &left);
    if (status == TRAIN_OK && lacking.count && !taken.count)
        status =
            FAIL(TRAIN_ERR_ARGUMENT, "--init-from: %s has none of the program's tensors", path);
    TRY(comm_agree(status));
    say_names(path, "has filled these tensors", &taken);
    say_names(path, "also has these, which are left unread", &left);
    say_names(path, "lacks these tensors, which stay as they are", &lacking);
    say_names(path,
              "has values that are too large for the program's type, and have become "
              "infinite, in",
              &overflows);
    return TRAIN_OK;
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
    restore->overflows = memory_zeroed(restore->registry->tensors.count + 1, sizeof(bool));
    bool has_memory = restore->is_touched && restore->overflows;
    train_status_t status = comm_agree(has_memory ? late_restore_begin(ctx) : FAIL_MEMORY());
    if (!has_memory || status != TRAIN_OK)
        return status;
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
    TRY(note_restored(restore));
    return ctx->origin.restarts_steps ? account_for_init(restore) : TRAIN_OK;
}

/* Spares the first save its plan and its page faults. A run from borrowed weights may only be
 * evaluating them. */
static void prepare_for_saves(train_context_t *ctx)
{
    bool will_save = ctx->origin.is_own || ctx->settings.checkpoint_every > 0;
    training_state_t *state = &ctx->training;
    state->replicas.are_in_doubt |=
        ctx->origin.preview.inventory.count.odd_replicas && !origin_has_other_rank_count(ctx);
    /* The save reports any failure, unless more tensors have mended it by then. */
    if (will_save && training_state_plan(ctx, false) == TRAIN_OK) {
        training_state_reserve(ctx);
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
    if (ctx->saves.has_handed_over)
        return FAIL(
            TRAIN_ERR_STATE,
            "nothing was restored: this run started from %s, which has given way to its own "
            "save. To go back to its latest checkpoint, exit with an error under "
            "--max-restarts",
            ctx->storage.checkpoint_dir ? ctx->storage.checkpoint_dir : "its initial state");
    unsigned bits = atomic_load(&ctx->audit.is_past_first_step) ? HAS_TRAINED : 0;
    pthread_mutex_lock(&ctx->origin.mutex);
    if (ctx->storage.checkpoint_dir || has_unrestored_tensor(&ctx->training))
        bits |= HAS_SOMETHING_TO_FILL;
    pthread_mutex_unlock(&ctx->origin.mutex);
    TRY(comm_combine_bits(&bits));
    return bits == HAS_TRAINED ? FAIL(TRAIN_ERR_STATE, "nothing was restored: the run has trained, "
                                                       "and has no checkpoint to go back to")
                               : TRAIN_OK;
}

train_status_t training_state_restore(train_context_t *ctx, int64_t *next_step)
{
    training_state_t *state = &ctx->training;
    AUTO(restore_free) restore_t restore = {.ctx = ctx, .registry = &state->registry};
    TRY(check_is_in_time(ctx));
    train_status_t status = comm_agree(audit_restore(ctx));
    pthread_mutex_lock(&ctx->origin.mutex);
    pthread_mutex_lock(&state->mutex);
    if (status == TRAIN_OK)
        status = restore_from_newest_whole(&restore);
    if (status == TRAIN_OK)
        status = comm_agree(late_restore_end(ctx));
    for (size_t i = 0; status == TRAIN_OK && i < state->registry.tensors.count; i++)
        state->registry.tensors.all[i].history.is_restored = true;
    atomic_store(&state->is_undefined, status != TRAIN_OK);
    atomic_store(&ctx->audit.is_due, true);
    pthread_mutex_unlock(&state->mutex);
    origin_settle(ctx);
    *next_step = ctx->first_step;
    pthread_mutex_unlock(&ctx->origin.mutex);
    TRY(status);
    atomic_store(&ctx->origin.has_restored, true);
    prepare_for_saves(ctx);
    return TRAIN_OK;
}
