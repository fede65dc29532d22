/* What the files of comm/ share. They move data by the PMPI_ names, so that neither libtrain_mpi
 * nor any other profiler takes our traffic for the program's. */
#pragma once

#include "base/base.h"

#include <mpi.h>

/* MPI counts in ints. */
enum {
    CHUNK_BYTES = 1 << 30
};

/* Of the messages from one rank to another on `comm`. */
enum {
    TAG_BITS,
    TAG_RING,
    TAG_FOLD,
    TAG_TEAM
};

typedef struct connection {
    MPI_Comm comm;
    MPI_Comm links; /* for the tree, whose probes take any message */
    int rank, size;
} connection_t;

extern connection_t connection;

train_status_t mpi_failure(int code);

static inline train_status_t mpi_checked(int code)
{
    return code == MPI_SUCCESS ? TRAIN_OK : mpi_failure(code);
}

/* operations.c. The last is for between the first two. */
train_status_t mpi_operations_create(void);
void mpi_operations_free(void);
MPI_Op mpi_operation(train_reduction_t how, MPI_Datatype type);

#define TRY_MPI(call) TRY(mpi_checked(call))
