#include "adam.h"

#include <math.h>
#include <stdlib.h>

static const float MEAN_DECAY = 0.9F, SQUARE_DECAY = 0.99F, EPSILON = 1e-6F;

bool adam_init(adam_t *adam, int64_t first, int64_t count)
{
    *adam = (adam_t){.first = first, .count = count};
    adam->mean = calloc((size_t)count, sizeof(float));
    adam->mean_square = calloc((size_t)count, sizeof(float));
    return count == 0 || (adam->mean && adam->mean_square);
}

void adam_free(adam_t *adam)
{
    free(adam->mean);
    free(adam->mean_square);
}

void adam_update(adam_t *adam, float *weights, const float *gradient, float rate)
{
    /* The means start at 0, and so are too small by these factors. */
    adam->updates++;
    float mean_bias = 1 - powf(MEAN_DECAY, (float)adam->updates);
    float square_bias = 1 - powf(SQUARE_DECAY, (float)adam->updates);

    for (int64_t i = 0; i < adam->count; i++) {
        float slope = gradient[adam->first + i];
        adam->mean[i] += (1 - MEAN_DECAY) * (slope - adam->mean[i]);
        adam->mean_square[i] += (1 - SQUARE_DECAY) * (slope * slope - adam->mean_square[i]);
        weights[adam->first + i] -= rate * adam->mean[i] / mean_bias
                                    / (sqrtf(adam->mean_square[i] / square_bias) + EPSILON);
    }
}
