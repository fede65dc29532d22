/* Logging. */
#include "script.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

VERB(step)
{
    script->step = (int64_t)script_number(script, words[0]);
    script->status = train_step(script->ctx, script->step);
}

VERB(total)
{
    script->status = train_set_total_steps(script->ctx, (int64_t)script_number(script, words[0]));
}

VERB(log_value)
{
    double value = script_number(script, words[1]);
    script->status =
        words[2] ? train_log_weighted(script->ctx, words[0], value, script_number(script, words[2]))
                 : train_log(script->ctx, words[0], value);
}

/* Logs COUNT names through one reused buffer. */
VERB(log_many)
{
    char name[32];
    for (int i = 0, count = (int)script_number(script, words[0]); i < count; i++) {
        snprintf(name, sizeof name, "m%d", i);
        script->status = train_log(script->ctx, name, i + script_number(script, "mix"));
    }
}

VERB(reduce)
{
    script->status = train_set_reduction(script->ctx, words[0],
                                         (train_reduction_t)script_number(script, words[1]));
}

VERB(event)
{
    train_event_t one = {words[0], script_number(script, words[1]),
                         (int64_t)script_number(script, words[2])};
    script->status = train_write_events(script->ctx, &one, 1, words[3] != NULL);
}

VERB(flush)
{
    script->status = train_flush(script->ctx);
}

VERB(count_lines)
{
    char path[4200];
    int lines = 0;
    snprintf(path, sizeof path, "%s/result.json", train_get_trial_dir(script->ctx));
    FILE *file = fopen(path, "r");
    for (int character; file && (character = getc(file)) != EOF;)
        lines += character == '\n';
    if (file)
        fclose(file);
    printf("lines %d\n", lines);
}

static atomic_int threads_at_work;

static void *log_ones(void *data)
{
    const script_t *script = data;
    for (int i = 0; i < 50000; i++)
        train_log(script->ctx, "ones", 1);
    atomic_fetch_sub(&threads_at_work, 1);
    return NULL;
}

/* Four threads log 50,000 ones each, while this one goes from step to step. */
VERB(threads)
{
    enum {
        THREADS = 4
    };
    pthread_t workers[THREADS];
    train_set_reduction(script->ctx, "ones", TRAIN_REDUCE_SUM);
    atomic_store(&threads_at_work, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, log_ones, script);
    for (int64_t next = 0; atomic_load(&threads_at_work); script_sleep(0.0001))
        train_step(script->ctx, next++);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

static void *log_one(void *ctx)
{
    train_log(ctx, "ones", 1);
    return NULL;
}

VERB(brief_thread)
{
    pthread_t worker;
    pthread_create(&worker, NULL, log_one, script->ctx);
    pthread_join(worker, NULL);
}

const verb_t metric_verbs[] = {
    {"step", step, false},
    {"total", total, false},
    {"log", log_value, false},
    {"log_many", log_many, false},
    {"reduce", reduce, false},
    {"event", event, false},
    {"flush", flush, false},
    {"lines", count_lines, false},
    {"threads", threads, false},
    {"brief_thread", brief_thread, false},
    {0},
};
