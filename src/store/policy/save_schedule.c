#include "store/policy/save_schedule.h"

save_schedule_t save_schedule_make(double every_s, bool is_automatic)
{
    return (save_schedule_t){is_automatic ? LEAST_CHECKPOINT_INTERVAL_S : fmax(every_s, 0),
                             is_automatic, every_s < 0 && !is_automatic, INFINITY};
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
