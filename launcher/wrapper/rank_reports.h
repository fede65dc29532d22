/* What a wrapper finds out about its program. job.h lists the members of each report. */
#pragma once

#include "watchdog/pace.h"
#include "wrapper/program.h"

json_t *describe_crash(program_t *program);
json_t *trace_crash(const program_t *program);
json_t *describe_abort(program_t *program);
/* `stop_signal` is the one that the program has had, or 0. */
json_t *describe_end(const program_t *program, int stop_signal);
json_t *describe_stall(const program_t *program, const pace_t *pace, stall_level_t level);
