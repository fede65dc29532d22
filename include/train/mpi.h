/* The part of libtrain that needs MPI's types. The rules at the top of train.h hold here too. */
#ifndef TRAIN_MPI_H
#define TRAIN_MPI_H

#include <mpi.h>
#include <train/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Like train_init, for a trial made of the ranks of `comm`. Collective over `comm`, which is
 *  duplicated and may not be an intercommunicator. Other ranks need not call the library at all.
 *
 *  With MPI_COMM_NULL the context is inert: it describes one rank alone, leaves parameters at their
 *  defaults, records nothing, and keeps SIGUSR1 from killing the process. Its collectives do
 *  nothing, but those that make, wait for or check a save give TRAIN_ERR_STATE.
 *  train_state_save_if_due is never due. */
TRAIN_API train_status_t train_init_comm(MPI_Comm comm, const train_options_t *options);

/** The same, for a communicator's Fortran handle. TRAIN_ERR_STATE if MPI is not running. */
TRAIN_API train_status_t train_init_fortran_comm(MPI_Fint comm, const train_options_t *options);

/** The trial's ranks, in the trial's order, for the program's own MPI calls: the library sends
 *  nothing on it. Local. It is MPI_COMM_WORLD, or else a duplicate of the communicator that
 *  train_init_comm was given. It lasts until MPI ends, and must not be freed. An inert or NULL
 *  context gives MPI_COMM_SELF. */
TRAIN_API MPI_Comm train_get_comm(const train_context_t *ctx);

/** The same, as a Fortran handle, or -1 if MPI is not running. */
TRAIN_API MPI_Fint train_get_fortran_comm(const train_context_t *ctx);

#ifdef __cplusplus
}
#endif

#endif
