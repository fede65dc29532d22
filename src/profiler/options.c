#include "config/values.h"
#include "profiler/tracer.h"

train_status_t options_read(const train_profiler_options_t *given,
                            train_profiler_options_t *options)
{
    static const train_profiler_options_t defaults = TRAIN_PROFILER_OPTIONS_INIT;
    bool unused;
    TRY(sized_copy(options, sizeof *options, given ? given : &defaults,
                   "train_profiler_options_t"));
    options->host_tracer_level = MIN(options->host_tracer_level, SPAN_LEVEL_MAX);
    options->buffer_bytes = options->buffer_bytes ? options->buffer_bytes : DEFAULT_TRACE_BYTES;
    options->ranks = options->ranks && *options->ranks ? options->ranks : "all";
    if (options->host_tracer_level < 0 || options->device_tracer_level < 0
        || options->python_tracer_level < 0 || options->delay_ms < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "a tracer level or the delay is negative");
    if (options->buffer_bytes < LEAST_TRACE_BYTES || options->buffer_bytes > MOST_TRACE_BYTES)
        return FAIL(TRAIN_ERR_ARGUMENT, "buffer_bytes must be from 4 KiB to 1 GiB");
    if (!rank_list_has(options->ranks, 0, &unused))
        return FAIL(TRAIN_ERR_ARGUMENT, "expected ranks such as 0,4-7, not '%.40s'",
                    options->ranks);
    return TRAIN_OK;
}
