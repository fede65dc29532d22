/* Chrome's Trace Event JSON, with a process for each rank. Its times are microseconds. */
#include "formats/traces/timeline.h"

#define HEAD "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"

static void put_string(buffer_t *out, const char *text)
{
    buffer_append_json_string(out, text, strlen(text));
}

static void put_number(buffer_t *out, const char *key, char *(*format)(char *, int64_t),
                       int64_t value)
{
    char digits[NUMBER_ROOM];
    buffer_append_text(out, key);
    buffer_append(out, digits, (size_t)(format(digits, value) - digits));
}

static buffer_t *begin_record(chrome_trace_t *trace, int rank, uint32_t thread_id)
{
    buffer_append_text(&trace->text, trace->has_events ? ",\n" : HEAD);
    trace->has_events = true;
    put_number(&trace->text, "{\"pid\":", number_format_int, rank);
    put_number(&trace->text, ",\"tid\":", number_format_int, thread_id);
    return &trace->text;
}

static void put_metadata(chrome_trace_t *trace, int rank, uint32_t thread_id, const char *name,
                         const char *key, const char *text)
{
    buffer_t *out = begin_record(trace, rank, thread_id);
    buffer_printf(out, ",\"ph\":\"M\",\"name\":\"%s\",\"args\":{\"%s\":", name, key);
    if (text)
        put_string(out, text);
    else
        buffer_printf(out, "%d", rank);
    buffer_append_text(out, "}}");
}

void chrome_trace_begin_rank(chrome_trace_t *trace, const timeline_t *timeline)
{
    char text[160];
    snprintf(text, sizeof text, "rank %d on %s", timeline->rank, timeline->host);
    put_metadata(trace, timeline->rank, 0, "process_name", "name", text);
    put_metadata(trace, timeline->rank, 0, "process_sort_index", "sort_index", NULL);
    int length = timeline->clock_error_ns < 0
                     ? snprintf(text, sizeof text, "clock not aligned")
                     : snprintf(text, sizeof text, "clock within %" PRId64 " us of rank 0's",
                                (timeline->clock_error_ns + 999) / 1000);
    if (timeline->dropped)
        snprintf(text + length, sizeof text - (size_t)length, ", %" PRIu64 " events dropped",
                 timeline->dropped);
    put_metadata(trace, timeline->rank, 0, "process_labels", "labels", text);
    for (size_t i = 0; i < timeline->line_count; i++)
        put_metadata(trace, timeline->rank, timeline->lines[i].thread_id, "thread_name", "name",
                     timeline->lines[i].name);
    trace->dropped += timeline->dropped;
    trace->has_unaligned_rank |= timeline->clock_error_ns < 0;
    trace->clock_error_ns =
        MAX(trace->clock_error_ns, trace->largest_error_ns + timeline->clock_error_ns);
    trace->largest_error_ns = MAX(trace->largest_error_ns, timeline->clock_error_ns);
}

static void put_args(buffer_t *out, const timeline_t *timeline, uint32_t first)
{
    const char *before = ",\"args\":{";
    for (const timeline_arg_t *arg = timeline_arg(timeline, first); arg;
         arg = timeline_arg(timeline, arg->next), before = ",") {
        buffer_append_text(out, before);
        put_string(out, timeline->names[arg->name]);
        buffer_append_char(out, ':');
        if (arg->type == ARG_INT)
            put_number(out, "", number_format_int, arg->integer);
        else if (arg->type == ARG_DOUBLE)
            buffer_append_json_number(out, arg->number);
        else
            put_string(out, arg->text);
    }
    buffer_append_text(out, first ? "}" : "");
}

void chrome_trace_add_event(chrome_trace_t *trace, const timeline_t *timeline,
                            const timeline_line_t *line, const timeline_event_t *event)
{
    static const char *const kinds[EVENT_TYPE_COUNT] = {
        [EVENT_WORK] = ",\"ph\":\"X\",\"cat\":\"work\",\"name\":",
        [EVENT_INPUT] = ",\"ph\":\"X\",\"cat\":\"input\",\"name\":",
        [EVENT_COMMUNICATION] = ",\"ph\":\"X\",\"cat\":\"communication\",\"name\":",
        [EVENT_STEP] = ",\"ph\":\"X\",\"cat\":\"step\",\"name\":\"step\"",
        [EVENT_PART_OF_STEP] = ",\"ph\":\"X\",\"cat\":\"step\",\"name\":\"unfinished step\"",
        [EVENT_INSTANT] = ",\"ph\":\"i\",\"s\":\"t\",\"cat\":\"instant\",\"name\":",
        [EVENT_COUNTER] = ",\"ph\":\"C\",\"cat\":\"counter\",\"name\":",
    };
    if (event->type == EVENT_COUNTER && !isfinite(event->value))
        return; /* a viewer takes only numbers there */
    buffer_t *out = begin_record(trace, timeline->rank, line->thread_id);
    buffer_append_text(out, kinds[event->type]);
    if (!event_is_step(event))
        put_string(out, timeline->names[event->name]);
    put_number(out, ",\"ts\":", number_format_thousandths, event->start_ns);
    if (event->type < EVENT_INSTANT)
        put_number(out, ",\"dur\":", number_format_thousandths, event->end_ns - event->start_ns);
    if (event_is_step(event)) {
        put_number(out, ",\"args\":{\"step\":", number_format_int, event->step);
        buffer_append_char(out, '}');
    } else if (event->type == EVENT_COUNTER) {
        buffer_append_text(out, ",\"args\":{\"value\":");
        buffer_append_number(out, event->value);
        buffer_append_char(out, '}');
    }
    put_args(out, timeline, event->first_arg);
    buffer_append_char(out, '}');
}

void chrome_trace_end(chrome_trace_t *trace)
{
    buffer_t *out = &trace->text;
    buffer_append_text(out, trace->has_events ? "\n" : HEAD);
    put_number(out, "],\"otherData\":{\"dropped_events\":", number_format_int,
               (int64_t)trace->dropped);
    if (trace->has_unaligned_rank)
        buffer_append_text(out, ",\"clock_error_us\":null");
    else
        put_number(out, ",\"clock_error_us\":", number_format_thousandths, trace->clock_error_ns);
    buffer_append_text(out, "}}\n");
}
