#include "store/choice/standing.h"

standing_t standing_of(size_t index, membership_t member, trial_status_t status,
                       const json_t *overview, const goal_t *goal)
{
    const json_t *metric =
        json_object_get(json_object_get(overview, "metrics"), goal->ranking.metric.text);
    const char *key = !goal->scores_best                                 ? "last"
                      : goal->ranking.direction == TRAIN_LOWER_IS_BETTER ? "min"
                                                                         : "max";
    bool has_diverged = metric && !isfinite(json_as_number(json_object_get(metric, "last")));
    course_t course = status == TRIAL_FAILED || status == TRIAL_DEAD || has_diverged ? COURSE_FAILED
                      : !metric                                            ? COURSE_UNSCORED
                      : member.repeats && !trial_status_is_success(status) ? COURSE_OPEN
                      : member.repeats && status == TRIAL_STOPPED          ? COURSE_STOPPED
                                                                           : COURSE_RUN;
    return (standing_t){index, member, json_as_number(json_object_get(metric, key)),
                        json_get_int(overview, "steps", 0), .course = course};
}

#define ORDER_BY(a, b) \
    if ((a) != (b)) \
    return (a) < (b) ? -1 : 1

static double merit_of(double score, const goal_t *goal)
{
    return isnan(score)                                       ? -INFINITY
           : goal->ranking.direction == TRAIN_LOWER_IS_BETTER ? -score
                                                              : score;
}

static int compare_within_points(const void *left, const void *right)
{
    const standing_t *a = left, *b = right;
    ORDER_BY(a->member.point, b->member.point);
    ORDER_BY(b->merit, a->merit);
    ORDER_BY(a->index, b->index);
    return 0;
}

/* Scores from different budgets cannot be compared, so of two that were stopped the later wins. */
static int compare_standings(const void *left, const void *right)
{
    const standing_t *a = left, *b = right;
    ORDER_BY(a->course, b->course);
    if (a->course == COURSE_STOPPED)
        ORDER_BY(b->steps, a->steps);
    ORDER_BY(b->merit, a->merit);
    ORDER_BY(a->member.point, b->member.point);
    ORDER_BY(b->leads, a->leads);
    ORDER_BY(a->index, b->index);
    return 0;
}

static void judge_point(standing_t *seeds, size_t count, const goal_t *goal)
{
    course_t course = (int64_t)count < seeds->member.repeats ? COURSE_OPEN : COURSE_RUN;
    int64_t steps = INT64_MAX;
    mean_t mean = {0};
    for (size_t i = 0; i < count; i++) {
        course = MAX(course, seeds[i].course);
        steps = MIN(steps, seeds[i].steps);
        mean_add(&mean, seeds[i].score);
    }
    for (size_t i = 0; i < count; i++) {
        seeds[i].course = course;
        seeds[i].steps = steps;
        seeds[i].mean = MEAN_OF(mean);
        seeds[i].merit = merit_of(seeds[i].mean, goal);
        seeds[i].leads = i == count / 2;
    }
}

void standings_rank(standing_t *all, size_t count, const goal_t *goal)
{
    for (size_t i = 0; i < count; i++)
        all[i].merit = merit_of(all[i].score, goal);
    ARRAY_SORT(all, count, compare_within_points);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].member.point == all[first].member.point)
            end++;
        judge_point(all + first, end - first, goal);
    }
    ARRAY_SORT(all, count, compare_standings);
}

const standing_t *standings_find_winner(const standing_t *ranked, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ranked[i].course == COURSE_RUN || ranked[i].course == COURSE_STOPPED)
            return &ranked[i];
    return NULL;
}
