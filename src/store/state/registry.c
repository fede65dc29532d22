#include "store/state/registry.h"

#include "platform/gpu/device_memory.h"

path_t per_rank_name(const char *name, int rank)
{
    return path_format("%s/rank_%d", name, rank);
}

path_t odd_replica_name(const tensor_entry_t *entry, int rank)
{
    return path_format("%s/rank_%d%s", entry->name, rank, box_range_text(&entry->box).text);
}

path_t given_name(const char *stored_name, bool is_per_rank)
{
    const char *end = is_per_rank ? strrchr(stored_name, '/') : NULL;
    return path_format("%.*s", (int)(end ? (size_t)(end - stored_name) : strlen(stored_name)),
                       stored_name);
}

static train_status_t check_name(const char *name)
{
    size_t size = name ? strnlen(name, MOST_TENSOR_NAME_BYTES + 1) : 0;
    if (!size || size > MOST_TENSOR_NAME_BYTES)
        return FAIL(TRAIN_ERR_ARGUMENT, "a tensor needs a name, of 1 to %d bytes",
                    MOST_TENSOR_NAME_BYTES);
    uint32_t code;
    for (size_t at = 0, length; at < size; at += length)
        if (!(length = utf8_decode(name + at, size - at, &code)) || is_control_code(code))
            return FAIL(
                TRAIN_ERR_ARGUMENT,
                "the name of the tensor \"%.200s\" must be UTF-8, with no control character", name);
    if (text_equals(name, METADATA_KEY))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "no tensor may be named " METADATA_KEY ", as safetensors keeps that");
    return TRAIN_OK;
}

/* The bindings find mistakes that a train_tensor_t cannot show. They pass one on as a tensor with
 * no dtype, named NAME, a newline and the mistake. Programs have this compiled in. */
static const char *find_binding_s_mistake(const train_tensor_t *tensor)
{
    return tensor->name && !tensor->dtype ? strrchr(tensor->name, '\n') : NULL;
}

static train_status_t check_refused_by_binding(const train_tensor_t *tensor)
{
    const char *end = find_binding_s_mistake(tensor);
    return end ? FAIL(TRAIN_ERR_ARGUMENT, "the tensor \"%.*s\" cannot be added: %.200s",
                      (int)MIN(end - tensor->name, 200), tensor->name, end + 1)
               : TRAIN_OK;
}

static bool any_is_set(const int64_t numbers[TRAIN_MAX_DIMS], int first)
{
    for (int axis = first; axis < TRAIN_MAX_DIMS; axis++)
        if (numbers[axis])
            return true;
    return false;
}

/* What is wrong with its fields, or NULL. */
static const char *find_fault(const train_tensor_t *tensor)
{
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return "cannot be saved on a big-endian machine";
    if (!dtype_size(tensor->dtype))
        return "has no dtype, or an unknown one";
    if ((unsigned)tensor->layout > TRAIN_PER_RANK)
        return "has an unknown layout";
    if (tensor->ndim < 0 || tensor->ndim > TRAIN_MAX_DIMS)
        return "must have an ndim of 0 to 8";
    if (tensor->layout != TRAIN_SHARDED
        && (any_is_set(tensor->offset, 0) || any_is_set(tensor->extent, 0)))
        return "has an offset or an extent, but its layout is not TRAIN_SHARDED";
    /* A forgotten ndim would otherwise save one element. */
    if (any_is_set(tensor->shape, tensor->ndim) || any_is_set(tensor->offset, tensor->ndim)
        || any_is_set(tensor->extent, tensor->ndim))
        return "has a shape, an offset or an extent with more numbers than its ndim";
    return NULL;
}

static train_status_t describe(const train_tensor_t *tensor, added_tensor_t *added)
{
    TRY(check_refused_by_binding(tensor));
    TRY(check_name(tensor->name));
    const char *fault = find_fault(tensor);
    if (fault)
        return FAIL(TRAIN_ERR_ARGUMENT, "the tensor \"%.200s\" %s", tensor->name, fault);
    box_t whole = box_of(tensor->ndim, NULL, tensor->shape);
    box_t box = tensor->layout == TRAIN_SHARDED
                    ? box_of(tensor->ndim, tensor->offset, tensor->extent)
                    : whole;
    if (!box_is_sane(&whole))
        return FAIL(TRAIN_ERR_ARGUMENT, "the tensor \"%.200s\" cannot have the shape %s",
                    tensor->name, box_shape_text(&whole).text);
    /* Uneven splits often leave the last ranks an empty box that starts past the end. */
    if (!box_is_sane(&box) || (box_volume(&box) && !box_contains(&whole, &box)))
        return FAIL(TRAIN_ERR_ARGUMENT, "the box %s does not lie within \"%.200s\", of shape %s",
                    box_range_text(&box).text, tensor->name, box_shape_text(&whole).text);
    if (!tensor->data && box_volume(&box))
        return FAIL(TRAIN_ERR_ARGUMENT, "the data of the tensor \"%.200s\" is NULL", tensor->name);
    device_t *device = NULL;
    TRY(tensor->copy || !box_volume(&box) ? TRAIN_OK : device_find(tensor->data, &device));
    *added = (added_tensor_t){{.dtype = tensor->dtype,
                               .box = box,
                               .whole = whole,
                               .is_per_rank = tensor->layout == TRAIN_PER_RANK,
                               .is_resume_only = tensor->resume_only,
                               .bytes = (uint64_t)box_volume(&box) * dtype_size(tensor->dtype)},
                              .memory = {tensor->data, device ? device_copy : tensor->copy,
                                         device ? device : tensor->user},
                              .is_optional = tensor->optional,
                              .is_fenced = tensor->fenced};
    return TRAIN_OK;
}

