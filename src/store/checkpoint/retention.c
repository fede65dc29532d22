#include "store/checkpoint/retention.h"

#include "config/values.h"
#include "store/checkpoint/holds.h"
#include "store/record/record.h"

typedef struct candidate {
    size_t age_order;
    double merit; /* higher is better; NaN if it has none */
} candidate_t;

/* Best first; among equals, newest first. */
static int compare_candidates(const void *left, const void *right)
{
    const candidate_t *a = left, *b = right;
    if (isnan(a->merit) != isnan(b->merit))
        return isnan(a->merit) ? 1 : -1;
    if (!isnan(a->merit) && a->merit != b->merit)
        return a->merit > b->merit ? -1 : 1;
    return a->age_order > b->age_order ? -1 : 1;
}

/* Only at the end is it certain that none will be deleted. */
static void warn_unranked(retention_t *retention, const ranking_t *ranking, bool trial_has_ended)
{
    if (trial_has_ended || !retention->warned)
        say("--keep-by %s: checkpoints cannot be ranked, as %s; %s", retention->keep_by,
            ranking->direction ? "none has a score"
                               : "there is no :min, :max or described direction",
            trial_has_ended ? "none is deleted" : "all are kept until that changes");
    retention->warned = true;
}

/* Under a guard, a checkpoint is known to be good once a later step has been seen finite. These are
 * places in the list of names. */
typedef struct doubts {
    size_t counted;   /* those of the latest step are not, as the guard has yet to see that */
    size_t last_good; /* it is kept in any case; SIZE_MAX for none */
} doubts_t;

static doubts_t find_doubts(const char *trial_dir, const strings_t *names)
{
    doubts_t doubts = {names->count, SIZE_MAX};
    int64_t finite_step = -1, latest_step = -1;
    for (size_t i = names->count; i-- > 0 && doubts.last_good == SIZE_MAX;) {
        manifest_auto_t manifest = {0};
        if (manifest_load(path_join(trial_dir, names->all[i]).text, &manifest) != TRAIN_OK)
            continue;
        finite_step = MAX(finite_step, manifest.finite_step);
        latest_step = MAX(latest_step, manifest.step);
        if (manifest.step < finite_step)
            doubts.last_good = i;
        else if (manifest.step == latest_step)
            doubts.counted = i;
    }
    return doubts;
}

train_status_t retention_apply(retention_t *retention, const char *trial_dir, bool trial_has_ended)
{
    strings_auto_t names = {0};
    record_auto_t record = {0};
    TRY(retention->keep || retention->keep_by ? checkpoint_list_wanted(trial_dir, &names)
                                              : TRAIN_OK);
    if (!names.count)
        return TRAIN_OK;
    TRY(record_load(trial_dir, &record));
    AUTO_FREE score_t *scores = memory_zeroed(names.count, sizeof *scores);
    AUTO_FREE candidate_t *candidates = memory_zeroed(names.count, sizeof *candidates);
    if (!scores || !candidates)
        return FAIL_MEMORY();

    ranking_t ranking = ranking_parse(retention->keep_by ? retention->keep_by : "");
    if (!ranking.direction)
        ranking.direction = record_describe_metric(&record, ranking.metric.text).direction;
    if (retention->keep_by)
        TRY(score_checkpoints(&(scoring_t){trial_dir, ranking.metric.text, trial_has_ended, true},
                              &names, scores));

    size_t count = 0;
    double sign = !retention->keep_by || !ranking.direction    ? NAN
                  : ranking.direction == TRAIN_LOWER_IS_BETTER ? -1.0
                                                               : 1.0;
    doubts_t doubts = retention->is_guarded && !trial_status_is_success(record.status)
                          ? find_doubts(trial_dir, &names)
                          : (doubts_t){names.count, SIZE_MAX};
    for (size_t i = 0; i < doubts.counted; i++)
        if (checkpoint_number(names.all[i]) >= record.protected_checkpoints
            && (!retention->keep_by || scores[i].is_final))
            candidates[count++] = (candidate_t){i, sign * scores[i].value};
    if (!retention->keep || count <= (size_t)retention->keep)
        return TRAIN_OK;
    ARRAY_SORT(candidates, count, compare_candidates);
    if (retention->keep_by && isnan(candidates[0].merit)) {
        warn_unranked(retention, &ranking, trial_has_ended);
        return TRAIN_OK;
    }
    for (size_t place = (size_t)retention->keep; place < count; place++)
        if (candidates[place].age_order != names.count - 1
            && candidates[place].age_order != doubts.last_good)
            TRY(checkpoint_discard(trial_dir, names.all[candidates[place].age_order]));
    return TRAIN_OK;
}
