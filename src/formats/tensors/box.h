/* Shapes of tensors, and boxes within them. All count in elements, and are row-major. */
#pragma once

#include "formats/tensors/dtype.h"

/* Axes from `ndim` on are zero, so that two boxes can be compared whole. */
typedef struct box {
    int64_t ndim;
    int64_t offset[TRAIN_MAX_DIMS], extent[TRAIN_MAX_DIMS];
} box_t;

/* `offset` may be NULL, for the origin. */
box_t box_of(int ndim, const int64_t *offset, const int64_t *extent);

/* No number is negative, and its far corner spans few enough elements that sizes in bytes cannot
 * overflow. The other functions need that. */
bool box_is_sane(const box_t *box);
int64_t box_volume(const box_t *box);
bool box_contains(const box_t *outer, const box_t *inner);
/* False if they share no element. */
bool box_intersect(const box_t *a, const box_t *b, box_t *shared);
/* Some order, in which only the same boxes are equal. */
int box_compare(const box_t *a, const box_t *b);

/* The first axis that is longer than 1, or -1. A slice along it is contiguous. */
int box_leading_axis(const box_t *box);

/* The largest box of at most `most` elements, which is 1 or more, that is contiguous in `whole` and
 * starts with its element number `first`. */
box_t box_stretch(const box_t *whole, int64_t first, int64_t most);

/* Walks through a box in the longest runs that are contiguous in each of two boxes around it. */
typedef struct box_walk {
    int64_t length;  /* of every run */
    int64_t from[2]; /* where this run starts in each */
    int64_t left;    /* runs, with this one */
    int outer_axes;
    int64_t index[TRAIN_MAX_DIMS], extent[TRAIN_MAX_DIMS], stride[2][TRAIN_MAX_DIMS];
} box_walk_t;

box_walk_t box_walk_start(const box_t *box, const box_t *first, const box_t *second);
void box_walk_next(box_walk_t *walk);

/* Boxes inside `whole`, of which none is empty or repeated, must cover it exactly once. It reorders
 * them. If they do not, *overlap gets two that overlap, or is left alone if there is only a gap. */
bool boxes_tile(const box_t *whole, const box_t **boxes, size_t count, const box_t *overlap[2]);

typedef struct box_text {
    char text[TRAIN_MAX_DIMS * 44];
} box_text_t;

/* Such as [6, 4], and [1:4, 0:4]. */
box_text_t box_shape_text(const box_t *box);
box_text_t box_range_text(const box_t *box);
