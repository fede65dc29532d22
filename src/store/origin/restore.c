#include "store/origin/restore.h"

#include "store/origin/relay.h"
#include "store/state/other_sources.h"

typedef struct restore {
    origin_t *origin;
    const team_t *team;
    const registry_t *registry;
    bool *is_touched;     /* by tensor: it may hold bytes of a damaged checkpoint */
    saved_error_t damage; /* the latest */

    /* For one checkpoint. */
    LIST_OF(wanted_box_t) wanted;
    buffer_t lacking, left_out, widened; /* names, packed */
    bool *overflows;                     /* by tensor */
    uint8_t *verified;
} restore_t;

static void restore_free(restore_t *restore)
{
    free(restore->is_touched);
    free(restore->wanted.all);
    buffer_free(&restore->lacking);
    buffer_free(&restore->left_out);
    buffer_free(&restore->widened);
    free(restore->overflows);
    free(restore->verified);
}

static train_status_t do_without(restore_t *restore, size_t index)
{
    const origin_t *origin = restore->origin;
    const added_tensor_t *added = &restore->registry->tensors.all[index];
    const tensor_entry_t *entry = &added->entry;
    if (restore->is_touched[index])
        return FAIL(TRAIN_ERR_FORMAT, "%s, and the checkpoint before it lacks \"%.200s\"",
                    restore->damage.text, entry->name);
    if (origin->restarts_steps)
        buffer_append_packed(&restore->lacking, given_name(entry->name, entry->is_per_rank).text);
    if (origin->restarts_steps || added->is_optional)
        return TRAIN_OK;
    if (entry->is_per_rank && origin_has_other_rank_count(origin, restore->team->size))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "\"%.200s\" is per rank, but %s was written by %d ranks and this run has %d; "
                    "make it optional to go on without it",
                    entry->name, origin->path, origin->preview.manifest.world_size,
                    restore->team->size);
    return FAIL(TRAIN_ERR_ARGUMENT, "the program has \"%.200s\", %s %s, but %s has no such tensor",
                entry->name, dtype_name(entry->dtype), box_shape_text(&entry->whole).text,
                origin->path);
}

/* This rank's own version of the box, if it differed from the lowest holder's. */
static const stored_tensor_t *find_odd_replica(const restore_t *restore,
                                               const stored_tensor_t *stored, tensor_entry_t entry)
{
    const origin_t *origin = restore->origin;
    const inventory_t *inventory = &origin->preview.inventory;
    entry.name = inventory_text(inventory, stored->name);
    return inventory->count.odd_replicas
                   && origin->preview.manifest.world_size == restore->team->size
               ? inventory_find_odd_replica(inventory,
                                            odd_replica_name(&entry, restore->team->rank).text)
               : NULL;
}

static train_status_t check_fits(const origin_t *origin, const tensor_entry_t *entry,
                                 const stored_tensor_t *stored)
{
    if (!stored->dtype)
        return inventory_refuse_unreadable(&origin->preview.inventory, stored, origin->path);
    /* A resume must be exact. */
    bool converts = origin->restarts_steps ? dtype_converts(stored->dtype, entry->dtype)
                                           : dtype_widens(stored->dtype, entry->dtype);
    if ((stored->dtype != entry->dtype && !converts) || box_compare(&stored->whole, &entry->whole))
        return FAIL(TRAIN_ERR_TYPE, "\"%.200s\" is %s %s in the program, but %s %s in %s%s",
                    entry->name, dtype_name(entry->dtype), box_shape_text(&entry->whole).text,
                    dtype_name(stored->dtype), box_shape_text(&stored->whole).text, origin->path,
                    origin->restarts_steps ? ". To leave it as it is, give --init-skip" : "");
    if (converts && dtype_size(stored->dtype) == 1 && origin->preview.init_names.has_scales)
        return FAIL(TRAIN_ERR_TYPE,
                    "\"%.200s\" is %s in %s, which also has scales, so a plain conversion would be "
                    "wrong. Give weights that are not quantised",
                    entry->name, dtype_name(stored->dtype), origin->path);
    return TRAIN_OK;
}

