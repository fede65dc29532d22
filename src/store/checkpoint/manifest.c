#include "store/checkpoint/manifest.h"

#include "formats/crc32c.h"
#include "store/file_names.h"

enum {
    MANIFEST_FORMAT = 1
};

static const field_t file_fields[] = {{FIELD(manifest_file_t, path)},
                                      {FIELD(manifest_file_t, size), .unset = -1},
                                      {FIELD(manifest_file_t, crc32c), .unset = -1},
                                      {FIELD(manifest_file_t, header_crc32c), .unset = -1},
                                      {0}};
static const schema_t file_schema = {sizeof(manifest_file_t), file_fields};

static const char *const mark_kinds[] = {"",       "interim",     "before_nans", "before_loss",
                                         "unread", "before_flaw", NULL};
static const field_t mark_fields[] = {{FIELD(mark_t, kind), .choices = mark_kinds},
                                      {FIELD(mark_t, checkpoint), .unset = -1},
                                      {FIELD(mark_t, step), .always = true},
                                      {FIELD(mark_t, names)},
                                      {0}};
static const schema_t mark_schema = {sizeof(mark_t), mark_fields};

static const field_t manifest_fields[] = {
    {FIELD(manifest_t, next_step), .always = true},
    {FIELD(manifest_t, step), .always = true},
    {FIELD(manifest_t, since_step), .unset = -1},
    {FIELD(manifest_t, world_size)},
    {FIELD(manifest_t, created)},
    {NESTED(FIELD_LIST, manifest_t, files, file_schema), .always = true},
    {FIELD(manifest_t, rows)},
    {FIELD(manifest_t, restore_verifies)},
    {FIELD(manifest_t, finite_step), .unset = -1},
    {FIELD(manifest_t, training_s), .unset = -1},
    {FIELD(manifest_t, save_s)},
    {FIELD_AS("interim", manifest_t, is_interim)},
    {FIELD_AS("for_stop", manifest_t, is_for_stop)},
    {FIELD_AS("milestone", manifest_t, is_milestone)},
    {FIELD_AS("hooked", manifest_t, is_hooked)},
    {FIELD(manifest_t, same_as)},
    {FIELD(manifest_t, flaw)},
    {FIELD(manifest_t, nan_tensors)},
    {NESTED(FIELD_LIST, manifest_t, marks, mark_schema)},
    {0},
};
const schema_t manifest_schema = {sizeof(manifest_t), manifest_fields};

size_t manifest_count_state_files(const manifest_t *manifest)
{
    size_t count = 0;
    for (size_t i = 0; i < manifest->files.count; i++)
        count += manifest_file_is_state(&manifest->files.all[i]);
    return count;
}

double manifest_bytes(const manifest_t *manifest)
{
    double bytes = 0;
    for (size_t i = 0; i < manifest->files.count; i++)
        bytes += (double)manifest->files.all[i].size;
    return bytes;
}

bool manifests_have_same_files(const manifest_t *a, const manifest_t *b)
{
    bool are_same = a->files.count == b->files.count;
    for (size_t i = 0; are_same && i < a->files.count; i++) {
        const manifest_file_t *one = &a->files.all[i], *other = &b->files.all[i];
        are_same = text_equals(one->path, other->path) && one->size == other->size
                   && one->crc32c == other->crc32c;
    }
    return are_same;
}

double manifest_training_s(const manifest_t *manifest)
{
    return manifest->training_s >= 0
               ? manifest->training_s
               : (double)json_get_int(manifest->rows, "time_total_ms", 0) / 1000;
}

train_status_t manifest_add_file(manifest_t *manifest, const manifest_file_t *file)
{
    if (!ARRAY_RESERVE(manifest->files.all, manifest->files.capacity, manifest->files.count + 1))
        return FAIL_MEMORY();
    manifest_file_t *added = &manifest->files.all[manifest->files.count++];
    *added = (manifest_file_t){NULL, NULL, file->size, file->crc32c, file->header_crc32c};
    return string_assign(&added->path, file->path);
}

/* Over the object's one-line form, without the member that holds the result. */
static train_status_t compute_checksum(json_t *object, uint32_t *checksum)
{
    json_object_del(object, "crc32c");
    AUTO_FREE char *text = json_to_text(object);
    if (!text)
        return FAIL_MEMORY();
    *checksum = crc32c(0, text, strlen(text));
    return TRAIN_OK;
}

train_status_t manifest_store(const char *directory, const manifest_t *manifest)
{
    json_auto_t *object = schema_to_json(&manifest_schema, manifest);
    uint32_t checksum;
    bool is_whole = !json_object_set_new(object, "format", json_integer(MANIFEST_FORMAT))
                    && compute_checksum(object, &checksum) == TRAIN_OK
                    && !json_object_set_new(object, "crc32c", json_integer(checksum));
    return json_store(path_join(directory, MANIFEST_FILE).text, is_whole ? object : NULL, true);
}

static train_status_t check(const char *path, json_t *object)
{
    int64_t stated = json_get_int(object, "crc32c", -1);
    uint32_t checksum;
    TRY(compute_checksum(object, &checksum));
    if (checksum != stated)
        return FAIL(TRAIN_ERR_FORMAT, "%s does not match its checksum", path);
    /* Not TRAIN_ERR_FORMAT, which would get a good checkpoint set aside. */
    if (json_get_int(object, "format", 0) != MANIFEST_FORMAT)
        return FAIL(TRAIN_ERR_STATE, "%s needs a later libtrain than " TRAIN_VERSION, path);
    return TRAIN_OK;
}

train_status_t manifest_load(const char *directory, manifest_t *manifest)
{
    path_t path = path_join(directory, MANIFEST_FILE);
    json_auto_t *object = NULL;
    train_status_t status = json_load_object(path.text, &object);
    if (status == TRAIN_ERR_IO && errno == ENOENT)
        return FAIL(TRAIN_ERR_FORMAT, "%s is missing", path.text);
    TRY(status);
    TRY(check(path.text, object));
    return schema_read(&manifest_schema, manifest, object);
}

void manifest_clear(manifest_t *manifest)
{
    schema_clear(&manifest_schema, manifest);
}
