#include "store/publish/retention.h"

#include "config/values.h"
#include "store/checkpoint/given_scores.h"
#include "store/checkpoint/marks.h"
#include "store/policy/keep_policy.h"
#include "store/record/record.h"

typedef struct review {
    const retention_t *retention;
    checkpoint_store_t *store;
    bool trial_has_ended;
    const coming_checkpoint_t *coming; /* or NULL */

    kept_checkpoint_t *all; /* one for each entry, and then the coming one */
    ranking_t ranking;
    bool cannot_rank;
} review_t;

retention_t retention_of(const settings_t *settings)
{
    int64_t implied = settings->keep_by ? MIN(settings->keep_last, 1) : settings->keep_last;
    return (retention_t){.keep = settings->keep ? settings->keep : implied,
                         .keep_by = settings->keep_by,
                         .is_guarded = settings->guard.count,
                         .keep_last = settings->keep_last,
                         .skip_steps = settings->skip_steps,
                         .milestones = settings->keep_every};
}

static void review_free(review_t *review)
{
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

/* Under a guard, a checkpoint is known to be good once a later step has been seen to be. The
 * newest such is spared. Those of the latest step are not counted, as the guard has yet to see
 * that. With --skip-steps, all are spared that a trip from now on could go back to. */
static void weigh_doubts(review_t *review)
{
    int64_t finite_step = -1, latest_step = -1, skip_steps = review->retention->skip_steps;
    for (size_t i = review->store->entries.count; i-- > 0;) {
        store_entry_t *entry = &review->store->entries.all[i];
        if (store_describe(review->store, entry) != TRAIN_OK || entry->is_damaged)
            continue;
        finite_step = MAX(finite_step, entry->finite_step);
        latest_step = MAX(latest_step, entry->step);
        bool is_good = entry->step < finite_step;
        review->all[i].is_spared |= is_good || skip_steps;
        if (is_good && (!skip_steps || entry->next_step + skip_steps <= finite_step + 2))
            return;
        review->all[i].is_counted &= entry->step != latest_step || review->coming;
    }
}

/* Only from the oldest whose score may still change. It may need the one before it. */
static train_status_t update_scores(const review_t *review, const char *metric)
{
    checkpoint_store_t *store = review->store;
    size_t first = 0;
    /* A score from outside may come, or change, at any time. */
    if (given_scores_exist(store->trial_dir))
        for (size_t i = 0; i < store->entries.count; i++)
            store->entries.all[i].has_score = false;
    while (first + 1 < store->entries.count && store->entries.all[first].has_score
           && store->entries.all[first + 1].has_score)
        first++;
    strings_auto_t names = {0};
    for (size_t i = first; i < store->entries.count; i++)
        if (!strings_add(&names, "%s", store->entries.all[i].name))
            return FAIL_MEMORY();
    AUTO_FREE score_t *scores = memory_zeroed(names.count + 1, sizeof *scores);
    if (!scores)
        return FAIL_MEMORY();
    scoring_t scoring = {store->trial_dir, metric, review->trial_has_ended, !review->coming};
    TRY(score_checkpoints(&scoring, &names, scores));
    for (size_t i = 0; i < names.count; i++) {
        store_entry_t *entry = &store->entries.all[first + i];
        entry->score = entry->has_score ? entry->score : scores[i];
        entry->has_score = !review->coming && (scores[i].is_final || scores[i].was_interrupted);
    }
    return TRAIN_OK;
}

static train_status_t find_given_direction(const char *trial_dir, ranking_t *ranking)
{
    json_auto_t *curves = NULL;
    TRY(given_scores_load_curves(trial_dir, &curves));
    ranking->direction = given_curve_direction(json_object_get(curves, ranking->metric.text));
    return TRAIN_OK;
}

static train_status_t weigh_scores(review_t *review, const trial_record_t *record)
{
    ranking_t *ranking = &review->ranking;
    *ranking = ranking_parse(review->retention->keep_by);
    if (!ranking->direction)
        ranking->direction = record_describe_metric(record, ranking->metric.text).direction;
    if (!ranking->direction)
        TRY(find_given_direction(review->store->trial_dir, ranking));
    TRY(update_scores(review, ranking->metric.text));
    double sign = !ranking->direction ? NAN : ranking->direction == TRAIN_LOWER_IS_BETTER ? -1 : 1;
    for (size_t i = 0; i < review->store->entries.count; i++) {
        const score_t *score = &review->store->entries.all[i].score;
        review->all[i].merit = sign * score->value;
        review->all[i].is_counted &= score->is_final || (review->coming && score->has_later_row);
    }
    return TRAIN_OK;
}

/* The user may have put another checkpoint under that name. */
static bool is_interim(const review_t *review, const manifest_t *newest, store_entry_t *entry)
{
    return marks_call_interim(newest, entry->number)
           && store_describe(review->store, entry) == TRAIN_OK && entry->is_interim;
}

static train_status_t weigh_all(review_t *review, const manifest_t *newest)
{
    const retention_t *retention = review->retention;
    record_auto_t record = {0};
    TRY(record_load(review->store->trial_dir, &record));
    for (size_t i = 0; i < review->store->entries.count; i++) {
        store_entry_t *entry = &review->store->entries.all[i];
        bool is_protected = entry->number < record.protected_checkpoints;
        review->all[i] =
            (kept_checkpoint_t){.is_counted = !is_protected, .is_spared = is_protected};
        if (!newest->marks.count)
            continue;
        review->all[i].is_interim = is_interim(review, newest, entry);
        review->all[i].is_spared |= marks_find_sparing(newest, entry->number) != NULL;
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
    size_t count = review->store->entries.count;
    TRY(store_load_newest(review->store, &newest, &newest_number));
    if (!count || (!retention->keep && !retention->keep_by && !newest.marks.count))
        return TRAIN_OK;
    if (!(review->all = memory_zeroed(count + 1, sizeof *review->all)))
        return FAIL_MEMORY();
    TRY(weigh_all(review, &newest));
    const coming_checkpoint_t *coming = review->coming;
    if (coming) {
        /* By age, the newest is the one good checkpoint that we can be sure of. It may also be the
         * only one that has the marks. */
        bool may_go = retention->keep_by && retention->keep && !newest.marks.count
                      && !coming->may_spare_newest;
        for (size_t i = 0; i < count; i++)
            review->all[i].is_spared |=
                review->store->entries.all[i].number >= newest_number && !may_go;
        review->all[count++] =
            (kept_checkpoint_t){.is_counted = !retention->keep_by && !retention->is_guarded,
                                .is_interim = coming->is_interim};
    }
    keep_rule_t rule = {retention->keep, retention->keep_by, retention->keep_last};
    return keep_policy_choose(rule, review->all, count, &review->cannot_rank);
}

static train_status_t discard_chosen(const review_t *review, path_t *deleted)
{
    checkpoint_store_t *store = review->store;
    for (size_t i = 0, gone = 0, count = store->entries.count; review->all && i < count; i++) {
        if (!review->all[i].goes)
            continue;
        TRY(store_describe(store, &store->entries.all[i - gone]));
        store_entry_t entry = store->entries.all[i - gone];
        if (entry.is_milestone)
            continue;
        TRY(store_discard(store, entry.number));
        gone = count - store->entries.count;
        if (deleted && !path_exists(path_join(store->trial_dir, entry.name).text))
            *deleted = path_format("%s", entry.name);
    }
    return TRAIN_OK;
}

train_status_t retention_apply(retention_t *retention, checkpoint_store_t *store,
                               bool trial_has_ended)
{
    AUTO(review_free) review_t review = {retention, store, .trial_has_ended = trial_has_ended};
    TRY(review_checkpoints(&review));
    if (review.cannot_rank)
        warn_unranked(retention, &review.ranking, trial_has_ended && !retention->has_hook);
    return discard_chosen(&review, NULL);
}

train_status_t retention_follow_scores(const char *trial_dir, strings_t *deleted)
{
    record_auto_t record = {0};
    json_auto_t *curves = NULL;
    AUTO(settings_clear) settings_t settings = {0};
    TRY(given_scores_load_curves(trial_dir, &curves));
    if (!json_object_size(curves))
        return TRAIN_OK;
    TRY(record_load(trial_dir, &record));
    const attempt_record_t *attempt = record_last_attempt(&record);
    TRY(attempt && attempt->settings ? settings_from_json(&settings, attempt->settings) : TRAIN_OK);
    if (!settings.keep_by || !json_object_get(curves, ranking_parse(settings.keep_by).metric.text))
        return TRAIN_OK;

    AUTO(store_close) checkpoint_store_t store = {trial_dir, .next_number = 0};
    retention_t retention = retention_of(&settings);
    strings_auto_t before = {0};
    TRY(checkpoint_list(trial_dir, &before));
    TRY(store_refresh(&store, true));
    TRY(retention_apply(&retention, &store, false));
    trash_await(&store.trash);
    for (size_t i = 0; i < before.count; i++)
        if (!path_exists(path_join(trial_dir, before.all[i]).text)
            && !strings_add(deleted, "%s", before.all[i]))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

train_status_t retention_make_room(const retention_t *retention, checkpoint_store_t *store,
                                   coming_checkpoint_t coming, path_t *deleted)
{
    AUTO(review_free) review_t review = {retention, store, .coming = &coming};
    TRY(review_checkpoints(&review));
    return discard_chosen(&review, deleted);
}
