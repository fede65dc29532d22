#include "store/record/failure.h"

#include "platform/process.h"

static const char *const kinds[] = {"",    "exit",     "signal",  "oom",   "hang", "host",
                                    "nan", "mismatch", "storage", "spike", NULL};

static const field_t failure_fields[] = {
    {FIELD(failure_t, kind), .choices = kinds},
    {FIELD(failure_t, rank), .unset = -1, .always = true},
    {FIELD(failure_t, host), .always = true},
    {FIELD(failure_t, step), .unset = -1, .always = true},
    {FIELD(failure_t, exit_status), .unset = -1},
    {FIELD(failure_t, signal)},
    {FIELD(failure_t, memory_bytes), .unset = -1},
    {FIELD(failure_t, peak_memory_bytes), .unset = -1},
    {FIELD(failure_t, last_lines)},
    {FIELD(failure_t, message)},
    {FIELD(failure_t, span)},
    {FIELD(failure_t, backtrace)},
    {FIELD(failure_t, skipped_steps)},
    {0},
};
const schema_t failure_schema = {sizeof(failure_t), failure_fields};

failure_t *failure_create(failure_kind_t kind, int rank, const char *host, int64_t step)
{
    failure_t *failure = schema_create(&failure_schema, NULL);
    if (!failure)
        return NULL;
    failure->kind = kind;
    failure->rank = rank;
    failure->step = step;
    string_assign(&failure->host, host);
    return failure;
}

failure_t *failure_copy_to_store(const failure_t *failure)
{
    json_auto_t *shared = schema_to_json(&failure_schema, failure), *own = json_deep_copy(shared);
    return own && secrets_hide_inside(own, TEXT_IS_PROSE) ? schema_create(&failure_schema, own)
                                                          : NULL;
}

void failure_set_ending(failure_t *failure, int exit_status, int signal_number)
{
    failure->kind = signal_number ? FAILURE_SIGNAL : FAILURE_EXIT;
    failure->exit_status = signal_number ? 128 + signal_number : exit_status;
    string_assign(&failure->signal, signal_number ? signal_name(signal_number).text : NULL);
}

path_t failure_describe_desertion(int waiting_rank, const char *call)
{
    return path_format("it finalized, or exited with status 0, while rank %d waits for it in %s",
                       waiting_rank, call ? call : "a collective");
}
