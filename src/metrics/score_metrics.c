/* The built-in metrics of training itself. Each weighs a batch by its count of items, which is what
 * makes uneven shards merge to the answer that one process would get. */
#include "metrics/object.h"

typedef struct score_state {
    size_t size;
    size_t k;
    double last_time;
    int64_t last_iteration;
} score_state_t;

#define UPDATE(name) \
    static train_status_t name(__attribute__((unused)) void *state, \
                               __attribute__((unused)) const train_metric_input_t *input, \
                               __attribute__((unused)) const train_progress_t *progress, \
                               double *value, double *weight)

UPDATE(update_loss)
{
    *value = input->value;
    *weight = (double)input->count;
    return TRAIN_OK;
}

UPDATE(update_learning_rate)
{
    *value = progress->learning_rate;
    *weight = 1;
    return TRAIN_OK;
}

typedef double (*item_score_f)(const float *scores, size_t classes, size_t label, size_t k);

static train_status_t mean_over_items(const train_metric_input_t *input, item_score_f score,
                                      size_t k, double *mean, double *items)
{
    if (input->count && (!input->scores || !input->labels))
        return FAIL(TRAIN_ERR_ARGUMENT, "it needs scores and labels");
    double sum = 0;
    *items = 0;
    for (size_t i = 0; i < input->count; i++) {
        if (input->labels[i] < 0)
            continue;
        if ((size_t)input->labels[i] >= input->classes)
            return FAIL(TRAIN_ERR_ARGUMENT, "item %zu has the label %d, but there are %zu classes",
                        i, (int)input->labels[i], input->classes);
        sum +=
            score(input->scores + i * input->classes, input->classes, (size_t)input->labels[i], k);
        ++*items;
    }
    *mean = *items > 0 ? sum / *items : NAN;
    return TRAIN_OK;
}

/* A NaN counts against the label, so that a diverged model does not look right. */
static double is_in_top_k(const float *scores, size_t classes, size_t label, size_t k)
{
    size_t ahead = 0;
    for (size_t i = 0; i < classes; i++)
        ahead +=
            i < label ? !(scores[i] < scores[label]) : i > label && !(scores[i] <= scores[label]);
    return ahead < k && !isnan(scores[label]);
}

static double surprise(const float *scores, size_t classes, size_t label, size_t k)
{
    (void)k;
    double highest = scores[0];
    for (size_t i = 1; i < classes; i++)
        highest = fmax(highest, scores[i]);
    double total = exp(scores[0] - highest);
    for (size_t i = 1; i < classes; i++)
        total += exp(scores[i] - highest);
    return log(total) + highest - scores[label];
}

UPDATE(update_top_k)
{
    return mean_over_items(input, is_in_top_k, ((score_state_t *)state)->k, value, weight);
}

UPDATE(update_perplexity)
{
    TRY(mean_over_items(input, surprise, 0, value, weight));
    *value = exp(*value);
    return TRAIN_OK;
}

/* Returns 0 the first time, which has nothing to measure from. */
static double lap_s(score_state_t *state)
{
    double now = clock_now(), last = state->last_time;
    state->last_time = now;
    return last > 0 ? now - last : 0;
}

UPDATE(update_step_time)
{
    score_state_t *own = state;
    double seconds = lap_s(own),
           steps = fmax((double)progress->iteration - (double)own->last_iteration, 1);
    own->last_iteration = progress->iteration;
    *value = seconds / steps;
    *weight = seconds > 0 ? steps : 0;
    return TRAIN_OK;
}

/* Weighing by time makes the mean of the rates the rate of the whole. */
UPDATE(update_throughput)
{
    *weight = lap_s(state);
    *value = *weight > 0 ? (double)input->count / *weight : NAN;
    return TRAIN_OK;
}

static void restart_clock(void *state)
{
    ((score_state_t *)state)->last_time = 0;
}

static const train_metric_class_t classes[] = {
    [TRAIN_METRIC_LOSS] = {0, "Loss", "The mean loss of an item", "", TRAIN_LOWER_IS_BETTER,
                           .update = update_loss},
    [TRAIN_METRIC_LEARNING_RATE] = {0, "Learning Rate", "The optimizer's learning rate",
                                    .update = update_learning_rate},
    [TRAIN_METRIC_ACCURACY] = {0, "Accuracy", "The share of items whose label scores highest", "",
                               TRAIN_HIGHER_IS_BETTER, .update = update_top_k},
    [TRAIN_METRIC_PERPLEXITY] = {0, "Perplexity", "The exponential of the mean cross-entropy", "",
                                 TRAIN_LOWER_IS_BETTER, TRAIN_REDUCE_GEOMETRIC_MEAN,
                                 .update = update_perplexity},
    [TRAIN_METRIC_STEP_TIME] = {0, "Step Time", "The time that an iteration takes", "s",
                                TRAIN_LOWER_IS_BETTER, .update = update_step_time,
                                .clear = restart_clock},
    [TRAIN_METRIC_THROUGHPUT] = {0, "Throughput", "The items that one rank processes in a second",
                                 "items/s", TRAIN_HIGHER_IS_BETTER, .update = update_throughput,
                                 .clear = restart_clock},
};

train_status_t score_metric_create(train_builtin_t kind, const char *name, train_metric_t **metric)
{
    return metric_create_plain(classes[kind], name, &(score_state_t){sizeof(score_state_t), .k = 1},
                               metric);
}

train_status_t train_metric_create_top_k(size_t k, const char *name, train_metric_t **metric)
{
    if (k == 0)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "top-k accuracy needs a k of 1 or more"));
    path_t usual_name = path_format("Top-%zu Accuracy", k);
    train_metric_class_t class = classes[TRAIN_METRIC_ACCURACY];
    class.name = usual_name.text;
    class.description = "The share of items whose label is among the highest scores";
    return metric_create_plain(class, name, &(score_state_t){sizeof(score_state_t), .k = k},
                               metric);
}
