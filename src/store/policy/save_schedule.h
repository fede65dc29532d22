/* When a save is due, as a function of plain values. All times are on one clock. */
#pragma once

#include "config/settings.h"
#include "store/record/goodput.h"

typedef enum save_reason {
    SAVE_NOT_DUE,
    SAVE_FOR_INTERVAL, /* --checkpoint-every */
    SAVE_TO_MEASURE,   /* to learn how long one takes, before a time limit depends on that */
    SAVE_AS_INTERIM,   /* the user has named no interval */
} save_reason_t;

/* What holds for a whole attempt. Zeroed but for `measure_at`, nothing is ever due. */
typedef struct save_schedule {
    double every_s; /* 0 for no interval; the least, if it `is_automatic` */
    bool is_automatic, saves_interim;
    double measure_at; /* infinite for never */
    int64_t every_steps;
    interval_t milestones;
} save_schedule_t;

/* From --checkpoint-every and --keep-every. */
save_schedule_t save_schedule_make(interval_t every, interval_t milestones);

/* How far a trial has come, over all its attempts. */
typedef struct trial_point {
    int64_t next_step;
    double training_s;
} trial_point_t;

/* Does a multiple of it lie after the one point, and up to the other? */
bool interval_falls_between(interval_t interval, trial_point_t earlier, trial_point_t later);
/* Is a save due for a count of steps or for a milestone? Such a one waits for the save before. */
bool save_schedule_has_date(const save_schedule_t *schedule, trial_point_t last_save,
                            trial_point_t now);

typedef struct save_moment {
    double now, last_save;
    bool is_saving;     /* another would only wait for that one */
    bool is_cost_known; /* a save has been timed, or has begun */
} save_moment_t;

/* Could one be due, for any experience? This spares most steps the cost of working that out. */
bool save_schedule_is_near(const save_schedule_t *schedule, save_moment_t moment);
save_reason_t save_schedule_decide(const save_schedule_t *schedule, save_moment_t moment,
                                   experience_t experience);
