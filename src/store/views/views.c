#include "store/views/views.h"

#include "store/file_names.h"
#include "store/rows/history.h"

enum {
    MAX_VIEWS = 4,
    SCAN_BYTES_PER_TURN = 16 << 20,
    VALUES_PER_TURN = 40000,
    VALUES_PER_ATTACHMENT = 200
};
enum {
    FINAL_REBUILDS = 4
}; /* one may be under way, and one may only discover the columns */

/* Rebuilds take at most a fifth of the writer's time, however often new names appear. */
#define REST_PER_REBUILD 4.0
#define LEAST_REST_S 0.1
#define REST_AFTER_FAILURE_S 1.0

struct views {
    path_t directory;
    const view_facts_t *facts;
    view_t *all[MAX_VIEWS];
    const char *keys[MAX_VIEWS];
    size_t count;

    history_t *history; /* while a rebuild is under way */
    attachment_history_t attachments;
    bool past_history;
    double started, next_start;
    int final_rebuilds;
    bool finishing;
    train_status_t failure; /* the latest, until views_work reports it */
};

static bool add_view(views_t *views, const char *key, const view_class_t *class, const char *place)
{
    if (!place)
        return true;
    view_t *view = memory_zeroed(1, class->size);
    if (!view)
        return false;
    view->class = class;
    view->facts = views->facts;
    view->is_outside = *place == '/';
    view->directory = view->is_outside ? path_format("%s", place) : views->directory;
    view->broken = true;
    views->keys[views->count] = key;
    views->all[views->count++] = view;
    return true;
}

views_t *views_create(const char *directory, const view_facts_t *facts)
{
    views_t *views = memory_zeroed(1, sizeof *views);
    if (!views)
        return NULL;
    views->directory = path_format("%s", directory);
    views->facts = facts;
    const view_places_t *places = facts->record->views;
    if (add_view(views, "csv", &csv_view, ".") && add_view(views, "overview", &overview_view, ".")
        && add_view(views, "tensorboard", &events_view, places ? places->tensorboard : ".")
        && add_view(views, "csv_monitor", &tag_csv_view, places ? places->csv_monitor : NULL))
        return views;
    views_destroy(views);
    return NULL;
}

void views_destroy(views_t *views)
{
    if (!views)
        return;
    for (size_t i = 0; i < views->count; i++) {
        views->all[i]->class->release(views->all[i]);
        free(views->all[i]);
    }
    history_close(views->history);
    attachment_history_close(&views->attachments);
    free(views);
}

json_t *views_save(views_t *views)
{
    json_t *saved = json_object();
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        if (view->class->save && !view->broken && !view->untidy && !view->rebuilding)
            json_object_set_new(saved, views->keys[i], view->class->save(view));
    }
    return saved;
}

void views_restore(views_t *views, const json_t *saved, int64_t next_step)
{
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        const json_t *state = json_object_get(saved, views->keys[i]);
        if (state && view->class->restore)
            view->broken = !view->class->restore(view, state, next_step);
    }
}

static void check(views_t *views, view_t *view, train_status_t status)
{
    if (status == TRAIN_OK)
        return;
    view->broken = true;
    views->failure = status;
    views->next_start = clock_now() + REST_AFTER_FAILURE_S;
}

/* A view takes rows either from the writer or from the rebuild, never from both. */
static void add_row(views_t *views, const row_t *row, bool rebuilding)
{
    for (size_t i = 0; i < views->count && row->count; i++)
        if (views->all[i]->rebuilding == rebuilding)
            views->all[i]->class->add(views->all[i], row);
}

static void attach(views_t *views, const row_head_t *head, const attachment_t *attachment,
                   bool rebuilding)
{
    for (size_t i = 0; i < views->count; i++)
        if (views->all[i]->rebuilding == rebuilding && views->all[i]->class->attach)
            views->all[i]->class->attach(views->all[i], head, attachment);
}

static void flush(views_t *views, bool rebuilding)
{
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        if (view->rebuilding == rebuilding && !view->broken)
            check(views, view, view->class->flush(view));
    }
}

void views_add(views_t *views, const row_t *row)
{
    add_row(views, row, false);
}

void views_attach(views_t *views, const row_head_t *head, const attachment_t *attachment)
{
    attach(views, head, attachment, false);
}

void views_flush(views_t *views)
{
    flush(views, false);
}

void views_invalidate(views_t *views)
{
    for (size_t i = 0; i < views->count; i++)
        views->all[i]->broken |= !views->all[i]->rebuilding;
}

void views_inspect(views_t *views, bool thorough)
{
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        if (view->class->is_intact && !view->broken && !view->rebuilding)
            view->broken = !view->class->is_intact(view, thorough);
    }
}

void views_start_over(views_t *views)
{
    for (size_t i = 0; i < views->count; i++)
        views->all[i]->broken = true;
}

static bool needs_rebuild(const views_t *views, const view_t *view)
{
    return view->broken || (views->finishing && view->untidy);
}

