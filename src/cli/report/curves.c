/* A trial's curves and results. All come from result.json, since the overview may be behind it. */
#include "cli/report/odd_ranks.h"
#include "cli/report/report.h"
#include "store/checkpoint/given_scores.h"
#include "store/file_names.h"
#include "store/views/views.h"
#include "tools/memory.h"

/* A stretch takes about 50 bytes, so these keep a page to some tens of megabytes. */
enum {
    STRETCHES_IN_ALL = 300000,
    ENOUGH_STRETCHES = 80, /* a curve may have these, within the larger sum below */
    MOST_STRETCHES_IN_ALL = 960000,
    GOAL_STRETCHES_IN_ALL = 30000,
    MOST_STRETCHES = 1000,
    FEWEST_STRETCHES = 16
};

/* The first and the last point stay out of the thinning. */
typedef struct curve {
    uint64_t points;
    size_t room; /* for stretches; 0 if the metric is not wanted */
    stretch_t first, last;
    series_t between;
    point_t lowest, highest;
    odd_ranks_t odd;
} curve_t;

/* By the id of the name. */
typedef struct curves {
    curve_t *all;
    size_t count, capacity;
} curves_t;

static size_t share_of(size_t stretches, size_t curves)
{
    return MIN(MAX(stretches / MAX(curves, 1), FEWEST_STRETCHES), MOST_STRETCHES) / 2 * 2;
}

void report_plan_curves(report_t *report)
{
    size_t curves = 0;
    for (size_t i = 0; i < report->catalog->count; i++)
        curves += report->only_metrics ? json_array_size(report->only_metrics)
                                       : json_object_size(json_object_get(
                                           report->catalog->entries[i].overview, "metrics"));
    report->stretches = MAX(share_of(STRETCHES_IN_ALL, curves),
                            MIN(share_of(MOST_STRETCHES_IN_ALL, curves), ENOUGH_STRETCHES));
    report->goal_stretches =
        MAX(share_of(GOAL_STRETCHES_IN_ALL, report->catalog->count), report->stretches);
}

static void curve_add(curve_t *curve, const stretch_t *point)
{
    if (!curve->points)
        *curve = (curve_t){
            0, curve->room, *point, *point, curve->between, point->lowest, point->highest, {0}};
    odd_ranks_add(&curve->odd, point);
    if (curve->points++ >= 2)
        series_add_stretch(&curve->between, &curve->last);
    curve->last = *point;
    if (curve->lowest.step < 0 || point->mean < curve->lowest.value)
        curve->lowest = point->lowest;
    if (curve->highest.step < 0 || point->mean > curve->highest.value)
        curve->highest = point->highest;
}

static void append_numbers(buffer_t *out, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? "," : out->size > 1 ? ",[" : "[");
        buffer_append_json_number(out, numbers[i]);
    }
    buffer_append_char(out, ']');
}

/* The page shows five digits. More are kept only where it could show more, or where the stretch
 * is so flat that a chart of it would need them. */
static double shortened(const stretch_t *stretch, double value)
{
    double size = fabs(value), spread = stretch->highest.value - stretch->lowest.value;
    if (!(size > 1e-15 && size < 1e5 && spread > size / 1000))
        return value;
    double scale = pow(10, 4 - floor(log10(size)));
    return round(value * scale) / scale;
}

/* What is not finite comes first, as a point of its own. The band is left out if it adds nothing.
 */
static void append_stretch(buffer_t *out, const stretch_t *s)
{
    double seconds = round((s->first_s + s->last_s) * 500) / 1000;
    double mean = shortened(s, s->mean), least = shortened(s, s->floor),
           most = shortened(s, s->ceiling);
    bool banded = s->floor < s->lowest.value || s->ceiling > s->highest.value;
    if (s->broken.step >= 0)
        append_numbers(out,
                       (double[]){seconds, (double)s->broken.step, s->broken.value, s->broken_rank},
                       s->broken_rank == NO_RANK ? 3 : 4);
    if (s->finite == 1)
        append_numbers(out,
                       (double[]){seconds, (double)s->lowest.step, mean, least, most,
                                  s->lowest_rank, s->highest_rank},
                       banded ? 7 : 3);
    else if (s->finite)
        append_numbers(out,
                       (double[]){seconds, (double)s->first_step, mean, (double)s->last_step,
                                  (double)s->finite, shortened(s, s->lowest.value),
                                  (double)s->lowest.step, shortened(s, s->highest.value),
                                  (double)s->highest.step, least, most, s->lowest_rank,
                                  s->highest_rank},
                       banded ? 13 : 9);
}

static void publish(report_t *report, size_t index, const char *name, curve_t *curve, json_t *facts)
{
    series_thin(&curve->between, curve->room);
    size_t place = blocks_place(&report->curves, name);
    buffer_auto_t json = {0};
    buffer_append_char(&json, '[');
    append_stretch(&json, &curve->first);
    for (size_t i = 0; i < curve->between.count; i++)
        append_stretch(&json, &curve->between.stretches[i]);
    if (curve->points > 1)
        append_stretch(&json, &curve->last);
    buffer_append_char(&json, ']');
    blocks_add(&report->curves, place, index, &json);

    if (!text_starts_with(name, SYSTEM_PREFIX))
        odd_ranks_list(&curve->odd, name,
                       metric_likely_direction(&report->catalog->entries[index].trial->record, name)
                           == TRAIN_HIGHER_IS_BETTER,
                       json_object_get(facts, "odd_ranks"));
    point_t last = curve->last.finite ? curve->last.lowest : curve->last.broken;
    json_array_append_new(json_object_get(facts, "results"),
                          json_pack("[I oI oI oI]", (json_int_t)place, json_of_number(last.value),
                                    (json_int_t)last.step, json_of_number(curve->lowest.value),
                                    (json_int_t)curve->lowest.step,
                                    json_of_number(curve->highest.value),
                                    (json_int_t)curve->highest.step));
}

