/* A transformer that predicts the next character. Nothing here knows about ranks. */
#ifndef MODEL_H
#define MODEL_H

#include "layers.h"

#include <stdbool.h>

enum {
    MAX_LAYERS = 32,
    MAX_WIDTH = 1024,
    MAX_MATRICES = 3 + 4 * MAX_LAYERS
};

/* Matrices that lie end to end, so that one call can clear, send or update them all. */
typedef struct pool {
    size_t count;
    float *values, *gradient;
} pool_t;

typedef struct named_matrix {
    char name[40];
    matrix_t matrix;
} named_matrix_t;

/* Attention, then a network of one hidden layer, each with a residual path around it. */
typedef struct block {
    matrix_t to_qkv, from_attended, to_hidden, from_hidden; /* weights */
    matrix_t input, normed_input, qkv, attended, middle, normed_middle, hidden, activated, output;
} block_t;

typedef struct model {
    size_t layers, width, context;
    pool_t weights, activations;
    size_t matrix_count;
    named_matrix_t matrices[MAX_MATRICES]; /* the weights, one by one */

    matrix_t of_token, of_position, to_scores; /* weights */
    matrix_t embedded, normed_output, scores;
    block_t blocks[MAX_LAYERS];
} model_t;

/* `width` is a multiple of HEAD_WIDTH. The weights are random, and their gradient is 0. Returns
 * false if memory ran out. Call model_free either way. */
bool model_init(model_t *model, size_t layers, size_t width, size_t context, uint64_t seed);
void model_free(model_t *model);

/* Returns a score for each token that might follow these, of which there are 1 to `context`. */
const float *model_predict(model_t *model, const uint8_t *tokens, size_t length);

/* A window is context + 1 tokens. Returns the loss, summed over all of them but the first. */
double model_loss(model_t *model, const uint8_t *window);

/* Does the same, and adds the gradient of that loss to weights.gradient. */
double model_learn(model_t *model, const uint8_t *window);

#endif
