#include "sweep/trial_slots.h"

#include "placement/node_plan.h"
#include "site/slurm.h"
#include "starters/starter.h"
#include "tools/memory.h"

static train_status_t count_local_ranks(const settings_t *settings, int *ranks)
{
    node_plan_t plan;
    train_status_t status =
        node_plan_make(&(settings_t){.gpus_per_rank = settings->gpus_per_rank}, 1, 0, &plan);
    if (status == TRAIN_OK)
        *ranks = plan.cores / MAX(settings->cpus_per_rank, 1);
    if (status == TRAIN_OK && plan.gpu_count)
        *ranks = MIN(*ranks, plan.gpu_count / settings->gpus_per_rank);
    node_plan_free(&plan);
    return status;
}

static train_status_t find_hosts(const settings_t *settings, hosts_t *hosts, bool *from_scheduler)
{
    TRY(starter_read_hosts(settings, hosts));
    *from_scheduler = !hosts->count && allocation_is_slurm();
    TRY(hosts->count ? TRAIN_OK : allocation_hosts(hosts));
    if (hosts->count)
        return TRAIN_OK;
    int ranks = 1;
    TRY(count_local_ranks(settings, &ranks));
    return hosts_parse_list(hosts, path_format("localhost:%d", MAX(ranks, 1)).text);
}

/* Takes the next `ranks` places, from *place on *host. */
static void fill(trial_slot_t *slot, const hosts_t *hosts, int ranks, size_t *host, int *place)
{
    buffer_t list = {0};
    ARRAY_NEED(slot->spec.slots.all, slot->spec.slots.capacity, (size_t)ranks);
    for (int rank = 0; rank < ranks; rank++) {
        const host_t *current = &hosts->all[*host];
        buffer_printf(&list, "%s%s", rank ? "," : "", host_as_entry(current).text);
        slot->spec.slots.all[slot->spec.slots.count++] =
            (rank_slot_t){NULL, *place, current->slots};
        *place = (*place + 1) % current->slots;
        *host += *place == 0;
    }
    slot->hosts = or_die(buffer_take(&list));
}

/* Where GPUs were asked for by the task or by the job, no step can have all of a node's and share
 * them out itself. Sets *each for a rank, and lowers *most_trials to fit. */
static train_status_t leave_gpus_to_slurm(const settings_t *settings, int *each,
                                          int64_t *most_trials)
{
    int tasks = slurm_task_count(0), all = slurm_gpu_count("GPUS");
    all = all ? all : slurm_gpu_count("GPUS_PER_TASK") * tasks;
    if (!all)
        return TRAIN_OK;
    if (slurm_is_in_step())
        return FAIL(TRAIN_ERR_SETTING,
                    "the srun that this runs in holds the job's GPUs, so trials cannot have their "
                    "own; start the sweep from salloc or sbatch");
    *each = settings->gpus_per_rank ? settings->gpus_per_rank : MAX(all / tasks, 1);
    if (settings->ranks > MIN(all / *each, tasks))
        return FAIL(TRAIN_ERR_SETTING,
                    "a trial of %d ranks with %d GPUs each does not fit in the job's %d tasks and "
                    "%d GPUs",
                    settings->ranks, *each, tasks, all);
    *most_trials = MIN(*most_trials, all / *each / settings->ranks);
    return TRAIN_OK;
}

train_status_t trial_slots_plan(const settings_t *settings, bool uses_srun, int64_t trials,
                                trial_slots_t *slots)
{
    hosts_t hosts = {0};
    bool from_scheduler = false;
    train_status_t status = find_hosts(settings, &hosts, &from_scheduler);
    int64_t most = settings->max_concurrent ? MIN(settings->max_concurrent, trials) : trials;
    int gpus = 0, place = 0;
    if (status == TRAIN_OK && uses_srun)
        status = leave_gpus_to_slurm(settings, &gpus, &most);
    int count = (int)MAX(MIN(hosts.slots / settings->ranks, most), 1);
    size_t host = 0;
    if (status == TRAIN_OK)
        status = hosts_fit(&hosts, count * settings->ranks);
    *slots =
        (trial_slots_t){or_die(memory_zeroed((size_t)count, sizeof *slots->all)), (size_t)count};
    for (int i = 0; status == TRAIN_OK && i < count; i++) {
        slots->all[i].spec = (launch_spec_t){.stop_after = INFINITY,
                                             .hosts_from_scheduler = from_scheduler,
                                             .gpus_from_slurm = gpus};
        fill(&slots->all[i], &hosts, settings->ranks, &host, &place);
    }
    hosts_free(&hosts);
    return status;
}

void trial_slots_free(trial_slots_t *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        free(slots->all[i].hosts);
        schema_clear(&launch_spec_schema, &slots->all[i].spec);
    }
    free(slots->all);
}
