#include "remote/rank/clock_offset.h"

/* The ticks that a record leaves out, and the doubt in an anchor. */
enum {
    READING_ERROR_NS = 200
};

void clock_offset_add(clock_offset_t *offset, int64_t asked_ns, int64_t answer_ns, int64_t heard_ns,
                      bool same_host)
{
    int64_t least = answer_ns - heard_ns, most = answer_ns - asked_ns;
    if (same_host && least <= 0 && most >= 0)
        least = most = 0;
    /* Bounds that contradict the earlier ones show drift since then. */
    bool narrows = offset->exchanges++ && least <= offset->most_ns && most >= offset->least_ns;
    offset->least_ns = narrows ? MAX(offset->least_ns, least) : least;
    offset->most_ns = narrows ? MIN(offset->most_ns, most) : most;
}

static int64_t error_of(clock_offset_t bounds, int64_t offset_ns)
{
    return MAX(offset_ns - bounds.least_ns, bounds.most_ns - offset_ns);
}

void clock_offset_apply(clock_offset_t at_start, clock_offset_t at_end, recording_head_t *head)
{
    at_start = at_start.exchanges ? at_start : at_end;
    at_end = at_end.exchanges ? at_end : at_start;
    int64_t start_ns = (at_start.least_ns + at_start.most_ns) / 2;
    int64_t end_ns = (at_end.least_ns + at_end.most_ns) / 2;
    /* With no sign of drift, two offsets would only stretch a short recording by their noise. */
    int64_t least = MAX(at_start.least_ns, at_end.least_ns);
    int64_t most = MIN(at_start.most_ns, at_end.most_ns);
    if (least <= most)
        start_ns = end_ns = (least + most) / 2;
    head->began.ns += start_ns;
    head->ended.ns = MAX(head->ended.ns + end_ns, head->began.ns);
    int64_t error_ns = MAX(error_of(at_start, start_ns), error_of(at_end, end_ns));
    head->clock_error_ns = !at_end.exchanges ? -1 : error_ns ? error_ns + READING_ERROR_NS : 0;
}
