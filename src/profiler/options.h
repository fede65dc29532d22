/* The public options of a trace. */
#pragma once

#include "profiler/tracer.h"

#include <train/profiler.h>

/* Checks them, and fills in the defaults. `given` may be NULL. */
train_status_t options_read(const train_profiler_options_t *given,
                            train_profiler_options_t *options);

static inline trace_setup_t options_to_setup(const train_profiler_options_t *options)
{
    return (trace_setup_t){options->buffer_bytes, options->host_tracer_level, true};
}
