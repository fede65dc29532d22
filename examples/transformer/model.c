#include "model.h"

#include "random.h"
#include "text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A pool that has no memory yet only counts. */
static matrix_t take(pool_t *pool, size_t rows, size_t columns)
{
    matrix_t matrix = {.rows = rows, .columns = columns};
    if (pool->values) {
        matrix.values = pool->values + pool->count;
        matrix.gradient = pool->gradient + pool->count;
    }
    pool->count += rows * columns;
    return matrix;
}

static matrix_t take_activations(model_t *model, size_t columns)
{
    return take(&model->activations, model->context, columns);
}

static matrix_t take_weights(model_t *model, const char *prefix, const char *name, size_t rows,
                             size_t columns)
{
    named_matrix_t *named = &model->matrices[model->matrix_count++];
    snprintf(named->name, sizeof named->name, "%s%s", prefix, name);
    return named->matrix = take(&model->weights, rows, columns);
}

static void lay_out_block(model_t *model, int layer, matrix_t input)
{
    block_t *block = &model->blocks[layer];
    size_t width = model->width;
    char prefix[20];
    snprintf(prefix, sizeof prefix, "blocks.%d.", layer);
    block->to_qkv = take_weights(model, prefix, "to_qkv", 3 * width, width);
    block->from_attended = take_weights(model, prefix, "from_attended", width, width);
    block->to_hidden = take_weights(model, prefix, "to_hidden", 4 * width, width);
    block->from_hidden = take_weights(model, prefix, "from_hidden", width, 4 * width);

    block->input = input;
    block->normed_input = take_activations(model, width);
    block->qkv = take_activations(model, 3 * width);
    block->attended = take_activations(model, width);
    block->middle = take_activations(model, width);
    block->normed_middle = take_activations(model, width);
    block->hidden = take_activations(model, 4 * width);
    block->activated = take_activations(model, 4 * width);
    block->output = take_activations(model, width);
}

static void lay_out(model_t *model)
{
    model->weights.count = model->activations.count = model->matrix_count = 0;
    model->of_token = take_weights(model, "", "of_token", ALPHABET, model->width);
    model->of_position = take_weights(model, "", "of_position", model->context, model->width);
    model->embedded = take_activations(model, model->width);
    for (int layer = 0; layer < (int)model->layers; layer++)
        lay_out_block(model, layer, layer ? model->blocks[layer - 1].output : model->embedded);
    model->to_scores = take_weights(model, "", "to_scores", ALPHABET, model->width);
    model->normed_output = take_activations(model, model->width);
    model->scores = take_activations(model, ALPHABET);
}

static bool allocate(pool_t *pool)
{
    pool->values = calloc(pool->count, sizeof(float));
    pool->gradient = calloc(pool->count, sizeof(float));
    return pool->values && pool->gradient;
}

bool model_init(model_t *model, size_t layers, size_t width, size_t context, uint64_t seed)
{
    *model = (model_t){.layers = layers, .width = width, .context = context};
    lay_out(model); /* once to count, and again to hand out the memory */
    if (!allocate(&model->weights) || !allocate(&model->activations))
        return false;
    lay_out(model);

    for (size_t i = 0; i < model->matrix_count; i++) {
        matrix_t matrix = model->matrices[i].matrix;
        for (size_t j = 0; j < matrix.rows * matrix.columns; j++)
            matrix.values[j] = (2 * random_fraction(&seed) - 1) / sqrtf((float)matrix.columns);
    }
    return true;
}

void model_free(model_t *model)
{
    free(model->weights.values);
    free(model->weights.gradient);
    free(model->activations.values);
    free(model->activations.gradient);
}

static void block_forward(const block_t *block, size_t length)
{
    norm_forward(block->normed_input, block->input, length);
    linear_forward(block->qkv, block->normed_input, block->to_qkv, length);
    attention_forward(block->attended, block->qkv, length);
    linear_forward(block->middle, block->attended, block->from_attended, length);
    residual_forward(block->middle, block->input, length);

    norm_forward(block->normed_middle, block->middle, length);
    linear_forward(block->hidden, block->normed_middle, block->to_hidden, length);
    squared_relu_forward(block->activated, block->hidden, length);
    linear_forward(block->output, block->activated, block->from_hidden, length);
    residual_forward(block->output, block->middle, length);
}

static void block_backward(const block_t *block, size_t length)
{
    residual_backward(block->output, block->middle, length);
    linear_backward(block->output, block->activated, block->from_hidden, length);
    squared_relu_backward(block->activated, block->hidden, length);
    linear_backward(block->hidden, block->normed_middle, block->to_hidden, length);
    norm_backward(block->normed_middle, block->middle, length);

    residual_backward(block->middle, block->input, length);
    linear_backward(block->middle, block->attended, block->from_attended, length);
    attention_backward(block->attended, block->qkv, length);
    linear_backward(block->qkv, block->normed_input, block->to_qkv, length);
    norm_backward(block->normed_input, block->input, length);
}

const float *model_predict(model_t *model, const uint8_t *tokens, size_t length)
{
    memset(model->activations.values, 0, model->activations.count * sizeof(float));
    embed_forward(model->embedded, model->of_token, model->of_position, tokens, length);
    for (size_t layer = 0; layer < model->layers; layer++)
        block_forward(&model->blocks[layer], length);
    norm_forward(model->normed_output, model->blocks[model->layers - 1].output, length);
    linear_forward(model->scores, model->normed_output, model->to_scores, length);
    return model->scores.values + (length - 1) * ALPHABET;
}

double model_loss(model_t *model, const uint8_t *window)
{
    model_predict(model, window, model->context);
    return cross_entropy(model->scores, window + 1, model->context);
}

double model_learn(model_t *model, const uint8_t *window)
{
    size_t length = model->context;
    memset(model->activations.gradient, 0, model->activations.count * sizeof(float));
    double loss = model_loss(model, window);

    linear_backward(model->scores, model->normed_output, model->to_scores, length);
    norm_backward(model->normed_output, model->blocks[model->layers - 1].output, length);
    for (size_t layer = model->layers; layer-- > 0;)
        block_backward(&model->blocks[layer], length);
    embed_backward(model->embedded, model->of_token, model->of_position, window, length);
    return loss;
}
