#include "store/state/plan.h"

/* A box is cut up only where it is large for one rank, since readers pay for each piece. */
enum {
    LEAST_CUT_BYTES = 1 << 20,
    PIECES_IN_FAIR_SHARE = 8
};

typedef struct planning {
    uint64_t *loads; /* by rank */
    uint64_t largest_piece;
    portion_t *portions;
} planning_t;

/* Those with no choice go first, and then the largest, so that the small ones even things out. */
static int compare_holdings(const void *left, const void *right)
{
    const holding_t *a = left, *b = right;
    if ((a->count == 1) != (b->count == 1))
        return a->count == 1 ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->holders < b->holders ? -1 : 1;
}

static int compare_loads(const void *left, const void *right, void *loads)
{
    int a = ((const holder_t *)left)->claim->rank, b = ((const holder_t *)right)->claim->rank;
    const uint64_t *load = loads;
    return load[a] != load[b] ? (load[a] < load[b] ? -1 : 1) : a - b;
}

static void assign(planning_t *planning, const holding_t *holding)
{
    box_t box = claim_box(holding->holders->claim);
    int axis = box_leading_axis(&box);
    uint64_t rows = axis < 0 ? 1 : (uint64_t)box.extent[axis];
    uint64_t parts =
        MIN(MIN((holding->bytes - 1) / planning->largest_piece + 1, holding->count), rows);
    qsort_r(holding->holders, holding->count, sizeof *holding->holders, compare_loads,
            planning->loads);
    for (uint64_t part = 0, first = 0; part < parts; part++) {
        const holder_t *holder = &holding->holders[part];
        uint64_t count = rows / parts + (part < rows % parts);
        planning->portions[holder->index] = (portion_t){(int64_t)first, (int64_t)count};
        planning->loads[holder->claim->rank] += holding->bytes / rows * count;
        first += count;
    }
}

/* A tensor with no elements has no box to write, and is stored all the same. */
static void assign_empty_tensors(planning_t *planning, const holdings_t *holdings)
{
    const char *latest = NULL;
    for (size_t i = 0; i < holdings->boxes.count; i++) {
        const holder_t *holder = holdings->boxes.all[i].holders;
        box_t whole = claim_whole(holder->claim);
        if (!box_volume(&whole) && !text_equals(latest, claim_name(holder->claim)))
            planning->portions[holder->index].count = 1;
        latest = claim_name(holder->claim);
    }
}

train_status_t plan_portions(const buffer_t *claims, int ranks, buffer_t *portions)
{
    AUTO(holdings_free) holdings_t holdings = {0};
    TRY(holdings_make(claims, &holdings));
    TRY(holdings_check_cover(&holdings));
    size_t size = holdings.holders.count * sizeof(portion_t);
    AUTO_FREE uint64_t *loads = memory_zeroed((size_t)ranks, sizeof *loads);
    char *room = buffer_room(portions, size);
    if (!loads || !room)
        return FAIL_MEMORY();
    portions->size += size;

    uint64_t total = 0;
    for (size_t i = 0; i < holdings.boxes.count; i++)
        total += holdings.boxes.all[i].bytes;
    planning_t planning = {loads,
                           MAX(total / (uint64_t)ranks / PIECES_IN_FAIR_SHARE, LEAST_CUT_BYTES),
                           memset(room, 0, size)};
    assign_empty_tensors(&planning, &holdings);
    ARRAY_SORT(holdings.boxes.all, holdings.boxes.count, compare_holdings);
    for (size_t i = 0; i < holdings.boxes.count; i++)
        if (holdings.boxes.all[i].bytes)
            assign(&planning, &holdings.boxes.all[i]);
    return TRAIN_OK;
}

static added_tensor_t cut(added_tensor_t piece, portion_t portion)
{
    box_t *box = &piece.entry.box;
    int axis = box_leading_axis(box);
    if (!piece.entry.bytes) {
        *box = piece.entry.whole;
    } else if (axis >= 0) {
        piece.memory.data +=
            piece.entry.bytes / (uint64_t)box->extent[axis] * (uint64_t)portion.first;
        box->offset[axis] += portion.first;
        box->extent[axis] = portion.count;
    }
    return piece;
}

train_status_t share_make(const registry_t *registry, const portion_t *portions, share_t *share)
{
    for (size_t i = 0; i < registry->tensors.count; i++) {
        if (!portions[i].count)
            continue;
        added_tensor_t piece = cut(registry->tensors.all[i], portions[i]);
        if (!ARRAY_RESERVE(share->pieces.all, share->pieces.capacity, share->pieces.count + 1)
            || !strings_add(&share->names, "%s", piece.entry.name))
            return FAIL_MEMORY();
        piece.entry.name = share->names.all[share->names.count - 1];
        share->pieces.all[share->pieces.count++] = piece;
    }
    share->bytes =
        safetensors_arrange(share->pieces.all, share->pieces.count, sizeof(added_tensor_t));
    return safetensors_format(&share->header, share->pieces.all, share->pieces.count,
                              sizeof(added_tensor_t), true);
}

void share_free(share_t *share)
{
    free(share->pieces.all);
    strings_free(&share->names);
    buffer_free(&share->header);
    *share = (share_t){0};
}
