/* A seeded schedule of threads, names, flushes and delays, which prints all that it logs. */
#include "base/random.h"
#include "script.h"

#include <pthread.h>
#include <stdio.h>

enum {
    MOST_THREADS = 4,
    STEPS = 40,
    NAMES = 12
};

/* Name i is reduced by the reduction with the number i % 4: the mean, sum, least or most. */
static const char *const names[NAMES] = {"n0", "n1", "n2", "n3", "n4",  "n5",
                                         "n6", "n7", "n8", "n9", "n10", "n11"};

typedef struct worker {
    const script_t *script;
    uint64_t seed;
    pthread_t thread;
} worker_t;

static void *act_at_random(void *data)
{
    worker_t *worker = data;
    const script_t *script = worker->script;
    for (uint64_t actions = random_next(&worker->seed) % 12; actions; actions--) {
        uint64_t action = random_next(&worker->seed) % 100;
        const char *name = names[random_next(&worker->seed) % NAMES];
        int value = (int)(random_next(&worker->seed) % 2001) - 1000;
        int weight = action < 50 ? 1 : 1 + (int)action % 4;
        if (action >= 97)
            script_sleep(0.001 * (double)(random_next(&worker->seed) % 30));
        else if (action >= 90)
            train_flush(script->ctx);
        else if (action < 50 ? !train_log(script->ctx, name, value)
                             : !train_log_weighted(script->ctx, name, value, weight))
            printf("logged %lld %s %d %d\n", (long long)script->step, name, value, weight);
    }
    return NULL;
}

/* random SEED */
VERB(random_schedule)
{
    uint64_t seed = (uint64_t)script_number(script, words[0]) * 1000 + (uint64_t)script->rank;
    for (int i = 0; i < NAMES; i++)
        train_set_reduction(script->ctx, names[i], (train_reduction_t)(i % 4));
    for (; script->step < STEPS; script->step += 1 + (random_next(&seed) % 5 == 0)) {
        worker_t workers[MOST_THREADS];
        size_t count = random_next(&seed) % (MOST_THREADS + 1);
        train_step(script->ctx, script->step);
        for (size_t i = 0; i < count; i++) {
            workers[i] = (worker_t){.script = script, .seed = random_next(&seed)};
            pthread_create(&workers[i].thread, NULL, act_at_random, &workers[i]);
        }
        act_at_random(&(worker_t){.script = script, .seed = random_next(&seed)});
        for (size_t i = 0; i < count; i++)
            pthread_join(workers[i].thread, NULL);
    }
}

const verb_t random_verbs[] = {
    {"random", random_schedule, false},
    {0},
};
