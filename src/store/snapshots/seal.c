#include "store/snapshots/seal.h"

#include "formats/crc32c.h"
#include "store/snapshots/place.h"

#define SEAL_PREFIX "seal-"
/* A version, and the checksum of the JSON that follows. */
#define HEAD_FORMAT "1 %08" PRIx32 " "

enum {
    HEAD_BYTES = 11,
    MOST_SEAL_BYTES = 64 << 20
};

static const field_t fields[] = {
    {FIELD(snapshot_seal_t, attempt)},
    {FIELD(snapshot_seal_t, serial)},
    {FIELD(snapshot_seal_t, next_step)},
    {FIELD(snapshot_seal_t, rank)},
    {FIELD(snapshot_seal_t, ranks)},
    {FIELD(snapshot_seal_t, tally)},
    {FIELD(snapshot_seal_t, size)},
    {FIELD(snapshot_seal_t, crc32c)},
    {FIELD(snapshot_seal_t, header_crc32c)},
    {FIELD(snapshot_seal_t, nan_tensors)},
    {FIELD(snapshot_seal_t, manifest)},
    {FIELD(snapshot_seal_t, carried)},
    {FIELD(snapshot_seal_t, unread)},
    {FIELD(snapshot_seal_t, next_number)},
    {0},
};
const schema_t snapshot_seal_schema = {sizeof(snapshot_seal_t), fields};

void snapshot_seal_clear(snapshot_seal_t *seal)
{
    schema_clear(&snapshot_seal_schema, seal);
}

train_status_t snapshot_seal_format(const snapshot_seal_t *seal, buffer_t *text)
{
    json_auto_t *object = schema_to_json(&snapshot_seal_schema, seal);
    AUTO_FREE char *body = object ? json_to_text(object) : NULL;
    if (body)
        buffer_printf(text, HEAD_FORMAT "%s", crc32c(0, body, strlen(body)), body);
    return body && !text->failed ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t snapshot_seal_parse(snapshot_seal_t *seal, const char *text, size_t size)
{
    json_auto_t *object = NULL;
    if (size <= HEAD_BYTES
        || memcmp(text,
                  path_format(HEAD_FORMAT, crc32c(0, text + HEAD_BYTES, size - HEAD_BYTES)).text,
                  HEAD_BYTES)
               != 0)
        return FAIL(TRAIN_ERR_FORMAT, "a seal does not match its checksum");
    TRY(json_read(text + HEAD_BYTES, size - HEAD_BYTES, 0, NULL, &object));
    TRY(schema_read(&snapshot_seal_schema, seal, object));
    return seal->attempt && seal->rank >= 0 && seal->rank < seal->ranks
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_FORMAT, "a seal is of no attempt or rank");
}

path_t snapshot_seal_path(const char *slot_directory, int rank)
{
    return path_format("%s/" SEAL_PREFIX "%05d", slot_directory, rank);
}

train_status_t snapshot_seal_load(snapshot_seal_t *seal, const char *path)
{
    buffer_auto_t text = {0};
    TRY(file_load(path, MOST_SEAL_BYTES, &text));
    return snapshot_seal_parse(seal, text.data, text.size);
}

static train_status_t load_one(held_seals_t *seals, const char *path, bool is_copy, int slot)
{
    held_seal_t held = {.is_copy = is_copy, .slot = slot};
    train_status_t status = ARRAY_RESERVE(seals->all, seals->capacity, seals->count + 1)
                                ? snapshot_seal_load(&held.seal, path)
                                : FAIL_MEMORY();
    if (status == TRAIN_OK)
        seals->all[seals->count++] = held;
    else
        snapshot_seal_clear(&held.seal);
    return status == TRAIN_ERR_MEMORY ? status : TRAIN_OK;
}

train_status_t held_seals_load(held_seals_t *seals, const char *directory, int part, int parts)
{
    for (int i = 0; i < OWN_SLOTS + COPY_SLOTS && snapshot_directory_is_own(directory); i++) {
        path_t slot = snapshot_slot_directory(directory, i >= OWN_SLOTS, i % OWN_SLOTS);
        strings_auto_t names = {0};
        if (directory_list(slot.text, SEAL_PREFIX, &names) == TRAIN_ERR_MEMORY)
            return TRAIN_ERR_MEMORY;
        for (size_t name = (size_t)part; name < names.count; name += (size_t)parts)
            TRY(load_one(seals, path_join(slot.text, names.all[name]).text, i >= OWN_SLOTS,
                         i % OWN_SLOTS));
    }
    return TRAIN_OK;
}

void held_seals_free(held_seals_t *seals)
{
    for (size_t i = 0; i < seals->count; i++)
        snapshot_seal_clear(&seals->all[i].seal);
    free(seals->all);
}
