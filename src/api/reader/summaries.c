#include "api/reader/reader.h"
#include "formats/attachments/histogram.h"
#include "formats/attachments/kind.h"
#include "formats/compression/png.h"

struct train_summaries {
    attachment_history_t history;
    size_t given; /* of the attachments of the history's current step */

    train_summary_t summary;
    train_histogram_t histogram;
    train_bucket_t *buckets;
    size_t bucket_capacity;
    train_image_t image;
    buffer_t text;
};

train_status_t train_summaries_open(const train_trial_t *trial, train_summaries_t **out)
{
    if (!trial || !out)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_summaries_open: an argument is NULL");
    *out = NULL;
    train_summaries_t *summaries = memory_zeroed(1, sizeof *summaries);
    if (!summaries || !(summaries->history.names = names_create())) {
        free(summaries);
        return FAIL_MEMORY();
    }
    summaries->history.directory = trial->info.directory;
    *out = summaries;
    return TRAIN_OK;
}

void train_summaries_close(train_summaries_t *summaries)
{
    if (!summaries)
        return;
    names_destroy(summaries->history.names);
    attachment_history_close(&summaries->history);
    buffer_free(&summaries->text);
    free(summaries->buckets);
    free(summaries);
}

static const train_histogram_t *present_histogram(train_summaries_t *summaries,
                                                  const buffer_t *bytes)
{
    size_t count = histogram_bucket_count(bytes);
    if (!ARRAY_RESERVE(summaries->buckets, summaries->bucket_capacity, count + 1))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        bucket_t bucket = histogram_bucket(bytes, i);
        summaries->buckets[i] = (train_bucket_t){bucket_lower_edge(bucket.index),
                                                 bucket_lower_edge(bucket.index + 1), bucket.count};
    }
    histogram_totals_t totals = histogram_totals(bytes);
    summaries->histogram =
        (train_histogram_t){totals.count,       totals.min,        totals.max, totals.sum,
                            totals.sum_squares, totals.non_finite, count,      summaries->buckets};
    return &summaries->histogram;
}

static const train_image_t *present_image(train_summaries_t *summaries, const buffer_t *png)
{
    image_shape_t shape = png_shape(png);
    summaries->image = (train_image_t){shape.width, shape.height, shape.channels, png->size,
                                       (const uint8_t *)png->data};
    return &summaries->image;
}

static const char *present_text(train_summaries_t *summaries, const buffer_t *texts)
{
    buffer_free(&summaries->text);
    summaries->text = text_paragraphs(texts);
    const char *text = buffer_text(&summaries->text);
    return summaries->text.failed ? NULL : text;
}

train_status_t train_summaries_next(train_summaries_t *summaries, const train_summary_t **out)
{
    if (!summaries || !out)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_summaries_next: an argument is NULL");
    *out = NULL;
    attachment_history_t *history = &summaries->history;
    for (bool found = true; summaries->given >= history->attachments.count;) {
        summaries->given = 0;
        TRY(attachment_history_next(history, &found));
        if (!found)
            return TRAIN_OK;
    }
    const attachment_t *next = &history->attachments.all[summaries->given];
    train_summary_t *summary = &summaries->summary;
    *summary = (train_summary_t){.name = names_get(history->names, next->id)->text,
                                 .step = history->head.step,
                                 .timestamp = (double)history->head.timestamp_ms / 1000};
    if (next->kind == ATTACHMENT_HISTOGRAM)
        summary->histogram = present_histogram(summaries, &next->bytes);
    else if (next->kind == ATTACHMENT_IMAGE)
        summary->image = present_image(summaries, &next->bytes);
    else
        summary->text = present_text(summaries, &next->bytes);
    if (!summary->histogram && !summary->image && !summary->text)
        return FAIL_MEMORY();
    summaries->given++;
    *out = summary;
    return TRAIN_OK;
}
