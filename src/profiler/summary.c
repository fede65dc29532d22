#include "profiler/summary.h"

#include "terminal/text_table.h"

/* No span of a program's can have this key, as theirs are made printable. */
#define STEP_KEY "\t"

enum {
    MOST_ROWS = 25
};

typedef struct total {
    int64_t ns, calls;
    int64_t covered_until; /* so that a span inside one of its own name counts once */
    event_type_t type;
} total_t;

static void note_step(trace_summary_t *summary, int64_t step)
{
    bool is_first = !summary->whole_steps++;
    summary->first_step = is_first ? step : MIN(summary->first_step, step);
    summary->last_step = is_first ? step : MAX(summary->last_step, step);
}

static void add_line(trace_summary_t *summary, const timeline_t *timeline,
                     const timeline_line_t *line, total_t *totals)
{
    for (size_t i = line->first; i < line->end; i++)
        totals[timeline->events[i].name].covered_until = 0;
    for (size_t i = line->first; i < line->end; i++) {
        const timeline_event_t *event = &timeline->events[i];
        total_t *total = &totals[event->name];
        if (event->type > EVENT_STEP)
            continue;
        if (event->type == EVENT_STEP)
            note_step(summary, event->step);
        total->type = event->type;
        total->calls++;
        total->ns += event->start_ns >= total->covered_until ? event->end_ns - event->start_ns : 0;
        total->covered_until = MAX(total->covered_until, event->end_ns);
    }
}

static bool add_total(trace_summary_t *summary, const char *name, const total_t *total, int rank)
{
    static const char *const kinds[] = {"work", "input", "communication", "step"};
    char key[1024] = STEP_KEY;
    if (total->type != EVENT_STEP)
        text_printable(key, sizeof key, name, strlen(name));
    const json_t *before = json_object_get(summary->spans, key);
    double seconds = (double)total->ns / 1e9, slowest_s = json_get_number(before, "slowest_s", -1);
    return !json_object_set_new(
        summary->spans, key,
        json_pack(
            "{ss ss sI sI sf sI sf}", "name", total->type == EVENT_STEP ? "step" : key, "kind",
            kinds[total->type], "ranks", (json_int_t)json_get_int(before, "ranks", 0) + 1, "calls",
            (json_int_t)json_get_int(before, "calls", 0) + total->calls, "total_s",
            json_get_number(before, "total_s", 0) + seconds, "slowest_rank",
            (json_int_t)(seconds > slowest_s ? rank : json_get_int(before, "slowest_rank", 0)),
            "slowest_s", MAX(seconds, slowest_s)));
}

train_status_t summary_add(trace_summary_t *summary, const timeline_t *timeline)
{
    AUTO_FREE total_t *totals = memory_zeroed(timeline->name_count, sizeof *totals);
    bool added = totals && (summary->spans || (summary->spans = json_object()));
    for (size_t i = 0; added && i < timeline->line_count; i++)
        add_line(summary, timeline, &timeline->lines[i], totals);
    for (size_t id = 0; added && id < timeline->name_count; id++)
        added = !totals[id].calls
                || add_total(summary, timeline->names[id], &totals[id], timeline->rank);
    summary->ranks++;
    summary->dropped += timeline->dropped;
    summary->events += timeline->event_count;
    return added ? TRAIN_OK : FAIL_MEMORY();
}

static int compare_spans(const void *left, const void *right)
{
    double a = json_get_number(*(json_t *const *)left, "total_s", 0),
           b = json_get_number(*(json_t *const *)right, "total_s", 0);
    return (a < b) - (a > b);
}

static json_t *sorted_spans(const trace_summary_t *summary)
{
    size_t count = 0;
    AUTO_FREE json_t **all = memory_zeroed(json_object_size(summary->spans), sizeof(json_t *));
    if (!all)
        return NULL;
    json_t *sorted = json_array();
    bool failed = !sorted;
    FOR_EACH_MEMBER (failed ? NULL : summary->spans, key, span) {
        all[count++] = span;
        failed |= json_object_set_new(
            span, "mean_s", json_real(json_get_number(span, "total_s", 0) / summary->ranks));
    }
    ARRAY_SORT(all, count, compare_spans);
    for (size_t i = 0; i < count; i++)
        failed |= json_array_append(sorted, all[i]);
    if (failed)
        json_decref(sorted);
    return failed ? NULL : sorted;
}

json_t *summary_to_json(const trace_summary_t *summary)
{
    bool has_steps = summary->whole_steps;
    return json_pack("{si sI sI so so so}", "ranks", summary->ranks, "events",
                     (json_int_t)summary->events, "dropped", (json_int_t)summary->dropped,
                     "first_step", has_steps ? json_integer(summary->first_step) : json_null(),
                     "last_step", has_steps ? json_integer(summary->last_step) : json_null(),
                     "spans", sorted_spans(summary));
}

static void describe_spans(const json_t *summary, buffer_t *out)
{
    const json_t *spans = json_object_get(summary, "spans");
    text_table_auto_t table =
        text_table_start("llr", "span|kind|calls a rank|ms a call|ms a rank|slowest rank|its ms|");
    text_table_end_row(&table);
    for (size_t i = 0; i < MIN(json_array_size(spans), MOST_ROWS); i++) {
        const json_t *span = json_array_get(spans, i);
        text_table_add(&table, "%s", json_get_text(span, "name", ""));
        text_table_add(&table, "%s", json_get_text(span, "kind", ""));
        text_table_add(
            &table, "%s",
            number_brief(json_get_number(span, "calls", 0) / json_get_number(summary, "ranks", 1))
                .text);
        text_table_add(&table, "%s",
                       number_brief(1e3 * json_get_number(span, "total_s", 0)
                                    / json_get_number(span, "calls", 1))
                           .text);
        text_table_add(&table, "%s", number_brief(1e3 * json_get_number(span, "mean_s", 0)).text);
        text_table_add(&table, "%" PRId64, json_get_int(span, "slowest_rank", 0));
        text_table_add(&table, "%s",
                       number_brief(1e3 * json_get_number(span, "slowest_s", 0)).text);
        text_table_end_row(&table);
    }
    if (json_array_size(spans))
        text_table_render(&table, "  ", out);
    if (json_array_size(spans) > MOST_ROWS)
        buffer_printf(out, "  and %zu more in summary.json\n", json_array_size(spans) - MOST_ROWS);
}

void summary_describe(const json_t *summary, buffer_t *out)
{
    int64_t ranks = json_get_int(summary, "ranks", 0),
            dropped = json_get_int(summary, "dropped", 0);
    double error_s = json_get_number(summary, "clock_error_s", -1);
    buffer_printf(out, "traced %" PRId64 " rank%s", ranks, ranks == 1 ? "" : "s");
    if (json_get_int(summary, "first_step", -1) >= 0)
        buffer_printf(out, ", steps %" PRId64 " to %" PRId64,
                      json_get_int(summary, "first_step", 0),
                      json_get_int(summary, "last_step", 0));
    if (error_s > 0)
        buffer_printf(out, "; their clocks agree within %s us", number_brief(error_s * 1e6).text);
    buffer_append_text(out, error_s < 0 ? "; some clocks could not be aligned\n" : "\n");
    describe_spans(summary, out);
    if (dropped)
        buffer_printf(out, "%" PRId64 " events did not fit the buffers, and were dropped\n",
                      dropped);
    FOR_EACH_ITEM (json_object_get(summary, "notes"), index, note)
        buffer_printf(out, "%s\n", json_is_string(note) ? json_string_value(note) : "");
    buffer_printf(out, "the trace is in %s\n", json_get_text(summary, "directory", ""));
}
