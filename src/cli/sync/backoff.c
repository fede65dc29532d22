#include "cli/sync/backoff.h"

#include "tools/memory.h"

#define SHORTEST_REST_S 1.0
#define LONGEST_REST_S 5.0
#define LONGEST_BACKOFF_S 30.0
#define SEARCH_EVERY_S 5.0
#define HURRIED_PATIENCE_S 5.0
#define GLANCE_S 0.1

typedef struct schedule {
    bool until_signal;
    int64_t most_retries, retries;
    double round_began, searched_at;
    double hurried_pauses_s; /* that the server has asked for since the signal */
    double blocked_since;    /* by another sync; 0 if we are not */
} schedule_t;

static atomic_bool is_signalled;

atomic_bool *backoff_signalled(void)
{
    return &is_signalled;
}

static void on_signal(int number)
{
    (void)number;
    atomic_store(&is_signalled, true);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

/* A signal ends it, but for the one that came before it. */
static void pause_for(double seconds)
{
    bool was_signalled = atomic_load(&is_signalled);
    for (double end = clock_now() + seconds;
         clock_now() < end && atomic_load(&is_signalled) == was_signalled;)
        clock_sleep(GLANCE_S);
}

static void say_how_to_finish(const trial_set_t *set)
{
    strings_auto_t words = {0};
    const char *storage = flag_text(set->given, "storage", NULL),
               *experiment = flag_text(set->given, "experiment", NULL);
    if (server_workspace(set->destination.server))
        words_add(&words, WORKSPACE_VARIABLE "=%s", server_workspace(set->destination.server));
    words_add(&words, "trainctl");
    words_add(&words, "sync");
    FOR_EACH_ITEM (set->given->targets, index, target)
        words_add(&words, "%s", json_string_value(target));
    if (storage)
        words_add(&words, "--storage=%s", storage);
    if (experiment)
        words_add(&words, "--experiment=%s", experiment);
    words_add(&words, "--mlflow");
    words_add(&words, "%s", server_address(set->destination.server));
    buffer_auto_t command = {0};
    buffer_append_command(&command, words.all);
    say("nothing is lost; to send the rest later: %s", buffer_text(&command));
}

/* False to give up. A server that has never answered is likelier to be a wrong address. */
static bool wait_for_server(const trial_set_t *set, schedule_t *schedule, bool was_hurried)
{
    double asked_s = server_retry_after_s(set->destination.server);
    if (atomic_load(&is_signalled) && asked_s > 0) {
        if ((schedule->hurried_pauses_s += asked_s) > HURRIED_PATIENCE_S)
            return false;
        pause_for(asked_s);
        return true;
    }
    if (was_hurried
        || (!set->follows
            && ((!server_has_answered(set->destination.server) && asked_s == 0)
                || schedule->retries >= schedule->most_retries)))
        return false;
    if (atomic_load(&is_signalled)) /* one more try, unless they are slow to fail */
        return clock_now() - schedule->round_began < HURRIED_PATIENCE_S;
    if (!schedule->retries)
        say("%s; trying again%s", train_last_error(),
            asked_s > 0 ? path_format(" in %.0f s, as it asks", asked_s).text : "");
    double backoff_s = fmin(exp2((double)schedule->retries++), LONGEST_BACKOFF_S);
    pause_for(asked_s > 0 ? asked_s : backoff_s);
    return true;
}

static void wait_for_turn(trial_set_t *set, schedule_t *schedule)
{
    bool is_hurried = atomic_load(&is_signalled);
    if (schedule->blocked_since == 0 && !set->follows)
        say("%s; waiting for it", train_last_error());
    if (schedule->blocked_since == 0 || !is_hurried)
        schedule->blocked_since = clock_now();
    set->destination.ignores_turns = clock_now() - schedule->blocked_since > HURRIED_PATIENCE_S;
    pause_for(GLANCE_S);
}

/* A sweep has a sync for each trial, so each asks less often of a server that is slow. */
static void rest(const trial_set_t *set, const schedule_t *schedule, train_status_t status)
{
    double took_s = clock_now() - schedule->round_began;
    if (atomic_load(&is_signalled) || (!schedule->until_signal && trial_set_has_ended(set)))
        pause_for(status == TRAIN_OK ? 0 : SHORTEST_REST_S);
    else
        pause_for(fmin(fmax(4 * took_s, SHORTEST_REST_S), LONGEST_REST_S));
}

static bool is_last_round(trial_set_t *set, schedule_t *schedule)
{
    if (!set->follows)
        return true;
    bool is_hurried = atomic_load(&is_signalled),
         has_ended = !schedule->until_signal && trial_set_has_ended(set);
    size_t count = set->count;
    if (set->may_grow
        && (is_hurried || has_ended || clock_now() - schedule->searched_at > SEARCH_EVERY_S)) {
        trial_set_find(set);
        schedule->searched_at = clock_now();
    }
    return is_hurried || (has_ended && set->count == count);
}

static int send_rounds(trial_set_t *set, schedule_t *schedule)
{
    for (;;) {
        bool is_hurried = atomic_load(&is_signalled), is_last = is_last_round(set, schedule);
        uint64_t progress = set->progress;
        schedule->round_began = clock_now();
        train_status_t status = trial_set_update(set, is_last);
        if (set->progress != progress && schedule->retries) {
            say("%s answers again", server_address(set->destination.server));
            schedule->retries = 0;
        }
        if (status == TRAIN_OK && is_last)
            return set->had_trouble ? EXIT_BAD_TRIAL : 0;
        if (status == TRAIN_ERR_SETTING)
            return complain(EXIT_BAD_TRIAL);
        if (status == TRAIN_ERR_BUSY) {
            wait_for_turn(set, schedule);
        } else if (status != TRAIN_ERR_UNAVAILABLE) {
            rest(set, schedule, status);
        } else if (!wait_for_server(set, schedule, is_hurried)) {
            complain(EXIT_BAD_TRIAL);
            /* trainrun says that itself, and with --quiet shows only our last line. */
            if (!schedule->until_signal)
                say_how_to_finish(set);
            return EXIT_BAD_TRIAL;
        }
    }
}

int backoff_send(trial_set_t *set, bool until_signal, int64_t most_retries)
{
    schedule_t schedule = {until_signal, most_retries, .searched_at = clock_now()};
    return send_rounds(set, &schedule);
}

void backoff_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}
