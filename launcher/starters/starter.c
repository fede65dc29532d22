#include "starters/starter.h"

#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "site/open_mpi_parameters.h"
#include "site/scheduler.h"
#include "site/slurm.h"
#include "tools/memory.h"

#include <sys/mman.h>

/* Linux refuses an argument of over 128 KiB. */
enum {
    LONGEST_LIST_BYTES = 100000
};

static const starter_kind_t *const kinds[] = {&srun_starter, &intel_starter, &hydra_starter,
                                              &open_mpi_starter};

const starter_kind_t *starter_kind_named(const char *name)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(kinds) && !text_equals(kinds[i]->name, name))
        i++;
    return kinds[i];
}

path_t starter_prefix(const char *mpirun)
{
    return path_parent(path_parent(path_absolute(mpirun).text).text);
}

train_status_t starter_read_hosts(const settings_t *settings, hosts_t *hosts)
{
    const char *list = settings->host, *file = settings->hostfile;
    if (list && file)
        return FAIL(TRAIN_ERR_SETTING, "give --host or --hostfile, not both");
    if (list)
        return hosts_parse_list(hosts, list);
    return file && hosts_load_file(hosts, file) != TRAIN_OK ? TRAIN_ERR_SETTING : TRAIN_OK;
}

/* mpirun also takes hosts from schedulers, and from arguments that we do not interpret. */
static bool is_on_this_host(const starter_t *starter, const settings_t *settings)
{
    if (settings->mpi_arg.count || starter->follows_slurm)
        return false;
    if (starter->hosts.count)
        return starter->hosts.count == 1 && host_is_this_one(&starter->hosts.all[0]);
    return !scheduler_find()
           && !(starter->kind->has_default_hosts && starter->kind->has_default_hosts(starter));
}

static train_status_t set_spares_aside(starter_t *starter, int count)
{
    if ((size_t)count >= starter->hosts.count)
        return FAIL(TRAIN_ERR_SETTING,
                    "--spare-hosts %d needs a host list or an allocation with more hosts than that",
                    count);
    hosts_split_off(&starter->hosts, (size_t)count, &starter->spares);
    return TRAIN_OK;
}

static train_status_t find_hosts(const settings_t *settings, const launch_spec_t *spec,
                                 starter_t *starter)
{
    hosts_t *hosts = &starter->hosts;
    TRY(starter_read_hosts(settings, hosts));
    bool is_given = hosts->count;
    starter->follows_slurm = allocation_is_slurm() && (!is_given || spec->hosts_from_scheduler);
    starter->shares_nodes = spec->hosts_from_scheduler;
    starter->gpus_from_slurm = spec->gpus_from_slurm;
    starter->shows_trial_s_gpus = settings->gpu_visibility == GPUS_OF_TRIAL;
    if (!is_given && (!starter->follows_slurm || settings->spare_hosts))
        TRY(allocation_hosts(hosts));
    TRY(settings->spare_hosts ? set_spares_aside(starter, settings->spare_hosts) : TRAIN_OK);
    int slots = hosts->count ? hosts->slots : starter->follows_slurm ? slurm_task_count(0) : 1;
    starter->ranks = settings->ranks ? settings->ranks : slots;
    if (settings->min_ranks > starter->ranks)
        return FAIL(TRAIN_ERR_SETTING, "--min-ranks %d is more than the job's %d rank%s",
                    settings->min_ranks, starter->ranks, starter->ranks == 1 ? "" : "s");
    /* Those arguments may spread the ranks over the allocation in another way. */
    if (!is_given && !settings->spare_hosts && settings->mpi_arg.count)
        hosts_free(hosts);
    return hosts_fit(hosts, starter->ranks);
}

/* srun can span the components of a heterogeneous job, with the tasks that each has asked for. */
static void span_components(starter_t *starter, const settings_t *settings)
{
    int tasks = 0;
    for (int component = 0; component < slurm_component_count(); component++)
        tasks += slurm_task_count(component);
    bool is_srun = starter->kind == &srun_starter;
    starter->spans_components = slurm_component_count() > 1 && is_srun && !starter->hosts.count
                                && (!settings->ranks || settings->ranks == tasks);
    if (starter->spans_components)
        starter->ranks = tasks;
    else if (!starter->shares_nodes)
        allocation_warn_of_components(settings->sweep ? "as this is a sweep"
                                      : !is_srun      ? "as the starter is not srun"
                                      : starter->hosts.count
                                          ? "as there are spare hosts"
                                          : path_format("as -n is not their %d tasks", tasks).text);
}

static void order_hosts(starter_t *starter)
{
    if (starter->kind->order_hosts)
        starter->kind->order_hosts(starter);
}

train_status_t starter_choose(const settings_t *settings, const launch_spec_t *spec,
                              starter_t *starter)
{
    *starter = (starter_t){.own_arguments = &settings->mpi_arg};
    TRY(find_hosts(settings, spec, starter));

    const char *mpirun = settings->mpirun ? settings->mpirun : DEFAULT_MPIRUN;
    if (program_find(mpirun, &starter->program) != TRAIN_OK)
        *starter->program.text = '\0';
    size_t chosen = 0;
    while (chosen + 1 < COUNT_OF(kinds) && !kinds[chosen]->is_suitable(starter, settings))
        chosen++;
    starter->kind = kinds[chosen];
    starter->on_this_host = is_on_this_host(starter, settings);
    TRY(starter->kind->set_up ? starter->kind->set_up(starter) : TRAIN_OK);
    order_hosts(starter);
    if (starter->follows_slurm)
        span_components(starter, settings);
    if (starter->kind->program || !*starter->program.text)
        return program_find(starter->kind->program ? starter->kind->program : mpirun,
                            &starter->program);
    return TRAIN_OK;
}

