/* Trains and traces, or reads the trial that it is given, beside the functions of own_names.c. It
 * fails if the library calls one of those, or if its own calls go anywhere else. */
#include <stddef.h>
#include <train/profiler.h>
#include <train/reader.h>
#include <train/train.h>

extern int own_calls;
long json_object(void), json_object_get(void), crc32(void), deflate(void);

static bool work(const char *directory)
{
#ifdef READER
    train_trial_t *trial;
    if (train_trial_open(directory, &trial) != TRAIN_OK)
        return false;
    train_trial_close(trial);
    return true;
#else
    train_context_t *ctx = train_get_context();
    if (train_profiler_start(ctx, directory, NULL) != TRAIN_OK)
        return false;
    for (int step = 0; step < 3; step++) {
        train_step(ctx, step);
        train_log(ctx, "loss", step);
    }
    return train_profiler_export(ctx) == TRAIN_OK && train_finalize() == TRAIN_OK;
#endif
}

int main(int argc, char **argv)
{
    if (!work(argc > 1 ? argv[1] : NULL) || own_calls)
        return 1;
    return json_object() + json_object_get() + crc32() + deflate() != 4L * 42 || own_calls != 4;
}
