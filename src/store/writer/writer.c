#include "store/writer/writer.h"

/* Frames between two writes. Larger would only delay the sense of progress. */
enum {
    SLICE_BYTES = 256 << 10
};

struct writer {
    trial_t *trial;
    pthread_mutex_t files_mutex; /* the thread holds it while it works */
    trial_files_t *files;        /* NULL once they are finished */
    pthread_t thread;
    condition_t work, *changed;
    atomic_bool retries;
    buffer_t working; /* the thread's own */
    size_t worked;

    pthread_mutex_t mutex; /* for all that follows */
    buffer_t incoming;
    writer_state_t state;
    saved_error_t outcome, sync_outcome;
    json_t *sync_state, *mark;
    bool closing;
    trial_status_t closing_status;
    const failure_t *failure;
};

static void note_turn(writer_t *writer, size_t bytes)
{
    pthread_mutex_lock(&writer->mutex);
    writer->state.written += bytes;
    writer->state.turns++;
    pthread_mutex_unlock(&writer->mutex);
    condition_signal(writer->changed);
}

static train_status_t flush_rows(writer_t *writer)
{
    for (;;) {
        unsigned seen = condition_count(&writer->work);
        bool retries = atomic_load(&writer->retries);
        train_status_t status = trial_files_flush(writer->files);
        pthread_mutex_lock(&writer->mutex);
        writer->state.failing = status != TRAIN_OK;
        /* A failure that cost rows stays, for train_finalize to return. */
        if (retries || status != TRAIN_OK)
            writer->outcome = error_save(status);
        pthread_mutex_unlock(&writer->mutex);
        if (status != TRAIN_OK && !retries)
            trial_files_discard(writer->files);
        if (status == TRAIN_OK || !retries)
            return status;
        trial_files_maintain(writer->files);
        condition_wait(&writer->work, seen, WRITER_RETRY_S);
    }
}

static void sync_rows(writer_t *writer, train_status_t status)
{
    json_t *state = NULL;
    if (status == TRAIN_OK)
        status = trial_files_sync(writer->files, &state);
    pthread_mutex_lock(&writer->mutex);
    writer->sync_outcome = error_save(status);
    json_decref(writer->sync_state);
    writer->sync_state = state;
    writer->state.syncs++;
    pthread_mutex_unlock(&writer->mutex);
}

static void mark_rows(writer_t *writer)
{
    json_t *mark = NULL;
    flush_rows(writer);
    trial_files_mark(writer->files, &mark); /* a failure only costs that snapshot */
    pthread_mutex_lock(&writer->mutex);
    SWAP(writer->mark, mark);
    writer->state.marks++;
    pthread_mutex_unlock(&writer->mutex);
    json_decref(mark);
    condition_signal(writer->changed);
}

static void write_slice(writer_t *writer)
{
    size_t start = writer->worked;
    frame_t frame = {.type = FRAME_NAME};
    while (frame.type != FRAME_SYNC && writer->worked - start < SLICE_BYTES
           && frame_next(&writer->working, &writer->worked, &frame)) {
        if (trial_files_reach_mark(writer->files, &frame))
            mark_rows(writer);
        trial_files_take(writer->files, &frame);
    }
    if (trial_files_reach_mark(writer->files, NULL))
        mark_rows(writer);
    train_status_t status = flush_rows(writer);
    if (frame.type == FRAME_SYNC)
        sync_rows(writer, status);
    note_turn(writer, writer->worked - start);
}

/* Returns true when it is time to close. */
static bool refill(writer_t *writer)
{
    buffer_clear(&writer->working);
    pthread_mutex_lock(&writer->mutex);
    SWAP(writer->working, writer->incoming);
    bool closing = writer->closing && !writer->working.size;
    pthread_mutex_unlock(&writer->mutex);
    writer->worked = 0;
    return closing;
}

static void finish(writer_t *writer)
{
    train_status_t status = TRAIN_OK;
    for (bool done = false; !done; note_turn(writer, 0))
        status = trial_files_finish(writer->files, writer->closing_status, writer->failure, &done);
    saved_error_t outcome = error_save(status);
    trial_files_destroy(writer->files);
    writer->files = NULL;
    trial_close(writer->trial);

    pthread_mutex_lock(&writer->mutex);
    if (writer->outcome.status == TRAIN_OK || status == TRAIN_ERR_BUSY)
        writer->outcome = outcome;
    writer->state.closed = true;
    pthread_mutex_unlock(&writer->mutex);
    condition_signal(writer->changed);
}

