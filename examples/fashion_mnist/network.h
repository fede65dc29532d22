/* A classifier with one hidden layer, and momentum descent. Nothing here knows about ranks. */
#ifndef NETWORK_H
#define NETWORK_H

#include "dataset.h"

enum {
    HIDDEN = 128,
    WEIGHTS = (PIXELS + 1) * HIDDEN + (HIDDEN + 1) * CLASSES
};

/* All that a checkpoint needs. */
typedef struct network {
    float weights[WEIGHTS], velocity[WEIGHTS];
} network_t;

void network_init(network_t *network, uint64_t seed);

/* Sets a score for each class; the highest is the network's answer. */
void network_predict(const network_t *network, const uint8_t *image, float scores[CLASSES]);

/* Returns the loss on one picture, and adds its gradient to `gradient`. */
float network_learn(const network_t *network, const uint8_t *image, int label, float *gradient);

void network_update(network_t *network, const float *gradient, float rate, float momentum);

#endif
