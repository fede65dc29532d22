#include "profiler/recording.h"

#include "profiler/records.h"

typedef struct marker {
    int64_t ns, step;
} marker_t;

typedef struct decoder {
    const recording_head_t *head;
    double ns_per_tick;
    timeline_t *timeline;
    bool failed;

    marker_t *markers; /* of every thread, by time */
    size_t marker_count, marker_capacity;
    int64_t from_ns, to_ns;

    /* Of the line that is being read. */
    int64_t now_ns;
    size_t open[SPAN_DEPTH_MAX + 1]; /* events; one of them may be a step */
    int depth, step_depth;           /* the second is -1 if no step is open */
    int64_t step_ends_ns;
} decoder_t;

static int64_t time_of(const decoder_t *decoder, uint64_t word)
{
    const recording_head_t *head = decoder->head;
    int64_t ticks = (int64_t)((word & ~(uint64_t)CODE_MASK) - span_word(head->began.ticks, 0))
                    / (1 << TICKS_SHIFT);
    int64_t ns = head->began.ns + (int64_t)((double)MAX(ticks, 0) * decoder->ns_per_tick);
    return MIN(ns, head->ended.ns);
}

static span_record_t type_of(uint64_t word)
{
    return (span_record_t)((word & CODE_MASK) >> SPAN_NAME_BITS);
}

static const uint64_t *next_record(const chunk_t *chunk, const uint64_t *record)
{
    const uint64_t *end = chunk->words + CHUNK_WORDS;
    record = record ? record + span_record_words(*record, record + 1 < end ? record[1] : 0)
                    : chunk->words;
    return record < end && *record ? record : NULL;
}

static int compare_markers(const void *left, const void *right)
{
    const marker_t *a = left, *b = right;
    return a->step != b->step ? (a->step < b->step ? -1 : 1) : (a->ns > b->ns) - (a->ns < b->ns);
}

/* Steps never go back, so their order is also that of time. A repeated one keeps its first. */
static void find_markers(decoder_t *decoder, const chunk_t *chunks)
{
    for (const chunk_t *chunk = chunks; chunk < chunks + decoder->head->chunk_count; chunk++) {
        for (const uint64_t *record = NULL; (record = next_record(chunk, record));) {
            if (type_of(*record) != SPAN_STEP)
                continue;
            decoder->failed |= !ARRAY_RESERVE(decoder->markers, decoder->marker_capacity,
                                              decoder->marker_count + 1);
            if (!decoder->failed)
                decoder->markers[decoder->marker_count++] =
                    (marker_t){time_of(decoder, *record), (int64_t)record[1]};
        }
    }
    ARRAY_SORT(decoder->markers, decoder->marker_count, compare_markers);
}

