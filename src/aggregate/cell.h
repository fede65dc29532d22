/* The partial aggregate of one name in one step. It carries what every reduction needs, since only
 * the root knows which one wins. */
#pragma once

#include "formats/attachments/attachment.h"
#include "formats/row.h"

/* A rank's choice of reduction. */
typedef struct choice {
    int32_t rank; /* NO_RANK if none has chosen */
    int32_t reduction;
    int32_t dissenter; /* a higher rank that chose otherwise, or NO_RANK */
} choice_t;

typedef struct cell {
    double weighted_sum, weight, sum, lowest, highest, last; /* over every call */
    double min, max, mean, squares;                          /* over the ranks' own values */
    double weighted_logs; /* only for the geometric mean, as it is costly; else NaN */
    int32_t ranks;        /* 0 if the cell only carries a choice */
    int32_t first_rank, min_rank, max_rank, nan_rank;
    choice_t choice;
} cell_t;

void choice_merge(choice_t *into, const choice_t *other);

/* A mean leaves out a value of no weight. */
static inline bool reduction_takes_weight(train_reduction_t how, double weight)
{
    return weight != 0 || (how != TRAIN_REDUCE_MEAN && how != TRAIN_REDUCE_GEOMETRIC_MEAN);
}

/* One rank's cell: clear it, add its values, then seal it. */
static inline void cell_clear(cell_t *cell)
{
    /* Field by field: zeroing it whole would be a slow string instruction. */
    cell->weighted_sum = cell->weight = cell->sum = cell->lowest = cell->highest = cell->last = 0;
    cell->min = cell->max = cell->mean = cell->squares = cell->weighted_logs = 0;
    cell->ranks = cell->first_rank = cell->min_rank = cell->max_rank = cell->nan_rank = 0;
    cell->choice = (choice_t){NO_RANK, TRAIN_REDUCE_MEAN, NO_RANK};
}

void cell_add(cell_t *cell, double value, double weight, train_reduction_t how);
/* Adds the values of a later cell of the same rank. Neither is sealed. */
void cell_append(cell_t *cell, const cell_t *later);
void cell_seal(cell_t *cell, int rank, train_reduction_t how);

/* The same as all three, for one value of weight 1. */
static inline void cell_from_value(cell_t *cell, int rank, double value)
{
    *cell = (cell_t){.weighted_sum = 0 + value,
                     .weight = 1,
                     .sum = 0 + value,
                     .lowest = value,
                     .highest = value,
                     .last = value,
                     .min = value,
                     .max = value,
                     .mean = value,
                     .squares = isfinite(value) ? 0 : NAN,
                     .weighted_logs = NAN,
                     .ranks = 1,
                     .first_rank = rank,
                     .min_rank = rank,
                     .max_rank = rank,
                     .nan_rank = isnan(value) ? rank : NO_RANK,
                     .choice = {NO_RANK, TRAIN_REDUCE_MEAN, NO_RANK}};
}

static inline bool cell_is_one_value(const cell_t *cell)
{
    return cell->ranks == 1 && cell->weight == 1 && cell->choice.rank == NO_RANK
           && cell->lowest == cell->highest && cell->sum == cell->lowest
           && isnan(cell->weighted_logs);
}

/* For sealed cells of different ranks. */
void cell_merge(cell_t *into, const cell_t *other);

double cell_reduce(const cell_t *cell, train_reduction_t how);
/* Fills in all but the name. */
void cell_finish(const cell_t *cell, train_reduction_t how, row_value_t *value);

/* The cells of one step, in order of first appearance, and its attachments. Start it zeroed. */
typedef struct cell_table {
    struct cell_entry {
        uint32_t id;
        cell_t cell;
    } * entries;
    size_t count, capacity;
    uint32_t *place_by_id; /* stale entries are harmless */
    size_t place_capacity;
    attachments_t attachments;
} cell_table_t;

const cell_t *cell_table_find(const cell_table_t *table, uint32_t id); /* or NULL */
/* Adds a cleared cell if there is none. NULL if memory ran out. */
cell_t *cell_table_get(cell_table_t *table, uint32_t id);
/* How many ranks' values and attachments it holds. */
uint64_t cell_table_value_count(const cell_table_t *table);
void cell_table_clear(cell_table_t *table);
void cell_table_free(cell_table_t *table);
