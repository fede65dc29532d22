/* Metric objects: a reading or a score together with its name, unit and running value. They work
 * alone, or registered with the context, which then merges them across ranks like any value.
 *
 * Every call is local. One thread at a time may use an object. For a NULL metric, getters give NaN,
 * "" or TRAIN_DIRECTION_UNKNOWN, and a call that returns a status gives TRAIN_ERR_ARGUMENT. */
#ifndef TRAIN_METRIC_H
#define TRAIN_METRIC_H

#include <train/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The caller owns each one that it creates or copies, until train_metric_destroy. */
typedef struct train_metric train_metric_t;

/* Start each of these structs zeroed, with `size` set to its sizeof. */

/** What an update is about. Each kind of metric says which fields it reads. */
typedef struct train_metric_input {
    size_t size;
    double value;
    size_t count;          /**< the items in this rank's batch */
    size_t classes;        /**< scores for each item */
    const float *scores;   /**< count x classes, item by item; higher is likelier */
    const int32_t *labels; /**< count; an item with a negative label is padding, and is left out */
    const void *custom;    /**< for a program's own metrics */
} train_metric_input_t;

/** How far training has got. */
typedef struct train_progress {
    size_t size;
    int64_t epoch, epoch_total;
    int64_t iteration;
    int64_t items, item_total; /**< that this rank has processed, and will, in this epoch */
    double learning_rate;
} train_progress_t;

/** A kind of metric. Only `name` and `update` are required. */
typedef struct train_metric_class {
    size_t size;
    const char *name, *description, *unit;
    train_direction_t direction;
    train_reduction_t reduction; /**< across calls and ranks, and for the running value */

    /** Set *value and its *weight, which is 1 on entry; a weight of 0 means no reading. `input` and
     *  `progress` are never NULL, and have every field of this version. */
    train_status_t (*update)(void *state, const train_metric_input_t *input,
                             const train_progress_t *progress, double *value, double *weight);
    /** Write the display string, as snprintf would. */
    void (*display)(const void *state, char *text, size_t size);
    /** In place of the reduction of the readings since the last clear. */
    double (*running_value)(const void *state);
    void (*clear)(void *state);
    /** Return a copy of the state, or NULL if memory ran out. Needed to copy a metric with state.
     */
    void *(*copy)(const void *state);
    void (*destroy)(void *state);
} train_metric_class_t;

/** Make a metric of the program's own. The class is copied, with its strings. On success the metric
 *  owns `state`, which may be NULL. On failure the caller still does, and *metric is NULL. */
TRAIN_API train_status_t train_metric_create(const train_metric_class_t *metric_class, void *state,
                                             train_metric_t **metric);

/** docs/metric-objects.md gives each one's name, unit and source. */
typedef enum train_builtin {
    TRAIN_METRIC_LOSS = 0,          /**< reads value, the batch's mean, and count */
    TRAIN_METRIC_LEARNING_RATE = 1, /**< reads the progress's learning_rate */
    TRAIN_METRIC_ACCURACY = 2,      /**< reads scores, labels, count and classes */
    TRAIN_METRIC_PERPLEXITY = 3,    /**< likewise; the scores are logits */
    TRAIN_METRIC_STEP_TIME = 4,     /**< reads the progress's iteration */
    TRAIN_METRIC_THROUGHPUT = 5,    /**< reads count */

    /* These read nothing, and take a new reading at most every 200 ms. */
    TRAIN_METRIC_CPU_MEMORY = 6,
    TRAIN_METRIC_CPU_USAGE = 7,
    TRAIN_METRIC_CPU_TEMPERATURE = 8,
    TRAIN_METRIC_PROCESS_MEMORY = 9,
    TRAIN_METRIC_PROCESS_PEAK_MEMORY = 10,
    TRAIN_METRIC_CGROUP_MEMORY = 11,
    TRAIN_METRIC_MEMORY_LIMIT = 12,
    TRAIN_METRIC_GPU_USAGE = 13,
    TRAIN_METRIC_GPU_MEMORY = 14,
    TRAIN_METRIC_GPU_POWER = 15,
    TRAIN_METRIC_GPU_TEMPERATURE = 16,
} train_builtin_t;

/** Make one of the metrics above. `name` may be NULL for the usual one. */
TRAIN_API train_status_t train_metric_create_builtin(train_builtin_t kind, const char *name,
                                                     train_metric_t **metric);
/** Make a metric of the share of items whose label is among the k highest scores, for a k of 1 or
 *  more. Ties go to the lower class. It reads what TRAIN_METRIC_ACCURACY does. */
TRAIN_API train_status_t train_metric_create_top_k(size_t k, const char *name,
                                                   train_metric_t **metric);

/** The copy has the same state, and is not registered. TRAIN_ERR_ARGUMENT if the metric has state,
 *  and its class has no `copy`. */
TRAIN_API train_status_t train_metric_copy(const train_metric_t *metric, train_metric_t **copy);
/** Free a metric, registered or not, and give its state to the class's `destroy`. Accepts NULL. */
TRAIN_API void train_metric_destroy(train_metric_t *metric);

/** From now on each update is also logged, in the rank's current step, and the metric's unit and
 *  direction are those of its name in the trial. The caller still owns it. */
TRAIN_API train_status_t train_register_metric(train_context_t *ctx, train_metric_t *metric);

/** Take a reading, and log it if the metric is registered. Either of `input` and `progress` may be
 *  NULL if the metric does not read it. It gives any failure of the class's `update`, or of the
 *  logging. */
TRAIN_API train_status_t train_metric_update(train_metric_t *metric,
                                             const train_metric_input_t *input,
                                             const train_progress_t *progress);
/** Start the running value afresh, as at the end of an epoch. Accepts NULL. */
TRAIN_API void train_metric_clear(train_metric_t *metric);

/** This rank's latest reading, or NaN if there is none. */
TRAIN_API double train_metric_value(const train_metric_t *metric);
/** This rank's readings since the last clear, reduced; NaN if there is none. */
TRAIN_API double train_metric_running_value(const train_metric_t *metric);
/** For a person. Valid until the next call on this metric. */
TRAIN_API const char *train_metric_display(train_metric_t *metric);

/* What its class says of it. A string is "" where there is none, and lasts as long as the
 * metric. */
TRAIN_API const char *train_metric_name(const train_metric_t *metric);
TRAIN_API const char *train_metric_description(const train_metric_t *metric);
TRAIN_API const char *train_metric_unit(const train_metric_t *metric);
TRAIN_API train_direction_t train_metric_direction(const train_metric_t *metric);

#ifdef __cplusplus
}
#endif

#endif
