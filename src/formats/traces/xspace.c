/* TensorFlow's XSpace. Its readers give meaning to some names, which users' names must avoid. */
#include "formats/protobuf.h"
#include "formats/traces/timeline.h"

#include <strings.h>

/* Field numbers. */
enum {
    SPACE_PLANES = 1,
    SPACE_WARNINGS = 3,
    SPACE_HOSTNAMES = 4,
    PLANE_ID = 1,
    PLANE_NAME = 2,
    PLANE_LINES = 3,
    PLANE_EVENT_METADATA = 4,
    PLANE_STAT_METADATA = 5,
    PLANE_STATS = 6,
    LINE_ID = 1,
    LINE_NAME = 2,
    LINE_TIMESTAMP_NS = 3,
    LINE_EVENTS = 4,
    EVENT_METADATA_ID = 1,
    EVENT_OFFSET_PS = 2,
    EVENT_DURATION_PS = 3,
    EVENT_STATS = 4,
    STAT_METADATA_ID = 1,
    STAT_DOUBLE = 2,
    STAT_UINT64 = 3,
    STAT_INT64 = 4,
    STAT_TEXT = 5,
    MAP_KEY = 1,
    MAP_VALUE = 2,
    METADATA_ID = 1,
    METADATA_NAME = 2,
    METADATA_DISPLAY_NAME = 4,
};

/* The ids of our own stats. An argument's is OWN_STATS plus its name. */
enum {
    STAT_ROOT = 1,
    STAT_STEP,
    STAT_VALUE,
    STAT_RANK,
    STAT_DROPPED,
    STAT_CLOCK_ERROR,
    STAT_START_TIME,
    STAT_STOP_TIME,
    OWN_STATS
};

static const char *const own_stats[OWN_STATS] = {NULL,
                                                 "_r",
                                                 "step_num",
                                                 "counter_value",
                                                 "rank",
                                                 "dropped_events",
                                                 "clock_error_ns",
                                                 "profile_start_time",
                                                 "profile_stop_time"};

/* Bits for each name: 1 << an event_type_t, and this. */
enum {
    USED_AS_ARG = 1 << EVENT_TYPE_COUNT
};

/* A string that is not UTF-8 would make the whole message unreadable. */
static void put_text(buffer_t *out, unsigned field, const char *prefix, const char *text)
{
    size_t begun = proto_begin(out, field);
    buffer_append_text(out, prefix);
    buffer_append_printable(out, text, strlen(text));
    proto_end(out, begun);
}

static void put_int_stat(buffer_t *out, unsigned field, int id, unsigned type, int64_t value)
{
    size_t stat = proto_begin(out, field);
    proto_int(out, STAT_METADATA_ID, id);
    proto_int(out, type, value);
    proto_end(out, stat);
}

static void put_arg(buffer_t *out, int64_t id, const timeline_arg_t *arg)
{
    size_t stat = proto_begin(out, EVENT_STATS);
    proto_int(out, STAT_METADATA_ID, id);
    if (arg->type == ARG_INT)
        proto_int(out, STAT_INT64, arg->integer);
    else if (arg->type == ARG_DOUBLE)
        proto_double(out, STAT_DOUBLE, arg->number);
    else
        put_text(out, STAT_TEXT, "", arg->text);
    proto_end(out, stat);
}

static int64_t metadata_id(size_t name, unsigned type)
{
    return 1 + (int64_t)name * EVENT_TYPE_COUNT + type;
}

static void put_event(buffer_t *out, const timeline_t *timeline, const timeline_event_t *event)
{
    size_t begun = proto_begin(out, LINE_EVENTS);
    proto_int(out, EVENT_METADATA_ID, metadata_id(event->name, event->type));
    proto_int(out, EVENT_OFFSET_PS, event->start_ns * 1000);
    proto_int(out, EVENT_DURATION_PS, (event->end_ns - event->start_ns) * 1000);
    if (event->type == EVENT_STEP)
        put_int_stat(out, EVENT_STATS, STAT_ROOT, STAT_INT64, 1);
    if (event_is_step(event))
        put_int_stat(out, EVENT_STATS, STAT_STEP, STAT_INT64, event->step);
    if (event->type == EVENT_COUNTER)
        put_arg(out, STAT_VALUE, &(timeline_arg_t){ARG_DOUBLE, .number = event->value});
    for (const timeline_arg_t *arg = timeline_arg(timeline, event->first_arg); arg;
         arg = timeline_arg(timeline, arg->next))
        put_arg(out, OWN_STATS + arg->name, arg);
    proto_end(out, begun);
}

static void put_metadata(buffer_t *out, unsigned map, int64_t id, const char *prefix,
                         const char *name)
{
    size_t entry = proto_begin(out, map);
    proto_int(out, MAP_KEY, id);
    size_t value = proto_begin(out, MAP_VALUE);
    proto_int(out, METADATA_ID, id);
    put_text(out, METADATA_NAME, prefix, name);
    if (*prefix && map == PLANE_EVENT_METADATA)
        put_text(out, METADATA_DISPLAY_NAME, "", name);
    proto_end(out, value);
    proto_end(out, entry);
}

