/* Counts the collectives that the program itself makes over all ranks, as libtrain_mpi sees them.
 */
#include "comm/comm.h"
#include "comm/private.h"
#include "profiler/mpi_hooks.h"

#include <dlfcn.h>

static _Atomic uint32_t *count;

static bool has_every_rank(MPI_Comm comm)
{
    int size, is_inter;
    if (comm == MPI_COMM_WORLD)
        return true;
    return comm != MPI_COMM_NULL && PMPI_Comm_size(comm, &size) == MPI_SUCCESS
           && size == connection.size && PMPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS
           && !is_inter;
}

static void tick(void)
{
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

static bool begin(uintptr_t word, bool from_fortran)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    MPI_Comm comm = from_fortran ? MPI_Comm_f2c(*(const MPI_Fint *)word) : (MPI_Comm)word;
    bool counts = has_every_rank(comm);
    if (counts)
        tick();
    return counts;
}

void comm_count_program_collectives(_Atomic uint32_t *counter)
{
    static const mpi_collective_hooks_t hooks = {begin, tick};
    const mpi_collective_hooks_t *_Atomic *slot = dlsym(RTLD_DEFAULT, MPI_COLLECTIVE_HOOKS_SYMBOL);
    int world_size;
    /* In a trial of only some ranks, a communicator's size would not say whose it is. */
    if (!slot || PMPI_Comm_size(MPI_COMM_WORLD, &world_size) != MPI_SUCCESS
        || world_size != connection.size)
        return;
    atomic_store(count = counter, 2); /* 0 would mean that they are not counted */
    atomic_store(slot, &hooks);
}
