#include "store/writer/loss_watch.h"

/* One overflow of a narrow type is ordinary, and the next step gets over it. */
enum {
    ROWS_TO_REPORT = 3
};

#define LOSS_SUFFIX "loss"

static bool is_loss(const name_t *name)
{
    size_t length = sizeof LOSS_SUFFIX - 1;
    return name->length >= length
           && strcasecmp(name->text + name->length - length, LOSS_SUFFIX) == 0;
}

static void report(watched_loss_t *loss)
{
    if (!loss->is_reported)
        say("%.256s has not been finite since step %" PRId64
            "; any checkpoint from just before that is kept. --guard would end the job",
            loss->name->text, loss->since_step);
    loss->is_reported = true;
}

/* NULL if memory ran out. */
static watched_loss_t *note_bad(loss_watch_t *watch, const name_t *name, int64_t step)
{
    size_t place = 0;
    while (place < watch->losses.count && watch->losses.all[place].name != name)
        place++;
    if (!ARRAY_RESERVE(watch->losses.all, watch->losses.capacity, place + 1))
        return NULL;
    watch->losses.count = MAX(watch->losses.count, place + 1);
    watched_loss_t *loss = &watch->losses.all[place];
    if (!loss->rows) {
        *loss = (watched_loss_t){name, step, step, 0, loss->is_reported};
        atomic_fetch_add(&watch->bad_count, 1);
    }
    loss->latest_step = MAX(loss->latest_step, step);
    loss->rows = MIN(loss->rows + 1, ROWS_TO_REPORT);
    return loss;
}

train_status_t loss_watch_restart(loss_watch_t *watch, const manifest_t *manifest, names_t *names)
{
    train_status_t status = TRAIN_OK;
    pthread_mutex_lock(&watch->mutex);
    for (size_t i = 0; i < watch->losses.count; i++)
        watch->losses.all[i].rows = 0;
    atomic_store(&watch->bad_count, 0);
    for (size_t i = 0; manifest && status == TRAIN_OK && i < manifest->marks.count; i++) {
        const mark_t *mark = &manifest->marks.all[i];
        const name_t *name;
        if (mark->kind != MARK_BEFORE_LOSS || !mark->names.count)
            continue;
        status = names_intern(names, *mark->names.all, strlen(*mark->names.all), &name);
        if (status == TRAIN_OK && !note_bad(watch, name, mark->step))
            status = FAIL_MEMORY();
    }
    pthread_mutex_unlock(&watch->mutex);
    return status;
}

static void check_locked(loss_watch_t *watch, const row_t *row)
{
    for (size_t i = 0; i < row->count; i++) {
        if (isfinite(row->values[i].value) || !is_loss(row->values[i].name))
            continue;
        watched_loss_t *loss = note_bad(watch, row->values[i].name, row->head.at_step);
        if (loss && loss->rows == ROWS_TO_REPORT)
            report(loss);
    }
    for (size_t i = 0; i < watch->losses.count; i++) {
        watched_loss_t *loss = &watch->losses.all[i];
        if (loss->rows && row->head.at_step > loss->latest_step && row_find(row, loss->name)) {
            loss->rows = 0;
            atomic_fetch_sub(&watch->bad_count, 1);
        }
    }
}

void loss_watch_check(loss_watch_t *watch, const row_t *row)
{
    bool has_work = atomic_load_explicit(&watch->bad_count, memory_order_relaxed);
    for (size_t i = 0; i < row->count; i++)
        has_work |= !isfinite(row->values[i].value);
    if (!has_work)
        return;
    pthread_mutex_lock(&watch->mutex);
    check_locked(watch, row);
    pthread_mutex_unlock(&watch->mutex);
}

void loss_watch_report_at_end(loss_watch_t *watch)
{
    pthread_mutex_lock(&watch->mutex);
    for (size_t i = 0; i < watch->losses.count; i++)
        if (watch->losses.all[i].rows)
            report(&watch->losses.all[i]);
    pthread_mutex_unlock(&watch->mutex);
}

train_status_t loss_watch_list(loss_watch_t *watch, bad_loss_t **losses, size_t *count)
{
    pthread_mutex_lock(&watch->mutex);
    *count = 0;
    *losses = memory_zeroed(watch->losses.count + 1, sizeof **losses);
    for (size_t i = 0; *losses && i < watch->losses.count; i++) {
        const watched_loss_t *loss = &watch->losses.all[i];
        if (loss->rows)
            (*losses)[(*count)++] = (bad_loss_t){loss->name->text, loss->since_step, -1};
    }
    pthread_mutex_unlock(&watch->mutex);
    return *losses ? TRAIN_OK : FAIL_MEMORY();
}
