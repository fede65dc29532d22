#include "remote/server/request_handlers.h"

#include "store/checkpoint/checkpoint.h"

#define ANSWER_WITHIN_S 3.0
#define LONGEST_PATIENCE_S 600.0
#define FIRST_POLL_WITHIN_S 2.0
#define LOOK_EVERY_S 0.02

train_status_t request_number(const json_t *request, const char *key, double least, double most,
                              double *value)
{
    const json_t *given = json_object_get(request, key);
    double number = json_is_number(given) ? json_number_value(given) : NAN;
    if (given && !(number >= least && number <= most))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s must be a number from %s to %s", key,
                    number_brief(least).text, number_brief(most).text);
    *value = given ? number : *value;
    return TRAIN_OK;
}

double job_reply_timeout_s(const job_facts_t *job)
{
    double hops = 2.0 * (job->layout->height + 1);
    return MIN(ANSWER_WITHIN_S + hops * atomic_load(&job->responder->status.step_time_s),
               LONGEST_PATIENCE_S);
}

static train_status_t await_poll(const job_facts_t *job, const task_t *task, atomic_bool *polls,
                                 const char *call)
{
    for (double deadline = clock_now() + FIRST_POLL_WITHIN_S; !atomic_load(polls);
         clock_sleep(LOOK_EVERY_S))
        if (clock_now() > deadline || task_is_over(job, task))
            return FAIL(TRAIN_ERR_UNAVAILABLE,
                        "the program has not called %s so far, so it cannot be asked", call);
    return TRAIN_OK;
}

static train_status_t handle_stop(job_facts_t *job, const task_t *task, json_t **answer)
{
    TRY(await_poll(job, task, &job->pending->polls_for_stop, "train_should_stop"));
    atomic_store(&job->pending->stop, true);
    return (*answer = json_object()) ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t describe_newest_checkpoint(const char *trial_dir, json_t **answer)
{
    strings_auto_t names = {0};
    train_status_t status = checkpoint_list(trial_dir, &names);
    if (status == TRAIN_OK && names.count)
        *answer = json_pack("{so}", "directory",
                            json_text(path_join(trial_dir, names.all[names.count - 1]).text));
    return status == TRAIN_OK && !*answer ? FAIL_MEMORY() : status;
}

static train_status_t handle_checkpoint(job_facts_t *job, const task_t *task, json_t **answer)
{
    pending_requests_t *pending = job->pending;
    TRY(await_poll(job, task, &pending->polls_for_checkpoint, "train_should_checkpoint"));
    /* A save that is under way holds an earlier state than the one that is asked for. */
    unsigned begun = atomic_load(&pending->begun);
    atomic_store(&pending->checkpoint, true);
    if (!json_get_bool(task->request, "wait"))
        return (*answer = json_object()) ? TRAIN_OK : FAIL_MEMORY();
    for (bool is_over = false; atomic_load(&pending->commits) <= begun; clock_sleep(LOOK_EVERY_S)) {
        if (is_over)
            return FAIL(TRAIN_ERR_STATE, "the job ended without saving a checkpoint");
        is_over = task_is_over(job, task);
    }
    if (atomic_load(&pending->commit_failed))
        return FAIL(TRAIN_ERR_REJECTED, "the checkpoint failed; the job's output says why");
    return describe_newest_checkpoint(job->trial_dir, answer);
}

static train_status_t handle_stacks(job_facts_t *job, const task_t *task, json_t **answer)
{
    (void)task;
    if (!job->responder->status.shared->wrapper)
        return FAIL(TRAIN_ERR_UNAVAILABLE,
                    "only a job that runs under trainrun has its stacks read");
    conversation_t conversation;
    conversation_open(&conversation, &job->responder->queue);
    conversation_send(&conversation, 0, ORDER_EXAMINE, "", 0);
    conversation_close(&conversation);
    return (*answer = json_object()) ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t handle_request(job_facts_t *job, const task_t *task, json_t **answer)
{
    static const struct {
        const char *command;
        handler_f handle;
    } handlers[] = {{"trace", handle_trace},
                    {"monitor", handle_monitor},
                    {"stacks", handle_stacks},
                    {"stop", handle_stop},
                    {"checkpoint", handle_checkpoint}};
    const char *command = json_get_text(task->request, "command", "");
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (text_equals(command, handlers[i].command))
            return handlers[i].handle(job, task, answer);
    return FAIL(TRAIN_ERR_ARGUMENT, "libtrain " TRAIN_VERSION " has no request \"%.40s\"", command);
}
