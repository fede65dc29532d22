/* Data-parallel training on Fashion-MNIST. Every rank holds the whole network, takes its share of
 * each batch, and adds up gradients with the others.
 *
 *     trainrun -n 2 --set epochs=5 --set lr=0.05 ./fashion_mnist
 *
 * Kill it at any moment and run it again with --resume-same: it ends with the very same weights.
 * That holds because everything random follows from the seed and the step. */
#include "network.h"

#include <stdio.h>
#include <string.h>
#include <train/metric.h>
#include <train/state.h>

typedef struct trainer {
    train_context_t *ctx;
    int rank, ranks;

    const char *data;
    int64_t epochs, batch, samples, seed;
    double rate, momentum;

    dataset_t training, test;
    int64_t steps_per_epoch, steps;
    train_metric_t *loss, *throughput, *accuracy, *top_3;
    network_t network;
    float gradient[WEIGHTS];
} trainer_t;

/* Each variable holds its default. --set and --params replace it, and params.json records it. */
static bool read_parameters(trainer_t *t)
{
    t->data = "/usr/share/datasets/fashion-mnist";
    t->epochs = 5;
    t->batch = 128;
    t->samples = 60000;
    t->seed = 1;
    t->rate = 0.05;
    t->momentum = 0.9;
    if (train_param_string(t->ctx, "data", &t->data)
        || train_param_int(t->ctx, "epochs", &t->epochs)
        || train_param_int(t->ctx, "batch", &t->batch)
        || train_param_int(t->ctx, "samples", &t->samples)
        || train_param_int(t->ctx, "seed", &t->seed) || train_param_double(t->ctx, "lr", &t->rate)
        || train_param_double(t->ctx, "momentum", &t->momentum))
        return false; /* the library has said what is wrong */
    if (t->epochs >= 1 && t->epochs <= 1000000 && t->batch >= 1 && t->samples >= t->batch)
        return true;
    fprintf(stderr, "epochs must be from 1 to 1000000, and batch from 1 to samples\n");
    return false;
}

static bool load_data(trainer_t *t)
{
    if (!dataset_load(&t->training, t->data, "train") || !dataset_load(&t->test, t->data, "t10k")) {
        fprintf(stderr,
                "%s%s\nInstall dataset-fashion-mnist, or give a copy with --set data=DIR.\n",
                t->training.error, t->test.error);
        return false;
    }
    t->samples = t->samples < t->training.count ? t->samples : t->training.count;
    t->batch = t->batch < t->samples ? t->batch : t->samples;
    t->steps_per_epoch = t->samples / t->batch;
    t->steps = t->epochs * t->steps_per_epoch;
    return true;
}

/* A metric object knows its unit, which way is better, and how ranks' values add up. Memory and
 * CPU curves need no code at all. */
static bool make_metrics(trainer_t *t)
{
    return !train_metric_create_builtin(TRAIN_METRIC_LOSS, "train/loss", &t->loss)
           && !train_metric_create_builtin(TRAIN_METRIC_THROUGHPUT, "train/throughput",
                                           &t->throughput)
           && !train_metric_create_builtin(TRAIN_METRIC_ACCURACY, "test/accuracy", &t->accuracy)
           && !train_metric_create_top_k(3, "test/top_3", &t->top_3)
           && !train_register_metric(t->ctx, t->loss)
           && !train_register_metric(t->ctx, t->throughput)
           && !train_register_metric(t->ctx, t->accuracy)
           && !train_register_metric(t->ctx, t->top_3);
}

