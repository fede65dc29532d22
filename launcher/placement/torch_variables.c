#include "placement/torch_variables.h"

#include "formats/crc32c.h"
#include "platform/process.h"
#include "site/slurm.h"
#include "tools/memory.h"

#include <sys/socket.h>
#include <sys/un.h>

enum {
    FIRST_PORT = 20000,
    PORT_COUNT = 9000
};

static void set_number(const char *name, int value, bool overwrite)
{
    if (value >= 0)
        setenv(name, path_format("%d", value).text, overwrite);
}

/* Below those that the kernel hands out. Those of one `job` differ by their `index`. */
static int torch_port_for(uint64_t job, int index)
{
    return FIRST_PORT + (int)((crc32c(0, &job, sizeof job) + (uint64_t)index) % PORT_COUNT);
}

/* Against the other jobs that are started from this host, until this process ends. The name is in
 * no file system, and nothing listens on it. */
static bool is_claimed_by_another(int port)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "libtrain-master-port-%d", port);
    int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (claim < 0 || bind(claim, (struct sockaddr *)&address, sizeof address) == 0)
        return false;
    bool is_taken = errno == EADDRINUSE;
    close(claim);
    return is_taken;
}

/* Ranks of two jobs that met at one port would train with each other. */
static int claim_port(int own)
{
    static int claimed;
    int exported = variable_as_int("MASTER_PORT");
    if (claimed || (exported > 0 && !is_claimed_by_another(exported)))
        return claimed = claimed ? claimed : exported;
    claimed = own;
    for (int tries = 0; tries < PORT_COUNT && is_claimed_by_another(claimed); tries++)
        claimed = FIRST_PORT + (claimed - FIRST_PORT + 1) % PORT_COUNT;
    if (exported > 0) {
        say("another job has MASTER_PORT %d, so this one takes %d", exported, claimed);
        set_number("MASTER_PORT", claimed, true);
    }
    return claimed;
}

void torch_variables_plan(const hosts_t *hosts, launch_spec_t *spec)
{
    buffer_auto_t counts = {0};
    for (size_t i = 0, alike = 1; i < hosts->count; i++, alike++) {
        if (i + 1 < hosts->count && hosts->all[i + 1].slots == hosts->all[i].slots)
            continue;
        buffer_printf(&counts, "%s%d(x%zu)", counts.size ? "," : "", hosts->all[i].slots, alike);
        alike = 0;
    }
    string_assign(&spec->ranks_by_host, counts.size ? buffer_text(&counts) : NULL);
    /* To the others, "localhost" would be themselves. */
    string_assign(&spec->first_host, !hosts->count                  ? NULL
                                     : host_is_this_one(hosts->all) ? host_name().text
                                                                    : hosts->all->name);
    spec->port = claim_port(torch_port_for(crc32c(0, spec->job_id, strlen(spec->job_id)), 0));
}

/* Wrappers with no supervisor must each come to the same one. */
static int agreed_port(const launched_rank_t *place)
{
    const char *job = getenv("PMIX_NAMESPACE");
    if (place->is_srun_task)
        return torch_port_for((uint64_t)variable_as_int("SLURM_JOB_ID"),
                              MAX(variable_as_int("SLURM_STEP_ID"), 0));
    if (job)
        return torch_port_for(crc32c(0, job, strlen(job)), 0);
    return place->local_size == place->size ? torch_port_for((uint64_t)getppid(), 0) : -1;
}

static void set_address(const launch_spec_t *spec, const launched_rank_t *place)
{
    const char *nodes = getenv(place->is_srun_task ? "SLURM_STEP_NODELIST" : "SLURM_JOB_NODELIST");
    hosts_t hosts = {0};
    if (place->local_size == place->size)
        setenv("MASTER_ADDR", "127.0.0.1", false);
    else if (spec->first_host && !spec->gpus_from_slurm)
        setenv("MASTER_ADDR", spec->first_host, false);
    else if (nodes && (place->is_srun_task || spec->job_id)
             && hosts_parse_list(&hosts, nodes) == TRAIN_OK)
        setenv("MASTER_ADDR", hosts.all->name, false);
    hosts_free(&hosts);
}

static int node_of(const launch_spec_t *spec, const launched_rank_t *place)
{
    if (place->local_size == place->size)
        return 0;
    if (place->is_srun_task && (!spec->ranks_by_host || spec->gpus_from_slurm))
        return variable_as_int("SLURM_NODEID");
    return place->local_rank < 0
               ? -1
               : slurm_node_starting_with(spec->ranks_by_host, place->rank - place->local_rank);
}

void torch_variables_set(const settings_t *settings, const launch_spec_t *spec,
                         const launched_rank_t *place)
{
    set_number("RANK", place->rank, true);
    set_number("WORLD_SIZE", place->size, true);
    set_number("LOCAL_RANK", place->local_rank, true);
    set_number("LOCAL_WORLD_SIZE", place->local_size, true);
    set_number("GROUP_RANK", node_of(spec, place), false);
    set_address(spec, place);
    set_number("MASTER_PORT", spec->port ? spec->port : agreed_port(place), false);
    set_number("TORCHELASTIC_RESTART_COUNT", spec->restarts, true);
    set_number("TORCHELASTIC_MAX_RESTARTS", settings->max_restarts, true);
    if (spec->job_id)
        setenv("TORCHELASTIC_RUN_ID", spec->job_id, true);
}
