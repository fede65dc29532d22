#include "store/state/planning/share.h"

#include "base/random.h"
#include "formats/crc32c.h"

static bool keep_name(share_t *share, const char *name, tensor_entry_t *entry)
{
    if (!strings_add(&share->names, "%s", name))
        return false;
    entry->name = share->names.all[share->names.count - 1];
    return true;
}

/* Gives how many bytes come before the slice. */
static uint64_t cut(added_tensor_t *piece, portion_t portion)
{
    box_t *box = &piece->entry.box;
    int axis = box_leading_axis(box);
    uint64_t skipped = 0;
    if (!piece->entry.bytes) {
        *box = piece->entry.whole;
    } else if (axis >= 0) {
        skipped = piece->entry.bytes / (uint64_t)box->extent[axis] * (uint64_t)portion.first;
        piece->memory.data += skipped;
        box->offset[axis] += portion.first;
        box->extent[axis] = portion.count;
    }
    return skipped;
}

/* To any reader it is a tensor of its own, so that none mixes it with the lowest holder's. */
static bool store_apart(share_t *share, tensor_entry_t *entry, int rank)
{
    path_t name = odd_replica_name(entry, rank);
    json_auto_t *ties = json_copy(share->ties);
    if (share->ties && !ties)
        return false;
    FOR_EACH_MEMBER (ties, later, first) {
        tensor_entry_t twin = {.name = later, .box = entry->box};
        if (text_equals(json_string_value(first), entry->name)
            && json_object_set_new(share->ties, odd_replica_name(&twin, rank).text,
                                   json_string(name.text)))
            return false;
    }
    entry->whole = entry->box = box_of((int)entry->box.ndim, NULL, entry->box.extent);
    entry->is_per_rank = entry->is_odd_replica = true;
    return keep_name(share, name.text, entry);
}

static bool add_box(share_t *share, const added_tensor_t *tensor, portion_t portion, int rank)
{
    held_box_t held = {*tensor, .weight = portion.weight,
                       .is_late = portion.weight ? portion.is_compared_late : tensor->is_fenced};
    if (!ARRAY_RESERVE(share->held.all, share->held.capacity, share->held.count + 1)
        || !ARRAY_RESERVE(share->pieces.all, share->pieces.capacity, share->pieces.count + 1)
        || !keep_name(share, tensor->entry.name, &held.tensor.entry))
        return false;
    piece_t piece = {held.tensor, share->held.count};
    if (portion.is_odd && !store_apart(share, &piece.tensor.entry, rank))
        return false;
    if (portion.count)
        held.skipped = cut(&piece.tensor, portion);
    if (portion.count || portion.is_odd)
        share->pieces.all[share->pieces.count++] = piece;
    share->held.all[share->held.count++] = held;
    return true;
}

static train_status_t format_header(share_t *share)
{
    json_auto_t *metadata = NULL;
    AUTO_FREE char *ties = share->ties ? json_to_text(share->ties) : NULL;
    if (share->ties && (!ties || !(metadata = json_pack("{ss}", TIES_KEY, ties))))
        return FAIL_MEMORY();
    return safetensors_format(&share->header, share->pieces.all, share->pieces.count,
                              sizeof(piece_t), true, metadata);
}

train_status_t share_make(const tensor_list_t *tensors, const portion_t *portions, json_t *ties,
                          int rank, share_t *share)
{
    TRY(json_object_size(ties) ? json_assign(&share->ties, json_copy(ties)) : TRAIN_OK);
    for (size_t i = 0; i < tensors->count; i++)
        if ((portions[i].count || portions[i].weight || portions[i].is_odd)
            && !add_box(share, &tensors->all[i], portions[i], rank))
            return FAIL_MEMORY();
    share->bytes = safetensors_arrange(share->pieces.all, share->pieces.count, sizeof(piece_t));
    for (size_t i = 0; i < share->pieces.count; i++) {
        const piece_t *piece = &share->pieces.all[i];
        share->held.all[piece->held].at = piece->tensor.entry.at;
        share->held.all[piece->held].bytes = piece->tensor.entry.bytes;
    }
    return format_header(share);
}

void share_free(share_t *share)
{
    free(share->held.all);
    free(share->pieces.all);
    strings_free(&share->names);
    json_decref(share->ties);
    buffer_free(&share->header);
    *share = (share_t){0};
}

train_status_t share_create(const tensor_list_t *tensors, const portion_t *portions, json_t *ties,
                            int rank, share_t **share)
{
    share_t *made = share_use(memory_zeroed(1, sizeof *made));
    train_status_t status = made ? share_make(tensors, portions, ties, rank, made) : FAIL_MEMORY();
    if (status == TRAIN_OK)
        SWAP(*share, made);
    share_let_go(&made);
    return status;
}

share_t *share_use(share_t *share)
{
    if (share)
        atomic_fetch_add(&share->users, 1);
    return share;
}

void share_let_go(share_t **share)
{
    if (*share && atomic_fetch_sub(&(*share)->users, 1) == 1) {
        share_free(*share);
        free(*share);
    }
    *share = NULL;
}

uint64_t replica_tally(const held_box_t *held)
{
    const tensor_entry_t *entry = &held->tensor.entry;
    /* With the box's own key, two that have changed places do not cancel out. */
    uint64_t key =
        crc32c(crc32c(0, entry->name, strlen(entry->name)), &entry->box, sizeof entry->box);
    uint64_t seed = key << 32 | held->tensor.checksum;
    return (uint64_t)(int64_t)held->weight * random_next(&seed);
}
