#include "formats/tensors/box.h"

#define MOST_ELEMENTS (INT64_MAX / 16)

box_t box_of(int ndim, const int64_t *offset, const int64_t *extent)
{
    box_t box = {.ndim = ndim};
    for (int axis = 0; axis < ndim; axis++) {
        box.offset[axis] = offset ? offset[axis] : 0;
        box.extent[axis] = extent[axis];
    }
    return box;
}

bool box_is_sane(const box_t *box)
{
    int64_t spanned = 1, end;
    for (int axis = 0; axis < box->ndim; axis++)
        if (box->offset[axis] < 0 || box->extent[axis] < 0
            || __builtin_add_overflow(box->offset[axis], box->extent[axis], &end)
            || __builtin_mul_overflow(spanned, MAX(end, 1), &spanned))
            return false;
    return spanned <= MOST_ELEMENTS;
}

int64_t box_volume(const box_t *box)
{
    int64_t volume = 1;
    for (int axis = 0; axis < box->ndim; axis++)
        volume *= box->extent[axis];
    return volume;
}

static int64_t end_of(const box_t *box, int axis)
{
    return box->offset[axis] + box->extent[axis];
}

bool box_contains(const box_t *outer, const box_t *inner)
{
    bool contains = outer->ndim == inner->ndim;
    for (int axis = 0; axis < outer->ndim; axis++)
        contains &= inner->offset[axis] >= outer->offset[axis]
                    && end_of(inner, axis) <= end_of(outer, axis);
    return contains;
}

bool box_intersect(const box_t *a, const box_t *b, box_t *shared)
{
    *shared = (box_t){.ndim = a->ndim};
    for (int axis = 0; axis < a->ndim; axis++) {
        shared->offset[axis] = MAX(a->offset[axis], b->offset[axis]);
        shared->extent[axis] = MIN(end_of(a, axis), end_of(b, axis)) - shared->offset[axis];
        if (shared->extent[axis] <= 0)
            return false;
    }
    return true;
}

int box_compare(const box_t *a, const box_t *b)
{
    return memcmp(a, b, sizeof *a);
}

int box_leading_axis(const box_t *box)
{
    for (int axis = 0; axis < box->ndim; axis++)
        if (box->extent[axis] > 1)
            return axis;
    return -1;
}

box_t box_stretch(const box_t *whole, int64_t first, int64_t most)
{
    box_t box = {.ndim = whole->ndim};
    for (int axis = (int)whole->ndim; axis-- > 0;) {
        int64_t length = whole->extent[axis], start = first % length;
        box.offset[axis] = whole->offset[axis] + start;
        box.extent[axis] = MIN(length - start, most);
        most = box.extent[axis] == length ? most / length : 1;
        first /= length;
    }
    return box;
}

box_walk_t box_walk_start(const box_t *box, const box_t *first, const box_t *second)
{
    box_walk_t walk = {.length = 1, .left = 1};
    const box_t *around[] = {first, second};
    int64_t strides[] = {1, 1};
    for (int axis = (int)box->ndim; axis-- > 0;) {
        bool is_contiguous = walk.length == strides[0] && walk.length == strides[1];
        if (is_contiguous && !walk.outer_axes) {
            walk.length *= box->extent[axis];
        } else {
            walk.outer_axes = MAX(walk.outer_axes, axis + 1);
            walk.left *= walk.extent[axis] = box->extent[axis];
        }
        for (int side = 0; side < 2; side++) {
            walk.from[side] += (box->offset[axis] - around[side]->offset[axis]) * strides[side];
            walk.stride[side][axis] = strides[side];
            strides[side] *= around[side]->extent[axis];
        }
    }
    return walk;
}

void box_walk_next(box_walk_t *walk)
{
    walk->left--;
    for (int axis = walk->outer_axes; axis-- > 0;) {
        int64_t move = walk->index[axis] + 1 < walk->extent[axis] ? 1 : -walk->index[axis];
        walk->index[axis] += move;
        for (int side = 0; side < 2; side++)
            walk->from[side] += move * walk->stride[side][axis];
        if (move == 1)
            return;
    }
}

/* Along it, each box has the fewest others beside it. */
static int most_divided_axis(const box_t *whole, const box_t **boxes, size_t count)
{
    int best = 0;
    double least = INFINITY;
    for (int axis = 0; axis < whole->ndim; axis++) {
        double layers = 0;
        for (size_t i = 0; i < count; i++)
            layers += (double)boxes[i]->extent[axis] / (double)whole->extent[axis];
        best = layers < least ? axis : best;
        least = MIN(least, layers);
    }
    return best;
}

static int compare_along(const void *left, const void *right, void *axis)
{
    int64_t a = (*(const box_t *const *)left)->offset[*(int *)axis],
            b = (*(const box_t *const *)right)->offset[*(int *)axis];
    return (a > b) - (a < b);
}

bool boxes_tile(const box_t *whole, const box_t **boxes, size_t count, const box_t *overlap[2])
{
    int axis = most_divided_axis(whole, boxes, count);
    if (count)
        qsort_r(boxes, count, sizeof(const box_t *), compare_along, &axis);
    int64_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        box_t shared;
        for (size_t k = i + 1; k < count && boxes[k]->offset[axis] < end_of(boxes[i], axis); k++)
            if (box_intersect(boxes[i], boxes[k], &shared)) {
                overlap[0] = boxes[i];
                overlap[1] = boxes[k];
                return false;
            }
        covered += box_volume(boxes[i]);
    }
    return covered == box_volume(whole);
}

static box_text_t describe(const box_t *box, bool with_start)
{
    box_text_t out = {"["};
    char *end = out.text + 1;
    for (int axis = 0; axis < box->ndim; axis++) {
        end = stpcpy(end, axis ? ", " : "");
        if (with_start)
            end += snprintf(end, 22, "%" PRId64 ":", box->offset[axis]);
        uint64_t start = with_start ? (uint64_t)box->offset[axis] : 0;
        end += snprintf(end, 21, "%" PRId64, (int64_t)(start + (uint64_t)box->extent[axis]));
    }
    memcpy(end, "]", sizeof "]");
    return out;
}

box_text_t box_shape_text(const box_t *box)
{
    return describe(box, false);
}

box_text_t box_range_text(const box_t *box)
{
    return describe(box, true);
}
