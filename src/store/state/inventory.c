#include "store/state/inventory.h"

#include "store/checkpoint/checkpoint.h"
#include "store/state/survey.h"

typedef struct packing {
    const survey_t *survey;
    const char *path;
    buffer_t tensors, pieces, text;
} packing_t;

static const char *file_of(const packing_t *packing, const found_entry_t *found)
{
    return packing->survey->paths.all[found->file];
}

static int compare_found(const void *left, const void *right)
{
    const found_entry_t *a = left, *b = right;
    int order = a->entry.is_odd_replica - b->entry.is_odd_replica;
    order = order ? order : strcmp(a->entry.name, b->entry.name);
    order = order ? order : box_compare(&a->entry.box, &b->entry.box);
    return order ? order : (a->file > b->file) - (a->file < b->file);
}

static train_status_t check_agree(const packing_t *packing, const found_entry_t *first,
                                  const found_entry_t *other)
{
    const tensor_entry_t *a = &first->entry, *b = &other->entry;
    if ((a->dtype || a->foreign) && (b->dtype || b->foreign) && !(a->is_placed && b->is_placed))
        return FAIL(
            TRAIN_ERR_FORMAT,
            "\"%.200s\" is in both %s and %s, with nothing to say which counts; name one file",
            a->name, file_of(packing, first), file_of(packing, other));
    if (a->dtype != b->dtype || a->box.ndim != b->box.ndim || a->knows_whole != b->knows_whole
        || box_compare(&a->whole, &b->whole))
        return FAIL(TRAIN_ERR_FORMAT, "%s and %s differ in the type or the shape of \"%.200s\"",
                    file_of(packing, first), file_of(packing, other), a->name);
    return TRAIN_OK;
}

/* Torch stores no shape, and puts its empty shards anywhere. */
static box_t infer_whole(const found_entry_t *found, size_t count)
{
    bool has_data = false;
    for (size_t i = 0; i < count; i++)
        has_data |= found[i].entry.bytes > 0;
    box_t whole = {.ndim = found->entry.box.ndim};
    for (size_t i = 0; i < count; i++) {
        const box_t *box = &found[i].entry.box;
        for (int axis = 0; axis < whole.ndim && (found[i].entry.bytes || !has_data); axis++)
            whole.extent[axis] = MAX(whole.extent[axis], box->offset[axis] + box->extent[axis]);
    }
    return whole;
}

static const found_entry_t *owner_of(const box_t *box)
{
    return (const found_entry_t *)((const char *)box - offsetof(found_entry_t, entry.box));
}

static train_status_t pack_pieces(packing_t *packing, const found_entry_t *found, size_t count,
                                  stored_tensor_t *tensor)
{
    AUTO_FREE const box_t **boxes = memory_zeroed(count, sizeof(const box_t *));
    if (!boxes)
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++) {
        const tensor_entry_t *entry = &found[i].entry;
        if (!entry->bytes || (i && box_compare(&entry->box, &found[i - 1].entry.box) == 0))
            continue;
        boxes[tensor->piece_count++] = &entry->box;
        buffer_append(&packing->pieces, &(stored_piece_t){found[i].file, entry->at, entry->box},
                      sizeof(stored_piece_t));
    }
    const box_t *overlap[2] = {NULL, NULL};
    if (box_is_sane(&tensor->whole)
        && boxes_tile(&tensor->whole, boxes, tensor->piece_count, overlap))
        return TRAIN_OK;
    if (overlap[0])
        return FAIL(TRAIN_ERR_FORMAT, "the parts of \"%.200s\" in %s and %s overlap",
                    found->entry.name, file_of(packing, owner_of(overlap[0])),
                    file_of(packing, owner_of(overlap[1])));
    return FAIL(TRAIN_ERR_FORMAT, "%s lacks a part of \"%.200s\", of shape %s: %s is missing",
                packing->path, found->entry.name, box_shape_text(&tensor->whole).text,
                survey_missing_shard(packing->survey).text);
}

static size_t pack_text(packing_t *packing, const char *text)
{
    size_t offset = packing->text.size;
    buffer_append(&packing->text, text, strlen(text) + 1);
    return offset;
}

static train_status_t pack_tensor(packing_t *packing, const found_entry_t *found, size_t count)
{
    for (size_t i = 1; i < count; i++)
        TRY(check_agree(packing, found, &found[i]));
    const tensor_entry_t *entry = &found->entry;
    size_t name = pack_text(packing, entry->name);
    stored_tensor_t tensor = {name,
                              entry->foreign ? pack_text(packing, entry->foreign) : 0,
                              entry->dtype,
                              entry->is_per_rank,
                              entry->is_resume_only,
                              entry->is_absent,
                              entry->knows_whole ? entry->whole : infer_whole(found, count),
                              packing->pieces.size / sizeof(stored_piece_t),
                              0};
    TRY(tensor.dtype || tensor.foreign ? pack_pieces(packing, found, count, &tensor) : TRAIN_OK);
    buffer_append(&packing->tensors, &tensor, sizeof tensor);
    return TRAIN_OK;
}

