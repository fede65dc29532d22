/* Fashion-MNIST: 28 x 28 grey pictures of ten kinds of clothing, by Zalando Research. */
#ifndef DATASET_H
#define DATASET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PIXELS = 28 * 28,
    CLASSES = 10
};

typedef struct dataset {
    int count;
    uint8_t *images, *labels;
    char error[512];
} dataset_t;

/* `part` is "train" or "t10k". The files may be gzipped or not. On failure, sets `error`. */
bool dataset_load(dataset_t *dataset, const char *directory, const char *part);
void dataset_free(dataset_t *dataset);

static inline const uint8_t *dataset_image(const dataset_t *dataset, int64_t index)
{
    return dataset->images + (size_t)index * PIXELS;
}

#endif
