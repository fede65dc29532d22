/* The part of libtrain that needs MPI's types. */
#ifndef TRAIN_MPI_H
#define TRAIN_MPI_H

#include <mpi.h>
#include <train/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Like train_init, for a trial made of the ranks of `comm`. Collective over `comm`, which is
 *  duplicated. With MPI_COMM_NULL the context is inert: it describes one rank alone, leaves
 *  parameters at their defaults and records nothing. */
TRAIN_API train_status_t train_init_comm(MPI_Comm comm, const train_options_t *options);

/** The same, for a communicator's Fortran handle. MPI must have been started. */
TRAIN_API train_status_t train_init_fortran_comm(MPI_Fint comm, const train_options_t *options);

#ifdef __cplusplus
}
#endif

#endif
