#include "remote/server/trace_collection.h"

#include "profiler/trace_files.h"

/* Recordings that may be on their way, or waiting to be written, at a time; beyond a first. */
enum {
    FETCH_WINDOW_BYTES = 32 << 20
};

train_status_t collection_open(trace_collection_t *collection, job_facts_t *job, const task_t *task,
                               uint32_t owner)
{
    *collection =
        (trace_collection_t){job, task, .window = trace_window_from(INT64_MAX),
                             .notes = json_array(), .in_stage[STAGE_ABSENT] = job->layout->size};
    conversation_open(&collection->conversation, &job->responder->queue);
    collection->owner = owner ? owner : collection->conversation.id;
    collection->ranks = memory_zeroed((size_t)job->layout->size, sizeof *collection->ranks);
    return collection->ranks && collection->notes ? TRAIN_OK : FAIL_MEMORY();
}

void collection_close(trace_collection_t *collection)
{
    conversation_send(&collection->conversation, 0, ORDER_FORGET, &collection->owner,
                      sizeof collection->owner);
    conversation_close(&collection->conversation);
    for (int rank = 0; collection->ranks && rank < collection->job->layout->size; rank++)
        buffer_free(&collection->ranks[rank].recording);
    free(collection->ranks);
    json_decref(collection->notes);
}

static void note_heard(trace_collection_t *collection)
{
    collection->last_heard = clock_now();
    atomic_fetch_add(&collection->job->effort, 1);
}

void collection_move(trace_collection_t *collection, int rank, stage_t stage)
{
    collection->in_stage[collection->ranks[rank].stage]--;
    collection->in_stage[collection->ranks[rank].stage = stage]++;
    note_heard(collection);
}

void collection_note(trace_collection_t *collection, const char *note)
{
    json_array_append_new(collection->notes, json_text(note));
}

static bool has_timed_out(const trace_collection_t *collection, double exchanges)
{
    return clock_now() - collection->last_heard > exchanges * job_reply_timeout_s(collection->job);
}

void collection_order_stop(trace_collection_t *collection, int64_t last_step)
{
    stop_order_t order = {collection->owner, last_step};
    conversation_send(&collection->conversation, 0, ORDER_STOP, &order, sizeof order);
    note_heard(collection);
}

void collection_hear_stops(trace_collection_t *collection)
{
    message_t message;
    stopped_reply_t reply = {0};
    if (!conversation_next(&collection->conversation, &message)
        || message.head.type != REPLY_STOPPED
        || collection->ranks[message.head.from].stage != STAGE_RECORDING)
        return;
    MESSAGE_READ(&message, reply);
    collection->ranks[message.head.from].size = reply.size;
    collection_move(collection, message.head.from,
                    reply.status ? STAGE_LOST
                    : reply.size ? STAGE_STOPPED
                                 : STAGE_ABSENT);
    if (reply.size && !collection->has_origin)
        collection->window.origin_ns = MIN(collection->window.origin_ns, reply.began_ns);
}

void collection_stop(trace_collection_t *collection)
{
    if (collection->in_stage[STAGE_RECORDING])
        collection_order_stop(collection, -1);
    /* A rank first measures its clock, which takes several exchanges. */
    while (collection->in_stage[STAGE_RECORDING] && !has_timed_out(collection, 2))
        collection_hear_stops(collection);
}

static train_status_t write_rank(trace_collection_t *collection, int rank, trace_files_t *files)
{
    timeline_t timeline = {0};
    buffer_t *recording = &collection->ranks[rank].recording;
    train_status_t status = recording_decode(recording, rank, collection->window, &timeline);
    if (status == TRAIN_OK)
        status = trace_files_add(files, &timeline);
    timeline_free(&timeline);
    buffer_free(recording);
    collection_move(collection, rank, STAGE_WRITTEN);
    return status;
}

static train_status_t fetch_all(trace_collection_t *collection, trace_files_t *files)
{
    int next = 0, size = collection->job->layout->size;
    size_t promised = 0;
    note_heard(collection);
    while ((next < size || promised) && !has_timed_out(collection, 1)) {
        for (; next < size && (!promised || promised < FETCH_WINDOW_BYTES); next++) {
            if (collection->ranks[next].stage != STAGE_STOPPED)
                continue;
            if (!buffer_room(&collection->ranks[next].recording, collection->ranks[next].size))
                return FAIL_MEMORY();
            promised += collection->ranks[next].size;
            conversation_send(&collection->conversation, next, FETCH, NULL, 0);
            collection_move(collection, next, STAGE_FETCHING);
        }
        message_t piece;
        if (!promised || !conversation_next(&collection->conversation, &piece)
            || piece.head.type != PIECE)
            continue;
        struct collection_rank *rank = &collection->ranks[piece.head.from];
        buffer_append(&rank->recording, piece.payload, piece.head.size);
        note_heard(collection);
        if (rank->recording.size == rank->size) {
            promised -= rank->size;
            TRY(write_rank(collection, piece.head.from, files));
        }
    }
    return TRAIN_OK;
}

static void note_missing(trace_collection_t *collection)
{
    int count = 0, first = -1;
    for (int rank = collection->job->layout->size; rank-- > 0;) {
        stage_t stage = collection->ranks[rank].stage;
        count += stage != STAGE_ABSENT && stage != STAGE_WRITTEN;
        first = stage != STAGE_ABSENT && stage != STAGE_WRITTEN ? rank : first;
    }
    if (count == 1)
        collection_note(collection,
                        path_format("rank %d is missing: it did not answer", first).text);
    else if (count)
        collection_note(
            collection,
            path_format("rank %d and %d more are missing: they did not answer", first, count - 1)
                .text);
}

static train_status_t check_worth_keeping(const trace_collection_t *collection,
                                          const trace_summary_t *summary, bool needs_step)
{
    if (!summary->ranks && collection->in_stage[STAGE_ABSENT] < collection->job->layout->size)
        return FAIL(TRAIN_ERR_UNAVAILABLE,
                    "no rank handed over its recording; the job may have hung");
    if (needs_step && !summary->whole_steps && !summary->dropped)
        return atomic_load(&collection->job->is_closing)
                   ? FAIL(TRAIN_ERR_STATE, "the job ended before a whole step was recorded")
                   : FAIL(TRAIN_ERR_UNAVAILABLE,
                          "no step ended in time; the job may have hung. A trace for a duration "
                          "shows where its ranks are");
    if (!summary->events)
        return FAIL(TRAIN_ERR_UNAVAILABLE, "no event was recorded: no rank had a step or a span");
    return TRAIN_OK;
}

train_status_t collection_write(trace_collection_t *collection, const char *logdir, bool needs_step,
                                json_t **summary)
{
    trace_files_t *files;
    train_status_t status = trace_files_open(logdir, &files);
    if (status == TRAIN_OK)
        status = fetch_all(collection, files);
    if (status == TRAIN_OK)
        status = check_worth_keeping(collection, trace_files_summary(files), needs_step);
    if (status == TRAIN_OK) {
        note_missing(collection);
        status = trace_files_publish(files, json_get_text(collection->task->request, "name", NULL),
                                     collection->notes, summary);
    }
    trace_files_close(files);
    return status;
}
