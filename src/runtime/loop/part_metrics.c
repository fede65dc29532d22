#include "runtime/loop/parts.h"

static void run(loop_part_t *part, round_t *round)
{
    const loop_t *loop = part->loop;
    collector_t *collector = &((metrics_part_t *)part)->collector;
    recorder_t *recorder = collector->recorder;
    collector->ending = loop->is_ending;
    size_t records = collector_run(collector, loop->own);
    round->is_busy |= records > RING_RECORDS / 8;
    round->is_blocked |= atomic_load(&recorder->waiters) > 0;
    if (!records)
        return;
    shared_status_note_progress(loop->shared);
    int64_t step = recorder_position(recorder).step;
    if (!atomic_load(&recorder->stepped) && !recorder_is_provisional(recorder))
        shared_status_set_step(loop->shared, step);
}

static void close_part(loop_part_t *part)
{
    collector_free(&((metrics_part_t *)part)->collector);
}

void metrics_part_add(loop_t *loop, metrics_part_t *self, recorder_t *recorder, int64_t first_step)
{
    static const part_class_t class = {run, .close = close_part};
    self->collector = (collector_t){
        .recorder = recorder, .rank = loop->layout->rank, .position = {first_step, 0}};
    loop_add(loop, &self->part, &class);
}