static train_status_t find_place(registry_t *registry, const char *name, size_t *place)
{
    size_t count = registry->tensors.count;
    if ((*place = (size_t)json_get_int(registry->places, name, (int64_t)count)) < count)
        return TRAIN_OK;
    if (!registry->places)
        registry->places = json_object();
    if (!ARRAY_RESERVE(registry->tensors.all, registry->tensors.capacity, count + 1)
        || json_object_set_new(registry->places, name, json_integer((json_int_t)count)))
        return FAIL_MEMORY();
    registry->tensors.count++;
    return TRAIN_OK;
}

static train_status_t add(registry_t *registry, const train_tensor_t *tensor, int rank,
                          bool is_early, bool *replaces)
{
    added_tensor_t added;
    size_t place;
    TRY(describe(tensor, &added));
    char *name = string_copy(added.entry.is_per_rank ? per_rank_name(tensor->name, rank).text
                                                     : tensor->name);
    train_status_t status = name ? find_place(registry, tensor->name, &place) : FAIL_MEMORY();
    if (status != TRAIN_OK) {
        free(name);
        return status;
    }
    added_tensor_t *old = &registry->tensors.all[place];
    *replaces = old->entry.name;
    added.entry.name = name;
    added.history = *replaces ? old->history : (struct tensor_history){.is_early = is_early};
    free((char *)old->entry.name);
    *old = added;
    json_object_del(registry->faults, tensor->name);
    return TRAIN_OK;
}

static void note_fault(registry_t *registry, const train_tensor_t *tensor)
{
    const char *name = tensor->name ? tensor->name : "", *end = find_binding_s_mistake(tensor);
    int size = (int)(end ? (size_t)(end - name) : strnlen(name, MOST_TENSOR_NAME_BYTES + 1));
    if (!registry->faults)
        registry->faults = json_object();
    if (json_object_set_new_nocheck(registry->faults, path_format("%.*s", size, name).text,
                                    json_text(train_last_error())))
        registry->has_lost_a_fault = true;
}

train_status_t registry_add(registry_t *registry, const train_tensor_t *given, int rank,
                            bool is_early, bool *replaces)
{
    train_tensor_t tensor = {0};
    train_status_t status = given ? sized_copy(&tensor, sizeof tensor, given, "train_tensor_t")
                                  : FAIL(TRAIN_ERR_ARGUMENT, "the tensor is NULL");
    if (status == TRAIN_OK)
        status = add(registry, &tensor, rank, is_early, replaces);
    if (status != TRAIN_OK)
        note_fault(registry, &tensor);
    return status;
}

bool registry_remove(registry_t *registry, const char *name)
{
    int64_t place = json_get_int(registry->places, name, -1);
    if (place < 0)
        return false;
    tensor_list_t *tensors = &registry->tensors;
    added_tensor_t *last = &tensors->all[--tensors->count];
    json_integer_set(json_object_get(registry->places,
                                     given_name(last->entry.name, last->entry.is_per_rank).text),
                     place);
    json_object_del(registry->places, name);
    free((char *)tensors->all[place].entry.name);
    tensors->all[place] = *last;
    *last = (added_tensor_t){0};
    return true;
}

train_status_t registry_check(const registry_t *registry)
{
    FOR_EACH_MEMBER (registry->faults, name, fault)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_state_add has failed: %s", json_string_value(fault));
    return registry->has_lost_a_fault
               ? FAIL(TRAIN_ERR_MEMORY, "train_state_add has failed: out of memory")
               : TRAIN_OK;
}

void registry_free(registry_t *registry)
{
    for (size_t i = 0; i < registry->tensors.count; i++)
        free((char *)registry->tensors.all[i].entry.name);
    free(registry->tensors.all);
    json_decref(registry->places);
    json_decref(registry->faults);
    *registry = (registry_t){0};
}
