/* Trains a character-level transformer, with the optimiser's state sharded over the ranks.
 *
 *     trainrun -n 2 --resume-same --max-restarts 5 --checkpoint-every 100steps --keep-last 3 \
 *         --keep-by test/loss --keep-every 1000steps --guard 'train/loss>2x' --skip-steps 20 \
 *         ./transformer
 *
 * Every rank holds all the weights and takes its share of each batch. But it keeps Adam's state for
 * only a share of the weights, updates those, and gets the rest from the other ranks.
 *
 * Kill it at any moment and run the command again: it ends with the very same weights. With another
 * number of ranks, each step still has the same samples, and only the rounding differs. A rank that
 * is killed costs a step or two, and a batch that spikes the loss is left out. */
#include "adam.h"
#include "generate.h"
#include "model.h"
#include "parameters.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <train/state.h>

enum {
    WARM_UP_STEPS = 50,
    TEST_PART = 20 /* the last 20th of the text is never learnt from */
};

typedef struct trainer {
    train_context_t *ctx;
    int rank, ranks;
    parameters_t parameters;
    text_t text;
    int64_t training_windows, test_windows;
    model_t model;
    adam_t adam;
} trainer_t;

static bool load_text(trainer_t *t)
{
    const char *path = t->parameters.text, *problem = text_load(&t->text, path);
    if (problem) {
        fprintf(stderr,
                "cannot read %s: %s\n"
                "Install the package fortunes, or give a text with --set text=FILE.\n",
                path, problem);
        return false;
    }
    int64_t windows = (t->text.length - 1) / t->parameters.context;
    t->test_windows = windows / TEST_PART;
    t->training_windows = windows - t->test_windows;
    if (t->test_windows < 1)
        fprintf(stderr, "%s is too short: it has %" PRId64 " characters, and needs %" PRId64 "\n",
                path, t->text.length, TEST_PART * t->parameters.context + 1);
    return t->test_windows >= 1;
}

static const uint8_t *window_at(const trainer_t *t, int64_t index)
{
    return t->text.tokens + index * t->parameters.context;
}

static bool make_model(trainer_t *t)
{
    const parameters_t *p = &t->parameters;
    if (model_init(&t->model, (size_t)p->layers, (size_t)p->width, (size_t)p->context,
                   (uint64_t)p->seed)) {
        int64_t first, count;
        train_shard((int64_t)t->model.weights.count, t->rank, t->ranks, &first, &count);
        if (adam_init(&t->adam, first, count))
            return true;
    }
    fprintf(stderr, "out of memory for a model of %zu weights\n", t->model.weights.count);
    return false;
}

static void add_adam_shard(const trainer_t *t, const char *name, float *shard)
{
    train_state_add(t->ctx, &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = name, .data = shard,
                                              .dtype = TRAIN_F32, .layout = TRAIN_SHARDED,
                                              .ndim = 1, .shape = {(int64_t)t->model.weights.count},
                                              .offset = {t->adam.first}, .extent = {t->adam.count},
                                              .fenced = true});
}

/* Fenced tensors are copied for a save while the next gradient is being computed. If a call fails
 * here, so does train_state_restore. */
static void add_state(trainer_t *t)
{
    for (size_t i = 0; i < t->model.matrix_count; i++) {
        matrix_t matrix = t->model.matrices[i].matrix;
        train_state_add(t->ctx,
                        &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = t->model.matrices[i].name,
                                          .data = matrix.values, .dtype = TRAIN_F32, .ndim = 2,
                                          .shape = {(int64_t)matrix.rows, (int64_t)matrix.columns},
                                          .fenced = true});
    }
    add_adam_shard(t, "adam.mean", t->adam.mean);
    add_adam_shard(t, "adam.mean_square", t->adam.mean_square);
    train_state_add(t->ctx, &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = "adam.updates",
                                              .data = &t->adam.updates, .dtype = TRAIN_I64});
}

static void describe_metrics(train_context_t *ctx)
{
    train_describe_metric(ctx, "train/loss", "nats", TRAIN_LOWER_IS_BETTER, "For a character");
    train_describe_metric(ctx, "test/loss", "nats", TRAIN_LOWER_IS_BETTER, "For a character");
    train_describe_metric(ctx, "train/mean_window", NULL, TRAIN_DIRECTION_UNKNOWN,
                          "The mean index of a step's windows, to compare data orders");
}

