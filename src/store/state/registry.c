#include "store/state/registry.h"

path_t per_rank_name(const char *name, int rank)
{
    return path_format("%s/rank_%d", name, rank);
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

/* train.hpp and train.f90 find mistakes that a train_tensor_t cannot show. They pass one on as a
 * tensor with no dtype, named NAME, a newline and the mistake. Programs have this compiled in. */
static train_status_t check_refused_by_binding(const train_tensor_t *tensor)
{
    const char *end = tensor->name && !tensor->dtype ? strrchr(tensor->name, '\n') : NULL;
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
    *added = (added_tensor_t){{.dtype = tensor->dtype,
                               .box = box,
                               .whole = whole,
                               .is_per_rank = tensor->layout == TRAIN_PER_RANK,
                               .bytes = (uint64_t)box_volume(&box) * dtype_size(tensor->dtype)},
                              {tensor->data, tensor->copy, tensor->user},
                              tensor->optional,
                              tensor->fenced};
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

train_status_t registry_add(registry_t *registry, const train_tensor_t *given, int rank)
{
    train_tensor_t tensor;
    added_tensor_t added;
    size_t place;
    if (!given)
        return FAIL(TRAIN_ERR_ARGUMENT, "the tensor is NULL");
    TRY(sized_copy(&tensor, sizeof tensor, given, "train_tensor_t"));
    TRY(describe(&tensor, &added));
    char *name =
        string_copy(added.entry.is_per_rank ? per_rank_name(tensor.name, rank).text : tensor.name);
    train_status_t status = name ? find_place(registry, tensor.name, &place) : FAIL_MEMORY();
    if (status != TRAIN_OK) {
        free(name);
        return status;
    }
    added.entry.name = name;
    free((char *)registry->tensors.all[place].entry.name);
    registry->tensors.all[place] = added;
    return TRAIN_OK;
}

void registry_free(registry_t *registry)
{
    for (size_t i = 0; i < registry->tensors.count; i++)
        free((char *)registry->tensors.all[i].entry.name);
    free(registry->tensors.all);
    json_decref(registry->places);
    *registry = (registry_t){0};
}
