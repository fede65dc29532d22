#include "process/spawn.h"
#include "starters/starter.h"

const scheduler_t *allocation_scheduler(void)
{
    const scheduler_t *scheduler = scheduler_find();
    return scheduler && scheduler->hosts_command ? scheduler : NULL;
}

static bool ask(bool (*make_command)(strings_t *command), buffer_t *answer)
{
    strings_auto_t command = {0};
    return make_command(&command)
           && command_output(command.all, SCHEDULER_COMMAND_TIMEOUT_S, answer);
}

train_status_t allocation_hosts(const scheduler_t *scheduler, hosts_t *hosts)
{
    buffer_auto_t names = {0};
    train_status_t status =
        ask(scheduler->hosts_command, &names)
            ? hosts_parse_file(hosts, buffer_text(&names), "the scheduler's list of hosts")
            : FAIL(TRAIN_ERR_SETTING, "the scheduler cannot list the hosts: %s",
                   buffer_text(&names));
    for (size_t i = 0; i < hosts->count; i++) {
        int tasks = scheduler->tasks_on_node((int)i);
        hosts->slots += MAX(tasks - 1, 0);
        hosts->all[i].slots += MAX(tasks - 1, 0);
    }
    return status;
}

double allocation_seconds_left(void)
{
    const scheduler_t *scheduler = allocation_scheduler();
    double left_s = scheduler ? scheduler_seconds_left() : INFINITY;
    buffer_auto_t answer = {0};
    if (scheduler && isinf(left_s) && ask(scheduler->time_left_command, &answer))
        left_s = scheduler->parse_time_left(buffer_text(&answer));
    return left_s;
}
