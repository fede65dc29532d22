/* What a wrapper finds out about its program. The caller clears each report. */
#pragma once

#include "protocol/report.h"
#include "watchdog/pace.h"
#include "wrapper/program.h"

report_t describe_crash(program_t *program);
report_t trace_crash(const program_t *program);
report_t describe_abort(program_t *program);
/* `stop_signal` is the one that the program has had, or 0. */
report_t describe_end(const program_t *program, int stop_signal);
report_t describe_stall(const program_t *program, const pace_t *pace, stall_level_t level);