static bool is_wanted(const report_t *report, const char *name)
{
    FOR_EACH_ITEM (report->only_metrics, index, wanted)
        if (text_equals(json_string_value(wanted), name))
            return true;
    return !report->only_metrics;
}

/* A series may end with only half the stretches that it can hold. So it holds more than the page
 * has room for, as far as the memory of one page allows, and is thinned at the end. */
static curve_t *curve_named(const report_t *report, curves_t *curves, const names_t *names,
                            uint32_t id)
{
    ARRAY_NEED(curves->all, curves->capacity, (size_t)id + 1);
    for (; curves->count <= id; curves->count++) {
        const char *name = names_get(names, (uint32_t)curves->count)->text;
        size_t room = text_equals(name, report->goal) ? report->goal_stretches : report->stretches;
        curves->all[curves->count] =
            (curve_t){.room = is_wanted(report, name) ? room : 0,
                      .between.most_stretches = room * MIN(report->catalog->count, 8)};
    }
    return &curves->all[id];
}

static train_status_t read_rows(const report_t *report, train_rows_t *rows, curves_t *curves,
                                json_t *facts)
{
    const train_row_t *row;
    int64_t steps = 0;
    double seconds = 0;
    train_status_t status;
    while ((status = train_rows_next(rows, &row)) == TRAIN_OK && row) {
        steps = MAX(steps, row->training_iteration);
        seconds = fmax(seconds, row->time_total_s);
        for (size_t i = 0; i < row->count; i++) {
            const row_value_t *value = &rows->current->values[i];
            curve_t *curve = curve_named(report, curves, rows->names, value->name->id);
            stretch_t point = stretch_of(row->step, row->time_total_s, value);
            if (curve->room)
                curve_add(curve, &point);
        }
    }
    json_object_set_new(facts, "steps", json_integer(steps));
    json_object_set_new(facts, "seconds", json_real(seconds));
    return status;
}

static train_status_t read_scores(const report_t *report, const train_rows_t *rows,
                                  curves_t *curves)
{
    json_auto_t *given = NULL;
    TRY(given_scores_load_curves(rows->trial->info.directory, &given));
    FOR_EACH_MEMBER (given, text, scores) {
        const name_t *name;
        TRY(names_intern(rows->names, text, strlen(text), &name));
        curve_t *curve = curve_named(report, curves, rows->names, name->id);
        if (curve->points || !curve->room)
            continue;
        FOR_EACH_ITEM (scores, index, score) {
            row_value_t value = value_of_no_rank(given_score_value(score));
            stretch_t point = stretch_of(json_get_int(score, "step", 0),
                                         json_get_number(score, "time_total_s", 0), &value);
            curve_add(curve, &point);
        }
    }
    return TRAIN_OK;
}

static train_status_t check_rows(const entry_t *entry, const train_rows_t *rows, json_t *facts)
{
    int64_t read = json_get_int(facts, "steps", 0),
            steps = json_get_int(entry->overview, "steps", 0),
            written = json_get_int(entry->overview, "training_iteration", steps);
    bool is_live = entry->trial->status == TRIAL_RUNNING;
    if (read >= written)
        json_object_set_new(facts, "steps", json_integer(MAX(read, steps)));
    if (!is_live && rows->history && history_damage(rows->history).torn_bytes)
        facts_note_damage(facts, RESULTS_FILE " ends in a torn line");
    if (!is_live && read < written)
        facts_note_damage(
            facts, RESULTS_FILE " has only %" PRId64 " of the %" PRId64 " steps that were written",
            read, written);
    if (train_rows_damaged(rows))
        return FAIL(TRAIN_ERR_FORMAT,
                    "%s has damaged lines (%" PRIu64 " in " RESULTS_FILE "); see trainctl verify",
                    entry->trial->info.directory, train_rows_damaged(rows));
    return TRAIN_OK;
}

train_status_t report_add_curves(report_t *report, size_t index, json_t *facts)
{
    const entry_t *entry = &report->catalog->entries[index];
    train_rows_t *rows;
    TRY(train_rows_open(entry->trial, &rows));
    curves_t curves = {0};
    train_status_t status = read_rows(report, rows, &curves, facts);
    if (status == TRAIN_OK)
        status = read_scores(report, rows, &curves);
    for (uint32_t id = 0; id < curves.count; id++) {
        if (curves.all[id].points)
            publish(report, index, names_get(rows->names, id)->text, &curves.all[id], facts);
        free(curves.all[id].between.stretches);
    }
    if (status == TRAIN_OK)
        status = check_rows(entry, rows, facts);
    free(curves.all);
    train_rows_close(rows);
    return status;
}
