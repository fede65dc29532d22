#include "sweep/trial_slots.h"

#include "base/json.h"
#include "placement/node_plan.h"
#include "starters/slurm.h"
#include "starters/starter.h"
#include "tools/memory.h"

static train_status_t count_local_slots(const json_t *settings, int *slots)
{
    node_plan_t plan;
    json_t *whole = json_pack("{sO*}", "gpus_per_rank", json_object_get(settings, "gpus_per_rank"));
    train_status_t status = node_plan_make(whole, 1, 0, &plan);
    if (status == TRAIN_OK) {
        *slots = placement_core_count(plan.topology, plan.shares[0])
                 / (int)json_get_int(settings, "cpus_per_rank", 1);
        if (plan.gpu_count)
            *slots = MIN(*slots, plan.gpu_count / (int)json_get_int(settings, "gpus_per_rank", 1));
    }
    node_plan_free(&plan);
    json_decref(whole);
    return status;
}

static train_status_t find_hosts(const json_t *settings, hosts_t *hosts, bool *from_slurm)
{
    TRY(starter_read_hosts(settings, hosts));
    *from_slurm = !hosts->count && slurm_in_allocation();
    if (hosts->count || *from_slurm)
        return *from_slurm ? slurm_hosts(hosts) : TRAIN_OK;
    int slots = 1;
    TRY(count_local_slots(settings, &slots));
    return hosts_parse_list(hosts, path_format("localhost:%d", MAX(slots, 1)).text);
}

/* Takes the next `ranks` slots. */
static json_t *take_lane(const hosts_t *hosts, int ranks, size_t *host, int *slot)
{
    json_t *slots = or_die(json_array());
    buffer_t list = {0};
    for (int rank = 0; rank < ranks; rank++) {
        const host_t *current = &hosts->all[*host];
        buffer_printf(&list, "%s%s", rank ? "," : "", current->name);
        json_array_append_new(slots, json_pack("{si si}", "index", *slot, "count", current->slots));
        *slot = (*slot + 1) % current->slots;
        *host += *slot == 0;
    }
    json_t *lane =
        json_pack("{si ss so}", "ranks", ranks, "host", buffer_text(&list), "slots", slots);
    buffer_free(&list);
    return or_die(lane);
}

train_status_t lanes_plan(const json_t *settings, int ranks, int64_t trials, json_t **lanes)
{
    hosts_t hosts = {0};
    bool from_slurm = false;
    train_status_t status = find_hosts(settings, &hosts, &from_slurm);
    int64_t most = MIN(json_get_int(settings, "max_concurrent", trials), trials);
    int count = (int)MAX(MIN(hosts.slots / ranks, most), 1), slot = 0;
    size_t host = 0;
    hosts_fit(&hosts, count * ranks);
    *lanes = or_die(json_array());
    for (int i = 0; status == TRAIN_OK && i < count; i++) {
        json_t *lane = take_lane(&hosts, ranks, &host, &slot);
        json_object_set_new(lane, "hosts_from_slurm", json_boolean(from_slurm));
        json_array_append_new(*lanes, lane);
    }
    hosts_free(&hosts);
    return status;
}
