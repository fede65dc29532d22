#include "formats/tensors/safetensors.h"

#define SHARDING_KEY "DCP_SHARDING_INFO"

/* The data starts on a page, so that no write or read of a block splits one. */
enum {
    HEADER_ALIGNMENT = 4096
};

static bool has_suffix(const char *name, const char *suffix)
{
    size_t size = strlen(name), suffix_size = strlen(suffix);
    return *name != '.' && size > suffix_size && strcasecmp(name + size - suffix_size, suffix) == 0;
}

bool safetensors_is_file_name(const char *name)
{
    return has_suffix(name, SAFETENSORS_SUFFIX);
}

bool safetensors_is_index_name(const char *name)
{
    return has_suffix(name, SAFETENSORS_SUFFIX ".index.json");
}

static const tensor_entry_t *entry_at(const void *entries, size_t index, size_t stride)
{
    return (const tensor_entry_t *)((const char *)entries + index * stride);
}

/* No element is wider than the greatest power of two that divides its tensor's bytes. */
static int width_of(const tensor_entry_t *entry)
{
    return entry->foreign ? 1 << __builtin_ctzll((uint64_t)box_volume(&entry->box) | 8)
                          : (int)dtype_size(entry->dtype);
}

static int compare_widest_first(const void *left, const void *right)
{
    const tensor_entry_t *a = left, *b = right;
    int wider = width_of(b) - width_of(a);
    return wider ? wider : strcmp(a->name, b->name);
}

uint64_t safetensors_arrange(void *entries, size_t count, size_t stride)
{
    if (count)
        qsort(entries, count, stride, compare_widest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        tensor_entry_t *entry = (tensor_entry_t *)entry_at(entries, i, stride);
        entry->at = total;
        total += entry->bytes =
            (uint64_t)box_volume(&entry->box) * dtype_size(dtype_or_byte(entry->dtype));
    }
    return total;
}

static void append_numbers(buffer_t *out, const char *opening, const int64_t *numbers,
                           int64_t count)
{
    buffer_append_text(out, opening);
    for (int i = 0; i < count; i++)
        buffer_printf(out, "%s%" PRId64, i ? "," : "", numbers[i]);
    buffer_append_char(out, ']');
}

static void append_shard_metadata(buffer_t *out, const void *entries, size_t count, size_t stride)
{
    buffer_auto_t places = {0};
    uint64_t data_bytes = 0;
    buffer_append_char(&places, '{');
    for (size_t i = 0; i < count; i++) {
        const tensor_entry_t *entry = entry_at(entries, i, stride);
        buffer_append_text(&places, i ? "," : "");
        buffer_append_json_string(&places, entry->name, strlen(entry->name));
        append_numbers(&places, ":{\"saved_offsets\":[", entry->box.offset, entry->box.ndim);
        append_numbers(&places, ",\"global_shape\":[", entry->whole.extent, entry->whole.ndim);
        buffer_append_text(&places, entry->is_per_rank ? ",\"per_rank\":true" : "");
        buffer_append_text(&places, entry->is_resume_only ? ",\"resume_only\":true" : "");
        buffer_append_text(&places, entry->is_odd_replica ? ",\"odd_replica\":true}" : "}");
        data_bytes += entry->bytes;
    }
    buffer_append_char(&places, '}');
    int digits = (int)MIN(checked_blocks_in(data_bytes) * CHECKSUM_DIGITS, MOST_HEADER_BYTES);
    buffer_printf(out, CHECKSUMS_OPENING "%*s\",\"" SHARDING_KEY "\":", digits, "");
    buffer_append_json_string(out, places.data, places.size);
    buffer_append_char(out, ',');
    out->failed |= places.failed;
}

