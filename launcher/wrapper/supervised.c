/* A wrapper under a supervisor sends it everything, and leaves every decision to it. */
#include "platform/process.h"
#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "wrapper/wrapper.h"

static void send_output(void *data, channel_t channel, const char *bytes, size_t size)
{
    const wrapper_t *wrapper = data;
    stderr_channel_send(STDERR_FILENO, wrapper->place.rank, channel, bytes, size);
}

static void send_report(void *data, json_t *report)
{
    buffer_auto_t line = {0};
    buffer_append_json(&line, report, false);
    buffer_append_char(&line, '\n');
    send_output(data, CHANNEL_REPORTS, line.data, line.size);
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
    wrapper_input_t input;
    wrapper_t wrapper = {.settings = &input.settings,
                         .spec = &input.spec,
                         .on_output = send_output,
                         .on_report = send_report,
                         .data = &wrapper};
    train_status_t status = launch_variables_take(&input);
    if (status == TRAIN_OK && !launched_rank_read(&wrapper.place))
        status = FAIL(TRAIN_ERR_STATE, "the starter did not say which rank this is");
    if (status != TRAIN_OK) {
        say("%s", train_last_error());
        wrapper_input_free(&input);
        return EXIT_USAGE;
    }
    if (chdir(input.working_dir) == 0) {
        setenv("PWD", input.working_dir, true);
    } else {
        path_t warning = path_format("trainrun: cannot enter %s on %s: %s\n", input.working_dir,
                                     host_name().text, strerror(errno));
        send_output(&wrapper, CHANNEL_STDERR, warning.text, strlen(warning.text));
    }
    wrapper.ignores_interrupt = input.ignores_interrupt;
    wrapper.starter = starter_kind_named(input.starter);
    if (wrapper.starter->prepare_wrapper)
        wrapper.starter->prepare_wrapper(wrapper.place.rank);
    wrapper_start(&wrapper, input.command.all);
    while (!may_leave(&wrapper))
        wrapper_turn(&wrapper, INFINITY);
    wrapper_finish(&wrapper);
    wrapper_input_free(&input);
    return wrapper.program.exit_status;
}