static void *run(void *data)
{
    writer_t *writer = data;
    for (;;) {
        unsigned seen = condition_count(&writer->work);
        pthread_mutex_lock(&writer->files_mutex);
        if (writer->worked == writer->working.size && refill(writer)) {
            finish(writer);
            pthread_mutex_unlock(&writer->files_mutex);
            return NULL;
        }
        bool busy = writer->worked < writer->working.size;
        if (busy)
            write_slice(writer);
        double idle_s = trial_files_maintain(writer->files);
        pthread_mutex_unlock(&writer->files_mutex);
        if (!busy && idle_s > 0)
            condition_wait(&writer->work, seen, idle_s);
    }
}

train_status_t writer_start(const trial_files_setup_t *setup, condition_t *changed, writer_t **out)
{
    writer_t *writer = memory_zeroed(1, sizeof *writer);
    if (!writer)
        return FAIL_MEMORY();
    writer->trial = setup->trial;
    writer->changed = changed;
    atomic_store(&writer->retries, true);
    pthread_mutex_init(&writer->mutex, NULL);
    pthread_mutex_init(&writer->files_mutex, NULL);
    /* Either may change places with the loop's, which must always have room for its last frame. */
    bool has_room =
        buffer_room(&writer->incoming, SPARE_BYTES) && buffer_room(&writer->working, SPARE_BYTES);
    train_status_t status = has_room ? trial_files_open(setup, &writer->files) : FAIL_MEMORY();
    if (status == TRAIN_OK)
        status = thread_start(&writer->thread, "writer", run, writer);
    if (status == TRAIN_OK) {
        *out = writer;
        return TRAIN_OK;
    }
    trial_files_destroy(writer->files);
    buffer_free(&writer->incoming);
    buffer_free(&writer->working);
    free(writer);
    return status;
}

train_status_t writer_restart(writer_t *writer, const trial_start_t *start)
{
    pthread_mutex_lock(&writer->files_mutex);
    train_status_t status = writer->files ? trial_files_restart(writer->files, start)
                                          : FAIL(TRAIN_ERR_STATE, "the job is ending");
    pthread_mutex_unlock(&writer->files_mutex);
    condition_signal(&writer->work);
    return status;
}

void writer_submit(writer_t *writer, buffer_t *frames)
{
    size_t size = frames->size;
    pthread_mutex_lock(&writer->mutex);
    bool fits = size && !writer->closing
                && writer->state.submitted - writer->state.written < WRITER_QUEUE_BYTES;
    if (fits && buffer_room(&writer->incoming, size)) {
        buffer_append(&writer->incoming, frames->data, size);
        buffer_clear(frames);
    } else if (fits && !writer->incoming.size) {
        /* Without memory, the buffers can still change places. */
        SWAP(writer->incoming, *frames);
    }
    writer->state.submitted += size - frames->size;
    pthread_mutex_unlock(&writer->mutex);
    if (frames->size != size)
        condition_signal(&writer->work);
}

writer_state_t writer_state(writer_t *writer)
{
    pthread_mutex_lock(&writer->mutex);
    writer_state_t state = writer->state;
    pthread_mutex_unlock(&writer->mutex);
    return state;
}

train_status_t writer_sync_outcome(writer_t *writer, json_t **state)
{
    pthread_mutex_lock(&writer->mutex);
    train_status_t status = error_restore(&writer->sync_outcome);
    *state = json_deep_copy(writer->sync_state);
    pthread_mutex_unlock(&writer->mutex);
    return status == TRAIN_OK && !*state ? FAIL_MEMORY() : status;
}

json_t *writer_take_mark(writer_t *writer)
{
    json_t *mark = NULL;
    pthread_mutex_lock(&writer->mutex);
    SWAP(writer->mark, mark);
    pthread_mutex_unlock(&writer->mutex);
    return mark;
}

train_status_t writer_outcome(writer_t *writer)
{
    pthread_mutex_lock(&writer->mutex);
    train_status_t status = error_restore(&writer->outcome);
    pthread_mutex_unlock(&writer->mutex);
    return status;
}

void writer_stop_retrying(writer_t *writer)
{
    if (atomic_exchange(&writer->retries, false))
        condition_signal(&writer->work);
}

void writer_close(writer_t *writer, trial_status_t status, const failure_t *failure)
{
    writer_stop_retrying(writer);
    pthread_mutex_lock(&writer->mutex);
    if (!writer->closing) {
        writer->closing = true;
        writer->closing_status = status;
        writer->failure = failure;
    }
    pthread_mutex_unlock(&writer->mutex);
    condition_signal(&writer->work);
}

void writer_join(writer_t *writer)
{
    pthread_join(writer->thread, NULL);
    buffer_free(&writer->working);
    buffer_free(&writer->incoming);
}
