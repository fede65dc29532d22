/* Histograms, texts, images, and what is said about a metric. */
#include "api/call.h"
#include "formats/attachments/histogram.h"
#include "formats/compression/png.h"
#include "runtime/context.h"

enum {
    DESCRIPTION_MAX_BYTES = 1024,
    UNIT_MAX_BYTES = 32
};

static train_status_t log_histogram(train_context_t *ctx, const char *name, const float *floats,
                                    const double *doubles, size_t count)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, "train_log_histogram");
    if (!count)
        return TRAIN_OK;
    if (!floats && !doubles)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "train_log_histogram: the values are NULL"));
    buffer_auto_t histogram = {0};
    train_status_t status = histogram_make(&histogram, floats, doubles, count)
                                ? recorder_attach(&ctx->recorder, name, ATTACHMENT_HISTOGRAM,
                                                  histogram.data, histogram.size)
                                : FAIL_MEMORY();
    return error_report(status);
}

train_status_t train_log_histogram_float(train_context_t *ctx, const char *name,
                                         const float *values, size_t count)
{
    return log_histogram(ctx, name, values, NULL, count);
}

train_status_t train_log_histogram_double(train_context_t *ctx, const char *name,
                                          const double *values, size_t count)
{
    return log_histogram(ctx, name, NULL, values, count);
}

train_status_t train_log_text(train_context_t *ctx, const char *name, const char *text)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    size_t size = text ? strnlen(text, TEXT_MAX_BYTES + 1) : 0;
    if (size > TEXT_MAX_BYTES)
        return error_report(FAIL(TRAIN_ERR_LIMIT, "a text may have %d bytes", TEXT_MAX_BYTES));
    if (!text)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "train_log_text: the text is NULL"));
    buffer_auto_t valid = {0};
    buffer_append_valid_utf8(&valid, text, size);
    return error_report(valid.failed ? FAIL_MEMORY()
                                     : recorder_attach(&ctx->recorder, name, ATTACHMENT_TEXT,
                                                       buffer_text(&valid), valid.size));
}

static train_status_t log_image(train_context_t *ctx, const char *name, const uint8_t *pixels,
                                image_shape_t shape)
{
    if (!pixels)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_log_image: the pixels are NULL");
    if (shape.channels != 1 && shape.channels != 3 && shape.channels != 4)
        return FAIL(TRAIN_ERR_ARGUMENT, "an image has 1, 3 or 4 channels, not %d", shape.channels);
    if (shape.width < 1 || shape.height < 1)
        return FAIL(TRAIN_ERR_ARGUMENT, "an image cannot have %d by %d pixels", shape.width,
                    shape.height);
    if ((int64_t)shape.width * shape.height > IMAGE_MAX_BYTES / shape.channels)
        return FAIL(TRAIN_ERR_LIMIT,
                    "an image may have %d MiB of pixels, and %d by %d by %d is more",
                    IMAGE_MAX_BYTES >> 20, shape.width, shape.height, shape.channels);
    buffer_auto_t png = {0};
    TRY(png_encode(&png, pixels, shape));
    return recorder_attach(&ctx->recorder, name, ATTACHMENT_IMAGE, png.data, png.size);
}

train_status_t train_log_image(train_context_t *ctx, const char *name, const uint8_t *pixels,
                               int width, int height, int channels)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    return error_report(log_image(ctx, name, pixels, (image_shape_t){width, height, channels}));
}

static train_status_t describe(train_context_t *ctx, const char *text, const char *unit,
                               train_direction_t direction, const char *description)
{
    const name_t *name;
    if (!text || (unsigned)direction > TRAIN_HIGHER_IS_BETTER)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_describe_metric needs a name and a known direction");
    if ((unit && strlen(unit) > UNIT_MAX_BYTES)
        || (description && strlen(description) > DESCRIPTION_MAX_BYTES))
        return FAIL(TRAIN_ERR_LIMIT, "a unit may have %d bytes, and a description %d",
                    UNIT_MAX_BYTES, DESCRIPTION_MAX_BYTES);
    TRY(names_intern(ctx->names, text, strlen(text), &name));
    pthread_mutex_lock(&ctx->loop.mutex);
    bool sent = loop_has_sent_note(&ctx->loop, NOTE_METRICS, text)
                || loop_send_note(&ctx->loop, NOTE_METRICS, text,
                                  metric_description_to_json(unit, direction, description));
    pthread_mutex_unlock(&ctx->loop.mutex);
    return sent ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t train_describe_metric(train_context_t *ctx, const char *name, const char *unit,
                                     train_direction_t direction, const char *description)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    return error_report(describe(ctx, name, unit, direction, description));
}

train_status_t train_register_metric(train_context_t *ctx, train_metric_t *metric)
{
    if (!metric)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "train_register_metric: the metric is NULL"));
    const train_metric_class_t *class = &metric->class;
    TRY(train_describe_metric(ctx, class->name, class->unit, class->direction, class->description));
    if (class->reduction != TRAIN_REDUCE_MEAN)
        TRY(train_set_reduction(ctx, class->name, class->reduction));
    metric->ctx = ctx;
    metric->sink = train_log_weighted;
    return TRAIN_OK;
}