train_status_t safetensors_format(buffer_t *header, const void *entries, size_t count,
                                  size_t stride, bool is_shard, json_t *metadata)
{
    uint64_t length = 0;
    buffer_append(header, &length, sizeof length);
    if (is_shard)
        append_shard_metadata(header, entries, count, stride);
    else
        buffer_append_text(header, "{\"" METADATA_KEY "\":{");
    FOR_EACH_MEMBER (metadata, key, text) {
        buffer_printf(header, "\"%s\":", key);
        buffer_append_json_string(header, json_string_value(text), json_string_length(text));
        buffer_append_char(header, ',');
    }
    buffer_append_text(header, "\"format\":\"pt\"}");
    for (size_t i = 0; i < count; i++) {
        const tensor_entry_t *entry = entry_at(entries, i, stride);
        buffer_append_char(header, ',');
        buffer_append_json_string(header, entry->name, strlen(entry->name));
        if (entry->foreign) {
            buffer_printf(header, ":%.*s", (int)strlen(entry->foreign) - 1, entry->foreign);
        } else {
            buffer_printf(header, ":{\"dtype\":\"%s\"", dtype_name(entry->dtype));
            append_numbers(header, ",\"shape\":[", entry->box.extent, entry->box.ndim);
        }
        buffer_printf(header, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", entry->at,
                      entry->at + entry->bytes);
    }
    buffer_printf(header, "}%*s", (int)(-(header->size + 1) % HEADER_ALIGNMENT), "");
    if (header->failed)
        return FAIL_MEMORY();
    if ((length = header->size - sizeof length) > MOST_HEADER_BYTES)
        return FAIL(TRAIN_ERR_LIMIT,
                    "the tensors need a header of over %d bytes, which is the "
                    "most that safetensors allows",
                    MOST_HEADER_BYTES);
    memcpy(header->data, &length, sizeof length);
    return TRAIN_OK;
}

static bool read_numbers(const json_t *list, int64_t count, int64_t *numbers)
{
    if (!json_is_array(list) || json_array_size(list) != (size_t)count)
        return false;
    FOR_EACH_ITEM (list, index, item)
        if (!json_is_integer(item) || (numbers[index] = json_integer_value(item)) < 0)
            return false;
    return true;
}

/* These return what is wrong, or NULL. */

static const char *read_place(tensor_entry_t *entry, const json_t *place)
{
    const json_t *shape = json_object_get(place, "global_shape");
    entry->is_placed = true;
    entry->knows_whole = shape;
    entry->is_per_rank = json_get_bool(place, "per_rank");
    entry->is_resume_only = json_get_bool(place, "resume_only");
    entry->is_odd_replica = json_get_bool(place, "odd_replica");
    entry->whole.ndim = entry->box.ndim;
    if (!read_numbers(json_object_get(place, "saved_offsets"), entry->box.ndim, entry->box.offset)
        || !box_is_sane(&entry->box))
        return "has no valid saved_offsets in " SHARDING_KEY;
    if (shape
        && !(read_numbers(shape, entry->box.ndim, entry->whole.extent) && box_is_sane(&entry->whole)
             && box_contains(&entry->whole, &entry->box)))
        return "does not lie within its global_shape";
    return NULL;
}

static const char *read_entry(tensor_entry_t *entry, const json_t *value, const json_t *places)
{
    int64_t range[2] = {0};
    if (!read_numbers(json_object_get(value, "data_offsets"), 2, range) || range[1] < range[0])
        return "has no valid data_offsets";
    entry->at = (uint64_t)range[0];
    entry->bytes = (uint64_t)(range[1] - range[0]);
    const json_t *shape = json_object_get(value, "shape");
    train_dtype_t dtype = dtype_from_name(json_get_text(value, "dtype", ""));
    if (!dtype || json_array_size(shape) > TRAIN_MAX_DIMS)
        return NULL;
    entry->dtype = dtype;
    entry->box.ndim = (int64_t)json_array_size(shape);
    if (!read_numbers(shape, entry->box.ndim, entry->box.extent) || !box_is_sane(&entry->box))
        return "has no valid shape";
    if ((uint64_t)box_volume(&entry->box) * dtype_size(dtype) != entry->bytes)
        return "has a type and shape that do not match its data_offsets";
    return places ? read_place(entry, json_object_get(places, entry->name)) : NULL;
}

static train_status_t keep_foreign(safetensors_t *file, tensor_entry_t *entry, const json_t *value)
{
    json_t *dtype = json_object_get(value, "dtype"), *shape = json_object_get(value, "shape");
    bool is_sound = json_is_string(dtype) && json_is_array(shape) && entry->bytes <= INT64_MAX;
    FOR_EACH_ITEM (shape, index, length)
        is_sound &= json_is_integer(length) && json_integer_value(length) >= 0;
    if (!is_sound)
        return TRAIN_OK;
    json_auto_t *form = json_pack("{sO sO}", "dtype", dtype, "shape", shape);
    AUTO_FREE char *text = form ? json_to_text(form) : NULL;
    if (!text || !strings_add(&file->foreign, "%s", text))
        return FAIL_MEMORY();
    entry->foreign = file->foreign.all[file->foreign.count - 1];
    entry->box = (box_t){.ndim = 1, .extent = {(int64_t)entry->bytes}};
    return TRAIN_OK;
}

