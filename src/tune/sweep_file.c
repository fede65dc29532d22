#include "tune/sweep_file.h"

/* The first is the default. */
static const searcher_t *const searchers[] = {&random_searcher};

train_status_t sweep_check_keys(const char *path, json_t *object, const char *section,
                                const char *known)
{
    FOR_EACH_MEMBER (object, key, unused)
        if (strchr(key, ' ') || !strstr(known, path_format(" %s ", key).text))
            return SWEEP_REFUSE(section, key, "unknown key \"%s\"; the known ones are:%s", key,
                                known);
    return TRAIN_OK;
}

train_status_t sweep_check_count(const char *path, const json_t *object, const char *section,
                                 const char *key)
{
    int64_t count = json_get_int(object, key, 0);
    if (json_object_get(object, key) && (count < 1 || count > INT32_MAX))
        return SWEEP_REFUSE(section, key, "\"%s\" must be a whole number from 1 up", key);
    return TRAIN_OK;
}

/* Draws and grids follow the order of the parameters, so that must not be the file's. */
static int compare_names(const void *left, const void *right)
{
    return strcmp(((const domain_t *)left)->name, ((const domain_t *)right)->name);
}

static train_status_t read_space(const char *path, sweep_file_t *file)
{
    json_t *space = json_object_get(file->source, "space");
    const char *expected;
    if (!json_is_object(space))
        return SWEEP_REFUSE(NULL, "space", "a sweep needs a \"space\": an object of parameters");
    if (!ARRAY_RESERVE(file->space.all, file->space.capacity, json_object_size(space)))
        return FAIL_MEMORY();
    FOR_EACH_MEMBER (space, name, given)
        if ((expected = domain_read(&file->space.all[file->space.count++], name, given)))
            return SWEEP_REFUSE("space", name, "\"%s\": expected %s", name, expected);
    ARRAY_SORT(file->space.all, file->space.count, compare_names);
    return TRAIN_OK;
}

static train_status_t read_search(const char *path, sweep_file_t *file)
{
    const json_t *seed = json_object_get(file->source, "seed"),
                 *search = json_object_get(file->source, "search");
    TRY(sweep_check_count(path, file->source, NULL, "samples"));
    if (seed && !json_is_integer(seed))
        return SWEEP_REFUSE(NULL, "seed", "\"seed\" must be a whole number");
    file->has_seed = seed;
    file->seed = json_integer_value(seed);
    size_t chosen = 0;
    while (search && chosen < COUNT_OF(searchers)
           && !text_equals(json_string_value(search), searchers[chosen]->name))
        chosen++;
    if (chosen == COUNT_OF(searchers))
        return SWEEP_REFUSE(NULL, "search", "there is no such \"search\"; the default is \"%s\"",
                            searchers[0]->name);
    file->searcher = searchers[chosen];
    file->trial_count =
        file->searcher->trial_count(&file->space, json_get_int(file->source, "samples", 1));
    if (file->trial_count > MOST_TRIALS)
        return SWEEP_REFUSE(NULL, "space", "this comes to more than %d trials", MOST_TRIALS);
    return TRAIN_OK;
}

static train_status_t read_metric(const char *path, sweep_file_t *file)
{
    bool has_metric = json_object_get(file->source, "metric"),
         has_mode = json_object_get(file->source, "mode");
    if (!has_metric && !has_mode)
        return TRAIN_OK;
    file->metric = json_get_text(file->source, "metric", "");
    file->mode = json_get_text(file->source, "mode", "");
    names_t *names = names_create();
    train_status_t status =
        names ? names_intern(names, file->metric, strlen(file->metric), &(const name_t *){NULL})
              : FAIL_MEMORY();
    names_destroy(names);
    if (status != TRAIN_OK)
        return json_fail_at(TRAIN_ERR_SETTING, path, NULL, has_metric ? "metric" : "mode");
    if (!text_equals(file->mode, "min") && !text_equals(file->mode, "max"))
        return SWEEP_REFUSE(NULL, has_mode ? "mode" : "metric",
                            "\"mode\" must be \"min\" or \"max\"");
    return TRAIN_OK;
}

train_status_t sweep_file_load(const char *path, sweep_file_t *file)
{
    *file = (sweep_file_t){0};
    TRY(json_load_input(path_absolute(path).text, &file->source));
    path_t known = path_format(" space samples seed search metric mode ");
    for (const pruner_t *const *each = pruners; *each; each++) {
        known = path_format("%s%s ", known.text, (*each)->name);
        file->pruner = json_object_get(file->source, (*each)->name) ? *each : file->pruner;
    }
    TRY(sweep_check_keys(path, file->source, NULL, known.text));
    TRY(read_space(path, file));
    TRY(read_search(path, file));
    TRY(read_metric(path, file));
    if (file->pruner && !file->metric)
        return SWEEP_REFUSE(NULL, file->pruner->name,
                            "\"%s\" needs the sweep to have a \"metric\" and a \"mode\"",
                            file->pruner->name);
    return file->pruner ? file->pruner->check_options(
               path, json_object_get(file->source, file->pruner->name))
                        : TRAIN_OK;
}

void sweep_file_reorder(sweep_file_t *file, const json_t *original)
{
    json_t *given = json_object_get(file->source, "space");
    domain_t *domain = file->space.all;
    FOR_EACH_MEMBER (json_object_get(original, "space"), name, unused)
        domain_read(domain++, json_object_iter_key(json_object_iter_at(given, name)),
                    json_object_get(given, name));
}

void sweep_file_free(sweep_file_t *file)
{
    free(file->space.all);
    json_decref(file->source);
}
