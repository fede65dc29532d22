#include "sweep/sweep.h"
#include "terminal/text_table.h"
#include "tools/memory.h"
#include "ui/terminal.h"

enum {
    ROWS_AT_END = 20
};

static void append_counts(buffer_t *out, const sweep_t *sweep)
{
    static const trial_status_t statuses[] = {TRIAL_RUNNING,   TRIAL_FINISHED, TRIAL_STOPPED,
                                              TRIAL_PREEMPTED, TRIAL_FAILED,   TRIAL_UNKNOWN};
    buffer_printf(out, "%" PRId64 " trial%s:", sweep->count, sweep->count == 1 ? "" : "s");
    for (size_t i = 0, shown = 0; i < COUNT_OF(statuses); i++) {
        int count = 0;
        for (int64_t index = 0; index < sweep->count; index++)
            count += sweep->trials[index].status == statuses[i]
                     && (statuses[i] || !sweep_trial_is_done(sweep, index));
        if (count)
            buffer_printf(out, "%s %d %s", shown++ ? "," : "", count,
                          statuses[i] ? trial_status_name(statuses[i]) : "waiting");
    }
    buffer_append_char(out, '\n');
}

/* With an index below 0, the headings. */
static void add_row(text_table_t *table, const sweep_t *sweep, int64_t index)
{
    const sweep_trial_t *trial = index < 0 ? NULL : &sweep->trials[index];
    const char *metric = sweep->file.metric;
    const space_t *space = &sweep->file.space;
    text_table_add(table, "%s", trial ? path_format("%" PRId64, index).text : "trial");
    text_table_add(table, "%s", trial ? trial_status_name(trial->status) : "status");
    text_table_add(table, "%s",
                   trial ? path_format("%" PRId64, trial->standing.steps).text : "steps");
    if (metric)
        text_table_add(table, "%s",
                       !trial                         ? metric
                       : isnan(trial->standing.score) ? "-"
                                                      : number_brief(trial->standing.score).text);
    for (size_t i = 0; i < space->count; i++) {
        json_auto_t *value =
            trial ? space_fill_domain(space, i, sweep_trial_values(sweep, index)) : NULL;
        if (!space->all[i].parent)
            text_table_add(table, "%s", trial ? json_brief(value).text : space->all[i].name);
    }
    FOR_EACH_MEMBER (json_array_get(sweep->file.repeats, (size_t)(MAX(index, 0) % sweep->repeats)),
                     name, value)
        text_table_add(table, "%s", trial ? json_brief(value).text : name);
    text_table_end_row(table);
}

static void append_table(buffer_t *out, const sweep_t *sweep, size_t most_rows)
{
    size_t count;
    AUTO_FREE standing_t *ranked = sweep_rank(sweep, &count);
    text_table_auto_t table = {.alignment = "rlr"};
    append_counts(out, sweep);
    add_row(&table, sweep, -1);
    for (size_t i = 0, rows = 0; i < 2 * count && rows < most_rows; i++) {
        size_t index = ranked[i < count ? i : i - count].index;
        if ((sweep->trials[index].status == TRIAL_RUNNING) == (i < count)) {
            add_row(&table, sweep, (int64_t)index);
            rows++;
        }
    }
    text_table_render(&table, "  ", out);
}

int64_t sweep_best_trial(const sweep_t *sweep)
{
    size_t count;
    AUTO_FREE standing_t *ranked = sweep_rank(sweep, &count);
    const standing_t *winner = standings_find_winner(ranked, count);
    return winner ? (int64_t)winner->index : -1;
}

void sweep_view_draw(const sweep_t *sweep)
{
    terminal_room_t room = terminal_room();
    buffer_auto_t table = {0}, fitted = {0};
    append_table(&table, sweep, room.rows);
    for (const char *line = buffer_text(&table); *line && room.rows; room.rows--) {
        size_t size = strcspn(line, "\n");
        buffer_printf(&fitted, "%.*s\n", (int)text_fit(line, size, room.columns), line);
        line += size + 1;
    }
    terminal_set_status(buffer_text(&fitted));
}

void sweep_view_trial_ended(const sweep_t *sweep, int64_t index)
{
    const sweep_trial_t *trial = &sweep->trials[index];
    path_t score = path_format(", with %s %s", sweep->file.metric ? sweep->file.metric : "",
                               number_brief(trial->standing.score).text);
    terminal_say("trial %" PRId64 " %s after %" PRId64 " steps%s", index,
                 trial_status_name(trial->status), trial->standing.steps,
                 isnan(trial->standing.score) ? "" : score.text);
}

void sweep_view_table(const sweep_t *sweep)
{
    buffer_auto_t text = {0};
    append_table(&text, sweep, ROWS_AT_END);
    terminal_say("%s", buffer_text(&text));
}
