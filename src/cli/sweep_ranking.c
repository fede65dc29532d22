#include "cli/sweep_ranking.h"

#include "store/choice/best.h"

ranking_t ranking_of_sweep(const catalog_t *catalog)
{
    ranking_t common = {0};
    path_t last = {""};
    for (size_t i = 0; i < catalog->count; i++) {
        const train_trial_t *trial = catalog->entries[i].trial;
        path_t sweep;
        if (!sweep_of(trial->info.directory, &trial->record, &sweep))
            return (ranking_t){0};
        if (text_equals(sweep.text, last.text))
            continue;
        ranking_t own = sweep_ranking(sweep.text);
        if (i
            && (own.direction != common.direction
                || !text_equals(own.metric.text, common.metric.text)))
            return (ranking_t){0};
        common = own;
        last = sweep;
    }
    return common;
}
