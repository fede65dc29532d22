#include "parameters.h"

#include "model.h"

#include <inttypes.h>
#include <stdio.h>

static bool read_count(train_context_t *ctx, const char *name, int64_t *count, int64_t most)
{
    if (train_param_int(ctx, name, count) != TRAIN_OK)
        return false;
    if (*count >= 1 && *count <= most)
        return true;
    fprintf(stderr, "%s must be from 1 to %" PRId64 ", not %" PRId64 "\n", name, most, *count);
    return false;
}

bool parameters_read(train_context_t *ctx, parameters_t *parameters)
{
    *parameters = (parameters_t){
        .text = "/usr/share/games/fortunes/computers",
        .layers = 2,
        .width = 64,
        .context = 32,
        .batch = 16,
        .steps = 3000,
        .decay_steps = 3000,
        .evaluate_every = 500,
        .seed = 1,
        .rate = 0.005,
    };
    if (train_param_string(ctx, "text", &parameters->text) != TRAIN_OK
        || !read_count(ctx, "layers", &parameters->layers, MAX_LAYERS)
        || !read_count(ctx, "width", &parameters->width, MAX_WIDTH)
        || !read_count(ctx, "context", &parameters->context, MAX_CONTEXT)
        || !read_count(ctx, "batch", &parameters->batch, 1000000)
        || !read_count(ctx, "steps", &parameters->steps, 1000000000)
        || !read_count(ctx, "decay_steps", &parameters->decay_steps, 1000000000)
        || !read_count(ctx, "evaluate_every", &parameters->evaluate_every, 1000000000)
        || train_param_int(ctx, "seed", &parameters->seed) != TRAIN_OK
        || train_param_double(ctx, "lr", &parameters->rate) != TRAIN_OK)
        return false;

    if (parameters->width % HEAD_WIDTH != 0) {
        fprintf(stderr, "width must be a multiple of %d, which is the width of a head\n",
                HEAD_WIDTH);
        return false;
    }
    if (!(parameters->rate >= 0 && parameters->rate <= 1)) {
        fprintf(stderr, "lr must be from 0 to 1, not %g\n", parameters->rate);
        return false;
    }
    return true;
}
