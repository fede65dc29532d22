#include "aggregate/source.h"

/* This many may wait whatever their size, so that huge steps in lock-step never look crowded. */
enum {
    SEGMENTS_ALWAYS_WELCOME = 3
};

static void lose(source_t *source)
{
    if (!source->lost)
        say("out of memory: the metrics of some ranks are no longer recorded");
    source->lost = true;
}

void source_receive(source_t *source, const void *data, size_t size)
{
    if (!source->lost && buffer_room(&source->inbox, size))
        buffer_append(&source->inbox, data, size);
    else
        lose(source);
}

static void learn_name(source_t *source, names_t *names, const frame_t *frame)
{
    uint32_t id;
    const name_t *name;
    memcpy(&id, frame->payload, sizeof id);
    const char *text = frame->payload + sizeof id;
    if (error_report(names_intern(names, text, frame->size - sizeof id, &name)) == TRAIN_OK
        && ARRAY_RESERVE(source->ids, source->id_capacity, (size_t)id + 1))
        source->ids[id] = name->id + 1;
}

static void advance(source_t *source, position_t position)
{
    if (position_before(source->progress.position, position)) {
        source->progress.position = position;
        source->moved = true;
    }
}

static void note_progress(source_t *source, const frame_t *frame)
{
    progress_t progress;
    memcpy(&progress, frame->payload, sizeof progress);
    advance(source, progress.position);
    progress.position = source->progress.position;
    source->progress = progress;
}

void source_scan(source_t *source, names_t *names, note_handler_f on_note, void *data)
{
    if (source->taken >= source->inbox.size / 2) {
        buffer_drop_front(&source->inbox, source->taken);
        source->discarded += source->taken;
        source->scanned -= source->taken;
        source->taken = 0;
    }
    for (frame_t frame; frame_next(&source->inbox, &source->scanned, &frame);) {
        if (frame.type == FRAME_SEGMENT) {
            segment_head_t head = segment_head(&frame);
            source->segments++;
            if (!head.late)
                advance(source, head.position);
        } else if (frame.type == FRAME_SAMPLE) {
            buffer_clear(&source->sample);
            buffer_append(&source->sample, frame.payload, frame.size);
            source->new_samples++;
        } else if (frame.type == FRAME_PROGRESS) {
            note_progress(source, &frame);
        } else if (frame.type == FRAME_NAME) {
            learn_name(source, names, &frame);
        } else if (frame.type == FRAME_SYNC) {
            source->syncs++;
        } else {
            on_note(data, frame.payload, frame.size);
        }
    }
    if (source->lost)
        advance(source, POSITION_END);
    source_peek(source);
}

void source_peek(source_t *source)
{
    source->front_kind = FRONT_NONE;
    for (size_t next = source->taken; next < source->scanned; source->taken = next) {
        frame_next(&source->inbox, &next, &source->front);
        if (source->front.type == FRAME_SEGMENT) {
            source->front_kind = FRONT_SEGMENT;
            source->head = segment_head(&source->front);
            return;
        }
        if (source->front.type == FRAME_SYNC) {
            source->front_kind = FRONT_SYNC;
            return;
        }
    }
}

void source_pop(source_t *source)
{
    if (source->front_kind == FRONT_SEGMENT)
        source->segments--;
    else
        source->syncs--;
    source->taken = (size_t)(source->front.payload - source->inbox.data) + source->front.size;
    source_peek(source);
}

bool source_translate(const source_t *source, uint32_t *id)
{
    if (source->shares_names)
        return true;
    if (*id >= source->id_capacity || !source->ids[*id])
        return false;
    *id = source->ids[*id] - 1;
    return true;
}

/* True while only more bytes can let the merge go on, however many wait already. */
static bool is_hungry(const source_t *source)
{
    return source->segments < SEGMENTS_ALWAYS_WELCOME
           || (source->front_kind == FRONT_SEGMENT && !source->syncs
               && !position_before(source->head.position, source->progress.position));
}

uint64_t source_credit(const source_t *source)
{
    if (source->lost)
        return UINT64_MAX;
    size_t freed = is_hungry(source) ? source->inbox.size : source->taken;
    return source->discarded + freed + SOURCE_WINDOW_BYTES;
}

bool source_has_room(const source_t *source)
{
    return source->discarded + source->inbox.size < source_credit(source);
}

bool source_is_crowded(const source_t *source)
{
    return source->front_kind == FRONT_SEGMENT && !is_hungry(source)
           && source->inbox.size - source->taken >= (size_t)SOURCE_WINDOW_BYTES / 4 * 3;
}

void source_free(source_t *source)
{
    buffer_free(&source->inbox);
    buffer_free(&source->sample);
    free(source->ids);
}
