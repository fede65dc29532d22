#include "remote/server/trace_collection.h"

#include "base/json.h"
#include "profiler/trace_files.h"

/* Recordings that may be on their way, or waiting to be written, at a time; beyond a first. */
enum {
    FETCH_WINDOW_BYTES = 32 << 20
};

train_status_t capture_open(capture_t *capture, office_t *office, const task_t *task,
                            uint32_t owner)
{
    *capture = (capture_t){office, task, .window = trace_window_from(INT64_MAX),
                           .notes = json_array(), .in_stage[STAGE_ABSENT] = office->layout->size};
    conversation_open(&capture->talk, &office->agent->post);
    capture->owner = owner ? owner : capture->talk.id;
    capture->ranks = memory_zeroed((size_t)office->layout->size, sizeof *capture->ranks);
    return capture->ranks && capture->notes ? TRAIN_OK : FAIL_MEMORY();
}

void capture_close(capture_t *capture)
{
    conversation_send(&capture->talk, 0, ORDER_FORGET, &capture->owner, sizeof capture->owner);
    conversation_close(&capture->talk);
    for (int rank = 0; capture->ranks && rank < capture->office->layout->size; rank++)
        buffer_free(&capture->ranks[rank].recording);
    free(capture->ranks);
    json_decref(capture->notes);
}

static void note_news(capture_t *capture)
{
    capture->last_news = clock_now();
    atomic_fetch_add(&capture->office->effort, 1);
}

void capture_move(capture_t *capture, int rank, stage_t stage)
{
    capture->in_stage[capture->ranks[rank].stage]--;
    capture->in_stage[capture->ranks[rank].stage = stage]++;
    note_news(capture);
}

void capture_note(capture_t *capture, const char *note)
{
    json_array_append_new(capture->notes, json_text(note));
}

static bool has_lost_patience(const capture_t *capture, double exchanges)
{
    return clock_now() - capture->last_news > exchanges * office_patience_s(capture->office);
}

void capture_order_stop(capture_t *capture, int64_t last_step)
{
    stop_order_t order = {capture->owner, last_step};
    conversation_send(&capture->talk, 0, ORDER_STOP, &order, sizeof order);
    note_news(capture);
}

void capture_hear_stops(capture_t *capture)
{
    message_t message;
    stopped_reply_t reply = {0};
    if (!conversation_next(&capture->talk, &message) || message.head.type != REPLY_STOPPED
        || capture->ranks[message.head.from].stage != STAGE_RECORDING)
        return;
    MESSAGE_READ(&message, reply);
    capture->ranks[message.head.from].size = reply.size;
    capture_move(capture, message.head.from,
                 reply.status ? STAGE_LOST
                 : reply.size ? STAGE_STOPPED
                              : STAGE_ABSENT);
    if (reply.size && !capture->has_origin)
        capture->window.origin_ns = LESSER(capture->window.origin_ns, reply.began_ns);
}

void capture_stop(capture_t *capture)
{
    if (capture->in_stage[STAGE_RECORDING])
        capture_order_stop(capture, -1);
    /* A rank first measures its clock, which takes several exchanges. */
    while (capture->in_stage[STAGE_RECORDING] && !has_lost_patience(capture, 2))
        capture_hear_stops(capture);
}

static train_status_t write_rank(capture_t *capture, int rank, trace_files_t *files)
{
    timeline_t timeline;
    buffer_t *recording = &capture->ranks[rank].recording;
    train_status_t status = recording_decode(recording, rank, capture->window, &timeline);
    if (status == TRAIN_OK)
        status = trace_files_add(files, &timeline);
    timeline_free(&timeline);
    buffer_free(recording);
    capture_move(capture, rank, STAGE_WRITTEN);
    return status;
}

static train_status_t fetch_all(capture_t *capture, trace_files_t *files)
{
    int next = 0, size = capture->office->layout->size;
    size_t promised = 0;
    note_news(capture);
    while ((next < size || promised) && !has_lost_patience(capture, 1)) {
        for (; next < size && (!promised || promised < FETCH_WINDOW_BYTES); next++) {
            if (capture->ranks[next].stage != STAGE_STOPPED)
                continue;
            if (!buffer_room(&capture->ranks[next].recording, capture->ranks[next].size))
                return FAIL_MEMORY();
            promised += capture->ranks[next].size;
            conversation_send(&capture->talk, next, FETCH, NULL, 0);
            capture_move(capture, next, STAGE_FETCHING);
        }
        message_t piece;
        if (!promised || !conversation_next(&capture->talk, &piece) || piece.head.type != PIECE)
            continue;
        struct capture_rank *rank = &capture->ranks[piece.head.from];
        buffer_append(&rank->recording, piece.payload, piece.head.size);
        note_news(capture);
        if (rank->recording.size == rank->size) {
            promised -= rank->size;
            TRY(write_rank(capture, piece.head.from, files));
        }
    }
    return TRAIN_OK;
}

static void note_missing(capture_t *capture)
{
    int count = 0, first = -1;
    for (int rank = capture->office->layout->size; rank-- > 0;) {
        stage_t stage = capture->ranks[rank].stage;
        count += stage != STAGE_ABSENT && stage != STAGE_WRITTEN;
        first = stage != STAGE_ABSENT && stage != STAGE_WRITTEN ? rank : first;
    }
    if (count == 1)
        capture_note(capture, path_format("rank %d is missing: it did not answer", first).text);
    else if (count)
        capture_note(capture, path_format("rank %d and %d more are missing: they did not answer",
                                          first, count - 1)
                                  .text);
}

static train_status_t check_worth_keeping(const capture_t *capture, const trace_summary_t *summary,
                                          bool needs_step)
{
    if (!summary->ranks && capture->in_stage[STAGE_ABSENT] < capture->office->layout->size)
        return FAIL(TRAIN_ERR_UNAVAILABLE,
                    "no rank handed over its recording; the job may have hung");
    if (needs_step && !summary->whole_steps && !summary->dropped)
        return atomic_load(&capture->office->is_closing)
                   ? FAIL(TRAIN_ERR_STATE, "the job ended before a whole step was recorded")
                   : FAIL(TRAIN_ERR_UNAVAILABLE,
                          "no step ended in time; the job may have hung. A trace for a duration "
                          "shows where its ranks are");
    if (!summary->events)
        return FAIL(TRAIN_ERR_UNAVAILABLE, "no event was recorded: no rank had a step or a span");
    return TRAIN_OK;
}

train_status_t capture_write(capture_t *capture, const char *logdir, bool needs_step,
                             json_t **summary)
{
    trace_files_t *files;
    train_status_t status = trace_files_open(logdir, &files);
    if (status == TRAIN_OK)
        status = fetch_all(capture, files);
    if (status == TRAIN_OK)
        status = check_worth_keeping(capture, trace_files_summary(files), needs_step);
    if (status == TRAIN_OK) {
        note_missing(capture);
        status = trace_files_publish(files, json_get_text(capture->task->request, "name", NULL),
                                     capture->notes, summary);
    }
    trace_files_close(files);
    return status;
}
