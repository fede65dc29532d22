#include "supervisor/restarts.h"

#define FIRST_BACKOFF_S 1.0
#define LONGEST_BACKOFF_S 60.0

remedy_t restarts_judge(restarts_t *restarts, const outcome_t *outcome, attempt_end_t end)
{
    const failure_t *failure = outcome->failure;
    if (!failure || outcome->is_permanent || end.was_stopped || end.has_lost_trial
        || end.time_left_s <= 0)
        return REMEDY_NONE;
    bool is_of_program = failure->kind == FAILURE_NAN || failure->kind == FAILURE_MISMATCH;
    path_t host = path_format("%s", failure->host && !is_of_program ? failure->host : "");
    bool is_again = *host.text && text_equals(host.text, restarts->last_blamed.text);
    restarts->last_blamed = host;
    if (failure->kind == FAILURE_HOST)
        return REMEDY_REPLACE_LOST_HOST;
    return is_again ? REMEDY_REPLACE_FAILING_HOST : REMEDY_RESTART;
}

bool restarts_are_left(const restarts_t *restarts)
{
    return restarts->used < restarts->most;
}

double restarts_use(restarts_t *restarts, bool saved_checkpoint)
{
    restarts->used++;
    int fruitless = saved_checkpoint ? 0 : restarts->attempts_without_checkpoint + 1;
    restarts->attempts_without_checkpoint = fruitless;
    return fruitless < 2 ? 0 : fmin(ldexp(FIRST_BACKOFF_S, fruitless - 2), LONGEST_BACKOFF_S);
}
