#include "layers.h"

#include <math.h>
#include <string.h>

static float *values_at(matrix_t matrix, size_t row)
{
    return matrix.values + row * matrix.columns;
}

static float *gradient_at(matrix_t matrix, size_t row)
{
    return matrix.gradient + row * matrix.columns;
}

static void add_scaled(float *restrict sum, const float *restrict row, float scale, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum[i] += scale * row[i];
}

/* The compiler may not reorder one sum, but it can keep several in vector registers. `count` is a
 * multiple of HEAD_WIDTH, and so of 8. */
static float dot(const float *a, const float *b, size_t count)
{
    float sums[8] = {0};
    for (size_t i = 0; i < count; i += 8)
        for (size_t lane = 0; lane < 8; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (size_t lane = 0; lane < 4; lane++)
        sums[lane] += sums[lane + 4];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

void embed_forward(matrix_t out, matrix_t of_token, matrix_t of_position, const uint8_t *tokens,
                   size_t length)
{
    for (size_t at = 0; at < length; at++) {
        add_scaled(values_at(out, at), values_at(of_token, tokens[at]), 1, out.columns);
        add_scaled(values_at(out, at), values_at(of_position, at), 1, out.columns);
    }
}

void embed_backward(matrix_t out, matrix_t of_token, matrix_t of_position, const uint8_t *tokens,
                    size_t length)
{
    for (size_t at = 0; at < length; at++) {
        add_scaled(gradient_at(of_token, tokens[at]), gradient_at(out, at), 1, out.columns);
        add_scaled(gradient_at(of_position, at), gradient_at(out, at), 1, out.columns);
    }
}

void residual_forward(matrix_t out, matrix_t in, size_t length)
{
    add_scaled(out.values, in.values, 1, length * in.columns);
}

void residual_backward(matrix_t out, matrix_t in, size_t length)
{
    add_scaled(in.gradient, out.gradient, 1, length * in.columns);
}

static float norm_scale(const float *row, size_t width)
{
    return 1 / sqrtf(dot(row, row, width) / (float)width + 1e-6F);
}

void norm_forward(matrix_t out, matrix_t in, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        const float *row = values_at(in, at);
        add_scaled(values_at(out, at), row, norm_scale(row, in.columns), in.columns);
    }
}

void norm_backward(matrix_t out, matrix_t in, size_t length)
{
    size_t width = in.columns;
    for (size_t at = 0; at < length; at++) {
        /* Stretching a row changes nothing, so the part of the gradient along it drops out. */
        float along = dot(gradient_at(out, at), values_at(out, at), width) / (float)width;
        float scale = norm_scale(values_at(in, at), width);
        add_scaled(gradient_at(in, at), gradient_at(out, at), scale, width);
        add_scaled(gradient_at(in, at), values_at(out, at), -scale * along, width);
    }
}

void linear_forward(matrix_t out, matrix_t in, matrix_t weights, size_t length)
{
    for (size_t at = 0; at < length; at++)
        for (size_t unit = 0; unit < out.columns; unit++)
            values_at(out, at)[unit] +=
                dot(values_at(weights, unit), values_at(in, at), in.columns);
}

void linear_backward(matrix_t out, matrix_t in, matrix_t weights, size_t length)
{
    for (size_t at = 0; at < length; at++)
        for (size_t unit = 0; unit < out.columns; unit++) {
            float error = gradient_at(out, at)[unit];
            add_scaled(gradient_at(in, at), values_at(weights, unit), error, in.columns);
            add_scaled(gradient_at(weights, unit), values_at(in, at), error, in.columns);
        }
}

static float relu(float value)
{
    return value > 0 ? value : 0;
}

void squared_relu_forward(matrix_t out, matrix_t in, size_t length)
{
    for (size_t i = 0; i < length * in.columns; i++)
        out.values[i] += relu(in.values[i]) * in.values[i];
}

void squared_relu_backward(matrix_t out, matrix_t in, size_t length)
{
    for (size_t i = 0; i < length * in.columns; i++)
        in.gradient[i] += 2 * relu(in.values[i]) * out.gradient[i];
}

float softmax(float *scores, size_t count)
{
    float highest = scores[0], total = 0;
    for (size_t i = 1; i < count; i++)
        highest = scores[i] > highest ? scores[i] : highest;
    for (size_t i = 0; i < count; i++) {
        scores[i] = expf(scores[i] - highest);
        total += scores[i];
    }
    for (size_t i = 0; i < count; i++)
        scores[i] /= total;
    return highest + logf(total);
}

/* The columns of a row of qkv at which one head's parts begin. */
typedef struct head {
    size_t query, key, value;
} head_t;

static head_t head_at(matrix_t qkv, size_t column)
{
    size_t width = qkv.columns / 3;
    return (head_t){.query = column, .key = width + column, .value = 2 * width + column};
}

/* How much position `at` attends to each position up to itself. */
static void attention_shares(float *shares, matrix_t qkv, head_t head, size_t at)
{
    for (size_t from = 0; from <= at; from++)
        shares[from] =
            dot(values_at(qkv, at) + head.query, values_at(qkv, from) + head.key, HEAD_WIDTH)
            / sqrtf(HEAD_WIDTH);
    softmax(shares, at + 1);
}

void attention_forward(matrix_t out, matrix_t qkv, size_t length)
{
    float shares[MAX_CONTEXT];
    for (size_t at = 0; at < length; at++)
        for (size_t column = 0; column < out.columns; column += HEAD_WIDTH) {
            head_t head = head_at(qkv, column);
            attention_shares(shares, qkv, head, at);
            for (size_t from = 0; from <= at; from++)
                add_scaled(values_at(out, at) + column, values_at(qkv, from) + head.value,
                           shares[from], HEAD_WIDTH);
        }
}

static void head_backward(matrix_t out, matrix_t qkv, size_t column, size_t at)
{
    float shares[MAX_CONTEXT];
    head_t head = head_at(qkv, column);
    attention_shares(shares, qkv, head, at);

    /* A score's gradient is its share, times how much its value differs from the mean value. */
    const float *error = gradient_at(out, at) + column;
    float of_mean = dot(error, values_at(out, at) + column, HEAD_WIDTH);
    for (size_t from = 0; from <= at; from++) {
        float of_value = dot(error, values_at(qkv, from) + head.value, HEAD_WIDTH);
        float of_score = shares[from] * (of_value - of_mean) / sqrtf(HEAD_WIDTH);
        add_scaled(gradient_at(qkv, from) + head.value, error, shares[from], HEAD_WIDTH);
        add_scaled(gradient_at(qkv, from) + head.key, values_at(qkv, at) + head.query, of_score,
                   HEAD_WIDTH);
        add_scaled(gradient_at(qkv, at) + head.query, values_at(qkv, from) + head.key, of_score,
                   HEAD_WIDTH);
    }
}

void attention_backward(matrix_t out, matrix_t qkv, size_t length)
{
    for (size_t at = 0; at < length; at++)
        for (size_t column = 0; column < out.columns; column += HEAD_WIDTH)
            head_backward(out, qkv, column, at);
}

double cross_entropy(matrix_t scores, const uint8_t *answers, size_t length)
{
    double loss = 0;
    memcpy(scores.gradient, scores.values, length * scores.columns * sizeof(float));
    for (size_t at = 0; at < length; at++) {
        float *gradient = gradient_at(scores, at);
        loss += softmax(gradient, scores.columns) - values_at(scores, at)[answers[at]];
        gradient[answers[at]] -= 1;
    }
    return loss;
}
