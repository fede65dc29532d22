#include "dataset.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    MAX_ITEMS = 1000000
};

/* Returns what is wrong with the file, or NULL. */
static const char *read_idx(gzFile file, int dimensions, uint8_t **items, int *count)
{
    uint8_t head[16];
    uint32_t fields[4] = {0, 0, 28, 28};
    if (gzread(file, head, 4 + 4 * (unsigned)dimensions) != 4 + 4 * dimensions)
        return "it is cut off";
    for (int i = 0; i < 4 + 4 * dimensions; i++)
        fields[i / 4] = (i % 4 ? fields[i / 4] << 8 : 0) | head[i];
    if (fields[0] != 0x800U + (unsigned)dimensions || !fields[1] || fields[1] > MAX_ITEMS
        || fields[2] != 28 || fields[3] != 28)
        return "it is not a Fashion-MNIST file";

    *count = (int)fields[1];
    int size = *count * (dimensions == 1 ? 1 : PIXELS), error;
    if (!(*items = malloc((size_t)size + 1)))
        return "out of memory";
    /* Asking for one byte more makes zlib reach the checksum at the end. */
    int got = gzread(file, *items, (unsigned)size + 1);
    gzerror(file, &error);
    return got == size && error == Z_OK ? NULL : "it is cut off or damaged";
}

static bool load_file(dataset_t *dataset, const char *directory, const char *part, int dimensions,
                      int *count)
{
    char path[400];
    const char *kind = dimensions == 1 ? "labels" : "images";
    snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte", directory, part, kind, dimensions);
    gzFile file = gzopen(path, "rb");
    if (!file) {
        snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", directory, part, kind, dimensions);
        file = gzopen(path, "rb");
    }
    uint8_t **items = dimensions == 1 ? &dataset->labels : &dataset->images;
    const char *problem = file ? read_idx(file, dimensions, items, count) : strerror(errno);
    if (problem)
        snprintf(dataset->error, sizeof dataset->error, "cannot read %s: %s", path, problem);
    gzclose(file);
    return !problem;
}

bool dataset_load(dataset_t *dataset, const char *directory, const char *part)
{
    int label_count = 0;
    if (!load_file(dataset, directory, part, 3, &dataset->count)
        || !load_file(dataset, directory, part, 1, &label_count))
        return false;
    bool fits = label_count == dataset->count;
    for (int i = 0; fits && i < label_count; i++)
        fits = dataset->labels[i] < CLASSES;
    if (!fits)
        snprintf(dataset->error, sizeof dataset->error, "the %s labels in %s do not fit the images",
                 part, directory);
    return fits;
}

void dataset_free(dataset_t *dataset)
{
    free(dataset->images);
    free(dataset->labels);
}
