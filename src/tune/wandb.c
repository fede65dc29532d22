/* Translates a sweep file of Weights & Biases into our own keys, which are then checked as usual.
 */
#include "config/documents/document.h"
#include "tune/sweep_file.h"

#include <strings.h>

/* Without a cap, their sweeps run for ever. */
enum {
    USUAL_RUN_CAP = 50,
    DEEPEST_NESTING = 32
};

typedef struct translator {
    const char *path;
    bool is_grid;
    buffer_t ignored;
} translator_t;

/* Their distributions of numbers, less any "q_". */
static const struct distribution {
    const char *name, *ours, *keys[2];
    int exponent; /* the bounds are logs (1), or logs of inverses (-1) */
} distributions[] = {
    {"uniform", "uniform", {"min", "max"}, 0},
    {"int_uniform", "randint", {"min", "max"}, 0},
    {"log_uniform_values", "loguniform", {"min", "max"}, 0},
    {"inv_log_uniform_values", "loguniform", {"min", "max"}, 0},
    {"log_uniform", "loguniform", {"min", "max"}, 1},
    {"inv_log_uniform", "loguniform", {"max", "min"}, -1},
    {"normal", "normal", {"mu", "sigma"}, 0},
    {"log_normal", "lognormal", {"mu", "sigma"}, 0},
    {"beta", "beta", {"a", "b"}, 0},
};

bool wandb_is_meant(const json_t *source)
{
    return !json_object_get(source, "space") && json_object_get(source, "parameters");
}

static void note_ignored(translator_t *self, json_t *object, const char *prefix, const char *known)
{
    FOR_EACH_MEMBER (object, key, unused)
        if (strchr(key, ' ') || !strstr(known, path_format(" %s ", key).text))
            buffer_printf(&self->ignored, ", %s%s%s", prefix, *prefix ? "." : "", key);
}

static const struct distribution *distribution_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        if (text_equals(name, distributions[i].name))
            return &distributions[i];
    return NULL;
}

static json_t *number_for(const struct distribution *distribution, const json_t *given, int place)
{
    const json_t *number = json_object_get(given, distribution->keys[place]);
    if (!number && !text_starts_with(distribution->keys[1], "m"))
        return json_real(text_equals(distribution->keys[place], "mu") ? 0 : 1);
    if (!json_is_number(number))
        return NULL;
    if (distribution->exponent)
        return json_real(exp(distribution->exponent * json_number_value(number)));
    /* Theirs includes its upper bound. */
    bool is_end = place && text_equals(distribution->ours, "randint") && json_is_integer(number)
                  && json_integer_value(number) < INT64_MAX;
    return is_end ? json_integer(json_integer_value(number) + 1) : json_deep_copy(number);
}

/* Every value of a range of whole numbers, or of multiples of q. NULL for any other. */
static json_t *grid_of(json_t *range)
{
    domain_t domain;
    if (domain_read(&domain, range)
        || (domain.kind != DOMAIN_RANDINT && (domain.kind != DOMAIN_UNIFORM || !domain.q)))
        return NULL;
    double width = json_number_value(json_array_get(domain.values, 1))
                   - json_number_value(json_array_get(domain.values, 0));
    double steps = ceil(2 * width / (domain.q ? json_number_value(domain.q) : 1));
    json_t *values = steps <= 2 * MOST_TRIALS ? json_array() : NULL;
    for (int step = 0; values && step <= (int)steps; step++) {
        json_auto_t *value = domain_at(&domain, fmin(step / steps, 1 - 0x1p-53));
        if (!json_equal(value, json_array_get(values, json_array_size(values) - 1)))
            json_array_append(values, value);
    }
    return values ? json_pack("{so}", "grid", values) : NULL;
}

