#include "comm/comm.h"
#include "runtime/loop/parts.h"

enum {
    OUT_LIMIT_BYTES = 256 << 10,
    HEAVY_BYTES = 64 << 10
};

static double counted_gap(double *last, double now)
{
    double gap = MIN(now - *last, LONGEST_COUNTED_GAP_S);
    *last = now;
    return gap;
}

/* Below MPI_THREAD_MULTIPLE a rank that pauses may not have sent its latest steps. It is only known
 * to be behind when this one goes on stepping without it. */
static merge_time_t count_time(stream_part_t *self, loop_driver_t driver)
{
    const shared_status_t *shared = self->part.loop->shared;
    double now = clock_now();
    bool hurried = atomic_load(&shared->stop_signal) == SIGTERM && !shared->supervised;
    merge_time_t time = {.elapsed_s = counted_gap(&self->last_run, now),
                         .patience_s = hurried ? HURRIED_MERGE_PATIENCE_S : MERGE_PATIENCE_S};
    if (comm_is_threaded() || hurried)
        time.waited_s = time.elapsed_s;
    else if (driver == DRIVER_STEP)
        time.waited_s = counted_gap(&self->last_step_run, now);
    return time;
}

static size_t deliver(stream_part_t *self, buffer_t *out, bool use_mpi)
{
    size_t size = out->size;
    if (self->is_discarding)
        buffer_clear(out);
    else if (self->writer)
        writer_submit(self->writer, out);
    else if (use_mpi)
        tree_links_send_up(&self->links, out, merge_is_finished(self->merge));
    return size - out->size;
}

static void run(loop_part_t *part, round_t *round)
{
    stream_part_t *self = (stream_part_t *)part;
    loop_t *loop = part->loop;
    merge_time_t time = count_time(self, round->driver);
    size_t delivered = 0;
    for (bool more = true; more; time.elapsed_s = time.waited_s = 0) {
        merge_run(self->merge, time, &loop->out, OUT_LIMIT_BYTES);
        bool was_full = loop->out.size >= OUT_LIMIT_BYTES;
        delivered += deliver(self, &loop->out, round->use_mpi);
        more = was_full && !loop->out.size;
    }
    loop->is_dying = self->links.control.dying |= loop->is_dying;
    if (loop->layout->rank == 0) {
        self->links.control.finalizer = loop->finalizer;
        self->links.control.lead_pulse = atomic_load(&loop->shared->lead_pulse);
    } else {
        loop->finalizer = self->links.control.finalizer;
        atomic_store(&loop->shared->lead_pulse, self->links.control.lead_pulse);
    }
    if (round->use_mpi)
        tree_links_send_control(&self->links);
    round->is_busy |= self->received > HEAVY_BYTES || delivered > 8 * HEAVY_BYTES
                      || (delivered && loop->out.size);
    round->is_blocked |= loop->out.size && (round->use_mpi || self->writer);
    self->received = 0;
}

static void take_message(loop_part_t *part, const link_message_t *message)
{
    stream_part_t *self = (stream_part_t *)part;
    self->received += tree_links_take(&self->links, message);
}

static void close_part(loop_part_t *part)
{
    merge_destroy(((stream_part_t *)part)->merge);
}

train_status_t stream_part_add(loop_t *loop, stream_part_t *self, names_t *names,
                               int64_t first_step)
{
    static const part_class_t class = {run, take_message, .close = close_part};
    const layout_t *layout = loop->layout;
    self->merge =
        merge_create(&(merge_setup_t){names, layout->child_count, layout->child_heights, first_step,
                                      layout->rank == 0, loop_take_note, loop});
    if (!self->merge)
        return FAIL_MEMORY();
    loop->own = merge_source(self->merge, 0);
    tree_links_init(&self->links, layout, self->merge);
    self->last_run = self->last_step_run = clock_now();
    loop_add(loop, &self->part, &class);
    return TRAIN_OK;
}
