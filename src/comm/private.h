/* What the files of comm/ share. They move data by the PMPI_ names, so that neither libtrain_mpi
 * nor any other profiler takes our traffic for the program's. */
#pragma once

#include "base/base.h"

#include <mpi.h>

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

#define TRY_MPI(call) TRY(mpi_checked(call))