/* When the first step after `step` began, or `otherwise`. */
static int64_t time_after_step(const decoder_t *decoder, int64_t step, int64_t otherwise)
{
    size_t low = 0, high = decoder->marker_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (decoder->markers[middle].step <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return low < decoder->marker_count ? decoder->markers[low].ns : otherwise;
}

static timeline_event_t *add_event(decoder_t *decoder, event_type_t type, uint32_t name)
{
    timeline_t *timeline = decoder->timeline;
    if (!ARRAY_RESERVE(timeline->events, timeline->event_capacity, timeline->event_count + 1)) {
        decoder->failed = true;
        return NULL;
    }
    timeline_event_t *event = &timeline->events[timeline->event_count++];
    *event = (timeline_event_t){decoder->now_ns, decoder->now_ns, .name = (uint16_t)name,
                                .type = (uint8_t)type};
    return event;
}

static timeline_event_t *open_event(decoder_t *decoder, event_type_t type, uint32_t name)
{
    timeline_event_t *event =
        (size_t)decoder->depth < COUNT_OF(decoder->open) ? add_event(decoder, type, name) : NULL;
    if (event)
        decoder->open[decoder->depth++] = decoder->timeline->event_count - 1;
    return event;
}

/* Events must nest, so a step ends where a span begins that outlasts it. */
static void close_step(decoder_t *decoder, int64_t ns)
{
    timeline_event_t *events = decoder->timeline->events;
    int at = decoder->step_depth;
    if (at < 0)
        return;
    events[decoder->open[at]].end_ns =
        at + 1 < decoder->depth ? events[decoder->open[at + 1]].start_ns : ns;
    memmove(decoder->open + at, decoder->open + at + 1,
            (size_t)(--decoder->depth - at) * sizeof *decoder->open);
    decoder->step_depth = -1;
}

static void close_innermost(decoder_t *decoder)
{
    if (decoder->step_depth == decoder->depth - 1)
        close_step(decoder, decoder->now_ns);
    if (decoder->depth)
        decoder->timeline->events[decoder->open[--decoder->depth]].end_ns = decoder->now_ns;
}

static void advance(decoder_t *decoder, int64_t ns)
{
    if (decoder->step_ends_ns <= ns)
        close_step(decoder, MAX(decoder->step_ends_ns, decoder->now_ns));
    decoder->now_ns = MAX(decoder->now_ns, ns);
}

static void begin_step(decoder_t *decoder, int64_t step, int64_t marked_ns)
{
    if (time_after_step(decoder, step - 1, marked_ns) != marked_ns)
        return;
    close_step(decoder, decoder->now_ns);
    timeline_event_t *event = open_event(decoder, EVENT_STEP, 0);
    if (!event)
        return;
    event->step = step;
    decoder->step_depth = decoder->depth - 1;
    decoder->step_ends_ns = time_after_step(decoder, step, INT64_MAX);
}

static void add_arg(decoder_t *decoder, const uint64_t *record)
{
    timeline_t *timeline = decoder->timeline;
    int at = decoder->depth - 1 - (decoder->step_depth == decoder->depth - 1);
    decoder->failed |=
        !ARRAY_RESERVE(timeline->args, timeline->arg_capacity, timeline->arg_count + 1);
    if (at < 0 || decoder->failed)
        return;
    timeline_event_t *event = &timeline->events[decoder->open[at]];
    /* A name that is given again replaces its value. */
    uint32_t name = *record % SPAN_NAMES_MAX, *link = &event->first_arg;
    while (*link && timeline->args[*link - 1].name != name)
        link = &timeline->args[*link - 1].next;
    if (!*link)
        *link = (uint32_t)++timeline->arg_count;
    timeline_arg_t *arg = &timeline->args[*link - 1];
    arg->name = name;
    arg->type = ARG_INT + (type_of(*record) - SPAN_ARG_INT);
    if (arg->type == ARG_TEXT)
        arg->text = (const char *)(record + 2);
    else
        memcpy(&arg->integer, record + 1, sizeof arg->integer);
}

static void close_line(decoder_t *decoder, bool step_is_whole)
{
    if (decoder->step_depth >= 0 && !step_is_whole)
        decoder->timeline->events[decoder->open[decoder->step_depth]].type = EVENT_PART_OF_STEP;
    while (decoder->depth)
        close_innermost(decoder);
}

static void take_record(decoder_t *decoder, const uint64_t *record)
{
    span_record_t type = type_of(*record);
    uint32_t name = *record % SPAN_NAMES_MAX;
    timeline_event_t *event;
    advance(decoder, time_of(decoder, *record));
    if (type < SPAN_END)
        open_event(decoder, (event_type_t)type, name);
    else if (type == SPAN_END)
        close_innermost(decoder);
    else if (type == SPAN_CUT)
        close_line(decoder, false);
    else if (type == SPAN_STEP)
        begin_step(decoder, (int64_t)record[1], time_of(decoder, *record));
    else if (type == SPAN_INSTANT)
        add_event(decoder, EVENT_INSTANT, name);
    else if (type != SPAN_COUNTER)
        add_arg(decoder, record);
    else if ((event = add_event(decoder, EVENT_COUNTER, name)))
        memcpy(&event->value, record + 1, sizeof event->value);
}

/* Keeps what the window has of the events from `first` on. */
static void clip(decoder_t *decoder, size_t first, int64_t origin_ns)
{
    timeline_t *timeline = decoder->timeline;
    size_t kept = first;
    for (size_t i = first; i < timeline->event_count; i++) {
        timeline_event_t event = timeline->events[i];
        bool starts_before = event.start_ns < decoder->from_ns;
        if (event.start_ns >= decoder->to_ns || (starts_before && event.end_ns <= decoder->from_ns))
            continue;
        if (event.type == EVENT_STEP && (starts_before || event.end_ns > decoder->to_ns))
            event.type = EVENT_PART_OF_STEP;
        event.start_ns = MAX(event.start_ns, decoder->from_ns) - origin_ns;
        event.end_ns = MIN(event.end_ns, decoder->to_ns) - origin_ns;
        timeline->events[kept++] = event;
    }
    timeline->event_count = kept;
}

static void read_line(decoder_t *decoder, const chunk_t *const *chunks, size_t count,
                      int64_t origin_ns)
{
    timeline_t *timeline = decoder->timeline;
    timeline_line_t line = {chunks[0]->head.thread_id, .first = timeline->event_count};
    memcpy(line.name, chunks[0]->head.thread_name, sizeof line.name - 1);
    decoder->now_ns = decoder->head->began.ns;
    decoder->step_depth = -1;
    for (size_t i = 0; i < count; i++)
        for (const uint64_t *record = NULL; (record = next_record(chunks[i], record));)
            take_record(decoder, record);
    advance(decoder, decoder->head->ended.ns);
    close_line(decoder, decoder->head->ends_between_steps);
    clip(decoder, line.first, origin_ns);
    line.end = timeline->event_count;
    decoder->failed |=
        !ARRAY_RESERVE(timeline->lines, timeline->line_capacity, timeline->line_count + 1);
    if (!decoder->failed && line.end > line.first)
        timeline->lines[timeline->line_count++] = line;
}

static int compare_chunks(const void *left, const void *right)
{
    const chunk_t *a = *(const chunk_t *const *)left, *b = *(const chunk_t *const *)right;
    return a->head.line != b->head.line ? (a->head.line < b->head.line ? -1 : 1) : a < b ? -1 : 1;
}

static void read_lines(decoder_t *decoder, const chunk_t *chunks, int64_t origin_ns)
{
    size_t count = decoder->head->chunk_count;
    AUTO_FREE const chunk_t **sorted = memory_zeroed(count, sizeof(const chunk_t *));
    decoder->failed |= !sorted;
    if (!sorted)
        return;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &chunks[i];
    qsort(sorted, count, sizeof(const chunk_t *), compare_chunks);
    for (size_t first = 0, end = 0; first < count && !decoder->failed; first = end) {
        while (end < count && sorted[end]->head.line == sorted[first]->head.line)
            end++;
        read_line(decoder, sorted + first, end - first, origin_ns);
    }
}

static bool read_names(timeline_t *timeline, const char *text, uint32_t last_name)
{
    timeline->name_count = (size_t)last_name + 1;
    if (!(timeline->names = memory_zeroed(timeline->name_count, sizeof *timeline->names)))
        return false;
    timeline->names[0] = "";
    for (uint32_t id = 1; id <= last_name; id++, text += strlen(text) + 1)
        timeline->names[id] = text;
    return true;
}

static void choose_times(decoder_t *decoder, trace_window_t window)
{
    const recording_head_t *head = decoder->head;
    /* If the buffer filled before the first step, what it holds is better than nothing. */
    int64_t first_ns = window.first_step < 0
                           ? window.origin_ns
                           : time_after_step(decoder, window.first_step - 1,
                                             head->filled_ticks ? window.origin_ns : INT64_MAX);
    int64_t last_ns = time_after_step(decoder, window.last_step, head->ended.ns + 1);
    decoder->from_ns = MAX(first_ns, window.origin_ns);
    decoder->to_ns = MIN(last_ns, window.end_ns);
}

train_status_t recording_decode(const buffer_t *recording, int rank, trace_window_t window,
                                timeline_t *timeline)
{
    const recording_head_t *head = (const void *)recording->data;
    const chunk_t *chunks = (const void *)(head + 1);
    decoder_t decoder = {head,
                         (double)(head->ended.ns - head->began.ns)
                             / (double)MAX(head->ended.ticks - head->began.ticks, 1),
                         timeline, .step_ends_ns = INT64_MAX};
    *timeline = (timeline_t){rank, head->host, .clock_error_ns = head->clock_error_ns};
    decoder.failed =
        !read_names(timeline, (const char *)(chunks + head->chunk_count), head->last_name);
    find_markers(&decoder, chunks);
    choose_times(&decoder, window);
    read_lines(&decoder, chunks, window.origin_ns);
    free(decoder.markers);

    bool filled_afterwards =
        head->filled_ticks && time_of(&decoder, span_word(head->filled_ticks, 0)) > decoder.to_ns;
    timeline->dropped = filled_afterwards ? 0 : head->dropped;
    timeline->duration_ns = MAX(decoder.to_ns - window.origin_ns, 0);
    timeline->start_unix_ns =
        clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - window.origin_ns);
    return decoder.failed ? FAIL_MEMORY() : TRAIN_OK;
}

void timeline_free(timeline_t *timeline)
{
    free((void *)timeline->names);
    free(timeline->lines);
    free(timeline->events);
    free(timeline->args);
}