static train_status_t pack(packing_t *packing, buffer_t *out)
{
    const survey_t *survey = packing->survey;
    const found_entry_t *found = survey->entries.all;
    struct inventory_counts count = {.files = survey->files.count, .blocks = survey->blocks};
    for (size_t first = 0, end = 0; first < survey->entries.count; first = end) {
        bool is_odd = found[first].entry.is_odd_replica;
        ++*(is_odd ? &count.odd_replicas : &count.tensors);
        while (end < survey->entries.count && found[end].entry.is_odd_replica == is_odd
               && text_equals(found[end].entry.name, found[first].entry.name))
            end++;
        TRY(pack_tensor(packing, &found[first], end - first));
    }
    count.pieces = packing->pieces.size / sizeof(stored_piece_t);
    buffer_append(out, &count, sizeof count);
    for (size_t i = 0; i < count.files; i++) {
        stored_file_t file = survey->files.all[i];
        file.path = pack_text(packing, survey->paths.all[i]);
        buffer_append(out, &file, sizeof file);
    }
    const buffer_t *parts[] = {&packing->tensors, &packing->pieces, &packing->text};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append(out, parts[i]->data, parts[i]->size);
        out->failed |= parts[i]->failed;
    }
    return out->failed ? FAIL_MEMORY() : TRAIN_OK;
}

static train_status_t make(survey_t *survey, const char *path, inventory_t *inventory)
{
    ARRAY_SORT(survey->entries.all, survey->entries.count, compare_found);
    packing_t packing = {.survey = survey, .path = path};
    train_status_t status = pack(&packing, &inventory->packed);
    buffer_free(&packing.tensors);
    buffer_free(&packing.pieces);
    buffer_free(&packing.text);
    inventory->metadata = json_incref(survey->metadata);
    if (status == TRAIN_OK)
        inventory_unpack(inventory);
    else
        inventory_free(inventory);
    return status;
}

train_status_t inventory_load(const char *path, const manifest_t *manifest, inventory_t *inventory)
{
    AUTO(survey_free) survey_t survey = {0};
    TRY(survey_make(path, manifest, &survey));
    return make(&survey, path, inventory);
}

train_status_t inventory_load_together(const team_t *team, const char *directory,
                                       const manifest_t *manifest, inventory_t *inventory)
{
    AUTO(survey_free) survey_t survey = {0};
    TRY(survey_make_together(team, directory, manifest, &survey));
    return team_agree(team, team->rank ? TRAIN_OK : make(&survey, directory, inventory));
}

void inventory_unpack(inventory_t *inventory)
{
    if (!inventory->packed.size)
        return;
    memcpy(&inventory->count, inventory->packed.data, sizeof inventory->count);
    inventory->files = (const stored_file_t *)(inventory->packed.data + sizeof inventory->count);
    inventory->tensors = (const stored_tensor_t *)(inventory->files + inventory->count.files);
    inventory->pieces = (const stored_piece_t *)(inventory->tensors + inventory->count.tensors
                                                 + inventory->count.odd_replicas);
    inventory->text = (const char *)(inventory->pieces + inventory->count.pieces);
}

train_status_t inventory_hold_files(inventory_t *inventory)
{
    if (!(inventory->held = memory_zeroed(inventory->count.files + 1, sizeof *inventory->held)))
        return FAIL_MEMORY();
    size_t count = MIN(inventory->count.files, (size_t)sysconf(_SC_OPEN_MAX) / 4);
    for (size_t i = 0; i < count; i++)
        TRY(checkpoint_open_file(&inventory->held[i],
                                 inventory_text(inventory, inventory->files[i].path)));
    return TRAIN_OK;
}

void inventory_free(inventory_t *inventory)
{
    for (size_t i = 0; inventory->held && i < inventory->count.files; i++)
        file_close(&inventory->held[i], TRAIN_ERR_IO);
    free(inventory->held);
    json_decref(inventory->metadata);
    buffer_free(&inventory->packed);
    *inventory = (inventory_t){0};
}

static const stored_tensor_t *find_between(const inventory_t *inventory, size_t low, size_t high,
                                           const char *name)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, inventory_text(inventory, inventory->tensors[middle].name));
        if (!order)
            return &inventory->tensors[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

const stored_tensor_t *inventory_find(const inventory_t *inventory, const char *name)
{
    return find_between(inventory, 0, inventory->count.tensors, name);
}

const stored_tensor_t *inventory_find_odd_replica(const inventory_t *inventory, const char *name)
{
    size_t first = inventory->count.tensors;
    return find_between(inventory, first, first + inventory->count.odd_replicas, name);
}

train_status_t inventory_refuse_unreadable(const inventory_t *inventory,
                                           const stored_tensor_t *tensor, const char *source)
{
    const char *name = inventory_text(inventory, tensor->name);
    if (tensor->is_absent)
        return FAIL(TRAIN_ERR_FORMAT, "%s lacks \"%.200s\", though its index lists it", source,
                    name);
    return FAIL(TRAIN_ERR_TYPE,
                "\"%.200s\" in %s has a type that libtrain lacks, or more than %d axes%s%.200s",
                name, source, TRAIN_MAX_DIMS, tensor->foreign ? ": " : "",
                tensor->foreign ? inventory_foreign(inventory, tensor) : "");
}

static int compare_to_piece(const void *box, const void *piece)
{
    return box_compare(box, &((const stored_piece_t *)piece)->box);
}

piece_range_t inventory_pieces_for(const inventory_t *inventory, const stored_tensor_t *tensor,
                                   const box_t *box)
{
    const stored_piece_t *all = inventory->pieces + tensor->first_piece;
    const stored_piece_t *same =
        bsearch(box, all, tensor->piece_count, sizeof *all, compare_to_piece);
    return same ? (piece_range_t){same, same + 1} : (piece_range_t){all, all + tensor->piece_count};
}
