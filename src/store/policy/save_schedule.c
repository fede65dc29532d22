#include "store/policy/save_schedule.h"

save_schedule_t save_schedule_make(interval_t every, interval_t milestones)
{
    return (save_schedule_t){.every_s = every.is_auto ? LEAST_CHECKPOINT_INTERVAL_S
                                                      : fmax(every.seconds, 0),
                             .is_automatic = every.is_auto,
                             .saves_interim = !interval_is_set(every) && !interval_is_never(every),
                             .measure_at = INFINITY,
                             .every_steps = every.steps,
                             .milestones = milestones};
}

bool interval_falls_between(interval_t interval, trial_point_t earlier, trial_point_t later)
{
    if (interval.steps)
        return later.next_step / interval.steps > earlier.next_step / interval.steps;
    return interval.seconds > 0
           && floor(later.training_s / interval.seconds)
                  > floor(earlier.training_s / interval.seconds);
}

bool save_schedule_has_date(const save_schedule_t *schedule, trial_point_t last_save,
                            trial_point_t now)
{
    return interval_falls_between((interval_t){.steps = schedule->every_steps}, last_save, now)
           || interval_falls_between(schedule->milestones, last_save, now);
}

static save_reason_t decide(const save_schedule_t *schedule, save_moment_t moment, double best_s)
{
    double since_s = moment.now - moment.last_save;
    if (moment.is_saving)
        return SAVE_NOT_DUE;
    if (schedule->every_s > 0 && since_s >= schedule->every_s
        && (!schedule->is_automatic || since_s >= best_s))
        return SAVE_FOR_INTERVAL;
    if (moment.now >= schedule->measure_at && !moment.is_cost_known)
        return SAVE_TO_MEASURE;
    return schedule->saves_interim && since_s >= MAX(INTERIM_INTERVAL_S, best_s) ? SAVE_AS_INTERIM
                                                                                 : SAVE_NOT_DUE;
}

bool save_schedule_is_near(const save_schedule_t *schedule, save_moment_t moment)
{
    return decide(schedule, moment, 0) != SAVE_NOT_DUE;
}

save_reason_t save_schedule_decide(const save_schedule_t *schedule, save_moment_t moment,
                                   experience_t experience)
{
    return decide(schedule, moment, experience_checkpoint_interval_s(experience));
}
