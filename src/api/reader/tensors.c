#include "api/reader/tensors.h"

#include "api/reader/reader.h"
#include "store/checkpoint/checkpoint.h"
#include "store/choice/address.h"
#include "store/file_names.h"
#include "store/state/other_sources.h"

/* One that has lost its manifest must not pass for a folder with nothing to verify. */
bool path_is_checkpoint(const char *path)
{
    return path_exists(path_join(path, MANIFEST_FILE).text)
           || (text_starts_with(path_base_name(path), CHECKPOINT_PREFIX) && path_is_directory(path)
               && path_exists(path_join(path_parent(path).text, TRIAL_FILE).text));
}

static train_status_t describe_all(train_tensors_t *tensors)
{
    const inventory_t *inventory = &tensors->inventory;
    if (!(tensors->infos = memory_zeroed(inventory->count.tensors, sizeof *tensors->infos)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < inventory->count.tensors; i++) {
        const stored_tensor_t *stored = &inventory->tensors[i];
        train_tensor_info_t *info = &tensors->infos[i];
        info->name = inventory_text(inventory, stored->name);
        info->foreign = inventory_foreign(inventory, stored);
        info->bytes = info->foreign ? (uint64_t)box_volume(&stored->whole) : 0;
        if (!(info->dtype = stored->dtype))
            continue;
        info->ndim = (int)stored->whole.ndim;
        memcpy(info->shape, stored->whole.extent, sizeof info->shape);
        info->count = box_volume(&stored->whole);
        info->bytes = (uint64_t)info->count * dtype_size(stored->dtype);
    }
    return TRAIN_OK;
}

/* Neither a damaged record nor strange metadata may keep anyone from the tensors. */
static train_status_t find_params(train_tensors_t *tensors)
{
    train_trial_t *trial = NULL;
    const char *text = json_get_text(tensors->inventory.metadata, "params", NULL);
    path_t trial_dir = path_parent(tensors->source.text);
    bool has_trial =
        tensors->is_checkpoint && access(path_join(trial_dir.text, TRIAL_FILE).text, R_OK) == 0;
    train_status_t status = has_trial ? train_trial_open(trial_dir.text, &trial)
                            : text    ? json_read(text, strlen(text), 0, NULL, &tensors->params)
                                      : TRAIN_OK;
    if (trial)
        tensors->params = json_incref(trial->params);
    train_trial_close(trial);
    TRY(status == TRAIN_ERR_FORMAT ? TRAIN_OK : status);
    if (json_is_object(tensors->params) && !(tensors->params_text = json_to_text(tensors->params)))
        return FAIL_MEMORY();
    return TRAIN_OK;
}

static train_status_t load(train_tensors_t *tensors, const char *source)
{
    tensors->source = path_format("%s", source);
    tensors->is_checkpoint = path_is_checkpoint(source);
    TRY(tensors->is_checkpoint ? manifest_load(source, &tensors->manifest) : TRAIN_OK);
    TRY(inventory_load(source, &tensors->manifest, &tensors->inventory));
    if (!tensors->is_checkpoint && !tensors->inventory.count.files)
        return refuse_folder_without_tensors(source);
    TRY(find_params(tensors));
    TRY(inventory_hold_files(&tensors->inventory));
    tensors->needs_verifying =
        tensors->is_checkpoint && !manifest_count_state_files(&tensors->manifest);
    return describe_all(tensors);
}

train_status_t train_tensors_open(const char *path, train_tensors_t **out)
{
    if (out)
        *out = NULL;
    if (!path || !*path || !out)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_tensors_open: an argument is NULL or empty");
    TRY(path_refuse_url(path, "cannot read tensors"));
    for (int look = 1;; look++) {
        checkpoint_address_t address;
        TRY(address_resolve_by_default(path, &address));
        train_tensors_t *tensors = memory_zeroed(1, sizeof *tensors);
        train_status_t status = tensors ? load(tensors, address.path.text) : FAIL_MEMORY();
        if (status == TRAIN_OK) {
            *out = tensors;
            return TRAIN_OK;
        }
        train_tensors_close(tensors);
        if (!address_is_stale(&address, look))
            return status;
    }
}

void train_tensors_close(train_tensors_t *tensors)
{
    if (!tensors)
        return;
    manifest_clear(&tensors->manifest);
    inventory_free(&tensors->inventory);
    json_decref(tensors->params);
    free(tensors->params_text);
    free(tensors->infos);
    free(tensors);
}

const char *train_tensors_params(const train_tensors_t *tensors)
{
    return tensors ? tensors->params_text : NULL;
}

train_status_t train_tensors_param_double(const train_tensors_t *tensors, const char *name,
                                          double *value)
{
    return stored_param_double(tensors ? tensors->params : NULL, name, value);
}

train_status_t train_tensors_param_string(const train_tensors_t *tensors, const char *name,
                                          const char **value)
{
    return stored_param_string(tensors ? tensors->params : NULL, name, value);
}

const train_tensor_info_t *train_tensors_info(const train_tensors_t *tensors, size_t index)
{
    return tensors && index < tensors->inventory.count.tensors ? &tensors->infos[index] : NULL;
}

const train_tensor_info_t *train_tensors_find(const train_tensors_t *tensors, const char *name)
{
    const stored_tensor_t *found =
        tensors && name ? inventory_find(&tensors->inventory, name) : NULL;
    return found ? &tensors->infos[found - tensors->inventory.tensors] : NULL;
}

train_status_t tensors_find_readable(const train_tensors_t *tensors, const char *name,
                                     const stored_tensor_t **stored)
{
    if (!(*stored = inventory_find(&tensors->inventory, name)))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s has no tensor \"%.200s\"", tensors->source.text, name);
    return (*stored)->dtype || (*stored)->foreign
               ? TRAIN_OK
               : inventory_refuse_unreadable(&tensors->inventory, *stored, tensors->source.text);
}