static void put_event_name(buffer_t *out, size_t id, const char *name, unsigned type)
{
    static const char *const taken[] = {"train", "test", "TraceContext", "IteratorGetNext"};
    const char *prefix = type == EVENT_INPUT ? "IteratorGetNext/" : "";
    for (size_t i = 0; i < COUNT_OF(taken) && !*prefix; i++)
        prefix = strncasecmp(name, taken[i], strlen(taken[i])) ? "" : "span/";
    if (type == EVENT_STEP || type == EVENT_PART_OF_STEP) {
        prefix = "";
        name = type == EVENT_STEP ? "train" : "unfinished step";
    }
    put_metadata(out, PLANE_EVENT_METADATA, metadata_id(id, type), prefix, name);
}

static bool is_taken_stat(const char *name)
{
    bool taken = *name == '_' || text_starts_with(name, "arg.") || text_equals(name, "group_id")
                 || text_equals(name, "step_name") || text_equals(name, "flow");
    for (int id = 1; id < OWN_STATS; id++)
        taken |= text_equals(name, own_stats[id]);
    return taken;
}

static void put_names(buffer_t *out, const timeline_t *timeline)
{
    AUTO_FREE uint8_t *uses = memory_zeroed(timeline->name_count, 1);
    out->failed |= !uses;
    if (!uses)
        return;
    for (size_t i = 0; i < timeline->event_count; i++)
        uses[timeline->events[i].name] |= (uint8_t)(1U << timeline->events[i].type);
    for (size_t i = 0; i < timeline->arg_count; i++)
        uses[timeline->args[i].name] |= USED_AS_ARG;
    for (size_t id = 0; id < timeline->name_count; id++) {
        const char *name = timeline->names[id];
        for (unsigned type = 0; type < EVENT_TYPE_COUNT; type++)
            if (uses[id] >> type & 1)
                put_event_name(out, id, name, type);
        if (uses[id] & USED_AS_ARG)
            put_metadata(out, PLANE_STAT_METADATA, OWN_STATS + (int64_t)id,
                         is_taken_stat(name) ? "arg." : "", name);
    }
    for (int id = 1; id < STAT_START_TIME; id++)
        put_metadata(out, PLANE_STAT_METADATA, id, "", own_stats[id]);
}

static void put_host_plane(buffer_t *out, const timeline_t *timeline)
{
    size_t plane = proto_begin(out, SPACE_PLANES);
    proto_int(out, PLANE_ID, 1);
    proto_text(out, PLANE_NAME, "/host:CPU"); /* under any other, readers find nothing */
    for (size_t i = 0; i < timeline->line_count; i++) {
        const timeline_line_t *line = &timeline->lines[i];
        size_t begun = proto_begin(out, PLANE_LINES);
        proto_int(out, LINE_ID, line->thread_id);
        put_text(out, LINE_NAME, "", line->name);
        proto_int(out, LINE_TIMESTAMP_NS, 0);
        for (size_t event = line->first; event < line->end; event++)
            put_event(out, timeline, &timeline->events[event]);
        proto_end(out, begun);
    }
    put_names(out, timeline);
    put_int_stat(out, PLANE_STATS, STAT_RANK, STAT_INT64, timeline->rank);
    put_int_stat(out, PLANE_STATS, STAT_DROPPED, STAT_INT64, (int64_t)timeline->dropped);
    if (timeline->clock_error_ns >= 0)
        put_int_stat(out, PLANE_STATS, STAT_CLOCK_ERROR, STAT_INT64, timeline->clock_error_ns);
    proto_end(out, plane);
}

static void put_environment_plane(buffer_t *out, const timeline_t *timeline)
{
    size_t plane = proto_begin(out, SPACE_PLANES);
    proto_int(out, PLANE_ID, 2);
    proto_text(out, PLANE_NAME, "Task Environment");
    for (int id = STAT_START_TIME; id <= STAT_STOP_TIME; id++) {
        put_metadata(out, PLANE_STAT_METADATA, id, "", own_stats[id]);
        put_int_stat(out, PLANE_STATS, id, STAT_UINT64,
                     timeline->start_unix_ns + (id == STAT_STOP_TIME ? timeline->duration_ns : 0));
    }
    proto_end(out, plane);
}

void xspace_encode(buffer_t *out, const timeline_t *timeline)
{
    put_host_plane(out, timeline);
    put_environment_plane(out, timeline);
    if (timeline->dropped) {
        char warning[80];
        snprintf(warning, sizeof warning, "%" PRIu64 " events did not fit, and were dropped",
                 timeline->dropped);
        proto_text(out, SPACE_WARNINGS, warning);
    }
    put_text(out, SPACE_HOSTNAMES, "", timeline->host);
}
