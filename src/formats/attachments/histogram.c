#include "formats/attachments/histogram.h"

#include "formats/attachments/float_tally.h"
#include "formats/attachments/kind.h"

/* An index is a double's leading bits. Bucket 0 holds all below 2^-64; the last, all above 2^64. */
enum {
    FRACTION_BITS = 4,
    DROPPED_BITS = 52 - FRACTION_BITS
};
enum {
    FIRST_LEADING = (1023 - 64) << FRACTION_BITS,
    LAST_INDEX = 128 << FRACTION_BITS
};

/* For fewer floats, setting up a tally and reading it out costs more than it saves. */
enum {
    LEAST_TALLIED = 32 * FLOAT_TALLY_BLOCK
};

static int64_t index_of(double value)
{
    double magnitude = fabs(value);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    int64_t index = (int64_t)(bits >> DROPPED_BITS) - FIRST_LEADING + 1;
    index = MIN(MAX(index, 0), LAST_INDEX);
    return value < 0 ? -index : index;
}

double bucket_lower_edge(int64_t index)
{
    uint64_t bits = (uint64_t)(FIRST_LEADING + (index > 0 ? index - 1 : -index)) << DROPPED_BITS;
    double magnitude;
    memcpy(&magnitude, &bits, sizeof bits);
    return index > 0 ? magnitude : -magnitude;
}

static void add_tally(uint64_t *counts, const float_tally_t *tally)
{
    for (uint32_t leading = 0; leading < FLOAT_LEADINGS; leading++) {
        uint32_t count = tally->counts[leading][0] + tally->counts[leading][1];
        uint32_t bits = leading << FLOAT_TRAILING_BITS;
        float value;
        memcpy(&value, &bits, sizeof value);
        if (count && isfinite(value))
            counts[LAST_INDEX + index_of(value)] += count;
    }
}

/* Takes as many floats as go faster this way, and adds their number to *done. */
static bool add_most_floats(uint64_t *counts, histogram_totals_t *totals, const float *floats,
                            size_t count, size_t *done)
{
    while (count - *done >= LEAST_TALLIED) {
        size_t some = MIN(count - *done - count % FLOAT_TALLY_BLOCK, FLOAT_TALLY_MOST);
        AUTO_FREE float_tally_t *tally = memory_zeroed(1, sizeof *tally);
        if (!tally)
            return false;
        float_tally_add(tally, totals, floats + *done, some);
        add_tally(counts, tally);
        *done += some;
    }
    return true;
}

bool histogram_make(buffer_t *out, const float *floats, const double *doubles, size_t count)
{
    AUTO_FREE uint64_t *counts = memory_zeroed(2 * LAST_INDEX + 1, sizeof *counts);
    histogram_totals_t so_far = {.min = INFINITY, .max = -INFINITY};
    size_t done = 0;
    if (!counts || (floats && !add_most_floats(counts, &so_far, floats, count, &done)))
        return false;
    histogram_totals_t totals = so_far;
    for (size_t i = done; i < count; i++) {
        double value = floats ? floats[i] : doubles[i];
        if (histogram_totals_add(&totals, value))
            counts[LAST_INDEX + index_of(value)]++;
    }
    totals.count = (double)count - totals.non_finite;
    buffer_append(out, &totals, sizeof totals);
    for (int64_t index = index_of(totals.min); index <= index_of(totals.max); index++)
        if (counts[LAST_INDEX + index])
            buffer_append(out, &(bucket_t){index, (double)counts[LAST_INDEX + index]},
                          sizeof(bucket_t));
    return !out->failed;
}

histogram_totals_t histogram_totals(const buffer_t *histogram)
{
    histogram_totals_t totals;
    memcpy(&totals, histogram->data, sizeof totals);
    return totals;
}

size_t histogram_bucket_count(const buffer_t *histogram)
{
    return (histogram->size - sizeof(histogram_totals_t)) / sizeof(bucket_t);
}

bucket_t histogram_bucket(const buffer_t *histogram, size_t place)
{
    bucket_t bucket = {INT64_MAX, 0};
    if (place < histogram_bucket_count(histogram))
        memcpy(&bucket, histogram->data + sizeof(histogram_totals_t) + place * sizeof bucket,
               sizeof bucket);
    return bucket;
}

bool histogram_merge(buffer_t *histogram, const char *bytes, size_t size)
{
    const buffer_t other = {.data = (char *)bytes, .size = size};
    histogram_totals_t a = histogram_totals(histogram), b = histogram_totals(&other);
    histogram_totals_t totals = {a.count + b.count,
                                 fmin(a.min, b.min),
                                 fmax(a.max, b.max),
                                 a.sum + b.sum,
                                 a.sum_squares + b.sum_squares,
                                 a.non_finite + b.non_finite};
    buffer_t merged = {0};
    if (!buffer_room(&merged, histogram->size + size))
        return false;
    buffer_append(&merged, &totals, sizeof totals);
    for (size_t i = 0, j = 0;;) {
        bucket_t ours = histogram_bucket(histogram, i), theirs = histogram_bucket(&other, j);
        bucket_t sum = {MIN(ours.index, theirs.index), 0};
        if (sum.index == INT64_MAX)
            break;
        sum.count = (ours.index == sum.index ? ours.count : 0)
                    + (theirs.index == sum.index ? theirs.count : 0);
        i += ours.index == sum.index;
        j += theirs.index == sum.index;
        buffer_append(&merged, &sum, sizeof sum);
    }
    buffer_free(histogram);
    *histogram = merged;
    return true;
}

/* In the order of histogram_totals_t. */
static const char *const total_keys[] = {"count", "min", "max", "sum", "sum_squares", "non_finite"};

void histogram_format(buffer_t *out, const buffer_t *histogram)
{
    double totals[COUNT_OF(total_keys)];
    memcpy(totals, histogram->data, sizeof totals);
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        buffer_printf(out, "%c\"%s\":", i ? ',' : '{', total_keys[i]);
        buffer_append_json_number(out, totals[i]);
    }
    buffer_append_text(out, ",\"buckets\":[");
    for (size_t place = 0; place < histogram_bucket_count(histogram); place++) {
        bucket_t bucket = histogram_bucket(histogram, place);
        double numbers[] = {bucket_lower_edge(bucket.index), bucket_lower_edge(bucket.index + 1),
                            bucket.count};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            buffer_append_text(out, i ? "," : place ? ",[" : "[");
            buffer_append_number(out, numbers[i]);
        }
        buffer_append_char(out, ']');
    }
    buffer_append_text(out, "]}");
}

bool histogram_parse(buffer_t *out, const json_t *object)
{
    const json_t *buckets = json_object_get(object, "buckets");
    for (size_t i = 0; i < COUNT_OF(total_keys); i++)
        buffer_append(out, &(double){json_as_number(json_object_get(object, total_keys[i]))},
                      sizeof(double));
    int64_t previous = INT64_MIN;
    FOR_EACH_ITEM (buckets, place, entry) {
        double middle = (json_number_value(json_array_get(entry, 0))
                         + json_number_value(json_array_get(entry, 1)))
                        / 2;
        bucket_t bucket = {index_of(middle), json_number_value(json_array_get(entry, 2))};
        if (bucket.index <= previous)
            return false;
        previous = bucket.index;
        buffer_append(out, &bucket, sizeof bucket);
    }
    return json_is_array(buckets) && !out->failed;
}

const attachment_class_t histogram_class = {"histogram", histogram_merge, histogram_parse,
                                            histogram_format, event_add_histogram};
