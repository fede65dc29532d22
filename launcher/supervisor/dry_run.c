#include "placement/node_plan.h"
#include "protocol/launch_variables.h"
#include "supervisor/supervisor.h"

static void append_commands(buffer_t *out, const settings_t *settings, char **command,
                            const starter_t *starter)
{
    strings_auto_t line = {0}, variables = {0};
    launch_variables_make(settings, &(launch_spec_t){0}, starter->kind->name, command, &variables);
    size_t own_count = variables.count;
    starter_command(starter, &line, &variables);
    buffer_append_text(out, "command: ");
    buffer_append_command(out, line.all);
    if (variables.count > own_count) {
        buffer_append_text(out, "\nwith: ");
        buffer_append_command(out, variables.all + own_count);
    }
    buffer_append_text(out, "\neach rank runs: ");
    buffer_append_command(out, command);
    buffer_append_char(out, '\n');
}

/* Only this host's topology is known here; each other one is split in the same way at its start. */
static void append_host(buffer_t *out, const settings_t *settings, const host_t *host,
                        int first_rank)
{
    node_plan_t plan = {0};
    bool is_known =
        host_is_this_one(host) && node_plan_make(settings, host->slots, 0, &plan) == TRAIN_OK;
    for (int local_rank = 0; local_rank < host->slots; local_rank++) {
        buffer_printf(out, "rank %d: %s, local rank %d", first_rank + local_rank, host->name,
                      local_rank);
        if (is_known) {
            buffer_append_text(out, ", ");
            node_plan_describe(&plan, local_rank, out);
        }
        buffer_append_char(out, '\n');
    }
    node_plan_free(&plan);
}

void dry_run_print(const settings_t *settings, char **command, const starter_t *starter)
{
    buffer_auto_t text = {0}, safe = {0};
    append_commands(&text, settings, command, starter);
    int first_rank = 0;
    for (size_t i = 0; i < starter->hosts.count; first_rank += starter->hosts.all[i++].slots)
        append_host(&text, settings, &starter->hosts.all[i], first_rank);
    host_name_t here = host_name();
    if (!starter->hosts.count && starter->on_this_host)
        append_host(&text, settings, &(host_t){here.text, .slots = starter->ranks}, 0);
    else if (!starter->hosts.count)
        buffer_printf(&text, "%d ranks, on the hosts that %s chooses\n", starter->ranks,
                      path_base_name(starter->program.text));
    for (size_t i = 0; i < starter->spares.count; i++)
        buffer_printf(&text, "spare: %s\n", starter->spares.all[i].name);
    buffer_append_printable_lines(&safe, buffer_text(&text));
    fputs(buffer_text(&safe), stdout);
}
