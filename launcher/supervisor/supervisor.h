/* The trial from the outside: starts mpirun or srun, and sees the trial through all its attempts.
 */
#pragma once

#include "logs/output.h"
#include "scan/scan.h"
#include "starters/starter.h"
#include "watchdog/outcome.h"

/* Returns the exit status. It fills in the spec, which must be its to clear. */
int run_supervisor(const settings_t *settings, launch_spec_t *spec, char **command);

/* --check. `command` is NULL or empty if no program was given. */
int run_check(settings_t *settings, launch_spec_t *spec, char **command);

/* Chooses the starter, and refuses what can be refused before there is a trial, so that a slip
 * leaves nothing behind. Returns 0, or an exit status with the error text set. */
int check_launch(const settings_t *settings, const launch_spec_t *spec, char **command,
                 starter_t *starter);

/* Prints what would be started, and where, on stdout. */
void dry_run_print(const settings_t *settings, char **command, const starter_t *starter);

/* One run of the starter, from its launch to its outcome. */
typedef struct attempt_plan {
    const settings_t *settings;
    const launch_spec_t *spec;
    char **command;
    const starter_t *starter;
    output_t *output;
    int signals;       /* from attempt_open_signals */
    double time_limit; /* on clock_now; infinite for none */
    bool may_restart;  /* so a host that has fallen silent is not waited for */
    /* Called when the program says where its trial is. */
    void (*on_trial)(void *data, const char *directory);
    /* Both optional: called now and then, also between attempts; and for a signal that asks for a
     * stop. */
    void (*on_turn)(void *data);
    void (*on_stop)(void *data, bool at_once);
    void *data;
    scan_t *scan; /* or NULL */
} attempt_plan_t;

/* Blocks the signals that a supervisor acts on. Call it before any thread starts. */
int attempt_open_signals(void);
/* Between two attempts. Returns false, at once, if a signal asks for a stop. */
bool attempt_pause(const attempt_plan_t *plan, double seconds);

/* Sets *was_stopped if the job was asked to stop, whatever came of that. */
outcome_t attempt_run(const attempt_plan_t *plan, bool *was_stopped);
