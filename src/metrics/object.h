/* The inside of a metric object. */
#pragma once

#include "aggregate/cell.h"

#include <train/metric.h>

typedef train_status_t (*metric_sink_f)(train_context_t *ctx, const char *name, double value,
                                        double weight);

struct train_metric {
    train_metric_class_t class; /* it owns the strings */
    void *state;
    double value;
    cell_t running;
    metric_sink_f sink; /* set by registration */
    train_context_t *ctx;
    char display[128];
};

/* For built-in metrics, whose state is plain bytes: makes one with a copy of `state`, which starts
 * with its own size. */
train_status_t metric_create_plain(train_metric_class_t class, const char *name, const void *state,
                                   train_metric_t **metric);

train_status_t score_metric_create(train_builtin_t kind, const char *name, train_metric_t **metric);

/* As "%.*f" would give it in the C locale. */
typedef struct fixed_text {
    char text[NUMBER_ROOM];
} fixed_text_t;

fixed_text_t fixed_point(double value, int decimals);
