/* Starting, describing and ending the context. */
#include "script.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <train/mpi.h>
#include <train/state.h>

VERB(nothing)
{
}

VERB(start_mpi)
{
    int provided;
    int level = !strcmp(words[0], "single")       ? MPI_THREAD_SINGLE
                : !strcmp(words[0], "funneled")   ? MPI_THREAD_FUNNELED
                : !strcmp(words[0], "serialized") ? MPI_THREAD_SERIALIZED
                                                  : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(NULL, NULL, level, &provided);
}

VERB(end_mpi)
{
    MPI_Finalize();
}

/* Ranks with the same colour form a trial, in reverse order. -1 is inert; -2 skips the library. */
VERB(split)
{
    MPI_Comm comm;
    int colour = (int)script_number(script, words[0]);
    MPI_Comm_split(MPI_COMM_WORLD, colour < 0 ? MPI_UNDEFINED : colour, -script->rank, &comm);
    if (colour != -2)
        script->status = train_init_comm(comm, NULL);
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
}

VERB(init)
{
    train_options_t options = TRAIN_OPTIONS_INIT;
    for (; *words; words += 2) {
        if (!strcmp(*words, "storage"))
            options.storage = words[1];
        else if (!strcmp(*words, "experiment"))
            options.experiment = words[1];
        else if (!strcmp(*words, "trial"))
            options.trial = words[1];
        else if (!strcmp(*words, "params"))
            options.params = words[1];
        else if (!strcmp(*words, "resume"))
            options.resume = 1;
        else if (!strcmp(*words, "keep"))
            options.keep = (int32_t)script_number(script, words[1]);
    }
    script->status = train_init(&options);
}

VERB(finalize)
{
    script->status = train_finalize();
}

VERB(fail)
{
    script->status = train_fail(script->ctx, words[0]);
}

static void print_message(const char *line, void *heading)
{
    printf("%s [%s]\n", (const char *)heading, line);
}

VERB(listen_to_messages)
{
    static char heading[] = "message";
    train_set_message_handler(words[0] ? NULL : print_message, heading);
}

VERB(print_status)
{
    printf("status %d %d %s\n", script->rank, script->status,
           script->status ? train_last_error() : "");
}

VERB(describe)
{
    const train_context_t *ctx = script->ctx;
    const train_resources_t *resources = train_get_trial_resources(ctx);
    const train_storage_t *storage = train_get_storage(ctx);
    printf("{\"launched\":%d,\"rank\":%d,\"size\":%d,\"local_rank\":%d,\"local_size\":%d,"
           "\"node_rank\":%d,\"nodes\":%d,\"id\":\"%s\",\"name\":\"%s\",\"experiment\":\"%s\","
           "\"dir\":\"%s\",\"root\":\"%s\",\"metadata\":%s,\"host\":\"%s\",\"last_host\":\"%s\","
           "\"cpus\":\"%s\",\"gpus\":\"%s\",\"checkpoint_ranks\":%d,\"gpu\":%d}\n",
           script->rank, train_get_world_rank(ctx), train_get_world_size(ctx),
           train_get_local_rank(ctx), train_get_local_world_size(ctx), train_get_node_rank(ctx),
           train_get_node_count(ctx), train_get_trial_id(ctx), train_get_trial_name(ctx),
           train_get_experiment_name(ctx), train_get_trial_dir(ctx), storage->root,
           train_get_metadata(ctx), resources->host,
           resources->host_count ? resources->hosts[resources->host_count - 1] : "",
           resources->cpus, resources->gpus, train_get_checkpoint_world_size(ctx),
           train_get_gpu(ctx));
}

VERB(param)
{
    double number = 0.5;
    int64_t integer = 7;
    bool flag = false;
    const char *text = "default";
    script->status = !strcmp(words[0], "double")
                         ? train_param_double(script->ctx, words[1], &number)
                     : !strcmp(words[0], "int")  ? train_param_int(script->ctx, words[1], &integer)
                     : !strcmp(words[0], "bool") ? train_param_bool(script->ctx, words[1], &flag)
                                                 : train_param_string(script->ctx, words[1], &text);
    printf("param %s: %g %lld %d %s\n", words[1], number, (long long)integer, flag, text);
}

