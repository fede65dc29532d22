/* The system readings that are metrics, both as objects and in automatic sampling. */
#pragma once

#include "platform/readings.h"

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
