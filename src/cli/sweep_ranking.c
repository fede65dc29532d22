#include "cli/sweep_ranking.h"

#include "store/choice/best.h"
#include "store/choice/lookup.h"
#include "tools/memory.h"

goal_t catalog_sweep_goal(const catalog_t *catalog)
{
    goal_t common = {0};
    path_t last = {""};
    for (size_t i = 0; i < catalog->count; i++) {
        const train_trial_t *trial = catalog->entries[i].trial;
        path_t sweep;
        if (!sweep_of(trial->info.directory, &trial->record, &sweep))
            return (goal_t){0};
        if (text_equals(sweep.text, last.text))
            continue;
        goal_t own = sweep_goal(sweep.text, NULL);
        if (i
            && (own.ranking.direction != common.ranking.direction
                || own.scores_best != common.scores_best
                || !text_equals(own.ranking.metric.text, common.ranking.metric.text)))
            return (goal_t){0};
        common = own;
        last = sweep;
    }
    return common;
}

/* A point goes by its first entry, so that of two equals the older still wins. In one sweep, the
 * earlier does. */
membership_t *catalog_memberships(const catalog_t *catalog)
{
    enum {
        MOST_POINTS = 1000000
    };
    membership_t *members = or_die(memory_zeroed(catalog->count + 1, sizeof *members));
    json_auto_t *sweeps = or_die(json_object());
    for (size_t i = 0; i < catalog->count; i++) {
        const train_trial_t *trial = catalog->entries[i].trial;
        path_t sweep;
        members[i].point = (int64_t)i * MOST_POINTS;
        if (!sweep_of(trial->info.directory, &trial->record, &sweep)
            || trial_is_copy(trial->info.directory, &trial->record))
            continue;
        int64_t repeats;
        if (!json_object_get(sweeps, sweep.text)) {
            sweep_goal(sweep.text, &repeats);
            json_object_set_new_nocheck(sweeps, sweep.text,
                                        json_pack("{sI sI}", "first", (json_int_t)members[i].point,
                                                  "repeats", (json_int_t)repeats));
        }
        const json_t *known = json_object_get(sweeps, sweep.text);
        members[i] = sweep_membership(trial->record.name, json_get_int(known, "repeats", 1));
        members[i].point += json_get_int(known, "first", 0);
    }
    return members;
}

standing_t *catalog_rank(const catalog_t *catalog, const goal_t *goal)
{
    AUTO_FREE membership_t *members = catalog_memberships(catalog);
    standing_t *standings = or_die(memory_zeroed(catalog->count + 1, sizeof *standings));
    for (size_t i = 0; i < catalog->count; i++)
        standings[i] = standing_of(i, members[i], catalog->entries[i].trial->status,
                                   catalog->entries[i].overview, goal);
    standings_rank(standings, catalog->count, goal);
    return standings;
}