static train_status_t translate_range(const translator_t *self, const char *name,
                                      const json_t *given, json_t **range)
{
    const char *path = self->path;
    bool is_whole = json_is_integer(json_object_get(given, "min"))
                    && json_is_integer(json_object_get(given, "max"));
    const char *kind = json_get_text(given, "distribution", is_whole ? "int_uniform" : "uniform");
    bool is_rounded = text_starts_with(kind, "q_");
    const struct distribution *distribution = distribution_named(kind + (is_rounded ? 2 : 0));
    if (!distribution)
        return SWEEP_REFUSE("parameters", name, "\"%s\": the distribution %s is not known", name,
                            kind);
    json_auto_t *first = number_for(distribution, given, 0),
                *second = number_for(distribution, given, 1);
    if (!first || !second)
        return SWEEP_REFUSE("parameters", name,
                            "\"%s\" needs a value, values, or numbers for %s and %s", name,
                            distribution->keys[0], distribution->keys[1]);
    json_auto_t *made = json_pack("{s[OO]}", distribution->ours, first, second);
    const json_t *q = json_object_get(given, "q");
    if (is_rounded)
        json_object_set_new(made, "q", q ? json_deep_copy(q) : json_integer(1));
    if (!(*range = self->is_grid ? grid_of(made) : json_incref(made)))
        return SWEEP_REFUSE("parameters", name,
                            "\"%s\": a grid needs values, or a range of whole steps", name);
    return TRAIN_OK;
}

static train_status_t translate_all(translator_t *self, json_t *parameters, json_t **space);

static train_status_t translate_one(translator_t *self, const char *name, json_t *given,
                                    json_t **out);

