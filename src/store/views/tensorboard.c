/* The TensorBoard view: scalars, their bands across ranks, and the parameters. */
#include "formats/attachments/kind.h"
#include "store/file_names.h"
#include "store/views/view.h"

/* TensorBoard reads any file that has "tfevents" in its name, so this one must not. */
#define DRAFT_FILE SCRATCH_PREFIX "events"

/* Each band triples a metric's points, and more charts than this would swamp a browser. */
enum {
    MAX_BANDS = 256
};
/* An attachment's kind is added to the last. */
enum {
    CURVE_NONE,
    CURVE_SCALAR,
    CURVE_ATTACHMENT
};

typedef struct curve {
    int64_t last_step;
    unsigned kind;
    bool banded, described;
} curve_t;

typedef struct events {
    view_t view;
    file_t file;
    uint64_t earlier_bytes; /* in the files before that one */
    buffer_t pending;
    curve_t *curves; /* by id */
    size_t curve_capacity;
    const char *bands[MAX_BANDS];
    size_t band_count, bands_laid_out;
    int64_t layout_step;
    bool has_other_axis;
    json_t *params; /* as written; TensorBoard keeps the first that it sees */
} events_t;

static train_status_t start_draft(events_t *events, int64_t first_step)
{
    file_close(&events->file, TRAIN_ERR_IO);
    buffer_clear(&events->pending);
    events_append_version(&events->pending, clock_unix());
    events_append_start(&events->pending, clock_unix(), first_step);
    const char *directory = events->view.directory.text;
    TRY(events->view.is_outside ? directory_create(directory, false) : TRAIN_OK);
    return file_open(&events->file, path_join(directory, DRAFT_FILE).text,
                     O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
}

static train_status_t restart(view_t *view)
{
    events_t *events = (events_t *)view;
    for (size_t id = 0; id < events->curve_capacity; id++)
        events->curves[id] = (curve_t){0};
    events->band_count = events->bands_laid_out = 0;
    events->layout_step = -1;
    events->has_other_axis = false;
    json_decref(events->params);
    events->params = NULL;
    return start_draft(events, 0);
}

/* TensorBoard has no way to mark a value, so those that were never read are named beside them. */
static json_t *params_to_show(const view_facts_t *facts)
{
    json_auto_t *params = json_deep_copy(facts->params);
    buffer_auto_t unread = {0};
    record_list_unread(facts->record, facts->params, &unread);
    if (unread.failed
        || (unread.size
            && json_object_set_new(params, "unread_params", json_text(buffer_text(&unread)))))
        return NULL;
    return json_incref(params);
}

static void need_params(events_t *events)
{
    const view_facts_t *facts = events->view.facts;
    if (events->params)
        return;
    events->params = params_to_show(facts);
    events->view.broken |= !events->params;
    double created = facts->record->created;
    event_t event = event_begin(&events->pending, created, 0);
    event_add_params(&event, events->params, created);
    event_end(&event);
}

static curve_t *curve_of(events_t *events, const name_t *name)
{
    if (ARRAY_RESERVE(events->curves, events->curve_capacity, (size_t)name->id + 1))
        return &events->curves[name->id];
    events->view.broken = true;
    return NULL;
}

static void add_band(events_t *events, curve_t *curve, const name_t *name)
{
    if (events->band_count < MAX_BANDS) {
        events->bands[events->band_count++] = name->text;
        curve->banded = true;
    }
}

/* NULL if the point must be left out. A tag has one kind; and a step that repeats or goes back
 * would make one loader erase the curve. */
static curve_t *extend_curve(events_t *events, const name_t *name, unsigned kind, int64_t step)
{
    curve_t *curve = curve_of(events, name);
    if (!curve || (curve->kind != CURVE_NONE && curve->kind != kind))
        return NULL;
    if (curve->kind != CURVE_NONE && step <= curve->last_step) {
        events->view.untidy = true;
        return NULL;
    }
    curve->kind = kind;
    curve->last_step = step;
    return curve;
}

static void add_described_point(event_t *event, const row_value_t *value,
                                metric_description_t facts)
{
    buffer_auto_t text = {0};
    buffer_append_text(&text, facts.description);
    if (*facts.unit)
        buffer_printf(&text, "\n\nUnit: %s", facts.unit);
    if (facts.direction)
        buffer_printf(&text, "\n\n%s is better",
                      facts.direction == TRAIN_HIGHER_IS_BETTER ? "Higher" : "Lower");
    event_add_described_scalar(event, value->name->text, value->value, buffer_text(&text));
}

static void add_point(events_t *events, event_t *event, const row_value_t *value, int64_t step)
{
    const name_t *name = value->name;
    bool is_first =
        name->id >= events->curve_capacity || events->curves[name->id].kind == CURVE_NONE;
    curve_t *curve = extend_curve(events, name, CURVE_SCALAR, step);
    if (!curve)
        return;
    if (is_first
        && (curve->described =
                record_describe_metric(events->view.facts->record, name->text).is_given))
        add_described_point(event, value,
                            record_describe_metric(events->view.facts->record, name->text));
    else
        event_add_scalar(event, name->text, name->length, SERIES_VALUE, value->value);
    if (!curve->banded && value->min < value->max && value->reduction != TRAIN_REDUCE_SUM)
        add_band(events, curve, name);
    if (curve->banded) {
        event_add_scalar(event, name->text, name->length, SERIES_MIN, value->min);
        event_add_scalar(event, name->text, name->length, SERIES_MAX, value->max);
    }
}

static void add(view_t *view, const row_t *row)
{
    events_t *events = (events_t *)view;
    if (view->broken)
        return;
    need_params(events);
    events->has_other_axis |= row->head.step != row->head.at_step;
    double time = (double)row->head.timestamp_ms / 1000;
    event_t event = event_begin(&events->pending, time, row->head.step);
    for (size_t i = 0; i < row->count; i++)
        add_point(events, &event, &row->values[i], row->head.step);
    event_end(&event);

    /* TensorBoard shows the layout with the highest step. */
    if (events->bands_laid_out < events->band_count) {
        event = event_begin(&events->pending, time, ++events->layout_step);
        event_add_band_layout(&event, events->bands, events->band_count);
        event_end(&event);
        events->bands_laid_out = events->band_count;
    }
}

static void attach(view_t *view, const row_head_t *head, const attachment_t *attachment)
{
    events_t *events = (events_t *)view;
    const name_t *name = names_get(view->facts->names, attachment->id);
    if (view->broken
        || !extend_curve(events, name, CURVE_ATTACHMENT + attachment->kind, head->step))
        return;
    event_t event = event_begin(&events->pending, (double)head->timestamp_ms / 1000, head->step);
    attachment_class(attachment->kind)->add_to_event(&event, name->text, &attachment->bytes);
    event_end(&event);
}

static train_status_t flush(view_t *view)
{
    events_t *events = (events_t *)view;
    return view_write(&events->file, &events->pending);
}

static train_status_t publish(view_t *view)
{
    events_t *events = (events_t *)view;
    events->earlier_bytes = 0;
    return event_files_add(view->directory.text, &events->file, "");
}

static bool lacks_a_description(const events_t *events)
{
    for (uint32_t id = 0; id < events->curve_capacity; id++)
        if (events->curves[id].kind == CURVE_SCALAR && !events->curves[id].described
            && record_describe_metric(events->view.facts->record,
                                      names_get(events->view.facts->names, id)->text)
                   .is_given)
            return true;
    return false;
}

static void finish(view_t *view)
{
    events_t *events = (events_t *)view;
    need_params(events);
    json_auto_t *params = params_to_show(view->facts);
    view->untidy |= !json_equal(events->params, params) || lacks_a_description(events);
    /* A failure is not written: it would stay for good, even after a resume had succeeded. */
    if (view->facts->succeeded && !view->untidy) {
        event_t event = event_begin(&events->pending, clock_unix(), 0);
        event_add_success(&event, clock_unix());
        event_end(&event);
    }
}

static json_t *save(view_t *view)
{
    events_t *events = (events_t *)view;
    /* A restart at a step would purge the higher steps of other axes. */
    if (events->has_other_axis || !events->params || lacks_a_description(events))
        return NULL;
    json_t *bands = json_array();
    for (size_t i = 0; i < events->band_count; i++)
        json_array_append_new(bands, json_string(events->bands[i]));
    return json_pack("{ss so so so sI}", "name", path_base_name(events->file.path), "file",
                     view_mark_file(&events->file), "bands", bands, "params",
                     json_deep_copy(events->params), "layout_step",
                     (json_int_t)events->layout_step);
}

static bool restore_bands(events_t *events, const json_t *bands)
{
    FOR_EACH_ITEM (bands, index, band) {
        const name_t *name;
        if (!json_is_string(band)
            || names_intern(events->view.facts->names, json_string_value(band),
                            json_string_length(band), &name)
                   != TRAIN_OK
            || !curve_of(events, name))
            return false;
        add_band(events, curve_of(events, name), name);
    }
    return true;
}

static bool restore(view_t *view, const json_t *saved, int64_t next_step)
{
    events_t *events = (events_t *)view;
    const char *name = path_base_name(json_get_text(saved, "name", ""));
    events->params = json_deep_copy(json_object_get(saved, "params"));
    events->layout_step = json_get_int(saved, "layout_step", 0);
    bool restored =
        text_starts_with(name, EVENTS_PREFIX) && events->params
        && restore_bands(events, json_object_get(saved, "bands"))
        && view_return_to_mark(&events->file, path_join(view->directory.text, name).text,
                               json_object_get(saved, "file"))
        && start_draft(events, next_step) == TRAIN_OK && flush(view) == TRAIN_OK
        && event_files_add(view->directory.text, &events->file, name) == TRAIN_OK;
    events->earlier_bytes = event_files_size(view->directory.text) - events->file.size;
    return restored;
}

static bool is_intact(view_t *view, bool thorough)
{
    const events_t *events = (events_t *)view;
    return file_find_change(&events->file) == FILE_UNCHANGED
           && (!thorough
               || event_files_size(view->directory.text)
                      == events->earlier_bytes + events->file.size);
}

static void release(view_t *view)
{
    events_t *events = (events_t *)view;
    file_close(&events->file, TRAIN_ERR_IO);
    path_remove(path_join(view->directory.text, DRAFT_FILE).text);
    buffer_free(&events->pending);
    free(events->curves);
    json_decref(events->params);
}

const view_class_t events_view = {.size = sizeof(events_t),
                                  .restart = restart,
                                  .add = add,
                                  .attach = attach,
                                  .flush = flush,
                                  .publish = publish,
                                  .finish = finish,
                                  .save = save,
                                  .restore = restore,
                                  .is_intact = is_intact,
                                  .release = release};
