#include "store/choice/best.h"

#include "formats/names.h"
#include "store/checkpoint/given_scores.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/sweep_member.h"
#include "store/views/views.h"

goal_t sweep_goal(const char *sweep_dir, int64_t *repeats)
{
    json_auto_t *state = NULL;
    json_load_object(path_join(sweep_dir, SWEEP_FILE).text, &state);
    /* Release 0.1 has them only in its copy of the file. */
    const json_t *goal = json_object_get(state, "metric") ? state : json_object_get(state, "file");
    if (repeats)
        *repeats = MAX(json_get_int(state, "repeats", 1), 1);
    return (goal_t){{path_format("%s", json_get_text(goal, "metric", "")),
                     text_equals(json_get_text(goal, "mode", ""), "max") ? TRAIN_HIGHER_IS_BETTER
                                                                         : TRAIN_LOWER_IS_BETTER},
                    text_equals(json_get_text(state, "scope", ""), "best")};
}

membership_t sweep_membership(const char *name, int64_t repeats)
{
    int64_t index = 0;
    text_to_int(strrchr(name, '_') + 1, &index);
    return (membership_t){index / repeats, repeats};
}

train_status_t sweep_find_winner(const char *sweep_dir, path_t *trial_dir)
{
    int64_t repeats;
    goal_t goal = sweep_goal(sweep_dir, &repeats);
    const ranking_t ranking = goal.ranking;
    const char *base = path_base_name(sweep_dir);
    path_t name =
        path_format("%.*s", (int)(strlen(base) - MIN(strlen(base), strlen(SWEEP_SUFFIX))), base);
    strings_auto_t trials = {0};
    TRY(experiment_list_trials(path_parent(sweep_dir).text, name.text, &trials));
    AUTO_FREE standing_t *standings = memory_zeroed(trials.count + 1, sizeof *standings);
    size_t count = 0;
    if (!standings)
        return FAIL_MEMORY();
    for (size_t i = 0; i < trials.count; i++) {
        record_auto_t record = {0};
        TRY(record_load(trials.all[i], &record));
        if (!is_of_sweep(record.name, name.text) || trial_is_copy(trials.all[i], &record))
            continue;
        json_auto_t *overview = overview_load(trials.all[i]);
        standings[count++] =
            standing_of(i, sweep_membership(record.name, repeats), record.status, overview, &goal);
    }
    standings_rank(standings, count, &goal);
    const standing_t *winner = standings_find_winner(standings, count);
    if (winner) {
        *trial_dir = path_format("%s", trials.all[winner->index]);
        return TRAIN_OK;
    }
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
        sweep_of(trial_dir, record, &sweep) ? sweep_goal(sweep.text, NULL).ranking : (ranking_t){0};
    for (size_t i = 0; i < record->attempts.count; i++) {
        const char *keep_by = json_get_text(record->attempts.all[i].settings, "keep_by", NULL);
        ranking = keep_by ? ranking_parse(keep_by) : ranking;
    }
    json_auto_t *given = NULL;
    given_scores_load_curves(trial_dir, &given);
    FOR_EACH_MEMBER (given, name, curve)
        if (!*ranking.metric.text
            && (given_curve_direction(curve) || metric_likely_direction(record, name)))
            ranking = (ranking_t){.metric = path_format("%s", name)};
    if (!*ranking.metric.text)
        ranking = (ranking_t){.metric = leading_metric(trial_dir, record)};
    if (!ranking.direction)
        ranking.direction = given_curve_direction(json_object_get(given, ranking.metric.text));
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
