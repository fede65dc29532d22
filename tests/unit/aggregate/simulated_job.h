/* Many ranks' merge nodes in one process, on a clock that the caller turns. */
#ifndef TESTS_SIMULATED_JOB_H
#define TESTS_SIMULATED_JOB_H

#include "aggregate/merge.h"
#include "aggregate/row_builder.h"
#include "aggregate/tree.h"
#include "base/memory.h"
#include "base/timeouts.h"

typedef struct simulated_rank {
    merge_t *merge;
    int parent, index_in_parent;
    bool is_leaf;
    progress_t progress;
    cell_table_t cells;
    buffer_t out;
} simulated_rank_t;

typedef struct simulated_job {
    int size;
    names_t *names;
    simulated_rank_t *ranks;
    row_builder_t builder;
    size_t root_offset;
    uint64_t bytes_to_root, messages_to_root;
} simulated_job_t;

/* leaders[r] is the lowest rank on the node of rank r. */
static inline simulated_job_t simulated_job_create(const int *leaders, int size)
{
    simulated_job_t job = {size, names_create(),
                           memory_zeroed((size_t)size, sizeof(simulated_rank_t)),
                           .builder.last.at_step = -1};
    job.builder.names = job.names;
    for (int rank = 0; rank < size; rank++) {
        /* A layout takes a pass over all ranks, and a leaf's would say nothing new. */
        layout_t layout =
            job.ranks[rank].is_leaf ? (layout_t){0} : layout_compute(leaders, size, rank);
        job.ranks[rank].progress.finished_step = -1;
        job.ranks[rank].merge = merge_create(&(merge_setup_t){
            job.names, layout.child_count, layout.child_heights, .is_root = rank == 0});
        for (int i = 0; i < layout.child_count; i++)
            job.ranks[layout.children[i]] = (simulated_rank_t){
                .parent = rank, .index_in_parent = 1 + i, .is_leaf = !layout.child_heights[i]};
    }
    return job;
}

static inline void simulated_job_free(simulated_job_t *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        merge_destroy(job->ranks[rank].merge);
        cell_table_free(&job->ranks[rank].cells);
        buffer_free(&job->ranks[rank].out);
    }
    free(job->ranks);
    row_builder_free(&job->builder);
    names_destroy(job->names);
}

static inline void simulated_log(simulated_job_t *job, int rank, const char *text, double value,
                                 double weight)
{
    const name_t *name;
    if (names_intern(job->names, text, strlen(text), &name) == TRAIN_OK)
        cell_add(cell_table_get(&job->ranks[rank].cells, name->id), value, weight,
                 TRAIN_REDUCE_MEAN);
}

static inline void simulated_move(simulated_job_t *job, int rank, position_t position)
{
    simulated_rank_t *self = &job->ranks[rank];
    buffer_t *inbox = &merge_source(self->merge, 0)->inbox;
    for (size_t i = 0; i < self->cells.count; i++)
        cell_seal(&self->cells.entries[i].cell, rank, TRAIN_REDUCE_MEAN);
    if (self->cells.count)
        frame_append_cells(inbox, FRAME_SEGMENT,
                           &(segment_head_t){self->progress.position, ON_RANK_AXIS, .rank = rank},
                           &self->cells);
    self->cells.count = 0;
    if (position.step != self->progress.position.step)
        self->progress.finished_step = self->progress.position.step;
    self->progress.position = position;
    frame_append(inbox, FRAME_PROGRESS, &self->progress, sizeof self->progress);
}

/* One round of a rank's loop, which passes up at most `most_bytes`. */
static inline void simulated_round(simulated_job_t *job, int rank, double elapsed_s,
                                   size_t most_bytes)
{
    simulated_rank_t *self = &job->ranks[rank];
    merge_t *parent = rank ? job->ranks[self->parent].merge : NULL;
    if (parent)
        merge_take_hint(self->merge, merge_hint_for(parent, self->index_in_parent));
    merge_run(self->merge, (merge_time_t){elapsed_s, elapsed_s, MERGE_PATIENCE_S}, &self->out,
              SIZE_MAX / 2);
    if (!parent)
        return;
    size_t size = MIN(self->out.size, most_bytes);
    source_receive(merge_source(parent, self->index_in_parent), self->out.data, size);
    buffer_drop_front(&self->out, size);
    job->bytes_to_root += self->parent == 0 ? size : 0;
    job->messages_to_root += self->parent == 0 && size;
}

static inline void simulated_round_all(simulated_job_t *job, double elapsed_s)
{
    for (int rank = job->size - 1; rank >= 0; rank--)
        simulated_round(job, rank, elapsed_s, SIZE_MAX);
}

/* The next line that rank 0 would write, or NULL. */
static inline const row_t *simulated_row(simulated_job_t *job)
{
    buffer_t *out = &job->ranks[0].out;
    for (frame_t frame; frame_next(out, &job->root_offset, &frame);)
        if (frame.type == FRAME_SEGMENT)
            return row_builder_take(&job->builder, &frame);
    buffer_clear(out);
    job->root_offset = 0;
    return NULL;
}

#endif