static bool any_needs_rebuild(const views_t *views)
{
    for (size_t i = 0; i < views->count; i++)
        if (needs_rebuild(views, views->all[i]))
            return true;
    return false;
}

static void end_rebuild(views_t *views, train_status_t status)
{
    double now = clock_now();
    views->next_start =
        MAX(views->next_start, now + LEAST_REST_S + REST_PER_REBUILD * (now - views->started));
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        if (!view->rebuilding)
            continue;
        view->rebuilding = false;
        check(views, view, status);
        if (!view->broken)
            check(views, view, view->class->publish(view));
    }
    history_close(views->history);
    attachment_history_close(&views->attachments);
    views->history = NULL;
}

static void begin_rebuild(views_t *views)
{
    views->started = clock_now();
    views->past_history = false;
    views->attachments =
        (attachment_history_t){.directory = views->directory.text, .names = views->facts->names};
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        if (!needs_rebuild(views, view))
            continue;
        view->rebuilding = true;
        view->broken = view->untidy = false;
        check(views, view, view->class->restart(view));
    }
    train_status_t status = history_open(views->directory.text, views->facts->record,
                                         views->facts->names, &views->history);
    if (status != TRAIN_OK)
        end_rebuild(views, status);
}

static train_status_t feed_attachments(views_t *views, size_t *values, bool *caught_up)
{
    attachment_history_t *history = &views->attachments;
    bool found = true;
    for (; found && *values < VALUES_PER_TURN;
         *values += VALUES_PER_ATTACHMENT * history->attachments.count + 1) {
        TRY(attachment_history_next(history, &found));
        for (size_t i = 0; i < history->attachments.count; i++)
            attach(views, &history->head, &history->attachments.all[i], true);
    }
    *caught_up = !found;
    return TRAIN_OK;
}

static train_status_t feed_rebuild(views_t *views, bool *caught_up)
{
    bool ready;
    TRY(history_prepare(views->history, SCAN_BYTES_PER_TURN, &ready));
    for (size_t values = 0; ready && values < VALUES_PER_TURN && !*caught_up;) {
        const row_t *row = NULL;
        TRY((views->past_history ? history_next_added : history_next)(views->history, &row));
        if (row) {
            add_row(views, row, true);
            values += 1 + row->count;
        } else if (views->past_history) {
            TRY(feed_attachments(views, &values, caught_up));
        } else {
            views->past_history = true;
        }
    }
    return TRAIN_OK;
}

static void continue_rebuild(views_t *views)
{
    bool caught_up = false;
    train_status_t status = feed_rebuild(views, &caught_up);
    flush(views, true);
    if (caught_up || status != TRAIN_OK)
        end_rebuild(views, status);
}

double views_work(views_t *views, double idle_s, train_status_t *status)
{
    if (!views->history && any_needs_rebuild(views) && clock_now() >= views->next_start)
        begin_rebuild(views);
    if (views->history)
        continue_rebuild(views);
    for (size_t i = 0; i < views->count; i++) {
        view_t *view = views->all[i];
        if (view->flush_due == 0 || view->broken || view->rebuilding)
            continue;
        check(views, view, view->class->flush(view));
        if (view->flush_due > 0)
            idle_s = MIN(idle_s, MAX(view->flush_due - clock_now(), 0));
    }
    *status = views->failure;
    views->failure = TRAIN_OK;
    if (views->history)
        return 0;
    return any_needs_rebuild(views) ? MIN(MAX(views->next_start - clock_now(), 0), idle_s) : idle_s;
}

train_status_t views_finish(views_t *views, bool *done)
{
    *done = false;
    views->finishing = true;
    if (views->history) {
        continue_rebuild(views);
        return TRAIN_OK;
    }
    for (size_t i = 0; i < views->count && !any_needs_rebuild(views); i++)
        if (views->all[i]->class->finish)
            views->all[i]->class->finish(views->all[i]);
    flush(views, false);
    if (any_needs_rebuild(views) && views->final_rebuilds++ < FINAL_REBUILDS) {
        begin_rebuild(views);
        return TRAIN_OK;
    }
    *done = true;
    if (!any_needs_rebuild(views))
        return TRAIN_OK;
    return views->failure != TRAIN_OK ? views->failure : FAIL_MEMORY();
}

train_status_t views_repair(const char *directory, const trial_record_t *record)
{
    json_auto_t *params = NULL;
    if (record_load_params(directory, &params) != TRAIN_OK)
        params = json_object();
    view_facts_t facts = {names_create(), record, params, trial_status_is_success(record->status)};
    views_t *views = facts.names && params ? views_create(directory, &facts) : NULL;
    train_status_t status = views ? TRAIN_OK : FAIL_MEMORY();
    for (bool done = false; status == TRAIN_OK && !done;)
        status = views_finish(views, &done);
    views_destroy(views);
    names_destroy(facts.names);
    return status;
}
