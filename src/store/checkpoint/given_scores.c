#include "store/checkpoint/given_scores.h"

#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/record/annotations.h"

#define SUFFIX ".json"

static path_t path_of(const char *trial_dir, const char *checkpoint)
{
    return path_format("%s/" SCORES_DIRECTORY "/%s" SUFFIX, trial_dir, checkpoint);
}

/* The hook may be scoring a checkpoint while its repeat takes its place. */
static path_t path_for(const char *trial_dir, const char *checkpoint, const manifest_t *manifest)
{
    const char *first = manifest->same_as;
    int64_t number = first && strchr(first, '_') ? checkpoint_number(first) : -1;
    return path_of(trial_dir, number < 0 ? checkpoint : checkpoint_name(number).text);
}

bool given_scores_exist(const char *trial_dir)
{
    return path_is_directory(path_join(trial_dir, SCORES_DIRECTORY).text);
}

train_status_t given_scores_load(const char *trial_dir, const char *checkpoint, json_t **scores)
{
    path_t path = path_of(trial_dir, checkpoint);
    manifest_auto_t manifest = {0};
    json_auto_t *stored = NULL;
    *scores = NULL;
    if (!path_exists(path.text)
        && manifest_load(path_join(trial_dir, checkpoint).text, &manifest) == TRAIN_OK)
        path = path_for(trial_dir, checkpoint, &manifest);
    if (!path_exists(path.text) && (errno == ENOENT || errno == ENOTDIR))
        return TRAIN_OK;
    TRY(json_load_object(path.text, &stored));
    *scores = json_incref(json_object_get(stored, "scores"));
    return TRAIN_OK;
}

static train_status_t add_in_turn(const char *trial_dir, const char *checkpoint,
                                  const manifest_t *manifest, json_t *scores)
{
    json_auto_t *earlier = NULL, *all = json_object();
    TRY(given_scores_load(trial_dir, checkpoint, &earlier));
    json_auto_t *stored = json_pack("{sI sf sO}", "step", (json_int_t)manifest->next_step,
                                    "time_total_s", manifest_training_s(manifest), "scores", all);
    if (!stored || (json_is_object(earlier) && json_object_update(all, earlier))
        || json_object_update(all, scores))
        return FAIL_MEMORY();
    TRY(directory_make_own(path_join(trial_dir, SCORES_DIRECTORY).text));
    return json_store(path_for(trial_dir, checkpoint, manifest).text, stored, true);
}

train_status_t given_scores_add(const char *trial_dir, const char *checkpoint,
                                const manifest_t *manifest, json_t *scores)
{
    file_t turn;
    TRY(annotations_take_turn(trial_dir, &turn));
    return file_close(&turn, add_in_turn(trial_dir, checkpoint, manifest, scores));
}

json_t *given_score_make(double value, train_direction_t direction)
{
    const char *better = direction == TRAIN_LOWER_IS_BETTER ? "min" : "max";
    return json_pack("{so ss*}", "value", json_of_number(value), "better",
                     direction ? better : NULL);
}

double given_score_value(const json_t *score)
{
    return json_as_number(json_object_get(score, "value"));
}

train_direction_t given_curve_direction(const json_t *curve)
{
    const char *better = "";
    FOR_EACH_ITEM (curve, index, score)
        better = json_get_text(score, "better", better);
    return text_equals(better, "min")   ? TRAIN_LOWER_IS_BETTER
           : text_equals(better, "max") ? TRAIN_HIGHER_IS_BETTER
                                        : TRAIN_DIRECTION_UNKNOWN;
}

train_status_t given_scores_list(const char *trial_dir, strings_t *checkpoints)
{
    return given_scores_exist(trial_dir) ? checkpoint_list_files(
               path_join(trial_dir, SCORES_DIRECTORY).text, SUFFIX, checkpoints)
                                         : TRAIN_OK;
}

static bool is_set_aside(const char *trial_dir, const char *checkpoint)
{
    return path_exists(path_format("%s/" REWOUND_PREFIX "%s", trial_dir, checkpoint).text)
           || path_exists(path_format("%s/" DIVERGED_PREFIX "%s", trial_dir, checkpoint).text);
}

/* A later checkpoint of no later step shows that the trial has gone back. */
static train_status_t add_point(json_t *curves, const char *name, json_t *score,
                                const json_t *stored)
{
    if (!json_object_get(curves, name))
        json_object_set_new(curves, name, json_array());
    json_t *curve = json_object_get(curves, name);
    int64_t step = MAX(json_get_int(stored, "step", 0), 0);
    for (size_t count = json_array_size(curve);
         count && json_get_int(json_array_get(curve, count - 1), "step", 0) >= step;)
        json_array_remove(curve, --count);
    return json_object_set_new(score, "step", json_integer(step))
                   || json_object_set_new(score, "time_total_s",
                                          json_real(json_get_number(stored, "time_total_s", 0)))
                   || json_array_append(curve, score)
               ? FAIL_MEMORY()
               : TRAIN_OK;
}

train_status_t given_scores_load_curves(const char *trial_dir, json_t **curves)
{
    strings_auto_t checkpoints = {0};
    TRY(json_assign(curves, json_object()));
    TRY(given_scores_list(trial_dir, &checkpoints));
    for (size_t i = 0; i < checkpoints.count; i++) {
        json_auto_t *stored = NULL;
        if (is_set_aside(trial_dir, checkpoints.all[i]))
            continue;
        TRY(json_load_object(path_of(trial_dir, checkpoints.all[i]).text, &stored));
        FOR_EACH_MEMBER (json_object_get(stored, "scores"), name, score)
            TRY(json_is_object(score) ? add_point(*curves, name, score, stored) : TRAIN_OK);
    }
    return TRAIN_OK;
}
