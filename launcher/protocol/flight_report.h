/* A rank's flight record, as its wrapper reports it. rank/flight_record.h explains the members. */
#pragma once

#include "base/base.h"

typedef struct reported_call {
    json_t *source;
    char *call, *type, *span;
    int64_t step, bytes, digest;
    int count, root;
} reported_call_t;

typedef struct reported_group {
    json_t *source;
    char *name;
    int64_t id, count;
    int size, first, stride;
    bool is_open, is_unordered, is_nonblocking;
    LIST_OF(reported_call_t) calls; /* the latest, which end with number `count` */
} reported_group_t;

typedef struct flight_report {
    json_t *source;
    bool is_full, sees_mpi;
    LIST_OF(reported_group_t) groups;
} flight_report_t;

extern const schema_t flight_report_schema;