static void learn_from_batch(trainer_t *t, int64_t step)
{
    TRAIN_SPAN(t->ctx, "learn"); /* for `trainctl trace`, and reports of hangs */
    int64_t first, count;
    train_shard(t->batch, t->rank, t->ranks, &first, &count);
    double loss = 0;
    memset(t->gradient, 0, sizeof t->gradient);
    for (int64_t i = first; i < first + count; i++) {
        int64_t picture = train_sample_at((uint64_t)t->seed, t->samples, step * t->batch + i);
        loss += network_learn(&t->network, dataset_image(&t->training, picture),
                              t->training.labels[picture], t->gradient);
    }
    if (step % 100 == 0)
        train_log_histogram_float(t->ctx, "gradient", t->gradient, WEIGHTS);

    /* Shares may be uneven, so the ranks add up, and the rate divides by the whole batch. */
    train_allreduce_float(t->ctx, t->gradient, WEIGHTS, TRAIN_REDUCE_SUM);
    double rate = t->rate * (1 - (double)step / (double)t->steps);
    network_update(&t->network, t->gradient, (float)(rate / (double)t->batch), (float)t->momentum);

    /* Each rank logs only what it knows. The library merges that, off this thread. */
    train_metric_input_t share = {sizeof share, .value = loss / (double)count,
                                  .count = (size_t)count};
    train_metric_update(t->loss, &share, NULL);
    train_metric_update(t->throughput, &share, NULL);
    train_log(t->ctx, "train/lr", rate);
}

static void evaluate(trainer_t *t, int64_t epoch)
{
    TRAIN_SPAN(t->ctx, "evaluate");
    int64_t first, count;
    train_shard(t->test.count, t->rank, t->ranks, &first, &count);
    for (int64_t i = first; i < first + count; i++) {
        float scores[CLASSES];
        int32_t label = t->test.labels[i];
        network_predict(&t->network, dataset_image(&t->test, i), scores);
        train_metric_input_t picture = {sizeof picture, .count = 1, .classes = CLASSES,
                                        .scores = scores, .labels = &label};
        train_metric_update(t->accuracy, &picture, NULL);
        train_metric_update(t->top_3, &picture, NULL);
    }

    /* Logging never waits for other ranks, so printing the total takes a collective. */
    double accuracy;
    if (train_allreduce_metric(t->ctx, "test/accuracy", &accuracy) != TRAIN_OK || t->rank != 0)
        return;
    char line[80];
    snprintf(line, sizeof line, "epoch %d: test accuracy %.2f%%", (int)epoch, 100 * accuracy);
    puts(line);
    train_log_text(t->ctx, "notes", line);
}

static void add_to_state(train_context_t *ctx, const char *name, float *values)
{
    train_state_add(ctx, &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = name, .data = values,
                                           .dtype = TRAIN_F32, .ndim = 1, .shape = {WEIGHTS}});
}

static bool train(trainer_t *t)
{
    int64_t step;
    network_init(&t->network, (uint64_t)t->seed);
    add_to_state(t->ctx, "weights", t->network.weights);
    add_to_state(t->ctx, "velocity", t->network.velocity);
    if (train_state_restore(t->ctx, &step) != TRAIN_OK)
        return false;
    train_set_total_steps(t->ctx, t->steps);

    for (; step < t->steps && !train_get_stop_reason(t->ctx); step++) {
        bool ends_epoch = (step + 1) % t->steps_per_epoch == 0;
        train_step(t->ctx, step);
        learn_from_batch(t, step);
        if (ends_epoch)
            evaluate(t, (step + 1) / t->steps_per_epoch);
        train_state_save_if_due(t->ctx, step + 1); /* which it also is before a stop */
        if (ends_epoch && !train_get_stop_reason(t->ctx))
            train_state_save(t->ctx, step + 1);
    }
    return true;
}

int main(void)
{
    static trainer_t t;
    if (!(t.ctx = train_get_context()))
        return 1;
    t.rank = train_get_world_rank(t.ctx);
    t.ranks = train_get_world_size(t.ctx);

    bool ok = read_parameters(&t) && load_data(&t) && make_metrics(&t) && train(&t);
    train_metric_destroy(t.loss);
    train_metric_destroy(t.throughput);
    train_metric_destroy(t.accuracy);
    train_metric_destroy(t.top_3);
    dataset_free(&t.training);
    dataset_free(&t.test);
    /* After a failure, do not finalize: that would wait for ranks which may be waiting for us. */
    return !ok || train_finalize() != TRAIN_OK;
}
