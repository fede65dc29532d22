#include "store/state/planning/claims.h"

static size_t numbers_size(int64_t ndim)
{
    return (size_t)ndim * sizeof(int64_t);
}

static void append_claim(buffer_t *out, const added_tensor_t *added, int rank, uint32_t checksum)
{
    const tensor_entry_t *entry = &added->entry;
    static const char padding[sizeof(int64_t)];
    size_t name_size = strlen(entry->name), list_size = numbers_size(entry->box.ndim);
    size_t padding_size = sizeof padding - name_size % sizeof padding;
    box_claim_t claim = {(uint32_t)(sizeof claim + 3 * list_size + name_size + padding_size),
                         checksum,
                         rank,
                         (uint8_t)entry->dtype,
                         (uint8_t)entry->box.ndim,
                         entry->is_per_rank,
                         added->is_fenced};
    buffer_append(out, &claim, sizeof claim);
    buffer_append(out, entry->whole.extent, list_size);
    buffer_append(out, entry->box.offset, list_size);
    buffer_append(out, entry->box.extent, list_size);
    buffer_append(out, entry->name, name_size);
    buffer_append(out, padding, padding_size);
}

void claims_append(buffer_t *out, const tensor_list_t *tensors, int rank, bool has_checksums)
{
    for (size_t i = 0; i < tensors->count; i++)
        append_claim(out, &tensors->all[i], rank, has_checksums ? tensors->all[i].checksum : 0);
}

const char *claim_name(const box_claim_t *claim)
{
    return (const char *)claim->numbers + 3 * numbers_size(claim->ndim);
}

box_t claim_whole(const box_claim_t *claim)
{
    return box_of(claim->ndim, NULL, claim->numbers);
}

box_t claim_box(const box_claim_t *claim)
{
    const int64_t *offset = claim->numbers + claim->ndim;
    return box_of(claim->ndim, offset, offset + claim->ndim);
}

static int compare_boxes(const box_claim_t *a, const box_claim_t *b)
{
    int order = strcmp(claim_name(a), claim_name(b));
    order = order ? order : a->ndim - b->ndim;
    return order ? order : memcmp(a->numbers, b->numbers, 3 * numbers_size(a->ndim));
}

static int compare_holders(const void *left, const void *right)
{
    const holder_t *a = left, *b = right;
    int order = compare_boxes(a->claim, b->claim);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static bool is_same_tensor(const box_claim_t *a, const box_claim_t *b)
{
    return text_equals(claim_name(a), claim_name(b));
}

static train_status_t check_agree(const box_claim_t *a, const box_claim_t *b)
{
    box_t a_whole = claim_whole(a), b_whole = claim_whole(b);
    if (a->is_per_rank || b->is_per_rank)
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "\"%.200s\" is the name of one tensor, and what a per-rank one is stored as",
                    claim_name(a));
    if (a->dtype != b->dtype || box_compare(&a_whole, &b_whole))
        return FAIL(TRAIN_ERR_TYPE, "\"%.200s\" is %s %s on rank %d, but %s %s on rank %d",
                    claim_name(a), dtype_name(a->dtype), box_shape_text(&a_whole).text, a->rank,
                    dtype_name(b->dtype), box_shape_text(&b_whole).text, b->rank);
    return TRAIN_OK;
}

static train_status_t list_holders(const buffer_t *claims, holdings_t *holdings)
{
    for (size_t at = 0, index = 0; at < claims->size; index++) {
        const box_claim_t *claim = (const box_claim_t *)(claims->data + at);
        if (!ARRAY_RESERVE(holdings->holders.all, holdings->holders.capacity, index + 1))
            return FAIL_MEMORY();
        holdings->holders.all[holdings->holders.count++] = (holder_t){claim, index};
        at += claim->size;
    }
    ARRAY_SORT(holdings->holders.all, holdings->holders.count, compare_holders);
    return TRAIN_OK;
}

