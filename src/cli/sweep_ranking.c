#include "cli/sweep_ranking.h"

#include "store/file_names.h"

ranking_t ranking_of_sweep(const catalog_t *catalog)
{
    ranking_t common = {0};
    path_t last = {""};
    for (size_t i = 0; i < catalog->count; i++) {
        const train_trial_t *trial = catalog->entries[i].trial;
        path_t sweep;
        if (!sweep_of(trial->info.directory, &trial->record, &sweep))
            return (ranking_t){0};
        path_t path = path_join(sweep.text, SWEEP_FILE);
        json_auto_t *state = NULL;
        if (text_equals(path.text, last.text))
            continue;
        if (json_load_object(path.text, &state) != TRAIN_OK)
            return (ranking_t){0};
        /* Release 0.1 has them only in its copy of the file. */
        const json_t *goal =
            json_object_get(state, "metric") ? state : json_object_get(state, "file");
        ranking_t own = {path_format("%s", json_get_text(goal, "metric", "")),
                         text_equals(json_get_text(goal, "mode", ""), "max")
                             ? TRAIN_HIGHER_IS_BETTER
                             : TRAIN_LOWER_IS_BETTER};
        if (i
            && (own.direction != common.direction
                || !text_equals(own.metric.text, common.metric.text)))
            return (ranking_t){0};
        common = own;
        last = path;
    }
    return common;
}