/* TYPE NAME */
VERB(param_list)
{
    const double *numbers = (const double[]){0.5, 1.5};
    const int64_t *integers = (const int64_t[]){7, 8};
    const char *const *texts = NULL;
    char type = words[0][0];
    size_t count = type == 's' ? 0 : 2;
    script->status = type == 'd'   ? train_param_doubles(script->ctx, words[1], &numbers, &count)
                     : type == 'i' ? train_param_ints(script->ctx, words[1], &integers, &count)
                                   : train_param_strings(script->ctx, words[1], &texts, &count);
    printf("list %s:", words[1]);
    for (size_t i = 0; texts && i < count; i++)
        printf(" <%s>", texts[i]);
    for (size_t i = 0; type != 's' && i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the call has replaced the array with the count */
        printf(" %g", type == 'd' ? numbers[i] : (double)integers[i]);
    printf("\n");
}

VERB(barrier)
{
    script->status = train_barrier(script->ctx);
}

VERB(allreduce)
{
    double value = words[0] ? script_number(script, words[1]) : 0;
    float narrow = (float)value;
    train_reduction_t how = words[0] ? (train_reduction_t)script_number(script, words[0]) : 0;
    script->status = train_allreduce_double(script->ctx, value == -1 ? NULL : &value, 1, how);
    if (words[0] && train_allreduce_float(script->ctx, &narrow, 1, how) == TRAIN_OK)
        printf("reduced %g %g\n", value, narrow);
}

VERB(broadcast)
{
    int value = 100 + script->rank;
    script->status =
        train_broadcast(script->ctx, &value, sizeof value, (int)script_number(script, words[0]));
    printf("received %d\n", value);
}

static pthread_barrier_t starting_line;

static void *get_and_log(void *unused)
{
    (void)unused;
    pthread_barrier_wait(&starting_line);
    train_context_t *ctx = train_get_context();
    double rate = 1;
    train_param_double(ctx, "lr", &rate);
    train_set_reduction(ctx, "calls", TRAIN_REDUCE_SUM);
    for (int i = 0; i < 1000; i++)
        train_log(ctx, "calls", 1);
    return ctx;
}

VERB(race)
{
    enum {
        THREADS = 32
    };
    pthread_t threads[THREADS];
    int agreeing = 0;
    pthread_barrier_init(&starting_line, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, get_and_log, NULL);
    for (int i = 0; i < THREADS; i++) {
        void *ctx;
        pthread_join(threads[i], &ctx);
        agreeing += ctx && ctx == train_get_context();
    }
    printf("%d threads agree\n", agreeing);
}

/* Prints how many of these calls gave the answer that a NULL context should. */
VERB(null_context)
{
    double number = 1;
    int64_t step = 5;
    const char *directory;
    const train_status_t statuses[] = {
        train_step(NULL, 1),
        train_log(NULL, "a", 1),
        train_log_weighted(NULL, "a", 1, 1),
        train_flush(NULL),
        train_set_reduction(NULL, "a", TRAIN_REDUCE_SUM),
        train_write_events(NULL, NULL, 0, true),
        train_set_total_steps(NULL, 1),
        train_log_text(NULL, "a", "b"),
        train_log_histogram_double(NULL, "a", &number, 1),
        train_describe_metric(NULL, "a", NULL, TRAIN_LOWER_IS_BETTER, NULL),
        train_param_double(NULL, "a", &number),
        train_barrier(NULL),
        train_broadcast(NULL, &number, 1, 0),
        train_allreduce_double(NULL, &number, 1, TRAIN_REDUCE_SUM),
        train_allgather(NULL, &number, 1, sizeof number),
        train_reduce_scatter_float(NULL, NULL, 0, TRAIN_REDUCE_SUM),
        train_allreduce_metric(NULL, "a", &number),
        train_checkpoint_begin(NULL, 1, &directory),
        train_checkpoint_commit(NULL, true)};
    int right = !train_should_stop(NULL) + !train_should_checkpoint(NULL)
                + !train_get_stop_reason(NULL) + !train_get_checkpoint(NULL, &step)
                + (train_get_world_size(NULL) == 1);
    for (size_t i = 0; i < sizeof statuses / sizeof statuses[0]; i++)
        right += statuses[i] == TRAIN_ERR_ARGUMENT;
    printf("%d right\n", right);
    describe(script, words);
}

VERB(print)
{
    printf("%s\n", words[0]);
}

const verb_t setup_verbs[] = {
    {"context", nothing, false},
    {"mpi", start_mpi, true},
    {"mpi_finalize", end_mpi, true},
    {"split", split, true},
    {"init", init, true},
    {"finalize", finalize, true},
    {"fail", fail, false},
    {"listen", listen_to_messages, true},
    {"status", print_status, true},
    {"describe", describe, false},
    {"param", param, false},
    {"param_list", param_list, false},
    {"barrier", barrier, false},
    {"allreduce", allreduce, false},
    {"broadcast", broadcast, false},
    {"race", race, true},
    {"null", null_context, true},
    {"print", print, true},
    {0},
};