train_status_t holdings_make(const buffer_t *claims, holdings_t *holdings)
{
    TRY(list_holders(claims, holdings));
    holder_t *holders = holdings->holders.all;
    for (size_t i = 0; i < holdings->holders.count; i++) {
        const box_claim_t *claim = holders[i].claim, *before = i ? holders[i - 1].claim : NULL;
        TRY(before && is_same_tensor(before, claim) ? check_agree(before, claim) : TRAIN_OK);
        if (before && compare_boxes(before, claim) == 0) {
            holdings->boxes.all[holdings->boxes.count - 1].count++;
            continue;
        }
        if (!ARRAY_RESERVE(holdings->boxes.all, holdings->boxes.capacity,
                           holdings->boxes.count + 1))
            return FAIL_MEMORY();
        box_t box = claim_box(claim);
        holdings->boxes.all[holdings->boxes.count++] =
            (holding_t){&holders[i], 1, (uint64_t)box_volume(&box) * dtype_size(claim->dtype)};
    }
    return TRAIN_OK;
}

void holdings_free(holdings_t *holdings)
{
    free(holdings->holders.all);
    free(holdings->boxes.all);
}

static train_status_t check_cover(const holding_t *holdings, size_t count)
{
    AUTO_FREE box_t *boxes = memory_zeroed(count, sizeof *boxes);
    AUTO_FREE const box_t **filled = memory_zeroed(count, sizeof(const box_t *));
    if (!boxes || !filled)
        return FAIL_MEMORY();
    size_t filled_count = 0;
    int64_t held = 0;
    for (size_t i = 0; i < count; i++) {
        boxes[i] = claim_box(holdings[i].holders->claim);
        if (holdings[i].bytes)
            filled[filled_count++] = &boxes[i];
    }
    const box_claim_t *claim = holdings->holders->claim;
    box_t whole = claim_whole(claim);
    const box_t *overlap[2] = {NULL, NULL};
    if (boxes_tile(&whole, filled, filled_count, overlap))
        return TRAIN_OK;
    if (overlap[0])
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "the boxes of \"%.200s\" overlap in part: rank %d has %s, and rank %d has %s",
                    claim_name(claim), holdings[overlap[0] - boxes].holders->claim->rank,
                    box_range_text(overlap[0]).text,
                    holdings[overlap[1] - boxes].holders->claim->rank,
                    box_range_text(overlap[1]).text);
    for (size_t i = 0; i < count; i++)
        held += box_volume(&boxes[i]);
    return FAIL(TRAIN_ERR_ARGUMENT,
                "the boxes of \"%.200s\" leave a gap: the ranks hold %" PRId64 " of the %" PRId64
                " elements of its shape, %s",
                claim_name(claim), held, box_volume(&whole), box_shape_text(&whole).text);
}

train_status_t holdings_check_cover(const holdings_t *holdings)
{
    const holding_t *boxes = holdings->boxes.all;
    for (size_t first = 0, end = 0; first < holdings->boxes.count; first = end) {
        while (end < holdings->boxes.count
               && is_same_tensor(boxes[first].holders->claim, boxes[end].holders->claim))
            end++;
        TRY(check_cover(&boxes[first], end - first));
    }
    return TRAIN_OK;
}

/* The checksum that more than half of them have, if there is one; and otherwise the first's. */
static uint32_t usual_checksum(const holding_t *holding)
{
    uint32_t leader = 0;
    size_t lead = 0, votes = 0;
    for (size_t i = 0; i < holding->count; i++) {
        uint32_t checksum = holding->holders[i].claim->checksum;
        leader = lead ? leader : checksum;
        lead = checksum == leader ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < holding->count; i++)
        votes += holding->holders[i].claim->checksum == leader;
    return 2 * votes > holding->count ? leader : holding->holders->claim->checksum;
}

static train_status_t check_replicas(const holding_t *holding)
{
    uint32_t usual = usual_checksum(holding);
    const box_claim_t *odd = NULL, *sound = NULL;
    size_t odd_count = 0;
    for (size_t i = holding->count; i-- > 0;) {
        const box_claim_t *claim = holding->holders[i].claim;
        *(claim->checksum == usual ? &sound : &odd) = claim;
        odd_count += claim->checksum != usual;
    }
    if (!odd || !sound)
        return TRAIN_OK;
    return FAIL(TRAIN_ERR_STATE,
                "\"%.200s\" on rank %d differs from its replica on rank %d, which %zu of its %zu "
                "holders match",
                claim_name(odd), odd->rank, sound->rank, holding->count - odd_count,
                holding->count);
}

train_status_t holdings_check_replicas(const holdings_t *holdings)
{
    for (size_t i = 0; i < holdings->boxes.count; i++)
        TRY(check_replicas(&holdings->boxes.all[i]));
    return TRAIN_OK;
}
