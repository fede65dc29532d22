#include "sweep/sweep_file.h"

#include "base/file.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "formats/names.h"
#include "tools/memory.h"

#include <math.h>

enum {
    MOST_TRIALS = 100000
};

#define REFUSE(section, key, ...) \
    json_fail_at(FAIL(TRAIN_ERR_SETTING, __VA_ARGS__), path, section, key)

static const char *kind_of(const json_t *domain)
{
    return json_is_object(domain) ? json_object_iter_key(json_object_iter((json_t *)domain)) : NULL;
}

static bool is_among(const char *word, const char *words)
{
    return word && !strchr(word, ' ') && strstr(words, path_format(" %s ", word).text);
}

/* Returns what is wrong with it, or NULL. */
static const char *domain_fault(const json_t *domain)
{
    const char *kind = kind_of(domain);
    if (!json_is_object(domain))
        return NULL;
    if (json_object_size(domain) != 1
        || !is_among(kind, " grid choice uniform loguniform randint "))
        return "a constant, or an object with one of grid, choice, uniform, loguniform and randint";
    const json_t *list = json_object_get(domain, kind), *low = json_array_get(list, 0),
                 *high = json_array_get(list, 1);
    if (is_among(kind, " grid choice "))
        return json_array_size(list) ? NULL : "a list of one value or more";
    if (json_array_size(list) != 2 || !json_is_number(low) || !json_is_number(high)
        || json_number_value(low) >= json_number_value(high)
        || !isfinite(json_number_value(high) - json_number_value(low)))
        return "two numbers, the lower first";
    if (text_equals(kind, "randint") && (!json_is_integer(low) || !json_is_integer(high)))
        return "two whole numbers";
    return text_equals(kind, "loguniform") && json_number_value(low) <= 0 ? "numbers above 0"
                                                                          : NULL;
}

static train_status_t check_keys(const char *path, json_t *object, const char *section,
                                 const char *known)
{
    const char *key;
    json_t *unused;
    json_object_foreach (object, key, unused)
        if (!is_among(key, known))
            return REFUSE(section, key, "unknown key \"%s\"; the known ones are:%s", key, known);
    return TRAIN_OK;
}

static train_status_t check_count(const char *path, const json_t *object, const char *section,
                                  const char *key)
{
    int64_t count = json_get_int(object, key, 0);
    if (json_object_get(object, key) && (count < 1 || count > INT32_MAX))
        return REFUSE(section, key, "\"%s\" must be a whole number from 1 up", key);
    return TRAIN_OK;
}

static train_status_t check_asha(const char *path, const json_t *sweep)
{
    json_t *asha = json_object_get(sweep, "asha");
    if (!asha)
        return TRAIN_OK;
    TRY(check_keys(path, asha, "asha", " max_t grace_period reduction_factor "));
    if (!json_object_get(asha, "max_t") || !json_object_get(sweep, "metric"))
        return REFUSE(NULL, "asha",
                      "\"asha\" needs a \"max_t\", and the sweep a \"metric\" and a \"mode\"");
    TRY(check_count(path, asha, "asha", "max_t"));
    TRY(check_count(path, asha, "asha", "grace_period"));
    if (json_get_int(asha, "grace_period", 1) > json_get_int(asha, "max_t", 1))
        return REFUSE("asha", "grace_period", "\"grace_period\" must not exceed \"max_t\"");
    if (json_object_get(asha, "reduction_factor")
        && json_get_number(asha, "reduction_factor", 0) < 1.01)
        return REFUSE("asha", "reduction_factor",
                      "\"reduction_factor\" must be a number from 1.01 up");
    return TRAIN_OK;
}

static train_status_t check_metric(const char *path, const json_t *sweep)
{
    const char *metric = json_get_text(sweep, "metric", "");
    if (!json_object_get(sweep, "metric") && !json_object_get(sweep, "mode"))
        return TRAIN_OK;
    const name_t *name;
    names_t *names = or_die(names_create());
    train_status_t status = names_intern(names, metric, strlen(metric), &name);
    names_destroy(names);
    if (status != TRAIN_OK)
        return json_fail_at(TRAIN_ERR_SETTING, path, NULL,
                            json_object_get(sweep, "metric") ? "metric" : "mode");
    if (!is_among(json_get_text(sweep, "mode", NULL), " min max "))
        return REFUSE(NULL, json_object_get(sweep, "mode") ? "mode" : "metric",
                      "\"mode\" must be \"min\" or \"max\"");
    return TRAIN_OK;
}

