/* The inside of a metric object. */
#pragma once

#include "aggregate/cell.h"
#include "platform/readings.h"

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

/* The system readings that are metrics, both as objects and in automatic sampling. */

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered for the table's reader */
typedef struct system_metric {
    const char *name, *sampled_name, *description, *unit;
    train_direction_t direction;
    unsigned sources;
    reading_t reading;
    const char *label; /* in the display string */
    reading_t total;   /* shown after it, unless it is the same reading */
} system_metric_t;

/* In the order of train_builtin_t, then those that are only sampled. It ends with a NULL name. */
extern const system_metric_t system_metrics[];