static train_status_t want(restore_t *restore, size_t index)
{
    const origin_t *origin = restore->origin;
    const added_tensor_t *added = &restore->registry->tensors.all[index];
    const tensor_entry_t *entry = &added->entry;
    const stored_tensor_t *stored =
        origin_find_tensor(origin, restore->team->size, entry->name, entry->is_per_rank);
    if (origin->restarts_steps && (entry->is_resume_only || (stored && stored->is_resume_only)))
        return TRAIN_OK;
    if (!stored)
        return do_without(restore, index);
    path_t name = given_name(entry->name, entry->is_per_rank);
    if (origin_leaves_out(origin, stored)) {
        buffer_append_packed(&restore->left_out, name.text);
        return TRAIN_OK;
    }
    TRY(check_fits(origin, entry, stored));
    if (stored->dtype != entry->dtype)
        buffer_append_packed(&restore->widened, name.text);
    if (!ARRAY_RESERVE(restore->wanted.all, restore->wanted.capacity, restore->wanted.count + 1))
        return FAIL_MEMORY();
    const stored_tensor_t *own = find_odd_replica(restore, stored, *entry);
    if (own && (own->dtype != stored->dtype || box_volume(&own->whole) != box_volume(&entry->box)))
        return FAIL(TRAIN_ERR_FORMAT, "the replicas of \"%.200s\" in %s differ in type or shape",
                    entry->name, origin->path);
    restore->wanted.all[restore->wanted.count++] =
        (wanted_box_t){own ? own : stored, own ? own->whole : entry->box, entry->dtype,
                       added->memory, .overflows = &restore->overflows[index]};
    restore->is_touched[index] = true;
    return TRAIN_OK;
}

static size_t bitmap_bytes(const inventory_t *inventory)
{
    return inventory->count.blocks / 8 + 1;
}

static train_status_t want_all(restore_t *restore)
{
    const preview_t *preview = &restore->origin->preview;
    restore->wanted.count = 0;
    buffer_clear(&restore->lacking);
    buffer_clear(&restore->left_out);
    buffer_clear(&restore->widened);
    free(restore->verified);
    if (!(restore->verified = memory_zeroed(bitmap_bytes(&preview->inventory), 1)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < restore->registry->tensors.count; i++) {
        TRY(error_restore(&preview->unreadable));
        TRY(error_restore(&preview->init_names.mistake));
        TRY(want(restore, i));
    }
    return TRAIN_OK;
}

static train_status_t prepare(origin_t *origin, const team_t *team, void *restore)
{
    (void)origin;
    return team_agree(team, want_all(restore));
}

static train_status_t read_all(origin_t *origin, const team_t *team, void *data)
{
    restore_t *restore = data;
    file_share_t share = {team->rank, team->size, true};
    train_status_t status = team_agree(
        team, origin->has_sound_files
                  ? TRAIN_OK
                  : checkpoint_read_share(origin->path, &origin->preview.manifest, share, NULL));
    if (status == TRAIN_OK)
        status = tensors_read_together(team, &origin->preview.inventory, restore->wanted.all,
                                       restore->wanted.count, restore->verified);
    restore->damage = error_save(status);
    return status;
}

/* If the ranks have read all of it between them, train_get_checkpoint has nothing left to do. */
static train_status_t note_verified(const restore_t *restore)
{
    origin_t *origin = restore->origin;
    const inventory_t *inventory = &origin->preview.inventory;
    TRY(restore->team->combine_bitmap(restore->team, restore->verified, bitmap_bytes(inventory)));
    uint64_t count = 0;
    for (size_t i = 0; i < bitmap_bytes(inventory); i++)
        count += (uint64_t)__builtin_popcount(restore->verified[i]);
    origin->has_sound_files = true;
    if (count == inventory->count.blocks && manifest_count_state_files(&origin->preview.manifest))
        atomic_store(&origin->state, ORIGIN_VERIFIED);
    return TRAIN_OK;
}

static size_t restored_bytes(const inventory_t *inventory)
{
    return (inventory->count.tensors + inventory->count.odd_replicas) / 8 + 1;
}

static train_status_t mark_restored(preview_t *preview, const wanted_box_t *wanted, size_t count)
{
    if (!preview->restored
        && !(preview->restored = memory_zeroed(restored_bytes(&preview->inventory), 1)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)(wanted[i].tensor - preview->inventory.tensors);
        preview->restored[place / 8] |= (uint8_t)(1U << place % 8);
    }
    return TRAIN_OK;
}

/* Afterwards every rank knows which of the stored tensors some rank has been given. */
static train_status_t note_restored(const restore_t *restore)
{
    preview_t *preview = &restore->origin->preview;
    TRY(team_agree(restore->team,
                   mark_restored(preview, restore->wanted.all, restore->wanted.count)));
    return restore->team->combine_bitmap(restore->team, preview->restored,
                                         restored_bytes(&preview->inventory));
}

static void say_names(const char *path, const char *what, const strings_t *names)
{
    if (names->count)
        say("--init-from: %s %s: %s", path, what, strings_brief(names).text);
}

/* Few enough that two lists fit in an error. */
static path_t some_of(const strings_t *names)
{
    enum {
        SHOWN = 3
    };
    path_t text = {""};
    for (size_t i = 0; i < MIN(names->count, SHOWN); i++)
        text = path_format("%s%s%.80s", text.text, i ? ", " : "", names->all[i]);
    return names->count > SHOWN ? path_format("%s and %zu more", text.text, names->count - SHOWN)
                                : text;
}

static train_status_t refuse_stranger(const origin_t *origin, const strings_t *stored,
                                      const strings_t *lacking, const strings_t *left_out)
{
    const inventory_t *inventory = &origin->preview.inventory;
    if (!inventory->count.files && !origin->preview.manifest.source)
        return refuse_folder_without_tensors(origin->path);
    if (!lacking->count)
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "--init-only and --init-skip leave out all of the program's tensors: %s",
                    some_of(left_out).text);
    path_t rule = init_names_suggest(inventory, lacking->all[0]);
    return FAIL(TRAIN_ERR_ARGUMENT,
                "--init-from: %.300s has none of the program's tensors. It has %s; and the program "
                "has %s%s%s",
                origin->path, stored->count ? some_of(stored).text : "no others",
                some_of(lacking).text, *rule.text ? ". Try --init-rename " : "", rule.text);
}

