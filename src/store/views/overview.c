/* overview.json: each metric's last, lowest and highest value, so that tools need not read the
 * rows. */
#include "store/file_names.h"
#include "store/views/view.h"

#define LEAST_INTERVAL_S 1.0
#define INTERVAL_PER_WRITE 50.0

/* Beyond this, a resume rebuilds the view, in place of every manifest holding a copy. */
enum {
    MOST_METRICS_SAVED = 1000
};

enum {
    LAST,
    LOWEST,
    HIGHEST,
    POINT_COUNT
};
static const char *const value_keys[] = {"last", "min", "max"};
static const char *const step_keys[] = {"last_step", "min_step", "max_step"};

typedef struct extremes {
    const name_t *name; /* NULL before its first value */
    double values[POINT_COUNT];
    int64_t steps[POINT_COUNT];
} extremes_t;

typedef struct overview {
    view_t view;
    extremes_t *by_id;
    uint32_t *order; /* ids, by first appearance */
    size_t count, id_capacity, order_capacity;
    row_head_t latest;
    double next_write;
    bool hidden;
} overview_t;

static train_status_t restart(view_t *view)
{
    overview_t *overview = (overview_t *)view;
    while (overview->count)
        overview->by_id[overview->order[--overview->count]].name = NULL;
    overview->latest = (row_head_t){.at_step = -1};
    overview->hidden = true;
    return TRAIN_OK;
}

static extremes_t *extremes_of(overview_t *overview, const name_t *name)
{
    if (!ARRAY_RESERVE(overview->by_id, overview->id_capacity, (size_t)name->id + 1)
        || !ARRAY_RESERVE(overview->order, overview->order_capacity, overview->count + 1))
        return NULL;
    extremes_t *extremes = &overview->by_id[name->id];
    if (!extremes->name) {
        *extremes = (extremes_t){name, {NAN, NAN, NAN}, {-1, -1, -1}};
        overview->order[overview->count++] = name->id;
    }
    return extremes;
}

static void add(view_t *view, const row_t *row)
{
    overview_t *overview = (overview_t *)view;
    int64_t step = row->head.step;
    for (size_t i = 0; i < row->count && !view->broken; i++) {
        extremes_t *extremes = extremes_of(overview, row->values[i].name);
        if ((view->broken = !extremes))
            return;
        double value = row->values[i].value, *known = extremes->values;
        view->untidy |= step <= extremes->steps[LAST];
        bool replaces[] = {step >= extremes->steps[LAST],
                           value < known[LOWEST] || isnan(known[LOWEST]),
                           value > known[HIGHEST] || isnan(known[HIGHEST])};
        for (int point = 0; point < POINT_COUNT; point++) {
            known[point] = replaces[point] ? value : known[point];
            extremes->steps[point] = replaces[point] ? step : extremes->steps[point];
        }
    }
    row_head_t *latest = &overview->latest;
    latest->at_step = MAX(latest->at_step, row->head.at_step);
    latest->iteration = MAX(latest->iteration, row->head.iteration);
    latest->time_total_ms = MAX(latest->time_total_ms, row->head.time_total_ms);
    view->flush_due = MAX(overview->next_write, 1);
}

/* A program need not log in every step. */
static int64_t count_steps(const row_head_t *latest, const trial_record_t *record)
{
    int64_t last = MAX(latest->at_step, MAX(record->next_step, 0) - 1);
    return record->first_step < 0 || last == INT64_MAX
               ? latest->iteration
               : MAX(latest->iteration, last - record->first_step + 1);
}

static void format(const overview_t *overview, buffer_t *out)
{
    const row_head_t *latest = &overview->latest;
    buffer_printf(out,
                  "{\"steps\":%" PRId64 ",\"training_iteration\":%" PRId64 ",\"last_step\":%" PRId64
                  ",\"time_total_s\":",
                  count_steps(latest, overview->view.facts->record), latest->iteration,
                  latest->at_step);
    buffer_append_number(out, (double)latest->time_total_ms / 1000);
    buffer_append_text(out, ",\"metrics\":{");
    for (size_t i = 0; i < overview->count; i++) {
        const extremes_t *extremes = &overview->by_id[overview->order[i]];
        buffer_printf(out, "%s\n%s", i ? "," : "", extremes->name->key);
        for (int point = 0; point < POINT_COUNT; point++) {
            buffer_printf(out, "%c\"%s\":", point ? ',' : '{', value_keys[point]);
            buffer_append_json_number(out, extremes->values[point]);
            buffer_printf(out, ",\"%s\":%" PRId64, step_keys[point], extremes->steps[point]);
        }
        buffer_append_char(out, '}');
    }
    buffer_append_text(out, "}}\n");
}

static train_status_t publish(view_t *view)
{
    overview_t *overview = (overview_t *)view;
    double began = clock_now();
    buffer_auto_t text = {0};
    format(overview, &text);
    train_status_t status = text.failed
                                ? FAIL_MEMORY()
                                : file_replace(path_join(view->directory.text, OVERVIEW_FILE).text,
                                               text.data, text.size, false);
    overview->next_write =
        began + MAX(LEAST_INTERVAL_S, INTERVAL_PER_WRITE * (clock_now() - began));
    overview->hidden = false;
    view->flush_due = 0;
    return status;
}

static train_status_t flush(view_t *view)
{
    bool is_due = view->flush_due > 0 && clock_now() >= view->flush_due;
    return is_due && !((overview_t *)view)->hidden ? publish(view) : TRAIN_OK;
}

static void finish(view_t *view)
{
    view->flush_due = clock_now(); /* with no new row too, in case the file has been changed */
}

static json_t *save(view_t *view)
{
    const overview_t *overview = (overview_t *)view;
    buffer_auto_t text = {0};
    if (overview->count <= MOST_METRICS_SAVED)
        format(overview, &text);
    json_t *saved = NULL;
    if (text.size && !text.failed)
        json_read(text.data, text.size, 0, NULL, &saved);
    return saved;
}

static bool restore(view_t *view, const json_t *saved, int64_t next_step)
{
    (void)next_step;
    overview_t *overview = (overview_t *)view;
    overview->latest = (row_head_t){
        .at_step = json_get_int(saved, "last_step", -1),
        .iteration = json_get_int(saved, "training_iteration", json_get_int(saved, "steps", 0)),
        .time_total_ms = llround(json_get_number(saved, "time_total_s", 0) * 1000)};
    FOR_EACH_MEMBER (json_object_get(saved, "metrics"), text, metric) {
        const name_t *name;
        extremes_t *extremes = NULL;
        if (names_intern(view->facts->names, text, strlen(text), &name) != TRAIN_OK
            || !(extremes = extremes_of(overview, name)))
            return false;
        for (int point = 0; point < POINT_COUNT; point++) {
            extremes->values[point] = json_as_number(json_object_get(metric, value_keys[point]));
            extremes->steps[point] = json_get_int(metric, step_keys[point], -1);
        }
    }
    return publish(view) == TRAIN_OK;
}

static void release(view_t *view)
{
    free(((overview_t *)view)->by_id);
    free(((overview_t *)view)->order);
}

const view_class_t overview_view = {.size = sizeof(overview_t),
                                    .restart = restart,
                                    .add = add,
                                    .flush = flush,
                                    .publish = publish,
                                    .finish = finish,
                                    .save = save,
                                    .restore = restore,
                                    .release = release};
