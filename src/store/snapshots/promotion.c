/* Making a checkpoint of a snapshot. */
#include "formats/crc32c.h"
#include "platform/process.h"
#include "store/publish/count.h"
#include "store/publish/publisher.h"
#include "store/snapshots/place.h"
#include "store/snapshots/recovery.h"

enum {
    READ_BYTES = 256 << 10, /* still in the CPU's cache when it is summed */
    STRETCH_BYTES = 128 * READ_BYTES
};

static train_status_t read_through(file_t *file, const snapshot_seal_t *seal, file_t *copy)
{
    AUTO_FREE char *block = memory_resize(NULL, READ_BYTES);
    uint32_t checksum = 0;
    uint64_t size = 0;
    TRY(block ? TRAIN_OK : FAIL_MEMORY());
    for (size_t got = READ_BYTES; got == READ_BYTES; size += got) {
        if (file_read_at(file, size, block, READ_BYTES, &got) != TRAIN_OK)
            return TRAIN_ERR_FORMAT;
        checksum = crc32c(checksum, block, got);
        TRY(copy ? file_write(copy, block, got) : TRAIN_OK);
        if (copy && size && size % STRETCH_BYTES == 0)
            file_start_sync(copy);
    }
    if ((int64_t)size != seal->size || checksum != seal->crc32c)
        return FAIL(TRAIN_ERR_FORMAT, "%s does not match its checksum", file->path);
    return copy ? file_sync(copy) : TRAIN_OK;
}

train_status_t part_check(const char *slot_directory, const snapshot_seal_t *seal, file_t *copy)
{
    file_t file;
    if (checkpoint_open_file(&file, state_file_path(slot_directory, seal->rank, seal->ranks).text)
        != TRAIN_OK)
        return TRAIN_ERR_FORMAT;
    return file_close(&file, read_through(&file, seal, copy));
}

static bool has_bit(const uint8_t *bits, int place)
{
    return bits[place / 8] >> place % 8 & 1;
}

/* Damage is no failure yet. */
static train_status_t write_part(const recovery_t *recovery, const held_seal_t *held,
                                 const char *staging_dir, uint8_t *written)
{
    const snapshot_seal_t *seal = &held->seal;
    path_t slot = snapshot_slot_directory(recovery->directory, held->is_copy, held->slot);
    file_t copy;
    TRY(checkpoint_create_file(&copy, state_file_path(staging_dir, seal->rank, seal->ranks).text));
    train_status_t status = file_close(&copy, part_check(slot.text, seal, &copy));
    if (status == TRAIN_OK)
        written[seal->rank / 8] |= (uint8_t)(1U << seal->rank % 8);
    if (status == TRAIN_ERR_FORMAT)
        say("a snapshot on %s is damaged: %s", host_name().text, train_last_error());
    return status == TRAIN_ERR_FORMAT ? TRAIN_OK : status;
}

static train_status_t write_held(const recovery_t *recovery, const generation_t *generation,
                                 const held_seals_t *held, bool of_copies, const char *staging_dir,
                                 uint8_t *written)
{
    for (size_t i = 0; i < held->count; i++) {
        found_part_t part = found_part_of(&held->all[i]);
        if (held->all[i].is_copy == of_copies && generations_are_same(&part.of, generation)
            && part.rank < generation->ranks && !has_bit(written, part.rank))
            TRY(write_part(recovery, &held->all[i], staging_dir, written));
    }
    return TRAIN_OK;
}

train_status_t promotion_write_files(const recovery_t *recovery, const generation_t *generation,
                                     const held_seals_t *held, const char *staging_dir)
{
    const team_t *team = recovery->team;
    size_t bytes = (size_t)generation->ranks / 8 + 1;
    AUTO_FREE uint8_t *written = memory_zeroed(bytes, 1);
    train_status_t status = team_agree(team, !written     ? FAIL_MEMORY()
                                             : team->rank ? TRAIN_OK
                                                          : path_remove(staging_dir));
    if (!written || status != TRAIN_OK)
        return status;
    for (int of_copies = 0; of_copies < 2; of_copies++) {
        TRY(team_agree(team,
                       write_held(recovery, generation, held, of_copies, staging_dir, written)));
        TRY(team->combine_bitmap(team, written, bytes));
    }
    for (int rank = 0; rank < generation->ranks; rank++)
        if (!has_bit(written, rank))
            return FAIL(TRAIN_ERR_FORMAT, "no host has a sound part for rank %d", rank);
    return TRAIN_OK;
}

static train_status_t publish(publisher_t *publisher, const snapshot_seal_t *root_seal,
                              publication_t *publication)
{
    checkpoint_store_t *store = &publisher->store;
    manifest_auto_t newest = {0};
    int64_t newest_number;
    path_t next_name;
    TRY(checkpoint_next_name(store->trial_dir, &next_name));
    store_skip_numbers(store, MAX(checkpoint_number(next_name.text), root_seal->next_number));
    TRY(store_refresh(store, true));
    TRY(store_load_newest(store, &newest, &newest_number));
    TRY(publisher_start_from(publisher, &newest, newest_number));
    publication->number = store_take_number(store);
    return publisher_publish(publisher, publication);
}

/* The state may be what has made the job fail, so no ordinary checkpoint gives way to it. */
train_status_t promotion_publish(const recovery_t *recovery, const snapshot_seal_t *root_seal,
                                 manifest_t *manifest, const char *staging_dir, double began)
{
    AUTO(settings_clear) settings_t settings = {0};
    TRY(settings_from_json(&settings, record_last_attempt(recovery->record)->settings));
    publisher_t publisher = {.first_step = record_origin_step(recovery->record),
                             .queues_for_hook = recovery->has_hook,
                             .has_seen_trainrun = true};
    /* With a guard, even an interim one may be the last that is known to be good. */
    publisher_init(&publisher, recovery->trial_dir,
                   (retention_t){.is_guarded = settings.guard.count,
                                 .skip_steps = settings.skip_steps,
                                 .milestones = settings.keep_every});
    manifest->is_interim = !recovery->is_final;
    train_status_t status =
        publish(&publisher, root_seal,
                &(publication_t){staging_dir, .manifest = manifest, .began = began,
                                 .has_only_state = true, .unread = &root_seal->unread});
    trash_await(&publisher.store.trash);
    store_close(&publisher.store);
    manifest_clear(&publisher.previous);
    return status;
}
