#include "store/state/planning/plan.h"

/* A box is cut up only where it is large for one rank, since readers pay for each piece. */
enum {
    LEAST_CUT_BYTES = 1 << 20,
    PIECES_IN_FAIR_SHARE = 8
};

/* Fenced replicas up to these sizes, each and together, are copied and compared in the call. They
 * are those that tend to differ, such as batch statistics, and that then costs no second save. */
enum {
    LARGEST_SMALL_BYTES = 1 << 20,
    MOST_SMALL_BYTES = 8 << 20
};

typedef struct rank_load {
    uint64_t written, compared_early;
    bool is_odd;
} rank_load_t;

typedef struct planning {
    rank_load_t *loads; /* by rank */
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
    const rank_load_t *load = loads;
    return load[a].written != load[b].written ? (load[a].written < load[b].written ? -1 : 1)
                                              : a - b;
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
        planning->portions[holder->index].first = (int64_t)first;
        planning->portions[holder->index].count = (int64_t)count;
        planning->loads[holder->claim->rank].written += holding->bytes / rows * count;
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

/* Leaves the holding with the holders that match the lowest. */
static train_status_t set_odd_apart(planning_t *planning, holding_t *holding, odd_replicas_t *odd)
{
    size_t kept = 1;
    for (size_t i = 1; i < holding->count; i++) {
        holder_t holder = holding->holders[i];
        if (holder.claim->checksum == holding->holders->claim->checksum) {
            holding->holders[kept++] = holder;
            continue;
        }
        planning->portions[holder.index].is_odd = true;
        planning->loads[holder.claim->rank].is_odd = true;
        planning->loads[holder.claim->rank].written += holding->bytes;
    }
    bool has_odd = kept < holding->count;
    holding->count = kept;
    return !has_odd || strings_add(&odd->names, "%s", claim_name(holding->holders->claim))
               ? TRAIN_OK
               : FAIL_MEMORY();
}

static train_status_t set_all_odd_apart(planning_t *planning, holdings_t *holdings, int ranks,
                                        odd_replicas_t *odd)
{
    for (size_t i = 0; i < holdings->boxes.count; i++)
        TRY(set_odd_apart(planning, &holdings->boxes.all[i], odd));
    strings_sort_unique(&odd->names);
    TRY(json_assign(&odd->ranks, json_array()));
    for (int rank = 0; rank < ranks; rank++)
        if (planning->loads[rank].is_odd && json_array_append_new(odd->ranks, json_integer(rank)))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static void plan_comparison(planning_t *planning, const holding_t *holding)
{
    bool is_late = true;
    for (size_t i = 0; i < holding->count; i++)
        is_late &= holding->holders[i].claim->is_fenced;
    uint64_t *early = &planning->loads[holding->holders->claim->rank].compared_early;
    if (is_late && holding->bytes <= MIN(LARGEST_SMALL_BYTES, MOST_SMALL_BYTES - *early)) {
        *early += holding->bytes;
        is_late = false;
    }
    for (size_t i = 0; i < holding->count; i++) {
        portion_t *portion = &planning->portions[holding->holders[i].index];
        portion->weight = i ? 1 : 1 - (int32_t)holding->count;
        portion->is_compared_late = is_late;
    }
}

train_status_t plan_portions(const buffer_t *claims, int ranks, buffer_t *portions,
                             odd_replicas_t *odd)
{
    AUTO(holdings_free) holdings_t holdings = {0};
    TRY(holdings_make(claims, &holdings));
    TRY(holdings_check_cover(&holdings));
    size_t size = holdings.holders.count * sizeof(portion_t);
    AUTO_FREE rank_load_t *loads = memory_zeroed((size_t)ranks, sizeof *loads);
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
    TRY(set_all_odd_apart(&planning, &holdings, ranks, odd));
    ARRAY_SORT(holdings.boxes.all, holdings.boxes.count, compare_holdings);
    for (size_t i = holdings.boxes.count; i-- > 0;)
        if (holdings.boxes.all[i].bytes && holdings.boxes.all[i].count > 1)
            plan_comparison(&planning, &holdings.boxes.all[i]);
    for (size_t i = 0; i < holdings.boxes.count; i++)
        if (holdings.boxes.all[i].bytes)
            assign(&planning, &holdings.boxes.all[i]);
    return TRAIN_OK;
}

void odd_replicas_free(odd_replicas_t *odd)
{
    strings_free(&odd->names);
    json_decref(odd->ranks);
}
