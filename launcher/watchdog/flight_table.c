#include "watchdog/flight_table.h"

#include "formats/rank_groups.h"
#include "tools/memory.h"

static const reported_group_t *group_in(const flight_report_t *report, int64_t id)
{
    for (size_t i = 0; report && i < report->groups.count; i++)
        if (report->groups.all[i].id == id)
            return &report->groups.all[i];
    return NULL;
}

static bool fill(flight_table_t *table)
{
    bool is_ordered = true;
    for (int rank = 0; rank < table->job->size; rank++) {
        table->ranks[rank] = group_in(table->job->ranks[rank].flight, table->model->id);
        is_ordered = is_ordered && !(table->ranks[rank] && table->ranks[rank]->is_unordered);
    }
    return is_ordered;
}

static bool all_see_the_same(const job_t *job)
{
    bool seen[2] = {false, false};
    for (int rank = 0; rank < job->size; rank++)
        if (job->ranks[rank].flight)
            seen[job->ranks[rank].flight->sees_mpi] = true;
    return !(seen[false] && seen[true]);
}

void flight_tables_visit(const job_t *job, void (*visit)(const flight_table_t *table, void *data),
                         void *data)
{
    if (!all_see_the_same(job))
        return;
    json_auto_t *visited = or_die(json_object());
    flight_table_t table = {job, NULL, or_die(memory_zeroed((size_t)job->size, sizeof(void *)))};
    for (int rank = 0; rank < job->size; rank++) {
        const flight_report_t *report = job->ranks[rank].flight;
        for (size_t i = 0; report && i < report->groups.count; i++) {
            char key[NUMBER_ROOM];
            table.model = &report->groups.all[i];
            *number_format_int(key, table.model->id) = '\0';
            if (!json_object_get(visited, key) && fill(&table))
                visit(&table, data);
            json_object_set_new(visited, key, json_true());
        }
    }
    free(table.ranks);
}

const reported_call_t *flight_table_call(const flight_table_t *table, int rank, int64_t number)
{
    const reported_group_t *group = table->ranks[rank];
    if (!group || number > group->count || group->count - number >= (int64_t)group->calls.count)
        return NULL;
    return &group->calls.all[group->calls.count - 1 - (size_t)(group->count - number)];
}

bool flight_table_has_member(const flight_table_t *table, int rank)
{
    const reported_group_t *model = table->model;
    int64_t distance = (int64_t)rank - model->first;
    return table->ranks[rank] || model->size == table->job->size
           || (model->stride && distance % model->stride == 0 && distance / model->stride >= 0
               && distance / model->stride < model->size);
}

void flight_table_append_number(const flight_table_t *table, int64_t number, buffer_t *out)
{
    if (table->model->name) {
        buffer_printf(out, "collective %" PRId64 " of \"%s\"", number, table->model->name);
        return;
    }
    buffer_printf(out, "%scollective %" PRId64, table->model->is_nonblocking ? "nonblocking " : "",
                  number);
    if (table->model->size == table->job->size)
        return;
    json_auto_t *members = or_die(json_array());
    for (int rank = 0; rank < table->job->size; rank++)
        if (flight_table_has_member(table, rank))
            json_array_append_new(members, json_integer(rank));
    buffer_append_text(out, " of ");
    if (json_array_size(members) == (size_t)table->model->size)
        buffer_append_ranks(out, members);
    else
        buffer_printf(out, "a communicator of %d ranks", table->model->size);
}