static int compare_positions(const void *left, const void *right)
{
    const tensor_entry_t *a = left, *b = right;
    return a->at != b->at ? (a->at < b->at ? -1 : 1)
                          : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static train_status_t check_filled(safetensors_t *file, uint64_t data_bytes, const char *path)
{
    ARRAY_SORT(file->entries.all, file->entries.count, compare_positions);
    uint64_t end = 0;
    for (size_t i = 0; i < file->entries.count; end += file->entries.all[i++].bytes)
        if (file->entries.all[i].at != end)
            return FAIL(TRAIN_ERR_FORMAT,
                        "%s: \"%.200s\" overlaps the tensor before it, or leaves a gap", path,
                        file->entries.all[i].name);
    if (end != data_bytes)
        return FAIL(TRAIN_ERR_FORMAT,
                    "%s has %" PRIu64 " bytes of data, but its header says %" PRIu64, path,
                    data_bytes, end);
    return TRAIN_OK;
}

static train_status_t parse_object(const char *text, size_t size, const char *path,
                                   const char *what, json_t **object)
{
    json_error_t error = {0};
    train_status_t status = json_read(text, size, JSON_REJECT_DUPLICATES, &error, object);
    if (status == TRAIN_ERR_FORMAT || (status == TRAIN_OK && !json_is_object(*object)))
        return FAIL(TRAIN_ERR_FORMAT, "%s: its %s is not a JSON object%s%s", path, what,
                    status ? ": " : "", status ? error.text : "");
    return status;
}

/* Every shard of ours lists all ties, whether or not it holds a part of their tensors. The
 * save_model of safetensors makes each a member of the metadata, where a dot tells it from others.
 */
static train_status_t add_tied_names(safetensors_t *file, const json_t *places, const char *path)
{
    json_t *metadata = json_object_get(file->source, METADATA_KEY);
    const char *ties = json_get_text(metadata, TIES_KEY, NULL);
    TRY(ties && places ? parse_object(ties, strlen(ties), path, TIES_KEY, &file->ties) : TRAIN_OK);
    FOR_EACH_MEMBER (places ? file->ties : metadata, later, first) {
        tensor_entry_t entry = {.name = json_string_value(first)};
        if (!entry.name || text_equals(entry.name, METADATA_KEY)
            || json_object_get(file->source, later) || (!places && !strchr(later, '.'))
            || read_entry(&entry, json_object_get(file->source, entry.name), places))
            continue;
        if (!ARRAY_RESERVE(file->entries.all, file->entries.capacity, file->entries.count + 1))
            return FAIL_MEMORY();
        entry.name = later;
        file->entries.all[file->entries.count++] = entry;
    }
    return TRAIN_OK;
}

train_status_t safetensors_parse(safetensors_t *file, const char *text, size_t size,
                                 uint64_t data_bytes, const char *path)
{
    TRY(parse_object(text, size, path, "header", &file->source));
    const char *sharding =
        json_get_text(json_object_get(file->source, METADATA_KEY), SHARDING_KEY, NULL);
    json_auto_t *places = NULL;
    TRY(sharding ? parse_object(sharding, strlen(sharding), path, SHARDING_KEY, &places)
                 : TRAIN_OK);
    if (!ARRAY_RESERVE(file->entries.all, file->entries.capacity, json_object_size(file->source)))
        return FAIL_MEMORY();
    FOR_EACH_MEMBER (file->source, name, value) {
        if (text_equals(name, METADATA_KEY))
            continue;
        tensor_entry_t *entry = &file->entries.all[file->entries.count++];
        entry->name = name;
        const char *fault = read_entry(entry, value, places);
        if (fault)
            return FAIL(TRAIN_ERR_FORMAT, "%s: \"%.200s\" %s", path, name, fault);
        TRY(entry->dtype || places ? TRAIN_OK : keep_foreign(file, entry, value));
    }
    TRY(check_filled(file, data_bytes, path));
    TRY(add_tied_names(file, places, path));
    size_t opening = sizeof CHECKSUMS_OPENING - 1;
    file->has_checksums = size > opening + checked_blocks_in(data_bytes) * CHECKSUM_DIGITS
                          && memcmp(text, CHECKSUMS_OPENING, opening) == 0;
    return TRAIN_OK;
}

void safetensors_free(safetensors_t *file)
{
    json_decref(file->source);
    json_decref(file->ties);
    strings_free(&file->foreign);
    free(file->entries.all);
    *file = (safetensors_t){0};
}
