/* A wrapper under a supervisor sends it everything, and leaves every decision to it. */
#include "base/json.h"
#include "platform/process.h"
#include "process/exit_status.h"
#include "protocol/launch_variables.h"
#include "starters/starter.h"
#include "wrapper/modes.h"
#include "wrapper/wrapper.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static void send_output(void *data, channel_t channel, const char *bytes, size_t size)
{
    const wrapper_t *wrapper = data;
    stderr_channel_send(STDERR_FILENO, wrapper->place.rank, channel, bytes, size);
}

static void send_report(void *data, json_t *report)
{
    buffer_t line = {0};
    buffer_append_json(&line, report, false);
    buffer_append_char(&line, '\n');
    send_output(data, CHANNEL_REPORTS, line.data, line.size);
    buffer_free(&line);
}

/* Were it to exit after anything but a clean end, the starter would kill the other ranks at once.
 */
static bool may_leave(const wrapper_t *wrapper)
{
    const program_t *program = &wrapper->program;
    if (wrapper->dismissed || wrapper->orphaned)
        return true;
    return wrapper->told_of_end && !wrapper->failed && program->exit_status == 0
           && atomic_load(&program->shared->phase) != PHASE_RUNNING;
}

int run_supervised_wrapper(void)
{
    parcel_t parcel;
    wrapper_t wrapper = {.supervised = true, .on_output = send_output, .on_report = send_report};
    wrapper.data = &wrapper;
    wrapper.under_hydra = getenv(HYDRA_VARIABLE);
    unsetenv(HYDRA_VARIABLE);
    train_status_t status = parcel_unpack(&parcel);
    if (status == TRAIN_OK && !launched_rank_read(&wrapper.place))
        status = FAIL(TRAIN_ERR_STATE, "the starter did not say which rank this is");
    if (status != TRAIN_OK) {
        say("%s", train_last_error());
        parcel_free(&parcel);
        return EXIT_USAGE;
    }
    if (chdir(parcel.working_dir) == 0) {
        setenv("PWD", parcel.working_dir, true);
    } else {
        path_t warning = path_format("trainrun: cannot enter %s on %s: %s\n", parcel.working_dir,
                                     host_name().text, strerror(errno));
        send_output(&wrapper, CHANNEL_STDERR, warning.text, strlen(warning.text));
    }
    /* srun sends the supervisor's signal to every process of a rank. The program inherits this; we
     * still get the signal, since we block it. */
    if (getenv("SLURM_STEP_ID") && !getenv("OMPI_COMM_WORLD_RANK") && !wrapper.under_hydra)
        signal(SIGUSR2, SIG_IGN);
    /* Hydra gives the other ranks an input that never ends. */
    if (wrapper.under_hydra && wrapper.place.rank != 0 && !freopen("/dev/null", "r", stdin))
        say("cannot open /dev/null: %s", strerror(errno));
    wrapper.settings = parcel.settings;
    wrapper_start(&wrapper, parcel.command.all);
    while (!may_leave(&wrapper))
        wrapper_turn(&wrapper, INFINITY);
    wrapper_finish(&wrapper);
    parcel_free(&parcel);
    return wrapper.program.exit_status;
}
