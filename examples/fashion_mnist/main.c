/* Data-parallel training on Fashion-MNIST. Every rank holds the whole network, takes its share of
 * each batch, and adds up gradients with the others.
 *
 *     trainrun -n 2 --set epochs=5 --set lr=0.05 ./fashion_mnist
 *
 * Kill it at any moment and run it again with --resume-same: it ends with the very same weights.
 * That holds because everything random follows from the seed and the step. */
#include "network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <train/metric.h>

typedef struct trainer {
    train_context_t *ctx;
    int rank, ranks;

    const char *data;
    int64_t epochs, batch, samples, seed;
    double rate, momentum;

    dataset_t training, test;
    int64_t steps_per_epoch, steps;
    int *order; /* of this epoch's pictures */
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
    return (t->order = calloc((size_t)t->samples, sizeof *t->order)) != NULL;
}

/* Every rank computes the same order, so none has to be told. */
static void shuffle(trainer_t *t, int64_t epoch)
{
    uint64_t state = (uint64_t)t->seed * 1000003 + (uint64_t)epoch;
    for (int i = 0; i < t->samples; i++) {
        int other = (int)(random_next(&state) % ((uint64_t)i + 1));
        t->order[i] = t->order[other];
        t->order[other] = i;
    }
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
    const int *batch = t->order + step % t->steps_per_epoch * t->batch;
    double loss = 0;
    size_t seen = 0;
    memset(t->gradient, 0, sizeof t->gradient);
    for (int64_t i = t->rank; i < t->batch; i += t->ranks, seen++)
        loss += network_learn(&t->network, dataset_image(&t->training, batch[i]),
                              t->training.labels[batch[i]], t->gradient);
    if (step % 100 == 0)
        train_log_histogram_float(t->ctx, "gradient", t->gradient, WEIGHTS);

    /* Shares may be uneven, so the ranks add up, and the rate divides by the whole batch. */
    train_allreduce_float(t->ctx, t->gradient, WEIGHTS, TRAIN_REDUCE_SUM);
    double rate = t->rate * (1 - (double)step / (double)t->steps);
    network_update(&t->network, t->gradient, (float)(rate / (double)t->batch), (float)t->momentum);

    /* Each rank logs only what it knows. The library merges that, off this thread. */
    train_metric_input_t share = {sizeof share, .value = loss / (double)seen, .count = seen};
    train_metric_update(t->loss, &share, NULL);
    train_metric_update(t->throughput, &share, NULL);
    train_log(t->ctx, "train/lr", rate);
}

static void evaluate(trainer_t *t, int64_t epoch)
{
    TRAIN_SPAN(t->ctx, "evaluate");
    size_t seen = 0;
    train_metric_clear(t->accuracy);
    for (int i = t->rank; i < t->test.count; i += t->ranks, seen++) {
        float scores[CLASSES];
        int32_t label = t->test.labels[i];
        network_predict(&t->network, dataset_image(&t->test, i), scores);
        train_metric_input_t picture = {sizeof picture, .count = 1, .classes = CLASSES,
                                        .scores = scores, .labels = &label};
        train_metric_update(t->accuracy, &picture, NULL);
        train_metric_update(t->top_3, &picture, NULL);
    }

    /* Logging never waits for other ranks, so printing the total takes a collective. */
    double right = seen ? train_metric_running_value(t->accuracy) * (double)seen : 0;
    train_allreduce_double(t->ctx, &right, 1, TRAIN_REDUCE_SUM);
    if (t->rank != 0)
        return;
    char line[80];
    snprintf(line, sizeof line, "epoch %d: test accuracy %.2f%%", (int)epoch + 1,
             100 * right / t->test.count);
    puts(line);
    train_log_text(t->ctx, "notes", line);
}

static FILE *open_network_file(const char *directory, const char *mode)
{
    char path[4200];
    snprintf(path, sizeof path, "%s/network.bin", directory);
    return fopen(path, mode);
}

/* All ranks have the same network, so rank 0 alone writes it; but every rank votes. */
static void save(trainer_t *t, int64_t next_step)
{
    const char *directory;
    if (train_checkpoint_begin(t->ctx, next_step, &directory) != TRAIN_OK)
        return;
    bool ok = true;
    if (t->rank == 0) {
        FILE *file = open_network_file(directory, "wb");
        ok = file && fwrite(&t->network, sizeof t->network, 1, file) == 1;
        ok = file && fclose(file) == 0 && ok;
    }
    train_checkpoint_commit(t->ctx, ok);
}

static bool restore(trainer_t *t, const char *directory)
{
    FILE *file = open_network_file(directory, "rb");
    bool ok = file && fread(&t->network, sizeof t->network, 1, file) == 1;
    if (file)
        fclose(file);
    if (!ok)
        fprintf(stderr, "cannot read the network in %s\n", directory);
    return ok;
}

static bool train(trainer_t *t)
{
    int64_t first_step;
    const char *checkpoint = train_get_checkpoint(t->ctx, &first_step);
    network_init(&t->network, (uint64_t)t->seed);
    if (checkpoint && !restore(t, checkpoint))
        return false;
    train_set_total_steps(t->ctx, t->steps);

    for (int64_t step = first_step; step < t->steps; step++) {
        int64_t epoch = step / t->steps_per_epoch, in_epoch = step % t->steps_per_epoch;
        bool ends_epoch = in_epoch == t->steps_per_epoch - 1;
        train_step(t->ctx, step);
        if (in_epoch == 0 || step == first_step)
            shuffle(t, epoch);
        learn_from_batch(t, step);
        if (ends_epoch)
            evaluate(t, epoch);

        /* Every rank gets the same answers, so all save and leave together. */
        bool stop = train_should_stop(t->ctx);
        if (train_should_checkpoint(t->ctx) || ends_epoch || stop)
            save(t, step + 1);
        if (stop)
            break;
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
    free(t.order);
    /* After a failure, do not finalize: that would wait for ranks which may be waiting for us. */
    return !ok || train_finalize() != TRAIN_OK;
}
