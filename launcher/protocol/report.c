#include "protocol/report.h"

static const char *const events[] = {
    "",      "started", "trial",   "alive",  "stalled",   "signalled", "crashed",  "traced",
    "ended", "drained", "waiting", "paused", "examining", "still",     "examined", NULL};

static const field_t report_fields[] = {
    {FIELD(report_t, event), .choices = events},
    {FIELD(report_t, step), .unset = -1},
    {FIELD(report_t, host)},
    {FIELD(report_t, directory)},
    {NESTED(FIELD_OBJECT, report_t, flight, flight_report_schema)},
    {FIELD(report_t, marks_survival)},
    {FIELD(report_t, level)},
    {FIELD(report_t, overdue)},
    {FIELD(report_t, waits_for_storage)},
    {FIELD(report_t, still_s)},
    {FIELD(report_t, activity)},
    {FIELD(report_t, call)},
    {FIELD(report_t, python_line)},
    {FIELD(report_t, library_collectives)},
    {FIELD(report_t, mpi_collectives)},
    {FIELD(report_t, finalizing)},
    {FIELD(report_t, polls)},
    {FIELD(report_t, is_saving)},
    {FIELD(report_t, control_signals)},
    {FIELD(report_t, signal)},
    {FIELD(report_t, exit_status)},
    {FIELD(report_t, stop_reason)},
    {FIELD(report_t, failed)},
    {FIELD(report_t, oom)},
    {FIELD(report_t, aborted)},
    {FIELD(report_t, is_permanent)},
    {FIELD(report_t, needs_storage)},
    {FIELD(report_t, failed_to_start)},
    {NESTED(FIELD_OBJECT, report_t, circumstances, failure_schema)},
    {0},
};
const schema_t report_schema = {sizeof(report_t), report_fields};
