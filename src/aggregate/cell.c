#include "aggregate/cell.h"

/* Unlike fmin and fmax, these keep a NaN: hiding one would hide a diverged rank. */
static double lower_of(double a, double b)
{
    return isnan(a) || a < b ? a : b;
}

static double higher_of(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

void choice_merge(choice_t *into, const choice_t *other)
{
    if (other->rank == NO_RANK)
        return;
    /* A rank may change its own mind. */
    bool other_wins = into->rank == NO_RANK || other->rank <= into->rank;
    choice_t winner = other_wins ? *other : *into, loser = other_wins ? *into : *other;
    if (loser.rank != NO_RANK && loser.rank != winner.rank && winner.dissenter == NO_RANK)
        winner.dissenter = loser.reduction != winner.reduction ? loser.rank : loser.dissenter;
    *into = winner;
}

/* A value that is a count divided by its weight gives that count back exactly, so that shards'
 * accuracies merge to the very number that one process would get. */
static double weighted(double value, double weight)
{
    if (weight == 1)
        return value;
    double count = nearbyint(value * weight);
    return count / weight == value ? count : value * weight;
}

void cell_add(cell_t *cell, double value, double weight, train_reduction_t how)
{
    if (how != TRAIN_REDUCE_GEOMETRIC_MEAN)
        cell->weighted_logs = NAN;
    else if (weight > 0)
        cell->weighted_logs += log(value) * weight;
    if (weight > 0)
        cell->weighted_sum += weighted(value, weight);
    cell->weight += weight;
    cell->sum += value;
    cell->lowest = cell->ranks ? lower_of(cell->lowest, value) : value;
    cell->highest = cell->ranks ? higher_of(cell->highest, value) : value;
    cell->last = value;
    cell->ranks = 1;
}

static void add_totals(cell_t *into, const cell_t *other)
{
    into->weighted_sum += other->weighted_sum;
    into->weighted_logs += other->weighted_logs;
    into->weight += other->weight;
    into->sum += other->sum;
    into->lowest = lower_of(into->lowest, other->lowest);
    into->highest = higher_of(into->highest, other->highest);
}

void cell_append(cell_t *cell, const cell_t *later)
{
    if (!cell->ranks) {
        *cell = *later;
    } else if (later->ranks) {
        add_totals(cell, later);
        cell->last = later->last;
    }
}

double cell_reduce(const cell_t *cell, train_reduction_t how)
{
    switch (how) {
    case TRAIN_REDUCE_SUM:
        return cell->sum;
    case TRAIN_REDUCE_MIN:
        return cell->lowest;
    case TRAIN_REDUCE_MAX:
        return cell->highest;
    case TRAIN_REDUCE_LAST:
        return cell->last;
    case TRAIN_REDUCE_GEOMETRIC_MEAN:
        return cell->lowest == cell->highest ? cell->lowest
                                             : exp(cell->weighted_logs / cell->weight);
    default:
        /* Three ranks that log 0.1 should not give 0.10000000000000002. */
        return cell->lowest == cell->highest ? cell->lowest : cell->weighted_sum / cell->weight;
    }
}

void cell_seal(cell_t *cell, int rank, train_reduction_t how)
{
    cell->min = cell->max = cell->mean = cell_reduce(cell, how);
    cell->squares = isfinite(cell->mean) ? 0 : NAN;
    cell->first_rank = cell->min_rank = cell->max_rank = rank;
    cell->nan_rank = isnan(cell->mean) ? rank : NO_RANK;
}

/* Ties go to the lower rank, so that the answer does not depend on the shape of the tree. */
static bool is_further(double value, int rank, double best, int best_rank, bool upward)
{
    if (isnan(value) != isnan(best))
        return isnan(best);
    if (isnan(value) || value == best)
        return rank < best_rank;
    return upward ? value > best : value < best;
}

static void merge_spread(cell_t *into, const cell_t *other)
{
    if (is_further(other->min, other->min_rank, into->min, into->min_rank, false)) {
        into->min = other->min;
        into->min_rank = other->min_rank;
    }
    if (is_further(other->max, other->max_rank, into->max, into->max_rank, true)) {
        into->max = other->max;
        into->max_rank = other->max_rank;
    }
    if (other->nan_rank != NO_RANK
        && (into->nan_rank == NO_RANK || other->nan_rank < into->nan_rank))
        into->nan_rank = other->nan_rank;

    /* Chan's update, which does not cancel when the values are large and close together. */
    double ranks = into->ranks + other->ranks, gap = other->mean - into->mean;
    into->squares += other->squares + gap * gap * into->ranks * other->ranks / ranks;
    into->mean += gap * other->ranks / ranks;
    into->ranks += other->ranks;
}

void cell_merge(cell_t *into, const cell_t *other)
{
    choice_t choice = into->choice;
    choice_merge(&choice, &other->choice);
    if (!into->ranks) {
        *into = *other;
    } else if (other->ranks) {
        add_totals(into, other);
        if (other->first_rank < into->first_rank) {
            into->first_rank = other->first_rank;
            into->last = other->last;
        }
        merge_spread(into, other);
    }
    into->choice = choice;
}

void cell_finish(const cell_t *cell, train_reduction_t how, row_value_t *value)
{
    value->value = cell_reduce(cell, how);
    value->weight = cell->weight;
    value->min = cell->min;
    value->max = cell->max;
    value->std = sqrt(cell->squares / cell->ranks);
    value->ranks = cell->ranks;
    value->min_rank = cell->min_rank;
    value->max_rank = cell->max_rank;
    value->nan_rank = cell->nan_rank;
    value->last_rank = cell->first_rank;
    value->reduction = how;
}

const cell_t *cell_table_find(const cell_table_t *table, uint32_t id)
{
    size_t place = id < table->place_capacity ? table->place_by_id[id] : table->count;
    return place < table->count && table->entries[place].id == id ? &table->entries[place].cell
                                                                  : NULL;
}

cell_t *cell_table_get(cell_table_t *table, uint32_t id)
{
    if (!ARRAY_RESERVE(table->place_by_id, table->place_capacity, (size_t)id + 1))
        return NULL;
    size_t place = table->place_by_id[id];
    if (place < table->count && table->entries[place].id == id)
        return &table->entries[place].cell;
    if (!ARRAY_RESERVE(table->entries, table->capacity, table->count + 1))
        return NULL;
    table->place_by_id[id] = (uint32_t)table->count;
    struct cell_entry *entry = &table->entries[table->count++];
    entry->id = id;
    cell_clear(&entry->cell);
    return &entry->cell;
}

uint64_t cell_table_value_count(const cell_table_t *table)
{
    uint64_t count = table->attachments.count;
    for (size_t i = 0; i < table->count; i++)
        count += (uint64_t)table->entries[i].cell.ranks;
    return count;
}

void cell_table_clear(cell_table_t *table)
{
    table->count = 0;
    attachments_clear(&table->attachments);
}

void cell_table_free(cell_table_t *table)
{
    attachments_free(&table->attachments);
    free(table->entries);
    free(table->place_by_id);
    *table = (cell_table_t){0};
}
