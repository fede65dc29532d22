#include "cli/sync/backoff.h"

#define RETRIES_VARIABLE "MLFLOW_HTTP_REQUEST_MAX_RETRIES"

enum {
    DEFAULT_RETRIES = 7 /* as in MLflow's client */
};

static train_status_t read_settings(trial_set_t *set, int64_t *most_retries)
{
    const command_line_t *given = set->given;
    FOR_EACH_ITEM (given->targets, index, target)
        if (strstr(json_string_value(target), "://")) /* it may hold a password */
            return FAIL(TRAIN_ERR_SETTING, "a URL is no trial; put --mlflow before it");
    const char *retries = variable_value(RETRIES_VARIABLE);
    if (retries && (!text_to_int(retries, most_retries) || *most_retries < 0))
        return FAIL(TRAIN_ERR_SETTING, RETRIES_VARIABLE ": expected a whole number, not '%s'",
                    retries);
    set->destination.experiment =
        flag_text(given, "experiment", variable_value("MLFLOW_EXPERIMENT_NAME"));
    if (!flag_values(given, "experiment"))
        set->destination.experiment_id = variable_value(EXPERIMENT_ID_VARIABLE);
    if (text_equals(set->destination.experiment, ""))
        return FAIL(TRAIN_ERR_SETTING, "--experiment needs a name");
    const char *url = flag_text(given, "mlflow", variable_value(ADDRESS_VARIABLE));
    if (!url)
        return FAIL(TRAIN_ERR_SETTING,
                    "sync needs the server's address: give --mlflow URL, or set " ADDRESS_VARIABLE);
    return server_open(url, flag_values(given, "mlflow") ? "--mlflow" : ADDRESS_VARIABLE,
                       backoff_signalled(), &set->destination.server);
}

static int run(const command_line_t *given)
{
    bool until_signal = flag_values(given, "until-signal");
    int64_t most_retries = DEFAULT_RETRIES;
    trial_set_t set = {given, .destination.must_end_soon = until_signal,
                       .follows = until_signal || flag_values(given, "follow")};
    /* Without --follow a signal just ends it, which is safe at any moment. */
    if (set.follows)
        backoff_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    if (read_settings(&set, &most_retries) != TRAIN_OK)
        return complain(EXIT_USAGE);
    trial_set_find(&set);
    int exit_status = set.count || !set.had_trouble ? backoff_send(&set, until_signal, most_retries)
                                                    : EXIT_BAD_TRIAL;
    server_close(set.destination.server);
    trial_set_free(&set);
    return exit_status;
}

static const flag_t flags[] = {
    {"mlflow", "URL", "The server. Default: $" ADDRESS_VARIABLE, 0},
    {"experiment", "NAME",
     "The experiment in MLflow. Default: $MLFLOW_EXPERIMENT_NAME or _ID, or each trial's own", 0},
    {"follow", NULL, "Keep sending until the trials have ended, or until Ctrl-C", 0},
    {"until-signal", NULL, "Follow through ends and restarts, until SIGTERM or Ctrl-C", 0},
    {0}};

const command_t sync_command = {"sync", "[TRIAL]...", "Send trials to an MLflow server", flags,
                                run};
