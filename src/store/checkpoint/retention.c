#include "store/checkpoint/retention.h"

#include "config/values.h"
#include "store/checkpoint/holds.h"
#include "store/checkpoint/keep_policy.h"
#include "store/checkpoint/marks.h"
#include "store/checkpoint/score.h"
#include "store/file_names.h"
#include "store/record/record.h"

typedef struct review {
    const retention_t *retention;
    const char *trial_dir;
    bool trial_has_ended;
    const coming_checkpoint_t *coming; /* or NULL */

    strings_t names;
    kept_checkpoint_t *all; /* one for each name, and then the coming one */
    ranking_t ranking;
    bool cannot_rank;
} review_t;

static void review_free(review_t *review)
{
    strings_free(&review->names);
    free(review->all);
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

/* Under a guard, a checkpoint is known to be good once a later step has been seen finite. The
 * newest such is spared. Those of the latest step are not counted, as the guard has yet to see
 * that. */
static void weigh_doubts(review_t *review)
{
    int64_t finite_step = -1, latest_step = -1;
    for (size_t i = review->names.count; i-- > 0;) {
        manifest_auto_t manifest = {0};
        if (manifest_load(path_join(review->trial_dir, review->names.all[i]).text, &manifest)
            != TRAIN_OK)
            continue;
        finite_step = MAX(finite_step, manifest.finite_step);
        latest_step = MAX(latest_step, manifest.step);
        if (manifest.step < finite_step) {
            review->all[i].is_spared = true;
            return;
        }
        review->all[i].is_counted &= manifest.step != latest_step || review->coming;
    }
}

static train_status_t weigh_scores(review_t *review, const trial_record_t *record)
{
    ranking_t *ranking = &review->ranking;
    *ranking = ranking_parse(review->retention->keep_by);
    if (!ranking->direction)
        ranking->direction = record_describe_metric(record, ranking->metric.text).direction;
    AUTO_FREE score_t *scores = memory_zeroed(review->names.count, sizeof *scores);
    if (!scores)
        return FAIL_MEMORY();
    scoring_t scoring = {review->trial_dir, ranking->metric.text, review->trial_has_ended,
                         !review->coming};
    TRY(score_checkpoints(&scoring, &review->names, scores));
    double sign = !ranking->direction ? NAN : ranking->direction == TRAIN_LOWER_IS_BETTER ? -1 : 1;
    for (size_t i = 0; i < review->names.count; i++) {
        review->all[i].merit = sign * scores[i].value;
        review->all[i].is_counted &=
            scores[i].is_final || (review->coming && scores[i].has_later_row);
    }
    return TRAIN_OK;
}

/* The user may have put another checkpoint under that name. */
static bool is_interim(const review_t *review, const manifest_t *newest, const char *name)
{
    manifest_auto_t manifest = {0};
    return marks_call_interim(newest, checkpoint_number(name))
           && manifest_load(path_join(review->trial_dir, name).text, &manifest) == TRAIN_OK
           && manifest.is_interim;
}

static train_status_t weigh_all(review_t *review, const manifest_t *newest)
{
    const retention_t *retention = review->retention;
    record_auto_t record = {0};
    TRY(record_load(review->trial_dir, &record));
    for (size_t i = 0; i < review->names.count; i++) {
        int64_t number = checkpoint_number(review->names.all[i]);
        bool is_protected = number < record.protected_checkpoints;
        review->all[i] =
            (kept_checkpoint_t){.is_counted = !is_protected,
                                .is_interim = is_interim(review, newest, review->names.all[i]),
                                .is_spared = is_protected || marks_find_sparing(newest, number)};
    }
    if (retention->is_guarded && !trial_status_is_success(record.status))
        weigh_doubts(review);
    return retention->keep_by ? weigh_scores(review, &record) : TRAIN_OK;
}

static train_status_t review_checkpoints(review_t *review)
{
    const retention_t *retention = review->retention;
    manifest_auto_t newest = {0};
    int64_t newest_number;
    TRY(checkpoint_list_wanted(review->trial_dir, &review->names));
    size_t count = review->names.count;
    if (!(review->all = memory_zeroed(count + 1, sizeof *review->all)))
        return FAIL_MEMORY();
    TRY(checkpoint_load_newest(review->trial_dir, &review->names, &newest, &newest_number));
    if (!count || (!retention->keep && !retention->keep_by && !newest.marks.count))
        return TRAIN_OK;
    TRY(weigh_all(review, &newest));
    const coming_checkpoint_t *coming = review->coming;
    if (coming) {
        /* By age, the newest is the one good checkpoint that we can be sure of. It may also be the
         * only one that has the marks. */
        bool may_go = retention->keep_by && retention->keep && !newest.marks.count
                      && !coming->may_spare_newest;
        for (size_t i = 0; i < count; i++)
            review->all[i].is_spared |=
                checkpoint_number(review->names.all[i]) >= newest_number && !may_go;
        review->all[count++] =
            (kept_checkpoint_t){.is_counted = !retention->keep_by && !retention->is_guarded,
                                .is_interim = coming->is_interim};
    }
    return keep_policy_choose(retention->keep, retention->keep_by, review->all, count,
                              &review->cannot_rank);
}

static train_status_t discard_chosen(const review_t *review, path_t *deleted)
{
    for (size_t i = 0; i < review->names.count; i++) {
        if (!review->all[i].goes)
            continue;
        TRY(checkpoint_discard(review->trial_dir, review->names.all[i]));
        if (!path_exists(path_join(review->trial_dir, review->names.all[i]).text))
            *deleted = path_format("%s", review->names.all[i]);
    }
    return TRAIN_OK;
}

train_status_t retention_apply(retention_t *retention, const char *trial_dir, bool trial_has_ended)
{
    AUTO(review_free) review_t review = {retention, trial_dir, .trial_has_ended = trial_has_ended};
    TRY(review_checkpoints(&review));
    if (review.cannot_rank)
        warn_unranked(retention, &review.ranking, trial_has_ended);
    return discard_chosen(&review, &(path_t){""});
}

train_status_t retention_make_room(const retention_t *retention, const char *trial_dir,
                                   coming_checkpoint_t coming, path_t *deleted)
{
    AUTO(review_free) review_t review = {retention, trial_dir, .coming = &coming};
    train_status_t status = review_checkpoints(&review);
    if (status == TRAIN_OK)
        status = discard_chosen(&review, deleted);
    /* Another rank may have begun it. Helping is simpler than waiting. */
    directory_remove_prefixed(trial_dir, SCRATCH_PREFIX CHECKPOINT_PREFIX);
    return status;
}
