/* Reads the flight record, which the rank may be writing, or may have written over. */
#include "tools/memory.h"
#include "wrapper/wrapper.h"

/* Of all ranks' reports together, as far as each still gives its last few. */
enum {
    CALLS_PER_JOB = 1 << 14,
    CALLS_PER_RANK = 128,
    LEAST_CALLS_PER_GROUP = 3
};

static char *printable_copy(const char *text, size_t most_bytes)
{
    buffer_t copy = {0};
    buffer_append_printable(&copy, text, strnlen(text, most_bytes));
    return or_die(buffer_take(&copy));
}

/* NULL for none. */
static char *read_name(const program_t *program, uint16_t id)
{
    const span_table_t *spans = &program->shared->spans;
    uint32_t offset = id && id < SPAN_NAMES_MAX ? spans->offsets[id] : UINT32_MAX;
    return offset < SPAN_TEXT_BYTES ? printable_copy(
               spans->text + offset, MIN(SPAN_TEXT_BYTES - offset, (size_t)SPAN_NAME_MAX_BYTES))
                                    : NULL;
}

static reported_call_t read_call(const program_t *program, const flight_call_t *call)
{
    reported_call_t read = {.call = read_name(program, call->name),
                            .span = read_name(program, call->span),
                            .step = call->step,
                            .bytes = call->bytes,
                            .digest = call->digest,
                            .count = call->count,
                            .root = call->root};
    if (call->type && call->type < FLIGHT_TYPES)
        read.type =
            printable_copy(program->shared->flight.types[call->type], FLIGHT_TYPE_NAME_BYTES);
    return read;
}

static reported_group_t read_group(const program_t *program, const flight_group_t *group, int depth)
{
    flight_call_t calls[FLIGHT_CALLS];
    int64_t count = (int64_t)(atomic_load(&group->count) % INT64_MAX);
    reported_group_t read = {.id = (int64_t)(group->id >> 2 << 1 | group->is_nonblocking),
                             .name = read_name(program, group->name),
                             .count = count,
                             .size = group->size,
                             .first = group->first,
                             .stride = group->stride,
                             .is_open = atomic_load(&group->is_open),
                             .is_unordered = atomic_load(&group->is_unordered),
                             .is_nonblocking = group->is_nonblocking};
    memcpy(calls, group->calls, sizeof calls);
#ifndef __SANITIZE_THREAD__ /* which cannot compile it */
    atomic_thread_fence(memory_order_acquire);
#endif
    int64_t overwritten = (int64_t)(atomic_load(&group->count) % INT64_MAX) - FLIGHT_CALLS + 1;
    ARRAY_NEED(read.calls.all, read.calls.capacity, FLIGHT_CALLS);
    int64_t whole = count - MAX(overwritten, 0);
    for (int64_t back = MIN(whole, depth) - 1; back >= 0; back--)
        read.calls.all[read.calls.count++] =
            read_call(program, &calls[(count - back) % FLIGHT_CALLS]);
    return read;
}

flight_report_t *flight_read(const program_t *program, int ranks)
{
    const flight_record_t *record = program->shared ? &program->shared->flight : NULL;
    bool is_kept = record && atomic_load(&record->is_kept);
    if (!record || (!is_kept && !atomic_load(&record->group_count)))
        return NULL;
    /* A record that has come to have gaps is withdrawn. */
    int groups = is_kept ? (int)MIN(atomic_load(&record->group_count), (uint32_t)FLIGHT_GROUPS) : 0;
    int depth = MIN(CALLS_PER_JOB / ranks, CALLS_PER_RANK) / MAX(groups, 1);
    flight_report_t *report = or_die(schema_create(&flight_report_schema, NULL));
    report->is_full = !is_kept || atomic_load(&record->is_full);
    report->sees_mpi = atomic_load(&record->sees_mpi);
    ARRAY_NEED(report->groups.all, report->groups.capacity, FLIGHT_GROUPS);
    for (int i = 0; i < groups; i++)
        report->groups.all[report->groups.count++] = read_group(
            program, &record->groups[i], MIN(MAX(depth, LEAST_CALLS_PER_GROUP), FLIGHT_CALLS));
    return report;
}

uint64_t flight_count_calls(const program_t *program)
{
    uint64_t calls = 0;
    uint32_t groups =
        MIN(atomic_load(&program->shared->flight.group_count), (uint32_t)FLIGHT_GROUPS);
    for (uint32_t i = 0; i < groups; i++)
        calls += atomic_load(&program->shared->flight.groups[i].count);
    return calls;
}
