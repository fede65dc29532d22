#include "ui/live_view.h"

#include "store/views/views.h"
#include "terminal/drawing.h"
#include "tools/memory.h"
#include "ui/terminal.h"

#define READ_INTERVAL_S 0.5
#define RECORD_INTERVAL_S 5.0
#define FIRST_PLAIN_LINE_S 10.0
#define PLAIN_LINE_INTERVAL_S 60.0

enum {
    METRICS_SHOWN = 5,
    METRICS_SUMMED_UP = 30,
    TREND_LENGTH = 24,
    BAR_WIDTH = 24,
    NAME_WIDTH = 24
};

static void track_rate(live_view_t *view, const json_t *overview)
{
    int64_t step = json_get_int(overview, "last_step", -1);
    double time_s = json_get_number(overview, "time_total_s", 0);
    if (view->trends && step > view->step && time_s > view->time_s) {
        double rate = (double)(step - view->step) / (time_s - view->time_s);
        view->steps_per_s += (rate - view->steps_per_s) / (view->steps_per_s > 0 ? 4 : 1);
    }
    if (!view->trends || step != view->step) {
        view->step = step;
        view->time_s = time_s;
    }
}

static void track_values(live_view_t *view, const json_t *overview)
{
    if (!view->trends)
        view->trends = or_die(json_object());
    FOR_EACH_MEMBER (json_object_get(overview, "metrics"), name, metric) {
        if (!json_object_get(view->trends, name) && !text_starts_with(name, SYSTEM_PREFIX)
            && json_object_size(view->trends) < METRICS_SHOWN)
            json_object_set_new(view->trends, name, json_pack("{s[]}", "values"));
        json_t *trend = json_object_get(view->trends, name),
               *values = json_object_get(trend, "values");
        if (!trend
            || json_equal(json_object_get(trend, "step"), json_object_get(metric, "last_step")))
            continue;
        json_object_set(trend, "step", json_object_get(metric, "last_step"));
        json_array_append(values, json_object_get(metric, "last"));
        if (json_array_size(values) > TREND_LENGTH)
            json_array_remove(values, 0);
    }
}

static double latest(const json_t *overview, const char *name)
{
    return json_as_number(
        json_object_get(json_object_get(json_object_get(overview, "metrics"), name), "last"));
}

static double share_done(const live_view_t *view)
{
    double total = (double)view->total_steps;
    return total > 0 ? fmin(((double)view->step + 1) / total, 1) : NAN;
}

static void append_progress(buffer_t *out, const live_view_t *view)
{
    int64_t total = view->total_steps;
    buffer_printf(out, "step %" PRId64, view->step);
    if (total > 0)
        buffer_printf(out, " of %" PRId64 " (%d%%)", total, (int)(100 * share_done(view)));
    if (view->steps_per_s >= 1)
        buffer_printf(out, ", %.*f steps/s", view->steps_per_s < 100, view->steps_per_s);
    else if (view->steps_per_s > 0)
        buffer_printf(out, ", %.1f s a step", 1 / view->steps_per_s);
    if (total > view->step && view->steps_per_s > 0)
        buffer_printf(out, ", %s left",
                      duration_brief((double)(total - view->step - 1) / view->steps_per_s).text);
}

static void append_memory(buffer_t *out, const json_t *overview)
{
    static const char *const parts[][2] = {{SYSTEM_PREFIX "process_memory_gb", "a rank"},
                                           {SYSTEM_PREFIX "memory_gb", "a node"},
                                           {SYSTEM_PREFIX "memory_limit_gb", "limit"},
                                           {SYSTEM_PREFIX "gpu_memory_gb", "a GPU"}};
    for (size_t i = 0, shown = 0; i < COUNT_OF(parts); i++)
        if (!isnan(latest(overview, parts[i][0])))
            buffer_printf(out, "%s %s %.2f Gb", shown++ ? "," : "memory:", parts[i][1],
                          latest(overview, parts[i][0]));
}

typedef struct screen {
    buffer_t text, line;
    terminal_room_t room;
    bool colour;
} screen_t;

/* Moves the line to the screen, cut to fit. */
static void end_line(screen_t *screen, const char *style)
{
    const char *line = buffer_text(&screen->line);
    int size = (int)text_fit(line, screen->line.size, screen->room.columns);
    if (size && screen->room.rows) {
        buffer_printf(&screen->text, "%s%.*s%s\n", screen->colour ? style : "", size, line,
                      screen->colour ? "\033[0m" : "");
        screen->room.rows--;
    }
    buffer_clear(&screen->line);
}

