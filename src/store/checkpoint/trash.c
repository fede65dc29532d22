#include "store/checkpoint/trash.h"

#include "store/checkpoint/holds.h"
#include "store/file_names.h"
#include "store/record/trial.h"

#define IDLE_S 3600.0
#define LOOK_AT_PAUSE_S 0.05
#define LONGEST_STOP_S 0.05

static bool is_paused(const trash_t *trash)
{
    return trash->is_paused && trash->is_paused(trash->data);
}

/* False if it is to stop. */
static bool await_turn(trash_t *trash)
{
    while (is_paused(trash))
        if (!worker_sleep(&trash->thread, LOOK_AT_PAUSE_S))
            return false;
    return worker_sleep(&trash->thread, 0);
}

static void delete_by_files(trash_t *trash, const char *path)
{
    strings_auto_t names = {0};
    if (!path_is_link(path) && path_is_directory(path))
        directory_list(path, "", &names);
    for (size_t i = 0; i < names.count && await_turn(trash); i++)
        path_remove(path_join(path, names.all[i]).text);
    /* Another process may be at it too. */
    if (await_turn(trash) && path_remove(path) != TRAIN_OK && path_remove(path) != TRAIN_OK)
        error_report(TRAIN_ERR_IO);
}

static char *take_next(trash_t *trash)
{
    pthread_mutex_lock(&trash->mutex);
    char *path = trash->paths.count ? strings_take_last(&trash->paths) : NULL;
    if (!path)
        strings_free(&trash->paths);
    atomic_store(&trash->is_working, path != NULL);
    pthread_mutex_unlock(&trash->mutex);
    return path;
}

static void *serve(void *data)
{
    trash_t *trash = data;
    thread_run_behind();
    for (;;) {
        unsigned seen = condition_count(&trash->changed);
        AUTO_FREE char *path = take_next(trash);
        if (path)
            delete_by_files(trash, path);
        else if (worker_sleep(&trash->thread, 0))
            condition_wait(&trash->changed, seen, IDLE_S);
        else
            return NULL;
    }
}

static train_status_t hand_over(trash_t *trash, const char *path)
{
    pthread_mutex_lock(&trash->mutex);
    bool is_taken = (atomic_load(&trash->thread.is_running)
                     || worker_start(&trash->thread, "trash", serve, trash) == TRAIN_OK)
                    && strings_add(&trash->paths, "%s", path);
    if (is_taken)
        atomic_store(&trash->is_working, true);
    pthread_mutex_unlock(&trash->mutex);
    condition_signal(&trash->changed);
    return is_taken ? TRAIN_OK : path_remove(path);
}

train_status_t trash_add(trash_t *trash, const char *path)
{
    path_t doomed =
        path_format("%s/" TRASH_PREFIX "%s", path_parent(path).text, hex_id_random().text);
    train_status_t status = path_rename(path, doomed.text);
    if (status != TRAIN_OK)
        return errno == ENOENT ? TRAIN_OK : status;
    /* A borrower places its hold and then looks for the checkpoint. This is the reverse order, so
     * one of the two sees what the other has done. */
    if (checkpoint_is_held(path_parent(path).text, path_base_name(path))
        && path_rename(doomed.text, path) == TRAIN_OK)
        return TRAIN_OK;
    return hand_over(trash, doomed.text);
}

void trash_add_leftovers(trash_t *trash, const char *trial_dir)
{
    strings_auto_t names = {0};
    directory_list(trial_dir, SCRATCH_PREFIX, &names);
    for (size_t i = 0; i < names.count; i++) {
        path_t path = path_join(trial_dir, names.all[i]);
        if (text_starts_with(names.all[i], TRASH_PREFIX))
            hand_over(trash, path.text);
        else if (path_is_link(path.text) || !path_is_directory(path.text)
                 || trash_add(trash, path.text) != TRAIN_OK)
            path_remove(path.text);
    }
}

void trash_empty_now(const char *trial_dir)
{
    directory_remove_prefixed(trial_dir, TRASH_PREFIX);
}

bool trash_is_busy(trash_t *trash)
{
    return atomic_load(&trash->is_working);
}

void trash_await(trash_t *trash)
{
    for (double pause_s = 1e-4; trash_is_busy(trash) && !is_paused(trash); pause_s *= 1.25)
        clock_sleep(MIN(pause_s, LOOK_AT_PAUSE_S));
}

void trash_stop(trash_t *trash)
{
    condition_signal(&trash->thread.stop);
    condition_signal(&trash->changed);
    worker_stop(&trash->thread, LONGEST_STOP_S);
}
