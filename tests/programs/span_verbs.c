/* Spans, profiling sessions, and asking other jobs. */
#include "script.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <train/profiler.h>

/* NAME [KIND LEVEL] */
VERB(begin_span)
{
    if (words[1])
        train_span_begin_as(script->ctx, words[0],
                            (train_span_kind_t)script_number(script, words[1]),
                            (int)script_number(script, words[2]));
    else
        train_span_begin(script->ctx, words[0]);
}

VERB(end_span)
{
    train_span_end(script->ctx);
}

/* NAME SECONDS */
VERB(work)
{
    TRAIN_SPAN(script->ctx, words[0]);
    script_sleep(script_number(script, words[1]));
}

VERB(add_args)
{
    train_span_arg_int(script->ctx, "batch", -1);
    train_span_arg_double(script->ctx, "_r", 0.5);
    train_span_arg_string(script->ctx, "file", words[0]);
    train_span_arg_int(script->ctx, "batch", script->step);
}

VERB(instant)
{
    train_instant(script->ctx, words[0]);
}

VERB(counter)
{
    train_counter(script->ctx, words[0], script_number(script, words[1]));
}

/* COUNT NAMES, through one reused buffer. */
VERB(many_spans)
{
    char name[32] = "s0";
    int64_t names = (int64_t)script_number(script, words[1]);
    for (int64_t i = 0, count = (int64_t)script_number(script, words[0]); i < count; i++) {
        if (names > 1)
            snprintf(name, sizeof name, "s%lld", (long long)(i % names));
        TRAIN_SPAN(script->ctx, name);
    }
}

static void *span_in_thread(void *data)
{
    for (int i = 0; i < 100; i++) {
        TRAIN_SPAN(data, "outer");
        TRAIN_SPAN(data, "inner");
        script_sleep(0.0001);
    }
    return NULL;
}

VERB(span_threads)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, span_in_thread, script->ctx);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* Every kind of argument list that libtrain_mpi passes on, with results that show a slip. */
/* Pairs of KEY VALUE. */
static train_profiler_options_t read_options(const script_t *script, char **words)
{
    train_profiler_options_t options = TRAIN_PROFILER_OPTIONS_INIT;
    for (; *words; words += 2) {
        if (!strcmp(*words, "level"))
            options.host_tracer_level = (int32_t)script_number(script, words[1]);
        else if (!strcmp(*words, "bytes"))
            options.buffer_bytes = (uint64_t)script_number(script, words[1]);
        else if (!strcmp(*words, "delay"))
            options.delay_ms = (int32_t)script_number(script, words[1]);
        else if (!strcmp(*words, "name"))
            options.session_id = words[1];
        else if (!strcmp(*words, "ranks"))
            options.ranks = words[1];
        else if (!strcmp(*words, "hosts"))
            options.override_hostnames = words[1];
    }
    return options;
}

static const char *unless_dash(const char *word)
{
    return strcmp(word, "-") != 0 ? word : NULL;
}

/* LOGDIR [KEY VALUE]... */
VERB(profile)
{
    train_profiler_options_t options = read_options(script, words + 1);
    script->status = train_profiler_start(script->ctx, unless_dash(words[0]), &options);
}

VERB(export_profile)
{
    script->status = train_profiler_export(script->ctx);
}

static void store(const char *stem, const char *suffix, const void *data, size_t size)
{
    char path[256];
    snprintf(path, sizeof path, "%s%s", stem, suffix);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file))
        exit(1);
}

VERB(stop_profile)
{
    train_profile_t *result;
    script->status = train_profiler_stop(script->ctx, &result);
    if (!result)
        return;
    printf("%llu events, %llu dropped\n", (unsigned long long)result->events,
           (unsigned long long)result->dropped);
    store(words[0], ".xplane.pb", result->xspace, result->xspace_size);
    store(words[0], ".json", result->chrome_trace, strlen(result->chrome_trace));
    train_profile_destroy(result);
}

/* ADDRESS LOGDIR WORKERS DATASET_OPS MS ATTEMPTS [KEY VALUE]... */
VERB(trace)
{
    train_profiler_options_t options = read_options(script, words + 6);
    script->status = train_trace(
        words[0], unless_dash(words[1]), unless_dash(words[2]), script_number(script, words[3]) > 0,
        (int)script_number(script, words[4]), (int)script_number(script, words[5]), &options);
}

/* ADDRESS MS LEVEL */
VERB(monitor)
{
    char *text;
    script->status = train_monitor(words[0], (int)script_number(script, words[1]),
                                   (int)script_number(script, words[2]), true, &text);
    fputs(text ? text : "", stdout);
    free(text);
}

static volatile bool is_done;

/* A stand-in that never returns. The watchdog knows it by its name. */
__attribute__((noinline)) int cudaDeviceSynchronize(bool spins);
int cudaDeviceSynchronize(bool spins)
{
    while (!is_done)
        if (!spins)
            script_sleep(0.0001);
    return is_done;
}

VERB(gpu_wait)
{
    script->status = (train_status_t)cudaDeviceSynchronize(!strcmp(words[0], "spin"));
}

VERB(collective)
{
    train_collective_begin(script->ctx, words[0], words[1],
                           (int64_t)script_number(script, words[2]));
    script_sleep(script_number(script, words[3]));
    train_collective_end(script->ctx);
}

const verb_t span_verbs[] = {
    {"gpu_wait", gpu_wait, false},
    {"collective", collective, false},
    {"begin", begin_span, false},
    {"close", end_span, false},
    {"work", work, false},
    {"args", add_args, false},
    {"instant", instant, false},
    {"counter", counter, false},
    {"spans", many_spans, false},
    {"span_threads", span_threads, false},
    {"profile", profile, false},
    {"export", export_profile, false},
    {"profile_stop", stop_profile, false},
    {"trace", trace, true},
    {"monitor", monitor, true},
    {0},
};
