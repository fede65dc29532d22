/* The operations that a transformer is made of, each with its derivative.
 *
 * Activations have a row for each position in the text, and `length` says how many are in use. A
 * forward function adds its result to out's values. A backward function takes out's gradient, and
 * adds to the gradients of the inputs. */
#ifndef LAYERS_H
#define LAYERS_H

#include <stddef.h>
#include <stdint.h>

enum {
    HEAD_WIDTH = 16,
    MAX_CONTEXT = 1024
};

typedef struct matrix {
    size_t rows, columns;
    float *values, *gradient;
} matrix_t;

/* Looks up a row for each token, and one for its position. */
void embed_forward(matrix_t out, matrix_t of_token, matrix_t of_position, const uint8_t *tokens,
                   size_t length);
void embed_backward(matrix_t out, matrix_t of_token, matrix_t of_position, const uint8_t *tokens,
                    size_t length);

/* The input as it is: the path around a layer. */
void residual_forward(matrix_t out, matrix_t in, size_t length);
void residual_backward(matrix_t out, matrix_t in, size_t length);

/* Divides each row by its root mean square. */
void norm_forward(matrix_t out, matrix_t in, size_t length);
void norm_backward(matrix_t out, matrix_t in, size_t length);

/* `weights` has a row for each output, as in PyTorch. */
void linear_forward(matrix_t out, matrix_t in, matrix_t weights, size_t length);
void linear_backward(matrix_t out, matrix_t in, matrix_t weights, size_t length);

void squared_relu_forward(matrix_t out, matrix_t in, size_t length);
void squared_relu_backward(matrix_t out, matrix_t in, size_t length);

/* Each position takes a weighted mean of the values up to its own, in each head. A row of `qkv`
 * holds the queries of all heads, then their keys, then their values. */
void attention_forward(matrix_t out, matrix_t qkv, size_t length);
void attention_backward(matrix_t out, matrix_t qkv, size_t length);

/* Turns scores into probabilities, in place. Returns the logarithm of what it divided by. */
float softmax(float *scores, size_t count);

/* Returns the loss, summed over the positions, and sets the gradient of the scores. */
double cross_entropy(matrix_t scores, const uint8_t *answers, size_t length);

#endif
