#include "network.h"

#include <math.h>
#include <string.h>

/* Each layer is a row of weights for each input, then a row of biases. */
enum {
    HIDDEN_BIAS = PIXELS * HIDDEN,
    OUTPUT = HIDDEN_BIAS + HIDDEN
};
enum {
    OUTPUT_BIAS = OUTPUT + HIDDEN * CLASSES
};

static uint64_t random_next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 33;
}

void network_init(network_t *network, uint64_t seed)
{
    for (int i = 0; i < WEIGHTS; i++) {
        float range = sqrtf(6.0F / (float)(i < OUTPUT ? PIXELS : HIDDEN));
        network->weights[i] = range * ((float)random_next(&seed) / 0x1p30F - 1);
        network->velocity[i] = 0;
    }
}

static void add_scaled(float *restrict sum, const float *restrict row, float scale, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum[i] += scale * row[i];
}

static void forward(const float *weights, const uint8_t *image, float *hidden, float *scores)
{
    memcpy(hidden, weights + HIDDEN_BIAS, HIDDEN * sizeof *hidden);
    for (size_t pixel = 0; pixel < PIXELS; pixel++)
        if (image[pixel])
            add_scaled(hidden, weights + pixel * HIDDEN, (float)image[pixel] / 255, HIDDEN);
    memcpy(scores, weights + OUTPUT_BIAS, CLASSES * sizeof *scores);
    for (size_t unit = 0; unit < HIDDEN; unit++)
        if (hidden[unit] > 0)
            add_scaled(scores, weights + OUTPUT + unit * CLASSES, hidden[unit], CLASSES);
}

void network_predict(const network_t *network, const uint8_t *image, float scores[CLASSES])
{
    float hidden[HIDDEN];
    forward(network->weights, image, hidden, scores);
}

/* Turns scores into the gradient of their cross-entropy, which it returns. */
static float cross_entropy(float *scores, int label)
{
    float highest = scores[0], total = 0;
    for (int i = 1; i < CLASSES; i++)
        highest = fmaxf(highest, scores[i]);
    for (int i = 0; i < CLASSES; i++)
        total += expf(scores[i] - highest);
    float loss = logf(total) + highest - scores[label];
    for (int i = 0; i < CLASSES; i++)
        scores[i] = expf(scores[i] - highest) / total - (float)(i == label);
    return loss;
}

float network_learn(const network_t *network, const uint8_t *image, int label, float *gradient)
{
    float hidden[HIDDEN], errors[CLASSES], hidden_errors[HIDDEN] = {0};
    forward(network->weights, image, hidden, errors);
    float loss = cross_entropy(errors, label);

    add_scaled(gradient + OUTPUT_BIAS, errors, 1, CLASSES);
    for (size_t unit = 0; unit < HIDDEN; unit++) {
        if (hidden[unit] <= 0)
            continue;
        add_scaled(gradient + OUTPUT + unit * CLASSES, errors, hidden[unit], CLASSES);
        for (size_t i = 0; i < CLASSES; i++)
            hidden_errors[unit] += errors[i] * network->weights[OUTPUT + unit * CLASSES + i];
    }
    add_scaled(gradient + HIDDEN_BIAS, hidden_errors, 1, HIDDEN);
    for (size_t pixel = 0; pixel < PIXELS; pixel++)
        if (image[pixel])
            add_scaled(gradient + pixel * HIDDEN, hidden_errors, (float)image[pixel] / 255, HIDDEN);
    return loss;
}

void network_update(network_t *network, const float *gradient, float rate, float momentum)
{
    for (int i = 0; i < WEIGHTS; i++) {
        /* The tiny constant keeps idle weights' velocities out of the slow subnormal range. */
        network->velocity[i] = momentum * network->velocity[i] + gradient[i] + 1e-20F;
        network->weights[i] -= rate * network->velocity[i];
    }
}
