#include "tune/sweep_file.h"

#include "config/documents/document.h"

/* The first is the default. */
static const searcher_t *const searchers[] = {&random_searcher, &tpe_searcher, &auto_searcher};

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
    const domain_t *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static train_status_t read_space(const char *path, sweep_file_t *file)
{
    json_t *space = json_object_get(file->own, "space");
    const char *key;
    if (!json_is_object(space))
        return SWEEP_REFUSE(NULL, "space", "a sweep needs a \"space\": an object of parameters");
    train_status_t status = space_read(&file->space, space, &key);
    if (status != TRAIN_OK)
        return json_fail_at(status, path, "space", key);
    ARRAY_SORT(file->space.all, file->space.count, compare_names);
    return TRAIN_OK;
}

/* Every combination of its lists. */
static train_status_t read_repeats(const char *path, sweep_file_t *file)
{
    json_t *repeat = json_object_get(file->own, "repeat");
    TRY(json_assign(&file->repeats, json_pack("[{}]")));
    if (repeat && !json_object_size(repeat))
        return SWEEP_REFUSE(NULL, "repeat",
                            "\"repeat\" must name a parameter, as in {\"seed\": [1, 2, 3]}");
    FOR_EACH_MEMBER (repeat, name, values) {
        json_auto_t *all = json_array();
        if (!json_array_size(values)
            || json_array_size(values) * json_array_size(file->repeats) > MOST_TRIALS)
            return SWEEP_REFUSE(
                "repeat", name,
                "\"%.200s\": expected a list of one value or more, for at most %d trials", name,
                MOST_TRIALS);
        for (size_t d = 0; d < file->space.count; d++)
            if (text_equals(file->space.all[d].name, name))
                return SWEEP_REFUSE("repeat", name, "\"%.200s\" varies in \"space\" too", name);
        FOR_EACH_ITEM (file->repeats, index, earlier) {
            FOR_EACH_ITEM (values, place, value) {
                json_auto_t *own = json_copy(earlier);
                if (json_object_set(own, name, value) != 0 || json_array_append(all, own) != 0)
                    return FAIL_MEMORY();
            }
        }
        SWAP(file->repeats, all);
    }
    return TRAIN_OK;
}

static train_status_t read_search(const char *path, sweep_file_t *file, int64_t most_trials)
{
    const json_t *seed = json_object_get(file->own, "seed"),
                 *search = json_object_get(file->own, "search");
    TRY(sweep_check_count(path, file->own, NULL, "samples"));
    if (seed && !json_is_integer(seed))
        return SWEEP_REFUSE(NULL, "seed", "\"seed\" must be a whole number");
    file->has_seed = seed;
    file->seed = json_integer_value(seed);
    size_t chosen = 0;
    while (search && chosen < COUNT_OF(searchers)
           && !text_equals(json_string_value(search), searchers[chosen]->name))
        chosen++;
    if (chosen == COUNT_OF(searchers))
        return SWEEP_REFUSE(NULL, "search", "\"search\" must be \"random\", \"tpe\" or \"auto\"");
    file->searcher = searchers[chosen];
    bool learns = file->searcher->propose;
    if (learns && (!json_object_get(file->own, "metric") || !json_object_get(file->own, "samples")))
        return SWEEP_REFUSE(NULL, "search",
                            "\"%s\" needs a \"metric\" to go by, and a number of \"samples\"",
                            file->searcher->name);
    file->point_count =
        (learns ? 1 : space_grid_size(&file->space)) * json_get_int(file->own, "samples", 1);
    if (!file->point_count)
        return FAIL_MEMORY();
    if (file->point_count * (int64_t)json_array_size(file->repeats) > MOST_TRIALS)
        return SWEEP_REFUSE(NULL, "space", "this comes to more than %d trials", MOST_TRIALS);
    file->point_count = MIN(file->point_count, most_trials);
    return TRAIN_OK;
}

static train_status_t read_metric(const char *path, sweep_file_t *file)
{
    bool has_metric = json_object_get(file->own, "metric"),
         has_mode = json_object_get(file->own, "mode");
    const json_t *scope = json_object_get(file->own, "scope");
    file->scores_best = text_equals(json_string_value(scope), "best");
    if (scope
        && (!has_metric || (!file->scores_best && !text_equals(json_string_value(scope), "last"))))
        return SWEEP_REFUSE(NULL, "scope",
                            "\"scope\" needs a \"metric\", and must be \"last\" or \"best\"");
    if (!has_metric && !has_mode)
        return TRAIN_OK;
    file->metric = json_get_text(file->own, "metric", "");
    file->mode = json_get_text(file->own, "mode", "");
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

train_status_t sweep_file_load(const char *path, sweep_file_t *file, buffer_t *notes)
{
    int64_t most_trials = MOST_TRIALS;
    *file = (sweep_file_t){0};
    TRY(document_load(path, &file->source, notes));
    file->is_of_wandb = wandb_is_meant(file->source);
    if (file->is_of_wandb)
        TRY(wandb_translate(path, file->source, &file->own, &most_trials, notes));
    else
        file->own = json_incref(file->source);
    path_t known = path_format(" space samples seed search metric mode scope repeat ");
    for (const pruner_t *const *each = pruners; *each; each++) {
        known = path_format("%s%s ", known.text, (*each)->name);
        file->pruner = json_object_get(file->own, (*each)->name) ? *each : file->pruner;
    }
    TRY(sweep_check_keys(path, file->own, NULL, known.text));
    TRY(read_space(path, file));
    TRY(read_repeats(path, file));
    TRY(read_search(path, file, most_trials));
    TRY(read_metric(path, file));
    if (file->pruner && !file->metric)
        return SWEEP_REFUSE(NULL, file->pruner->name,
                            "\"%s\" needs the sweep to have a \"metric\" and a \"mode\"",
                            file->pruner->name);
    return file->pruner
               ? file->pruner->check_options(path, json_object_get(file->own, file->pruner->name))
               : TRAIN_OK;
}

train_status_t sweep_file_reorder(sweep_file_t *file, const json_t *original)
{
    const char *key;
    space_free(&file->space);
    if (json_object_set(file->own, "space", json_object_get(original, "space")) != 0)
        return FAIL_MEMORY();
    return space_read(&file->space, json_object_get(file->own, "space"), &key);
}

static json_t *without_budget(json_t *source)
{
    json_t *copy = json_copy(source);
    json_object_del(copy, "samples");
    json_object_del(copy, "run_cap");
    return copy;
}

bool sweep_files_match(json_t *one, json_t *other)
{
    json_auto_t *first = without_budget(one), *second = without_budget(other);
    return json_equal(first, second);
}

void sweep_file_free(sweep_file_t *file)
{
    space_free(&file->space);
    json_decref(file->repeats);
    json_decref(file->own);
    json_decref(file->source);
}
