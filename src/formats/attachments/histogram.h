/* Histograms with the same buckets everywhere, so that ranks' can be added exactly: sixteen for
 * each power of two, on both sides of zero. As bytes, one is its totals, then the buckets that
 * are not empty, in rising order. */
#pragma once

#include "base/base.h"

typedef struct histogram_totals {
    double count, min, max, sum, sum_squares; /* of the finite values */
    double non_finite;
} histogram_totals_t;

/* All but the count. Returns whether the value is finite. */
static inline bool histogram_totals_add(histogram_totals_t *totals, double value)
{
    if (!isfinite(value)) {
        totals->non_finite++;
        return false;
    }
    totals->min = MIN(totals->min, value);
    totals->max = MAX(totals->max, value);
    totals->sum += value;
    totals->sum_squares += value * value;
    return true;
}

typedef struct bucket {
    int64_t index;
    double count;
} bucket_t;

/* Those that return a bool give false for want of memory, or for JSON of another shape. */

/* Exactly one of `floats` and `doubles` is given. */
bool histogram_make(buffer_t *out, const float *floats, const double *doubles, size_t count);
bool histogram_merge(buffer_t *histogram, const char *other, size_t size);

histogram_totals_t histogram_totals(const buffer_t *histogram);
size_t histogram_bucket_count(const buffer_t *histogram);
bucket_t histogram_bucket(const buffer_t *histogram, size_t place);
/* A bucket runs from its own lower edge to that of the next index. */
double bucket_lower_edge(int64_t index);

void histogram_format(buffer_t *out, const buffer_t *histogram);
bool histogram_parse(buffer_t *out, const json_t *object);
