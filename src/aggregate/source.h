/* One input of a merge: the frames that a child, or the rank itself, has sent and that still wait.
 */
#pragma once

#include "aggregate/frames.h"

/* How many bytes may wait in one source. A sender starts with this much credit. */
enum {
    SOURCE_WINDOW_BYTES = 1 << 20
};

typedef void (*note_handler_f)(void *data, const char *note, size_t size);

typedef struct source {
    buffer_t inbox;
    size_t taken, scanned;  /* offsets in the inbox: frames before them are merged; are noted */
    uint64_t discarded;     /* bytes that are no longer in the inbox */
    size_t segments, syncs; /* between those two offsets */
    progress_t progress;
    bool moved; /* its position has, since the merge last cleared this */
    bool lost;  /* memory ran out, so the rest of its stream is ignored */

    buffer_t sample;      /* the payload of its latest */
    unsigned new_samples; /* since the merge last cleared this */

    bool shares_names; /* else its ids need translating */
    uint32_t *ids;     /* our id + 1 by its id; 0 for a name that we could not add */
    size_t id_capacity;

    /* The first frame that waits, after source_peek. */
    enum {
        FRONT_NONE,
        FRONT_SEGMENT,
        FRONT_SYNC
    } front_kind;
    frame_t front;
    segment_head_t head;
} source_t;

void source_receive(source_t *source, const void *data, size_t size);
/* Notes the names, progress and notes among the frames that have arrived. */
void source_scan(source_t *source, names_t *names, note_handler_f on_note, void *data);
void source_peek(source_t *source);
/* Removes the front frame, and peeks. */
void source_pop(source_t *source);
/* Our id for one of its own. False if there is none. */
bool source_translate(const source_t *source, uint32_t *id);

/* How many bytes of its stream, in all, the sender may have sent. */
uint64_t source_credit(const source_t *source);
bool source_has_room(const source_t *source);
/* Is its sender about to be held up by what waits here? */
bool source_is_crowded(const source_t *source);

void source_free(source_t *source);
