#include "formats/row.h"

void row_free(row_t *row)
{
    free(row->values);
    free(row->place_by_id);
    *row = (row_t){0};
}

row_value_t *row_find(const row_t *row, const name_t *name)
{
    size_t place = name->id < row->place_capacity ? row->place_by_id[name->id] : row->count;
    return place < row->count && row->values[place].name == name ? &row->values[place] : NULL;
}

row_value_t *row_add(row_t *row, const name_t *name)
{
    if (!ARRAY_RESERVE(row->values, row->capacity, row->count + 1)
        || !ARRAY_RESERVE(row->place_by_id, row->place_capacity, (size_t)name->id + 1))
        return NULL;
    row->place_by_id[name->id] = (uint32_t)row->count;
    row_value_t *value = &row->values[row->count++];
    value->name = name;
    value->digits = NULL;
    return value;
}

void row_value_set_uniform(row_value_t *value, int world_size)
{
    value->weight = value->ranks = world_size;
    value->min = value->max = value->value;
    value->std = 0;
    value->min_rank = value->max_rank = value->last_rank = 0;
    value->nan_rank = NO_RANK;
    value->reduction = TRAIN_REDUCE_MEAN;
}

const char *reduction_name(train_reduction_t reduction)
{
    static const char *const names[] = {"mean", "sum", "min", "max", "last", "geometric_mean"};
    return names[reduction];
}

static double merged_value(const row_value_t *a, const row_value_t *b)
{
    switch (a->reduction) {
    case TRAIN_REDUCE_SUM:
        return a->value + b->value;
    case TRAIN_REDUCE_MIN:
        return isnan(a->value) || a->value < b->value ? a->value : b->value;
    case TRAIN_REDUCE_MAX:
        return isnan(a->value) || a->value > b->value ? a->value : b->value;
    case TRAIN_REDUCE_LAST:
        return b->last_rank <= a->last_rank ? b->value : a->value;
    default:
        if (a->value == b->value)
            return a->value;
        if (a->reduction == TRAIN_REDUCE_GEOMETRIC_MEAN)
            return exp((log(a->value) * a->weight + log(b->value) * b->weight)
                       / (a->weight + b->weight));
        return (a->value * a->weight + b->value * b->weight) / (a->weight + b->weight);
    }
}

static void merge_values(row_value_t *a, const row_value_t *b, int world_size)
{
    double ranks = a->ranks + b->ranks;
    double variance = (a->std * a->std * a->ranks + b->std * b->std * b->ranks) / ranks;
    if (a->reduction == TRAIN_REDUCE_MEAN)
        variance +=
            (a->value - b->value) * (a->value - b->value) * a->ranks * b->ranks / (ranks * ranks);
    a->std = sqrt(variance);
    a->value = merged_value(a, b);
    a->digits = NULL;
    a->weight += b->weight;
    a->ranks = MIN(a->ranks + b->ranks, world_size);
    a->last_rank = MIN(a->last_rank, b->last_rank);
    if (b->min < a->min || isnan(a->min)) {
        a->min = b->min;
        a->min_rank = b->min_rank;
    }
    if (b->max > a->max || isnan(a->max)) {
        a->max = b->max;
        a->max_rank = b->max_rank;
    }
    if (b->nan_rank != NO_RANK && (a->nan_rank == NO_RANK || b->nan_rank < a->nan_rank))
        a->nan_rank = b->nan_rank;
}

train_status_t row_merge(row_t *row, const row_t *line, int world_size)
{
    if (line->head.checkpoint[0])
        memcpy(row->head.checkpoint, line->head.checkpoint, sizeof row->head.checkpoint);
    for (size_t i = 0; i < line->count; i++) {
        const row_value_t *value = &line->values[i];
        row_value_t *known = row_find(row, value->name);
        if (known) {
            merge_values(known, value, world_size);
            continue;
        }
        if (!(known = row_add(row, value->name)))
            return FAIL_MEMORY();
        *known = *value;
        known->digits = NULL;
    }
    return TRAIN_OK;
}