/* The order of the windows follows from the seed, so a checkpoint needs nothing for it. */
static void compute_gradient(trainer_t *t, int64_t data_step)
{
    TRAIN_SPAN(t->ctx, "gradient");
    const parameters_t *p = &t->parameters;
    int64_t first, count;
    train_shard(p->batch, t->rank, t->ranks, &first, &count);
    memset(t->model.weights.gradient, 0, t->model.weights.count * sizeof(float));
    for (int64_t i = first; i < first + count; i++) {
        int64_t index =
            train_sample_at((uint64_t)p->seed, t->training_windows, data_step * p->batch + i);
        double loss = model_learn(&t->model, window_at(t, index));
        train_log(t->ctx, "train/loss", loss / (double)p->context);
        train_log(t->ctx, "train/mean_window", (double)index);
    }
}

/* It does not depend on `steps`, so a trial can be extended as if it had never ended. */
static double learning_rate(const parameters_t *p, int64_t step)
{
    double warmed_up = fmin(1, (double)(step + 1) / WARM_UP_STEPS);
    double decayed = fmin(1, (double)step / (double)p->decay_steps);
    return p->rate * warmed_up * (1 - 0.9 * decayed);
}

static bool update_weights(trainer_t *t, int64_t step)
{
    TRAIN_SPAN(t->ctx, "update");
    pool_t weights = t->model.weights;
    int64_t count = (int64_t)weights.count;
    double rate = learning_rate(&t->parameters, step);
    train_log(t->ctx, "train/lr", rate);

    /* Each rank gets the batch's gradient for its own share. A sum suits Adam as a mean would. */
    if (train_reduce_scatter_float(t->ctx, weights.gradient, count, TRAIN_REDUCE_SUM) != TRAIN_OK)
        return false;
    train_state_fence(t->ctx);
    adam_update(&t->adam, weights.values, weights.gradient, (float)rate);
    return train_allgather(t->ctx, weights.values, count, sizeof(float)) == TRAIN_OK;
}

static void evaluate(trainer_t *t, int64_t step)
{
    TRAIN_SPAN(t->ctx, "evaluate");
    int64_t first, count;
    train_shard(t->test_windows, t->rank, t->ranks, &first, &count);
    for (int64_t i = first; i < first + count; i++) {
        double loss = model_loss(&t->model, window_at(t, t->training_windows + i));
        train_log(t->ctx, "test/loss", loss / (double)t->parameters.context);
    }
    double mean_loss;
    if (train_allreduce_metric(t->ctx, "test/loss", &mean_loss) != TRAIN_OK || t->rank != 0)
        return;

    char sample[GENERATED_LENGTH + 1], markdown[GENERATED_LENGTH + 20];
    generate(&t->model, (uint64_t)t->parameters.seed + (uint64_t)step, sample);
    printf("--- after %" PRId64 " steps: test loss %.3f\n%s\n", step + 1, mean_loss, sample);
    snprintf(markdown, sizeof markdown, "```\n%s\n```", sample);
    train_log_text(t->ctx, "sample", markdown);
}

static bool train(trainer_t *t)
{
    int64_t step, steps = t->parameters.steps;
    add_state(t);
    if (train_state_restore(t->ctx, &step) != TRAIN_OK)
        return false;
    describe_metrics(t->ctx);
    train_set_total_steps(t->ctx, steps);

    for (; step < steps && !train_get_stop_reason(t->ctx); step++) {
        train_step(t->ctx, step);
        compute_gradient(t, train_data_step(t->ctx, step));
        if (!update_weights(t, step))
            return false;
        if ((step + 1) % t->parameters.evaluate_every == 0 || step + 1 == steps)
            evaluate(t, step);
        train_state_save_if_due(t->ctx, step + 1);
    }
    if (!train_get_stop_reason(t->ctx))
        train_state_save(t->ctx, step);
    return true;
}

int main(void)
{
    static trainer_t t;
    if (!(t.ctx = train_get_context()))
        return 1;
    t.rank = train_get_world_rank(t.ctx);
    t.ranks = train_get_world_size(t.ctx);

    bool ok = parameters_read(t.ctx, &t.parameters) && load_text(&t) && make_model(&t) && train(&t);
    train_state_fence(t.ctx); /* the last save may still be copying what is about to be freed */
    adam_free(&t.adam);
    model_free(&t.model);
    free(t.text.tokens);
    /* After a failure, do not finalize: that would wait for ranks which may be waiting for us. */
    return !ok || train_finalize() != TRAIN_OK;
}