static void append_trend(screen_t *screen, const live_view_t *view, const char *name,
                         size_t name_width)
{
    const json_t *history = json_object_get(json_object_get(view->trends, name), "values");
    double values[TREND_LENGTH] = {NAN};
    size_t count = json_array_size(history);
    for (size_t i = 0; i < count; i++)
        values[i] = json_as_number(json_array_get(history, i));
    buffer_t *line = &screen->line;
    buffer_append_printable(line, name, text_fit(name, strlen(name), name_width));
    size_t used = text_width(buffer_text(line), line->size);
    buffer_printf(line, "%*s %10s  ", (int)(name_width - MIN(used, name_width)), "",
                  number_brief(values[count ? count - 1 : 0]).text);
    used = text_width(buffer_text(line), line->size);
    size_t shown = MIN(count, screen->room.columns - MIN(used, screen->room.columns));
    draw_sparkline(line, values + count - shown, shown, terminal_has_utf8());
    end_line(screen, "");
}

static void draw(const live_view_t *view, const json_t *overview)
{
    const char *no_colour = getenv("NO_COLOR");
    screen_t screen = {.room = terminal_room(), .colour = !no_colour || !*no_colour};
    buffer_auto_t progress = {0};
    append_progress(&progress, view);
    if (!isnan(share_done(view)) && screen.room.columns > progress.size + 8) {
        draw_bar(&screen.line, share_done(view),
                 MIN(BAR_WIDTH, screen.room.columns - progress.size - 1), terminal_has_utf8());
        buffer_append_char(&screen.line, ' ');
    }
    buffer_append_text(&screen.line, buffer_text(&progress));
    end_line(&screen, "\033[1;36m");

    size_t name_width = 0;
    FOR_EACH_MEMBER (view->trends, name, unused)
        name_width = MAX(name_width, text_width(name, strlen(name)));
    name_width = MIN(MIN(name_width, NAME_WIDTH), screen.room.columns / 2);
    FOR_EACH_MEMBER (view->trends, name, unused)
        append_trend(&screen, view, name, name_width);
    append_memory(&screen.line, overview);
    end_line(&screen, "\033[2m");
    terminal_set_status(buffer_text(&screen.text));
    buffer_free(&screen.text);
    buffer_free(&screen.line);
}

static void print_plain_line(const live_view_t *view, const json_t *overview)
{
    buffer_auto_t line = {0};
    append_progress(&line, view);
    FOR_EACH_MEMBER (view->trends, name, unused)
        buffer_printf(&line, "; %s %s", name, number_brief(latest(overview, name)).text);
    terminal_say("%s", buffer_text(&line));
}

void live_view_update(live_view_t *view, const char *trial_dir)
{
    double now = clock_now();
    if (view->next_read == 0) {
        view->next_read = now + READ_INTERVAL_S;
        view->next_plain_line = now + FIRST_PLAIN_LINE_S;
    }
    if (now < view->next_read)
        return;
    bool interactive = terminal_is_interactive();
    json_auto_t *overview = overview_load(trial_dir);
    trial_record_t record = {0};
    /* Unwatched, it only needs enough readings for a rate. A huge overview is read seldom too. */
    view->next_read =
        now + MAX(interactive ? READ_INTERVAL_S : FIRST_PLAIN_LINE_S / 2, 50 * (clock_now() - now));
    if (json_get_int(overview, "last_step", -1) >= 0) {
        if (now >= view->next_record_read && record_load(trial_dir, &record) == TRAIN_OK) {
            view->total_steps = record.total_steps;
            record_clear(&record);
            view->next_record_read = now + (view->steps_per_s > 0 ? RECORD_INTERVAL_S : 0);
        }
        int64_t earlier_step = view->step;
        track_rate(view, overview);
        track_values(view, overview);
        if (interactive) {
            draw(view, overview);
        } else if (now >= view->next_plain_line && view->step != earlier_step) {
            print_plain_line(view, overview);
            view->next_plain_line = now + PLAIN_LINE_INTERVAL_S;
        }
    }
}

void live_view_end(live_view_t *view)
{
    terminal_set_status("");
    json_decref(view->trends);
}

void summary_print(const char *trial_dir, const trial_record_t *record)
{
    json_auto_t *overview = overview_load(trial_dir);
    buffer_auto_t table = {0};
    overview_append_table(&table, overview, record, METRICS_SUMMED_UP, false);
    int64_t steps = json_get_int(overview, "steps", 0);
    if (!table.size)
        return;
    terminal_say("%" PRId64 " step%s in %s\n%s", steps, steps == 1 ? "" : "s",
                 duration_brief(json_get_number(overview, "time_total_s", 0)).text,
                 buffer_text(&table));
    if (record->goodput)
        terminal_say("%s", goodput_describe(record).text);
}
