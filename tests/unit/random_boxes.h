/* Seeded boxes, and the plain arithmetic that the library's is checked against. */
#ifndef TESTS_RANDOM_BOXES_H
#define TESTS_RANDOM_BOXES_H

#include "base/random.h"
#include "formats/tensors/box.h"

static inline int64_t random_below(uint64_t *seed, int64_t end)
{
    return (int64_t)(random_next(seed) % (uint64_t)end);
}

/* Of 0 to 8 axes, and 6,561 elements at most. */
static inline box_t random_shape(uint64_t *seed)
{
    box_t whole = {.ndim = random_below(seed, TRAIN_MAX_DIMS + 1)};
    for (int axis = 0; axis < whole.ndim; axis++)
        whole.extent[axis] = 1 + random_below(seed, whole.ndim > 4 ? 3 : 9);
    return whole;
}

/* It is not empty. Half of its axes are whole, so that runs span several. */
static inline box_t random_box_in(uint64_t *seed, const box_t *outer)
{
    box_t box = *outer;
    for (int axis = 0; axis < box.ndim; axis++)
        if (random_below(seed, 2)) {
            box.extent[axis] = 1 + random_below(seed, outer->extent[axis]);
            box.offset[axis] += random_below(seed, outer->extent[axis] - box.extent[axis] + 1);
        }
    return box;
}

/* Cuts it into `most` boxes at most, and returns how many. */
static inline size_t random_tiling(uint64_t *seed, const box_t *whole, box_t *boxes, size_t most)
{
    size_t count = 1;
    boxes[0] = *whole;
    for (size_t cut = 1; cut < most && whole->ndim; cut++) {
        box_t *box = &boxes[random_below(seed, (int64_t)count)];
        int64_t axis = random_below(seed, whole->ndim),
                kept = random_below(seed, box->extent[axis]);
        if (!kept)
            continue;
        boxes[count] = *box;
        boxes[count].offset[axis] += kept;
        boxes[count++].extent[axis] -= kept;
        box->extent[axis] = kept;
    }
    return count;
}

/* The number that an element of `box` has among those of `outer`. */
static inline int64_t number_in(const box_t *outer, const box_t *box, int64_t element)
{
    int64_t number = 0, stride = 1;
    for (int axis = (int)box->ndim; axis-- > 0; stride *= outer->extent[axis]) {
        number += (box->offset[axis] + element % box->extent[axis] - outer->offset[axis]) * stride;
        element /= box->extent[axis];
    }
    return number;
}

#endif
