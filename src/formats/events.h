/* Records of a TensorBoard event file. Times are Unix seconds; all text is valid UTF-8. */
#pragma once

#include "base/base.h"

/* Which series a scalar belongs to: a metric, or an edge of its band across ranks. */
typedef enum series {
    SERIES_VALUE,
    SERIES_MIN,
    SERIES_MAX,
} series_t;

/* An edge's tag is this, the metric's name, then "/min" or "/max". */
#define EVENTS_BAND_PREFIX "spread/"

/* A record that is being written. */
typedef struct event {
    buffer_t *out;
    size_t record, summary;
} event_t;

void events_append_version(buffer_t *out, double time);
/* Tells a watching TensorBoard to forget what it has from `step` on. */
void events_append_start(buffer_t *out, double time, int64_t step);

/* Any number of values, which share a time and a step. With none, no record is written. */
event_t event_begin(buffer_t *out, double time, int64_t step);
void event_add_scalar(event_t *event, const char *name, size_t length, series_t series,
                      double value);
/* For a tag's first point: TensorBoard ignores what later ones say about it. */
void event_add_described_scalar(event_t *event, const char *name, double value,
                                const char *markdown);
void event_add_histogram(event_t *event, const char *name, const buffer_t *histogram);
void event_add_image(event_t *event, const char *name, const buffer_t *png);
/* Frees the text. */
void event_add_text(event_t *event, const char *name, buffer_t *markdown);
/* The row of the HParams table. A parameter that is not a scalar appears as JSON text. */
void event_add_params(event_t *event, const json_t *params, double start_time);
void event_add_success(event_t *event, double end_time);
/* A chart with a band for each of these metrics. */
void event_add_band_layout(event_t *event, const char *const *names, size_t count);
void event_end(event_t *event);

/* Reading. A record starts with a head, which gives the size of its rest, or 0 if it is damaged. */
enum {
    EVENTS_RECORD_HEAD_BYTES = 12
};
uint64_t events_record_size(const char head[EVENTS_RECORD_HEAD_BYTES]);

typedef void (*scalar_f)(void *data, const char *tag, size_t length, int64_t step, float value);

/* Takes the rest of a record. False if it is damaged. */
bool events_read_scalars(const char *rest, size_t size, scalar_f on_scalar, void *data);
