/* One group of the flight records, across all ranks. */
#pragma once

#include "watchdog/job.h"

typedef struct flight_table {
    const job_t *job;
    const reported_group_t *model;  /* some member's */
    const reported_group_t **ranks; /* NULL for one that has not reported the group */
} flight_table_t;

/* Visits each group whose calls must have one order on all its members. */
void flight_tables_visit(const job_t *job, void (*visit)(const flight_table_t *table, void *data),
                         void *data);

/* NULL unless the rank has reported the call of that number. */
const reported_call_t *flight_table_call(const flight_table_t *table, int rank, int64_t number);
/* False too where that is not known. */
bool flight_table_has_member(const flight_table_t *table, int rank);
/* As "collective 42", or "collective 42 of ranks 0-3". */
void flight_table_append_number(const flight_table_t *table, int64_t number, buffer_t *out);
