#include "store/choice/best.h"

#include "formats/names.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/sweep_member.h"
#include "store/views/views.h"

ranking_t sweep_ranking(const char *sweep_dir)
{
    json_auto_t *state = NULL;
    json_load_object(path_join(sweep_dir, SWEEP_FILE).text, &state);
    /* Release 0.1 has them only in its copy of the file. */
    const json_t *goal = json_object_get(state, "metric") ? state : json_object_get(state, "file");
    return (ranking_t){path_format("%s", json_get_text(goal, "metric", "")),
                       text_equals(json_get_text(goal, "mode", ""), "max") ? TRAIN_HIGHER_IS_BETTER
                                                                           : TRAIN_LOWER_IS_BETTER};
}

train_status_t sweep_find_winner(const char *sweep_dir, path_t *trial_dir)
{
    ranking_t ranking = sweep_ranking(sweep_dir);
    const char *base = path_base_name(sweep_dir);
    path_t name =
        path_format("%.*s", (int)(strlen(base) - MIN(strlen(base), strlen(SWEEP_SUFFIX))), base);
    strings_auto_t trials = {0};
    double best = NAN, sign = ranking.direction == TRAIN_LOWER_IS_BETTER ? -1 : 1;
    TRY(experiment_list_trials(path_parent(sweep_dir).text, name.text, &trials));
    for (size_t i = 0; i < trials.count; i++) {
        record_auto_t record = {0};
        TRY(record_load(trials.all[i], &record));
        if (!is_of_sweep(record.name, name.text) || trial_is_copy(trials.all[i], &record)
            || !trial_status_is_success(record.status))
            continue;
        json_auto_t *overview = overview_load(trials.all[i]);
        const json_t *metric =
            json_object_get(json_object_get(overview, "metrics"), ranking.metric.text);
        double merit = sign * json_as_number(json_object_get(metric, "last"));
        if (!isnan(merit) && !(merit <= best)) {
            best = merit;
            *trial_dir = path_format("%s", trials.all[i]);
        }
    }
    if (!isnan(best))
        return TRAIN_OK;
    return *ranking.metric.text
               ? FAIL(TRAIN_ERR_SETTING,
                      "the sweep %s has no winner: no trial has ended well with a value of %s",
                      sweep_dir, ranking.metric.text)
               : FAIL(TRAIN_ERR_SETTING,
                      "the sweep %s has no metric, and so no winner. Name one of its trials",
                      sweep_dir);
}

static path_t leading_metric(const char *trial_dir, const trial_record_t *record)
{
    json_auto_t *overview = overview_load(trial_dir);
    const char *first = NULL;
    FOR_EACH_MEMBER (json_object_get(overview, "metrics"), name, unused) {
        if (text_starts_with(name, SYSTEM_PREFIX))
            continue;
        if (metric_likely_direction(record, name))
            return path_format("%s", name);
        first = first ? first : name;
    }
    return path_format("%s", first ? first : "");
}

ranking_t checkpoint_ranking(const char *trial_dir, const trial_record_t *record)
{
    path_t sweep;
    ranking_t ranking =
        sweep_of(trial_dir, record, &sweep) ? sweep_ranking(sweep.text) : (ranking_t){0};
    for (size_t i = 0; i < record->attempts.count; i++) {
        const char *keep_by = json_get_text(record->attempts.all[i].settings, "keep_by", NULL);
        ranking = keep_by ? ranking_parse(keep_by) : ranking;
    }
    if (!*ranking.metric.text)
        ranking = (ranking_t){.metric = leading_metric(trial_dir, record)};
    if (!ranking.direction)
        ranking.direction = metric_likely_direction(record, ranking.metric.text);
    return ranking;
}

size_t score_find_best(const score_t *scores, size_t count, train_direction_t direction)
{
    double sign = direction == TRAIN_LOWER_IS_BETTER ? -1 : 1;
    size_t best = count;
    for (size_t i = 0; i < count && direction; i++)
        if (!isnan(scores[i].value)
            && (best == count || sign * scores[i].value >= sign * scores[best].value))
            best = i;
    return best;
}