static train_status_t check(const char *path, json_t *sweep)
{
    json_t *space = json_object_get(sweep, "space"), *domain;
    const json_t *seed = json_object_get(sweep, "seed");
    const char *name;
    TRY(check_keys(path, sweep, NULL, " space samples seed metric mode asha "));
    if (!json_is_object(space))
        return REFUSE(NULL, "space", "a sweep needs a \"space\": an object of parameters");
    json_object_foreach (space, name, domain)
        if (domain_fault(domain))
            return REFUSE("space", name, "\"%s\": expected %s", name, domain_fault(domain));
    TRY(check_count(path, sweep, NULL, "samples"));
    if (seed && !json_is_integer(seed))
        return REFUSE(NULL, "seed", "\"seed\" must be a whole number");
    if (sweep_trial_count(sweep) > MOST_TRIALS)
        return REFUSE(NULL, "space", "this comes to more than %d trials", MOST_TRIALS);
    TRY(check_metric(path, sweep));
    return check_asha(path, sweep);
}

train_status_t sweep_file_load(const char *path, json_t **sweep)
{
    TRY(json_load_object(path_absolute(path).text, sweep));
    train_status_t status = check(path, *sweep);
    if (status != TRAIN_OK) {
        json_decref(*sweep);
        *sweep = NULL;
    }
    return status;
}

static int64_t grid_size(const json_t *domain)
{
    return (int64_t)MAX(json_array_size(json_object_get(domain, "grid")), 1);
}

static int64_t grid_points(const json_t *sweep)
{
    int64_t points = 1;
    const char *name;
    json_t *domain;
    json_object_foreach (json_object_get(sweep, "space"), name, domain)
        points = MIN(points * grid_size(domain), MOST_TRIALS + 1);
    return points;
}

int64_t sweep_trial_count(const json_t *sweep)
{
    return grid_points(sweep) * json_get_int(sweep, "samples", 1);
}

static json_t *draw(const json_t *domain, uint64_t *state)
{
    const char *kind = kind_of(domain);
    const json_t *list = json_object_get(domain, kind), *first = json_array_get(list, 0),
                 *second = json_array_get(list, 1);
    uint64_t bits = random_next(state);
    if (text_equals(kind, "choice"))
        return json_deep_copy(json_array_get(list, bits % json_array_size(list)));
    if (text_equals(kind, "randint")) {
        uint64_t least = (uint64_t)json_integer_value(first);
        uint64_t drawn = least + bits % ((uint64_t)json_integer_value(second) - least);
        return json_integer((json_int_t)drawn);
    }
    double low = json_number_value(first), high = json_number_value(second),
           share = (double)(bits >> 11) * 0x1p-53;
    double value = text_equals(kind, "uniform") ? low + (high - low) * share
                                                : exp(log(low) + (log(high) - log(low)) * share);
    return json_real(fmin(fmax(value, low), nextafter(high, low)));
}

json_t *sweep_trial_params(const json_t *sweep, int64_t seed, int64_t index)
{
    /* Each trial has a stream of its own, so that it does not depend on those before it. */
    uint64_t state = (uint64_t)seed;
    state = random_next(&state) ^ (uint64_t)index;
    state = random_next(&state);
    json_t *params = or_die(json_object()), *domain;
    int64_t stride = grid_points(sweep);
    const char *name;
    json_object_foreach (json_object_get(sweep, "space"), name, domain) {
        const json_t *grid = json_object_get(domain, "grid");
        stride /= grid_size(domain);
        json_object_set_new(params, name,
                            grid ? json_deep_copy(
                                json_array_get(grid, (size_t)(index / stride % grid_size(domain))))
                            : kind_of(domain) ? draw(domain, &state)
                                              : json_deep_copy(domain));
    }
    return params;
}
