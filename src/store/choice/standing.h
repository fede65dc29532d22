/* The one ranking of trials. The report's page repeats it, in cli/report/page/data/standing.js. */
#pragma once

#include "config/values.h"
#include "store/record/record.h"

typedef struct goal {
    ranking_t ranking;
    bool scores_best; /* and not the last value */
} goal_t;

/* In the order of their merit. */
typedef enum course {
    COURSE_RUN,
    COURSE_OPEN,    /* a sweep has yet to finish it */
    COURSE_STOPPED, /* early, in a sweep */
    COURSE_FAILED,  /* or its last value is not finite */
    COURSE_UNSCORED,
} course_t;

/* A sweep's trials that differ only by its "repeat" make up one point. */
typedef struct membership {
    int64_t point;   /* equal only in those */
    int64_t repeats; /* how many they should be; 0 for a trial that is in no sweep */
} membership_t;

typedef struct standing {
    size_t index; /* the caller's. Among equals, the lowest comes first */
    membership_t member;
    double score;
    int64_t steps;
    course_t course;

    /* From standings_rank. All of a point's trials get its worst course and its fewest steps. */
    bool leads;         /* its point: it has the median score, and comes first */
    double mean, merit; /* of the point's scores. The second is signed so that higher is better */
} standing_t;

/* `overview` may be NULL. */
standing_t standing_of(size_t index, membership_t member, trial_status_t status,
                       const json_t *overview, const goal_t *goal);
/* Puts the best first. */
void standings_rank(standing_t *all, size_t count, const goal_t *goal);

/* Of a sweep's, once they are ranked: the first that has ended well. NULL if there is none. */
const standing_t *standings_find_winner(const standing_t *ranked, size_t count);