void starter_free(starter_t *starter)
{
    hosts_free(&starter->hosts);
    hosts_free(&starter->spares);
}

/* The list may have an address or an alias, where a wrapper gives the host's own name. */
static host_t *find_host(const starter_t *starter, const char *name, int rank)
{
    const hosts_t *hosts = &starter->hosts;
    for (size_t i = 0; i < hosts->count; i++)
        if (host_names_match(hosts->all[i].name, name))
            return &hosts->all[i];
    for (size_t i = 0; rank >= 0 && !starter->own_arguments->count && i < hosts->count; i++)
        if ((rank -= hosts->all[i].slots) < 0)
            return &hosts->all[i];
    return NULL;
}

path_t starter_replace_host(starter_t *starter, const char *name, int rank)
{
    host_t *host = find_host(starter, name, rank);
    if (!host || !hosts_replace(host, &starter->spares))
        return (path_t){""};
    path_t spare = path_format("%s", host->name);
    starter->on_this_host = false;
    order_hosts(starter);
    return spare;
}

bool starter_has_spare_for(const starter_t *starter, const char *name, int rank)
{
    const host_t *host = find_host(starter, name, rank);
    return host && hosts_find_spare(host, &starter->spares);
}

bool starter_drop_host(starter_t *starter, const char *name, int rank, int least_ranks)
{
    /* Until now, the scheduler has placed the ranks. */
    hosts_t *hosts = &starter->hosts;
    if (!hosts->count && !starter->spans_components
        && (allocation_hosts(hosts) != TRAIN_OK || hosts_fit(hosts, starter->ranks) != TRAIN_OK))
        hosts_free(hosts);
    host_t *host = find_host(starter, name, rank);
    if (!host || starter->ranks - host->slots < MAX(least_ranks, 1))
        return false;
    hosts_remove(hosts, host);
    starter->ranks = hosts->slots;
    return true;
}

void starter_use_spares(starter_t *starter)
{
    hosts_t *hosts = &starter->hosts, *spares = &starter->spares;
    int most = 0;
    for (size_t i = 0; i < hosts->count; i++)
        most = MAX(most, hosts->all[i].slots);
    ARRAY_NEED(hosts->all, hosts->capacity, hosts->count + spares->count);
    for (size_t i = 0; i < spares->count; i++) {
        host_t *host = &hosts->all[hosts->count++];
        *host = spares->all[i];
        host->slots = host->most_slots ? MIN(most, host->most_slots) : most;
        starter->ranks = hosts->slots += host->slots;
        starter->on_this_host = false;
    }
    spares->count = 0;
    order_hosts(starter);
}

/* It has no name to leave behind, and lasts until the next one. */
static path_t host_file_of(const buffer_t *lines)
{
    static int descriptor = -1;
    if (descriptor >= 0)
        close(descriptor);
    descriptor = memfd_create("trainrun-hosts", MFD_CLOEXEC);
    write_fully(descriptor, lines->data, lines->size);
    return path_format("/proc/%d/fd/%d", (int)getpid(), descriptor);
}

void starter_add_ranks_and_hosts(const starter_t *starter, const char *list_flag,
                                 const char *file_flag, path_t (*line_of)(const host_t *host),
                                 strings_t *command)
{
    const hosts_t *hosts = &starter->hosts;
    buffer_auto_t list = {0}, lines = {0};
    bool needs_file = !list_flag;
    for (const host_t *host = hosts->all; host && host < hosts->all + hosts->count; host++) {
        buffer_printf(&list, "%s%s:%d", list.size ? "," : "", host->name, host->slots);
        buffer_printf(&lines, "%s\n", line_of(host).text);
        needs_file |= host->user || strchr(host->name, ':') || list.size > LONGEST_LIST_BYTES;
    }
    words_add(command, "-n");
    words_add(command, "%d", starter->ranks);
    if (hosts->count) {
        words_add(command, "%s", needs_file ? file_flag : list_flag);
        words_add(command, "%s", needs_file ? host_file_of(&lines).text : buffer_text(&list));
    }
}

void starter_add_wrapper(const starter_t *starter, strings_t *command)
{
    for (size_t i = 0; i < starter->own_arguments->count; i++)
        words_add(command, "%s", starter->own_arguments->all[i]);
    words_add(command, "%s", path_absolute("/proc/self/exe").text);
    words_add(command, WRAPPER_FLAG);
}

void starter_command(const starter_t *starter, strings_t *command, strings_t *variables)
{
    words_add(command, "%s", starter->program.text);
    starter->kind->add_arguments(starter, command, variables);
    if (starter->on_this_host && !ucx_network_is_chosen())
        words_add(variables, "UCX_TLS=^tcp");
    starter_add_wrapper(starter, command);
}

int starter_blamed_rank(const char *messages, bool *called_abort)
{
    static const char *const leads[] = {"MPI_ABORT was invoked on rank ", "process rank ",
                                        ": task "};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *at = strstr(messages, leads[i]);
        int64_t rank;
        *called_abort = i == 0;
        if (at && number_parse_int(at + strlen(leads[i]), at + strlen(at), &rank) && rank >= 0
            && rank <= INT32_MAX)
            return (int)rank;
    }
    return -1;
}

path_t starter_lost_host(const char *messages)
{
    static const char *const leads[][2] = {
        {"Node failure on ", ""}, {"Remote daemon:", "on node "}, {"daemon", "Remote host:"}};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *at = strstr(messages, leads[i][0]);
        if (!at || !(at = strstr(at + strlen(leads[i][0]), leads[i][1])))
            continue;
        at += strlen(leads[i][1]);
        at += strspn(at, " ");
        return path_format("%.*s", (int)strcspn(at, " \r\n"), at);
    }
    return (path_t){""};
}
