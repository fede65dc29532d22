#include "sweep/sweep.h"
#include "terminal/text_table.h"
#include "tools/memory.h"
#include "ui/terminal.h"

enum {
    ROWS_AT_END = 20
};

typedef struct standing {
    int64_t index;
    int group;    /* running, then done, then the rest */
    double merit; /* higher is better */
} standing_t;

static int compare_standings(const void *left, const void *right)
{
    const standing_t *a = left, *b = right;
    if (a->group != b->group)
        return a->group - b->group;
    return a->merit != b->merit ? (a->merit > b->merit ? -1 : 1) : (a->index < b->index ? -1 : 1);
}

/* The trials that have started, best first. The caller frees it. */
static standing_t *rank_trials(const sweep_t *sweep, size_t *count)
{
    standing_t *standings = or_die(memory_zeroed((size_t)sweep->count, sizeof *standings));
    double sign = text_equals(sweep->file.mode, "max") ? 1 : -1;
    *count = 0;
    for (int64_t index = 0; index < sweep->count; index++) {
        const sweep_trial_t *trial = &sweep->trials[index];
        if (trial->status)
            standings[(*count)++] =
                (standing_t){index,
                             trial->status == TRIAL_RUNNING           ? 0
                             : trial_status_is_success(trial->status) ? 1
                                                                      : 2,
                             isnan(trial->score) ? -INFINITY : sign * trial->score};
    }
    qsort(standings, *count, sizeof *standings, compare_standings);
    return standings;
}

static void append_counts(buffer_t *out, const sweep_t *sweep)
{
    static const trial_status_t statuses[] = {TRIAL_RUNNING,   TRIAL_FINISHED, TRIAL_STOPPED,
                                              TRIAL_PREEMPTED, TRIAL_FAILED,   TRIAL_UNKNOWN};
    buffer_printf(out, "%" PRId64 " trial%s:", sweep->count, sweep->count == 1 ? "" : "s");
    for (size_t i = 0, shown = 0; i < COUNT_OF(statuses); i++) {
        int count = 0;
        for (int64_t index = 0; index < sweep->count; index++)
            count += sweep->trials[index].status == statuses[i];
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
    json_auto_t *values = trial ? sweep_trial_values(sweep, index) : NULL;
    text_table_add(table, "%s", trial ? path_format("%" PRId64, index).text : "trial");
    text_table_add(table, "%s", trial ? trial_status_name(trial->status) : "status");
    text_table_add(table, "%s", trial ? path_format("%" PRId64, trial->steps).text : "steps");
    if (metric)
        text_table_add(table, "%s",
                       !trial                ? metric
                       : isnan(trial->score) ? "-"
                                             : number_brief(trial->score).text);
    for (size_t i = 0; i < sweep->file.space.count; i++)
        text_table_add(table, "%s",
                       trial ? json_brief(json_array_get(values, i)).text
                             : sweep->file.space.all[i].name);
    text_table_end_row(table);
}

static void append_table(buffer_t *out, const sweep_t *sweep, size_t most_rows)
{
    size_t count;
    AUTO_FREE standing_t *standings = rank_trials(sweep, &count);
    text_table_auto_t table = {.alignment = "rlr"};
    append_counts(out, sweep);
    add_row(&table, sweep, -1);
    for (size_t i = 0; i < MIN(count, most_rows); i++)
        add_row(&table, sweep, standings[i].index);
    text_table_render(&table, "  ", out);
}

int64_t sweep_best_trial(const sweep_t *sweep)
{
    size_t count;
    AUTO_FREE standing_t *standings = rank_trials(sweep, &count);
    return count && standings[0].group == 1 && !isnan(sweep->trials[standings[0].index].score)
               ? standings[0].index
               : -1;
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
                               number_brief(trial->score).text);
    terminal_say("trial %" PRId64 " %s after %" PRId64 " steps%s", index,
                 trial_status_name(trial->status), trial->steps,
                 isnan(trial->score) ? "" : score.text);
}

void sweep_view_table(const sweep_t *sweep)
{
    buffer_auto_t text = {0};
    append_table(&text, sweep, ROWS_AT_END);
    terminal_say("%s", buffer_text(&text));
}