/* Nothing there need match the program, so the user is told all that came of it. */
static train_status_t account_for_init(const restore_t *restore)
{
    const origin_t *origin = restore->origin;
    const char *path = origin->path;
    buffer_auto_t own_overflows = {0};
    strings_auto_t taken = {0}, left = {0}, left_out = {0}, lacking = {0}, overflows = {0};
    for (size_t i = 0; i < restore->registry->tensors.count; i++)
        if (restore->overflows[i])
            buffer_append_packed(&own_overflows, restore->registry->tensors.all[i].entry.name);
    TRY(team_gather_names(restore->team, &restore->lacking, &lacking));
    TRY(team_gather_names(restore->team, &restore->left_out, &left_out));
    TRY(team_gather_names(restore->team, &own_overflows, &overflows));
    train_status_t status =
        restore->team->rank ? TRAIN_OK : origin_list_tensors(origin, true, &taken);
    if (status == TRAIN_OK && restore->team->rank == 0)
        status = origin_list_tensors(origin, false, &left);
    if (status == TRAIN_OK && lacking.count + left_out.count && !taken.count)
        status = refuse_stranger(origin, &left, &lacking, &left_out);
    TRY(team_agree(restore->team, status));
    say_names(path, "has filled these tensors", &taken);
    say_names(path, "also has these, which are left unread", &left);
    say_names(path, "lacks these tensors, which stay as they are", &lacking);
    say_names(path,
              "has values that are too large for the program's type, and have become "
              "infinite, in",
              &overflows);
    return TRAIN_OK;
}

static train_status_t say_widened(const restore_t *restore)
{
    strings_auto_t names = {0};
    TRY(team_gather_names(restore->team, &restore->widened, &names));
    if (names.count)
        say("these tensors have a wider type than in %s, and keep their values: %s",
            path_base_name(restore->origin->path), strings_brief(&names).text);
    return TRAIN_OK;
}

train_status_t restore_tensors(origin_t *origin, const team_t *team, const registry_t *registry)
{
    AUTO(restore_free) restore_t restore = {origin, team, .registry = registry};
    restore.is_touched = memory_zeroed(registry->tensors.count + 1, sizeof(bool));
    restore.overflows = memory_zeroed(registry->tensors.count + 1, sizeof(bool));
    bool has_memory = restore.is_touched && restore.overflows;
    train_status_t status = team_agree(team, has_memory ? TRAIN_OK : FAIL_MEMORY());
    if (!has_memory || status != TRAIN_OK)
        return status;
    TRY(origin_read(origin, team, &(origin_reader_t){prepare, read_all, &restore, true}));
    if (!origin->path)
        return TRAIN_OK;
    TRY(note_verified(&restore));
    TRY(note_restored(&restore));
    return origin->restarts_steps ? account_for_init(&restore) : say_widened(&restore);
}

train_status_t restore_one_alone(origin_t *origin, const char *name, void *data, size_t *size)
{
    size_t room = *size;
    *size = 0;
    TRY(error_restore(&origin->failure));
    const stored_tensor_t *stored = origin_look_up(origin, name);
    if (!stored || !stored->dtype || origin_leaves_out(origin, stored))
        return TRAIN_OK;
    if ((*size = (size_t)box_volume(&stored->whole) * dtype_size(stored->dtype)) > room)
        return TRAIN_OK;
    wanted_box_t wanted = {stored, stored->whole, stored->dtype, .memory.data = data};
    TRY(tensors_read(&origin->preview.inventory, &wanted, 1, NULL));
    return mark_restored(&origin->preview, &wanted, 1);
}
