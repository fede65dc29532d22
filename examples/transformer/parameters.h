/* What can be chosen with --set and --params. */
#ifndef PARAMETERS_H
#define PARAMETERS_H

#include <train/train.h>

typedef struct parameters {
    const char *text; /* a file's path */
    int64_t layers, width;
    int64_t context; /* how many characters the model sees */
    int64_t batch;   /* the windows of text in a step, over all ranks */
    int64_t steps, evaluate_every, seed;
    double rate;         /* the highest learning rate */
    int64_t decay_steps; /* in which it falls to a tenth of that, where it stays */
} parameters_t;

/* On failure, it has said what is wrong. */
bool parameters_read(train_context_t *ctx, parameters_t *parameters);

#endif
