#include "supervisor/restarts.h"

#include "placement/hosts.h"

#define FIRST_BACKOFF_S 1.0
#define LONGEST_BACKOFF_S 60.0

remedy_t restarts_judge(restarts_t *restarts, const outcome_t *outcome, attempt_end_t end)
{
    const failure_t *failure = outcome->failure;
    restarts->is_host_lost &= !outcome->has_started_all;
    if (!failure || outcome->is_permanent || end.was_stopped || end.has_lost_trial
        || end.time_left_s <= 0)
        return REMEDY_NONE;
    if (outcome->needs_storage || (failure->kind == FAILURE_OOM && end.had_snapshots))
        return REMEDY_DO_WITHOUT_SNAPSHOTS;
    bool blames_other = failure->kind == FAILURE_HOST && failure->host
                        && !host_names_match(failure->host, restarts->last_blamed.text);
    if (restarts->is_host_lost && !blames_other)
        return REMEDY_AWAIT_LOST_HOST;
    restarts->is_host_lost = failure->kind == FAILURE_HOST;
    restarts->waits_for_host = 0;
    bool is_of_program = failure_is_divergence(failure) || failure->kind == FAILURE_MISMATCH;
    path_t host = path_format("%s", failure->host && !is_of_program ? failure->host : "");
    bool is_again = *host.text && text_equals(host.text, restarts->last_blamed.text);
    restarts->last_blamed = host;
    if (failure->kind == FAILURE_HOST)
        return REMEDY_REPLACE_LOST_HOST;
    return is_again ? REMEDY_REPLACE_FAILING_HOST : REMEDY_RESTART;
}

void restarts_forget_host(restarts_t *restarts)
{
    restarts->is_host_lost = false;
}

bool restarts_are_left(const restarts_t *restarts)
{
    return restarts->used < restarts->most;
}

double restarts_use(restarts_t *restarts, bool made_progress)
{
    restarts->used++;
    int fruitless = made_progress ? 0 : restarts->attempts_without_progress + 1;
    restarts->attempts_without_progress = fruitless;
    return fruitless < 2 ? 0 : fmin(ldexp(FIRST_BACKOFF_S, fruitless - 2), LONGEST_BACKOFF_S);
}

double restarts_await_host(restarts_t *restarts)
{
    double delay_s = ldexp(FIRST_BACKOFF_S, restarts->waits_for_host++);
    return delay_s < LONGEST_BACKOFF_S ? delay_s : -1;
}
