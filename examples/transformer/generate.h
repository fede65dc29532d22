/* Has the model write a text of its own. */
#ifndef GENERATE_H
#define GENERATE_H

#include "model.h"

enum {
    GENERATED_LENGTH = 160
};

/* The text follows from the weights and the seed. */
void generate(model_t *model, uint64_t seed, char text[GENERATED_LENGTH + 1]);

#endif
