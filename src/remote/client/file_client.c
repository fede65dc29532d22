/* Asking a job through its trial's directory. */
#include "remote/server/request_files.h"
#include "store/record/trial.h"

#define LOOK_EVERY_S 0.02
#define CHECK_TRIAL_EVERY_S 0.5

typedef struct exchange {
    const char *trial_dir;
    path_t directory, request, taken, answer;
} exchange_t;

static train_status_t check_alive(const char *trial_dir)
{
    /* The lock first: a job that ends records that before it lets go. */
    bool is_held = lock_is_held(trial_dir);
    record_auto_t record = {0};
    TRY(record_load(trial_dir, &record));
    train_status_t status = TRAIN_OK;
    if (record.status != TRIAL_RUNNING)
        status = FAIL(TRAIN_ERR_STATE, "the trial has ended: its status is %s",
                      record_status_name(&record));
    else if (!is_held)
        status = FAIL(TRAIN_ERR_STATE, "the trial is dead: its job is gone, and recorded no end");
    return status;
}

static train_status_t read_answer(const exchange_t *exchange, json_t **result)
{
    json_auto_t *answer = NULL;
    train_status_t status = json_load_object(exchange->answer.text, &answer);
    unlink(exchange->answer.text);
    TRY(status);
    int64_t code = json_get_int(answer, "status", -1);
    *result = code == TRAIN_OK ? json_incref(json_object_get(answer, "result")) : NULL;
    if (!*result)
        status = FAIL(code > 0 && code <= TRAIN_ERR_UNAVAILABLE ? (train_status_t)code
                                                                : TRAIN_ERR_FORMAT,
                      "%s", json_get_text(answer, "error", "the job's answer makes no sense"));
    return status;
}

static double last_touched(const exchange_t *exchange, const char *path)
{
    path_modified(exchange->directory.text); /* or NFS may not notice that a file has appeared */
    return path_modified(path);
}

static train_status_t submit(const exchange_t *exchange, const json_t *request)
{
    for (double deadline = clock_now() + REQUEST_SILENCE_S;; clock_sleep(5 * LOOK_EVERY_S)) {
        /* A job that ends removes the directory, perhaps just as the request is written. */
        train_status_t status = json_store(exchange->request.text, request, false);
        if (status != TRAIN_ERR_IO
            || (errno != ENOENT && path_is_directory(exchange->directory.text)))
            return status;
        TRY(check_alive(exchange->trial_dir));
        if (clock_now() > deadline)
            return FAIL(TRAIN_ERR_UNAVAILABLE, "the job takes no requests: its program has not "
                                               "created a context yet, or is ending");
    }
}

static train_status_t await_answer(const exchange_t *exchange, const atomic_bool *interrupted)
{
    double heard = clock_now(), checked = heard;
    for (double touched = 0; last_touched(exchange, exchange->answer.text) == 0;
         clock_sleep(LOOK_EVERY_S)) {
        double now = clock_now(), latest = last_touched(exchange, exchange->taken.text);
        heard = latest != touched ? now : heard;
        touched = latest;
        if (interrupted && atomic_load(interrupted))
            return FAIL(TRAIN_ERR_UNAVAILABLE, "interrupted");
        if (now - checked < CHECK_TRIAL_EVERY_S)
            continue;
        checked = now;
        train_status_t status = check_alive(exchange->trial_dir);
        if (status != TRAIN_OK)
            return path_exists(exchange->answer.text) ? TRAIN_OK : status;
        if (now - heard > REQUEST_SILENCE_S)
            return FAIL(TRAIN_ERR_UNAVAILABLE,
                        "the job has not answered for %.0f s: rank 0 is stopped, or cannot reach "
                        "the storage",
                        REQUEST_SILENCE_S);
    }
    return TRAIN_OK;
}

train_status_t request_by_file(const char *trial_dir, json_t *request,
                               const atomic_bool *interrupted, json_t **result)
{
    exchange_t exchange = {trial_dir, .directory = path_join(trial_dir, REQUESTS_DIRECTORY)};
    path_t stem = path_join(exchange.directory.text, hex_id_random().text);
    exchange.request = path_format("%s" REQUEST_SUFFIX, stem.text);
    exchange.taken = path_format("%s" TAKEN_SUFFIX, stem.text);
    exchange.answer = path_format("%s" ANSWER_SUFFIX, stem.text);
    train_status_t status = request ? check_alive(trial_dir) : FAIL_MEMORY();
    if (status == TRAIN_OK && (status = submit(&exchange, request)) == TRAIN_OK
        && (status = await_answer(&exchange, interrupted)) == TRAIN_OK)
        status = read_answer(&exchange, result);
    unlink(exchange.request.text);
    unlink(exchange.taken.text);
    json_decref(request);
    return status;
}
