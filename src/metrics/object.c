#include "metrics/object.h"

static train_status_t check_class(const train_metric_class_t *class)
{
    if (!class->name || !class->update)
        return FAIL(TRAIN_ERR_ARGUMENT, "a metric's class needs a name and an update function");
    if ((unsigned)class->reduction > LAST_REDUCTION
        || (unsigned)class->direction > TRAIN_HIGHER_IS_BETTER)
        return FAIL(TRAIN_ERR_ARGUMENT, "the metric \"%s\" has an unknown reduction or direction",
                    class->name);
    return TRAIN_OK;
}

static train_status_t create(const train_metric_class_t *given, void *state, train_metric_t **out)
{
    train_metric_class_t class;
    if (!out)
        return FAIL(TRAIN_ERR_ARGUMENT, "there is nowhere to put the metric");
    *out = NULL;
    TRY(sized_copy(&class, sizeof class, given, "train_metric_class_t"));
    TRY(check_class(&class));
    /* The strings follow the struct, in one allocation. */
    const char **texts[] = {&class.name, &class.description, &class.unit};
    size_t size = sizeof(train_metric_t);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += 1 + strlen(*texts[i] = *texts[i] ? *texts[i] : "");
    train_metric_t *metric = memory_zeroed(1, size);
    if (!metric)
        return FAIL_MEMORY();
    char *room = (char *)(metric + 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        size_t length = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(room, *texts[i], length);
        room += length;
    }
    metric->class = class;
    metric->state = state;
    metric->value = NAN;
    cell_clear(&metric->running);
    *out = metric;
    return TRAIN_OK;
}

train_status_t train_metric_create(const train_metric_class_t *metric_class, void *state,
                                   train_metric_t **metric)
{
    return error_report(create(metric_class, state, metric));
}

static void *copy_plain(const void *state)
{
    void *copy = memory_resize(NULL, *(const size_t *)state);
    return copy ? memcpy(copy, state, *(const size_t *)state) : NULL;
}

static train_status_t create_with_copy(const train_metric_class_t *class, const void *state,
                                       train_metric_t **metric)
{
    TRY(create(class, NULL, metric));
    if (!state || ((*metric)->state = class->copy(state)))
        return TRAIN_OK;
    free(*metric);
    *metric = NULL;
    return FAIL_MEMORY();
}

train_status_t metric_create_plain(train_metric_class_t class, const char *name, const void *state,
                                   train_metric_t **metric)
{
    class.size = sizeof class;
    class.name = name ? name : class.name;
    class.copy = copy_plain;
    class.destroy = free;
    return error_report(create_with_copy(&class, state, metric));
}

train_status_t train_metric_copy(const train_metric_t *metric, train_metric_t **copy)
{
    if (!metric || (metric->state && !metric->class.copy))
        return error_report(
            FAIL(TRAIN_ERR_ARGUMENT, "the metric is NULL, or its class cannot copy its state"));
    train_status_t status = create_with_copy(&metric->class, metric->state, copy);
    if (status != TRAIN_OK)
        return error_report(status);
    (*copy)->value = metric->value;
    (*copy)->running = metric->running;
    return TRAIN_OK;
}

void train_metric_destroy(train_metric_t *metric)
{
    if (metric && metric->class.destroy)
        metric->class.destroy(metric->state);
    free(metric);
}

static train_status_t update(train_metric_t *metric, const train_metric_input_t *given_input,
                             const train_progress_t *given_progress)
{
    train_metric_input_t input;
    train_progress_t progress;
    double value = NAN, weight = 1;
    if (!metric)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_metric_update: the metric is NULL");
    TRY(sized_copy(&input, sizeof input, given_input, "train_metric_input_t"));
    TRY(sized_copy(&progress, sizeof progress, given_progress, "train_progress_t"));
    train_status_t status = metric->class.update(metric->state, &input, &progress, &value, &weight);
    if (status == TRAIN_OK && !(weight >= 0 && isfinite(weight)))
        status = FAIL(TRAIN_ERR_ARGUMENT, "its weight must be finite and not negative");
    else if (status != TRAIN_OK && metric->class.copy != copy_plain)
        error_format("its update function failed"); /* only ours can set the text */
    if (status != TRAIN_OK)
        return FAIL(status, "the metric \"%s\": %s", metric->class.name, train_last_error());
    metric->value = weight > 0 ? value : NAN;
    if (weight == 0)
        return TRAIN_OK;
    cell_add(&metric->running, value, weight, metric->class.reduction);
    return metric->sink ? metric->sink(metric->ctx, metric->class.name, value, weight) : TRAIN_OK;
}

train_status_t train_metric_update(train_metric_t *metric, const train_metric_input_t *input,
                                   const train_progress_t *progress)
{
    return error_report(update(metric, input, progress));
}

void train_metric_clear(train_metric_t *metric)
{
    if (!metric)
        return;
    if (metric->class.clear)
        metric->class.clear(metric->state);
    cell_clear(&metric->running);
}

double train_metric_value(const train_metric_t *metric)
{
    return metric ? metric->value : NAN;
}

double train_metric_running_value(const train_metric_t *metric)
{
    if (metric && metric->class.running_value)
        return metric->class.running_value(metric->state);
    return metric && metric->running.ranks ? cell_reduce(&metric->running, metric->class.reduction)
                                           : NAN;
}

fixed_text_t fixed_point(double value, int decimals)
{
    fixed_text_t fixed = {""};
    long long scale = llround(pow(10, decimals));
    if (fabs(value) < 1e12) {
        long long units = llround(fabs(value) * (double)scale);
        snprintf(fixed.text, sizeof fixed.text, "%s%lld.%0*lld", value < 0 ? "-" : "",
                 units / scale, decimals % 10, units % scale);
    } else {
        *number_format(fixed.text, value) = '\0';
    }
    return fixed;
}

const char *train_metric_display(train_metric_t *metric)
{
    if (!metric)
        return "";
    const train_metric_class_t *class = &metric->class;
    if (class->display)
        class->display(metric->state, metric->display, sizeof metric->display);
    else
        snprintf(metric->display, sizeof metric->display, "%s: %s%s%s (running %s)", class->name,
                 number_brief(metric->value).text, *class->unit ? " " : "", class->unit,
                 number_brief(train_metric_running_value(metric)).text);
    return metric->display;
}

const char *train_metric_name(const train_metric_t *metric)
{
    return metric ? metric->class.name : "";
}

const char *train_metric_description(const train_metric_t *metric)
{
    return metric ? metric->class.description : "";
}

const char *train_metric_unit(const train_metric_t *metric)
{
    return metric ? metric->class.unit : "";
}

train_direction_t train_metric_direction(const train_metric_t *metric)
{
    return metric ? metric->class.direction : TRAIN_DIRECTION_UNKNOWN;
}
