#include "protocol/flight_report.h"

static const field_t call_fields[] = {
    {FIELD(reported_call_t, call)},
    {FIELD(reported_call_t, type)},
    {FIELD(reported_call_t, span)},
    {FIELD(reported_call_t, step), .unset = -1},
    {FIELD(reported_call_t, bytes), .unset = -1},
    {FIELD(reported_call_t, digest)},
    {FIELD(reported_call_t, count)},
    {FIELD(reported_call_t, root), .unset = -1},
    {0},
};
static const schema_t call_schema = {sizeof(reported_call_t), call_fields};

static const field_t group_fields[] = {
    {FIELD(reported_group_t, name)},
    {FIELD(reported_group_t, id)},
    {FIELD(reported_group_t, count)},
    {FIELD(reported_group_t, size)},
    {FIELD(reported_group_t, first)},
    {FIELD(reported_group_t, stride)},
    {FIELD(reported_group_t, is_open)},
    {FIELD(reported_group_t, is_unordered)},
    {FIELD(reported_group_t, is_nonblocking)},
    {NESTED(FIELD_LIST, reported_group_t, calls, call_schema)},
    {0},
};
static const schema_t group_schema = {sizeof(reported_group_t), group_fields};

static const field_t flight_report_fields[] = {
    {FIELD(flight_report_t, is_full)},
    {FIELD(flight_report_t, sees_mpi)},
    {NESTED(FIELD_LIST, flight_report_t, groups, group_schema), .always = true},
    {0},
};
const schema_t flight_report_schema = {sizeof(flight_report_t), flight_report_fields};
