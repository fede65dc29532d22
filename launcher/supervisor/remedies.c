#include "supervisor/remedies.h"

#include "process/spawn.h"
#include "site/scheduler.h"
#include "ui/terminal.h"

#define NO_RESTART (-1.0)

static double restart(restarts_t *restarts, bool made_progress)
{
    if (!restarts_are_left(restarts))
        return NO_RESTART;
    double delay_s = restarts_use(restarts, made_progress);
    path_t when = delay_s > 0 ? path_format(" in %.0f s, as no checkpoint is being saved", delay_s)
                              : path_format("%s", "");
    terminal_say("restart %d of %d%s", restarts->used, restarts->most, when.text);
    return delay_s;
}

static bool replace_host(const remedies_t *remedies, int rank, const char *why)
{
    const char *host = remedies->restarts->last_blamed.text;
    path_t spare = starter_replace_host(remedies->starter, host, rank);
    if (*spare.text)
        terminal_say("restarting with %s in place of %s%s", spare.text, host, why);
    return *spare.text;
}

static bool drop_host(const remedies_t *remedies, int rank)
{
    const char *host = remedies->restarts->last_blamed.text;
    int least = remedies->settings->min_ranks;
    if (!least)
        return false;
    if (!starter_drop_host(remedies->starter, host, rank, least)) {
        terminal_say("without %s, fewer ranks would remain than --min-ranks %d", host, least);
        return false;
    }
    terminal_say("restarting without %s, on %d rank%s", host, remedies->starter->ranks,
                 remedies->starter->ranks == 1 ? "" : "s");
    return true;
}

static double do_without_host(const remedies_t *remedies, outcome_t *outcome, bool made_progress)
{
    int rank = outcome->failure->rank;
    if (replace_host(remedies, rank, "") || drop_host(remedies, rank)) {
        restarts_forget_host(remedies->restarts);
        return 0;
    }
    if (!scheduler_find() || !settings_allow_restarts(remedies->settings))
        return restart(remedies->restarts, made_progress);
    /* A scheduler gives no node back to a job, but it may have others. */
    terminal_say("the job needs other hosts, so it exits with status %d, to be requeued",
                 EXIT_PREEMPTED);
    outcome->exit_status = EXIT_PREEMPTED;
    return NO_RESTART;
}

static double await_host(restarts_t *restarts)
{
    double delay_s = restarts_await_host(restarts);
    if (delay_s < 0)
        terminal_say("%s has not come back; --spare-hosts or --min-ranks would go on without it",
                     restarts->last_blamed.text);
    else
        terminal_say("%s is still lost; trying again in %.0f s, which uses up no restart",
                     restarts->last_blamed.text, delay_s);
    return delay_s;
}

static double do_without_snapshots(const remedies_t *remedies, const outcome_t *outcome)
{
    terminal_say("restarting from the storage, without snapshots%s",
                 outcome->needs_storage ? "" : ", whose memory the job may need");
    remedies->rescue_snapshots(remedies->data);
    string_assign(&remedies->spec->local_storage, NULL);
    return 0;
}

double remedy_apply(const remedies_t *remedies, remedy_t remedy, outcome_t *outcome,
                    bool made_progress)
{
    restarts_t *restarts = remedies->restarts;
    switch (remedy) {
    case REMEDY_NONE:
        return NO_RESTART;
    case REMEDY_REPLACE_LOST_HOST:
        return do_without_host(remedies, outcome, made_progress);
    case REMEDY_AWAIT_LOST_HOST:
        return await_host(restarts);
    case REMEDY_DO_WITHOUT_SNAPSHOTS:
        return do_without_snapshots(remedies, outcome);
    case REMEDY_REPLACE_FAILING_HOST:
        if (!starter_has_spare_for(remedies->starter, restarts->last_blamed.text,
                                   outcome->failure->rank))
            break;
        /* Nothing would visit that host again. */
        remedies->rescue_snapshots(remedies->data);
        replace_host(remedies, outcome->failure->rank, ", which has failed twice running");
        return 0;
    case REMEDY_RESTART:
        break;
    }
    return restart(restarts, made_progress);
}

void remedy_leave_lost_host(const remedies_t *remedies, const failure_t *failure)
{
    if (failure && failure->kind == FAILURE_HOST && failure->host)
        starter_drop_host(remedies->starter, failure->host, failure->rank, 1);
    else if (remedies->restarts->is_host_lost)
        starter_drop_host(remedies->starter, remedies->restarts->last_blamed.text, -1, 1);
}
