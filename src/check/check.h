/* The parts of the program behind trainrun --check. */
#pragma once

#include "aggregate/tree.h"
#include "base/base.h"

#include <mpi.h>

enum {
    ALLREDUCE_BYTES = 1 << 20,
    WRITE_BYTES = 4 << 20
};

/* Plain data, which each host's first rank sends to rank 0. */
typedef struct host_facts {
    char name[256];
    int ranks, cpus, gpus;
    double cpu_quota;
    bool sees_storage, finds_program;
    char storage_error[ERROR_TEXT_SIZE]; /* empty if it could write */
    char commit_error[ERROR_TEXT_SIZE];  /* on rank 0's host; empty if it could commit */
    double write_s, free_bytes;
    char local_error[ERROR_TEXT_SIZE]; /* empty if it could keep a snapshot */
    double snapshot_bytes;             /* that each rank may take for all of its slots */
    double clock_ahead_s;              /* of rank 0's host's */
    double allreduce_s;
} host_facts_t;

/* probes.c. Each is collective: over a host's ranks, or over the hosts' first ranks. */
void probe_devices(MPI_Comm host, host_facts_t *facts);
void probe_storage(MPI_Comm leaders, const char *storage, host_facts_t *facts);
void probe_clock(MPI_Comm leaders, host_facts_t *facts);
/* With the better of two neighbours, so that one slow host does not make theirs look slow. */
void probe_network(MPI_Comm leaders, host_facts_t *facts);
/* Local. */
void probe_snapshot_room(const char *local_storage, host_facts_t *facts);
/* The shortest of several. */
double time_allreduce(MPI_Comm comm);

/* report.c */
typedef struct survey {
    const host_facts_t *hosts;
    int count, ranks;
    const char *storage, *local_storage, *program;
    double allreduce_s; /* over all ranks */
} survey_t;

/* Returns how many faults it has found. An odd one out is only marked. */
int report_append(const survey_t *survey, buffer_t *out);