/* A range inside an object among a parameter's values is drawn only with that one. */
static train_status_t translate_inside(translator_t *self, json_t *object)
{
    FOR_EACH_MEMBER (object, name, given) {
        bool is_range = json_is_array(json_object_get(given, "values"))
                        || json_object_get(given, "distribution")
                        || (json_is_number(json_object_get(given, "min"))
                            && json_is_number(json_object_get(given, "max")));
        json_auto_t *translated = NULL;
        TRY(is_range ? translate_one(self, name, given, &translated)
                     : translate_inside(self, given));
        if (is_range && json_object_set(object, name, translated) != 0)
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

static train_status_t translate_one(translator_t *self, const char *name, json_t *given,
                                    json_t **out)
{
    json_auto_t *values = json_deep_copy(json_object_get(given, "values"));
    json_t *weights = json_object_get(given, "probabilities");
    if (json_object_get(given, "parameters")) {
        note_ignored(self, given, name, " parameters ");
        return translate_all(self, json_object_get(given, "parameters"), out);
    }
    if (json_object_get(given, "value")) {
        note_ignored(self, given, name, " value distribution ");
        *out = json_incref(json_object_get(given, "value"));
    } else if (values) {
        note_ignored(self, given, name,
                     self->is_grid ? " values distribution "
                                   : " values distribution probabilities ");
        FOR_EACH_ITEM (values, index, item)
            TRY(translate_inside(self, item));
        *out = json_pack("{sO}", self->is_grid ? "grid" : "choice", values);
        if (weights && !self->is_grid)
            json_object_set(*out, "weights", weights);
    } else {
        bool is_rounded = text_starts_with(json_get_text(given, "distribution", ""), "q_");
        note_ignored(self, given, name,
                     is_rounded ? " distribution min max mu sigma a b q "
                                : " distribution min max mu sigma a b ");
        return translate_range(self, name, given, out);
    }
    return TRAIN_OK;
}

static train_status_t translate_all(translator_t *self, json_t *parameters, json_t **space)
{
    const char *path = self->path;
    if (!json_is_object(parameters) || json_depth(parameters) > DEEPEST_NESTING)
        return SWEEP_REFUSE(NULL, "parameters", "\"parameters\" must be a mapping, at most %d deep",
                            DEEPEST_NESTING);
    *space = json_object();
    FOR_EACH_MEMBER (parameters, name, given) {
        json_auto_t *translated = NULL;
        TRY(translate_one(self, name, given, &translated));
        if (json_object_set(*space, name, translated) != 0)
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

static train_status_t translate_metric(translator_t *self, json_t *metric, json_t *own)
{
    const char *path = self->path, *goal = json_get_text(metric, "goal", "minimize");
    bool is_max = strcasecmp(goal, "maximize") == 0;
    if (!json_get_text(metric, "name", NULL) || (!is_max && strcasecmp(goal, "minimize") != 0))
        return SWEEP_REFUSE(NULL, "metric",
                            "\"metric\" needs a name, and a goal of minimize or maximize");
    note_ignored(self, metric, "metric", " name goal ");
    json_object_set(own, "metric", json_object_get(metric, "name"));
    json_object_set_new(own, "mode", json_string(is_max ? "max" : "min"));
    return TRAIN_OK;
}

static train_status_t translate_stopping(translator_t *self, json_t *rule, json_t *own)
{
    const char *path = self->path;
    double eta = json_get_number(rule, "eta", 3),
           last = json_get_number(rule, "max_iter", INT32_MAX);
    double first =
        json_get_number(rule, "min_iter", last / pow(eta, json_get_number(rule, "s", NAN)));
    if (strcasecmp(json_get_text(rule, "type", ""), "hyperband") != 0 || !(eta >= 1.01)
        || !(first > 0) || ceil(first) > last || last > INT32_MAX || !json_object_get(own, "metric")
        || (!json_object_get(rule, "min_iter") && !json_object_get(rule, "max_iter")))
        return SWEEP_REFUSE(
            NULL, "early_terminate",
            "\"early_terminate\" needs a metric, the type hyperband, an eta above 1, "
            "and either min_iter or both max_iter and s");
    note_ignored(self, rule, "early_terminate", " type eta min_iter max_iter s ");
    json_object_set_new(own, "asha",
                        json_pack("{si si sf}", "grace_period", (int)MAX(first, 1), "max_t",
                                  (int)last, "reduction_factor", eta));
    return TRAIN_OK;
}

static train_status_t translate(translator_t *self, json_t *source, json_t *own)
{
    const char *path = self->path, *method = json_get_text(source, "method", "");
    bool is_bayes = strcasecmp(method, "bayes") == 0;
    json_t *metric = json_object_get(source, "metric"),
           *rule = json_object_get(source, "early_terminate");
    self->is_grid = strcasecmp(method, "grid") == 0;
    if (!self->is_grid && !is_bayes && strcasecmp(method, "random") != 0)
        return SWEEP_REFUSE(NULL, "method", "\"method\" must be grid, random or bayes");
    if (is_bayes && !metric)
        return SWEEP_REFUSE(NULL, "method", "the method bayes needs a \"metric\"");
    TRY(sweep_check_count(path, source, NULL, "run_cap"));
    note_ignored(
        self, source, "",
        " method metric parameters early_terminate run_cap seed program command scope repeat ");
    json_auto_t *space = NULL;
    TRY(translate_all(self, json_object_get(source, "parameters"), &space));
    if (json_object_set(own, "space", space) != 0)
        return FAIL_MEMORY();
    json_object_set_new(own, "search", json_string(is_bayes ? "auto" : "random"));
    json_object_set_new(
        own, "samples",
        json_integer(self->is_grid ? 1 : json_get_int(source, "run_cap", USUAL_RUN_CAP)));
    FOR_EACH_MEMBER (source, key, value)
        if (text_equals(key, "seed") || text_equals(key, "scope") || text_equals(key, "repeat"))
            json_object_set(own, key, value);
    TRY(metric ? translate_metric(self, metric, own) : TRAIN_OK);
    return rule ? translate_stopping(self, rule, own) : TRAIN_OK;
}

train_status_t wandb_translate(const char *path, json_t *source, json_t **own, int64_t *most_trials,
                               buffer_t *notes)
{
    translator_t self = {.path = path};
    train_status_t status = translate(&self, source, *own = json_object());
    if (self.ignored.size && !self.ignored.failed)
        buffer_printf(notes, "%s: ignoring these keys: %s\n", path, buffer_text(&self.ignored) + 2);
    if (!self.is_grid && !json_object_get(source, "run_cap"))
        buffer_printf(notes, "%s has no run_cap, so the sweep ends after %d trials\n", path,
                      USUAL_RUN_CAP);
    *most_trials = json_get_int(source, "run_cap", *most_trials);
    buffer_free(&self.ignored);
    return status;
}
