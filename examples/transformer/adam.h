/* Adam, for one stretch of the weights. Each weight is updated on its own, so the stretches may be
 * cut anywhere. */
#ifndef ADAM_H
#define ADAM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct adam {
    int64_t first, count;      /* which weights it looks after */
    float *mean, *mean_square; /* of the recent gradients of each of those */
    int64_t updates;
} adam_t;

/* Returns false if memory ran out. Call adam_free either way. */
bool adam_init(adam_t *adam, int64_t first, int64_t count);
void adam_free(adam_t *adam);

/* Takes all the weights and their gradient, and touches only its own stretch. */
void adam_update(adam_t *adam, float *weights, const float *gradient, float rate);

#endif
