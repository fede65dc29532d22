/* What Open MPI has been told, and when it is safe to tell it more. */
#pragma once

#include "base/base.h"

/* Open MPI spends 200 ms probing for fabrics. True if a job on this host alone may skip that, by
 * choosing the ob1 transport: there is no fabric and no GPU, and neither the user nor the site has
 * chosen otherwise. `prefix` is where Open MPI is installed, or NULL. */
bool mpi_may_skip_fabrics(const char *prefix);

/* Has the user or the site asked for TCP, or said which interfaces it is to use? */
bool mpi_network_is_chosen(const char *prefix);
/* The same for UCX, which may lie beneath Open MPI or MPICH. */
bool ucx_network_is_chosen(void);

/* Would an mpirun that is given no hosts find some by itself? `prefix` may not be NULL. */
bool mpi_has_default_hosts(const char *prefix);

/* For a job on one host, before MPI starts: sets OMPI_MCA_btl and UCX_TLS so that the ranks open no
 * port, unless something else has been chosen. MPI_Comm_spawn then cannot work. */
void mpi_leave_out_tcp(const char *prefix);

/* PMIx ends a rank with two small writes in a row to its server on this host, and TCP holds the
 * second back for 40 ms. This turns that delay off, on that one connection. Without it, the
 * benchmark `start` misses its target. */
void mpi_hasten_goodbye(void);

/* Is this MCA parameter set by a variable or in a file? */
bool mpi_parameter_is_set(const char *prefix, const char *name);

/* Was this rank bound to CPUs only because Open MPI 4 does so unasked? */
bool mpi_binds_by_default(void);