train_status_t tensors_read_boxes(train_tensors_t *tensors, const wanted_box_t *wanted,
                                  size_t count)
{
    if (tensors->needs_verifying)
        TRY(checkpoint_read_share(tensors->source.text, &tensors->manifest,
                                  (file_share_t){.size = 1}, NULL));
    tensors->needs_verifying = false;
    return tensors_read(&tensors->inventory, wanted, count, NULL);
}

static train_status_t check_wanted(const wanted_box_t *wanted, const char *name, size_t size)
{
    const stored_tensor_t *stored = wanted->tensor;
    if (wanted->dtype != dtype_or_byte(stored->dtype)
        && !dtype_converts(stored->dtype, wanted->dtype))
        return FAIL(TRAIN_ERR_TYPE, "\"%.200s\" is stored as %s, and cannot be read as %s", name,
                    dtype_name(stored->dtype), dtype_name(wanted->dtype));
    if (!box_is_sane(&wanted->box) || !box_contains(&stored->whole, &wanted->box))
        return FAIL(TRAIN_ERR_ARGUMENT, "the box %s does not lie within \"%.200s\", of shape %s",
                    box_range_text(&wanted->box).text, name, box_shape_text(&stored->whole).text);
    uint64_t bytes = (uint64_t)box_volume(&wanted->box) * dtype_size(wanted->dtype);
    if (bytes != size)
        return FAIL(TRAIN_ERR_ARGUMENT, "\"%.200s\"%s takes %" PRIu64 " bytes as %s, not %zu", name,
                    box_range_text(&wanted->box).text, bytes, dtype_name(wanted->dtype), size);
    return TRAIN_OK;
}

train_status_t train_tensors_read(train_tensors_t *tensors, const char *name, const int64_t *offset,
                                  const int64_t *extent, train_dtype_t dtype, void *data,
                                  size_t size)
{
    if (!tensors || !name || (size && !data))
        return FAIL(TRAIN_ERR_ARGUMENT, "train_tensors_read: an argument is NULL");
    if (!offset != !extent)
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "train_tensors_read: give both an offset and an extent, or neither");
    wanted_box_t wanted = {.dtype = dtype, .memory = {.data = data}};
    TRY(tensors_find_readable(tensors, name, &wanted.tensor));
    if (wanted.tensor->foreign && (extent || dtype != TRAIN_U8))
        return inventory_refuse_unreadable(&tensors->inventory, wanted.tensor,
                                           tensors->source.text);
    const box_t *whole = &wanted.tensor->whole;
    wanted.box = extent ? box_of((int)whole->ndim, offset, extent) : *whole;
    TRY(check_wanted(&wanted, name, size));
    return tensors_read_boxes(tensors, &wanted, 1);
}
