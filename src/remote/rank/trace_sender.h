/* A rank's part in a trace: it records when told to, finds its clock's offset, and hands the
 * recording to rank 0. For one thread at a time. */
#pragma once

#include "remote/message_queue.h"
#include "remote/rank/clock_offset.h"

/* Zero all but the first three fields. */
typedef struct trace_sender {
    message_queue_t *queue;
    const _Atomic int64_t *step; /* the rank's */
    bool shares_host;            /* with rank 0 */

    uint32_t serial;           /* of the recording that the offsets are for */
    clock_offset_t offsets[2]; /* at its start and at its end */
    int measuring;             /* which of them, plus 1; or 0 */
    int measured;              /* how many are done */
    double measuring_since;
    int64_t asked_ns; /* of the exchange under way, or 0 */

    uint32_t id; /* of the conversation that awaits a REPLY_STOPPED, or 0 */
    uint32_t owner;
    buffer_t recording;
    uint32_t fetcher; /* the conversation that is being sent pieces, or 0 */
    size_t sent;
} trace_sender_t;

void trace_sender_take(trace_sender_t *sender, const message_t *message);
/* With `ending`, the program will take no more steps. More pieces go out only if `has_room`. */
void trace_sender_run(trace_sender_t *sender, bool ending, bool has_room);

static inline bool trace_sender_is_busy(const trace_sender_t *sender)
{
    return sender->measuring || sender->id || sender->recording.size;
}
