/* Collectives over an array that is divided among the ranks as shard_of divides it. */
#include "base/number/divide.h"
#include "comm/comm.h"
#include "comm/private.h"
#include "data_order/shard.h"

enum {
    /* What is received and then added up should still be in the cache. */
    PIECE_FLOATS = 64 << 10,
    /* Up to here the ring's many turns cost more than reducing everything on every rank. */
    SMALL_FLOATS = 4 << 10
};

static shard_t share_of(int64_t count, int rank)
{
    return shard_of(count, rank, connection.size);
}

size_t comm_share_scratch_bytes(void)
{
    return MAX(PIECE_FLOATS * sizeof(float), 2 * (size_t)connection.size * sizeof(int));
}

train_status_t comm_allgather(void *data, int64_t count, size_t item_bytes, void *scratch)
{
    int *sizes = scratch, *offsets = sizes + connection.size;
    bool fits_in_ints = (size_t)count * item_bytes <= CHUNK_BYTES;
    for (int rank = 0; rank < connection.size; rank++) {
        shard_t share = share_of(count, rank);
        size_t offset = (size_t)share.offset * item_bytes, size = (size_t)share.extent * item_bytes;
        if (fits_in_ints)
            offsets[rank] = (int)offset, sizes[rank] = (int)size;
        else
            TRY(comm_broadcast((char *)data + offset, size, rank));
    }
    if (fits_in_ints)
        TRY_MPI(PMPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, sizes, offsets, MPI_BYTE,
                                connection.comm));
    return TRAIN_OK;
}

/* The piece that starts `done` floats into a share. It is empty if the share is no longer. */
static shard_t piece_of(shard_t share, int64_t done)
{
    done = MIN(done, share.extent);
    return (shard_t){share.offset + done, MIN(share.extent - done, PIECE_FLOATS)};
}

/* Each share goes once round the ring, gathering every rank's numbers, and ends at its owner. */
static train_status_t reduce_round_ring(float *data, int64_t count, int64_t done, MPI_Op operation,
                                        float *heard)
{
    int size = connection.size, next = (connection.rank + 1) % size;
    int previous = connection.rank ? connection.rank - 1 : size - 1;
    for (int owner = previous; owner != connection.rank;) {
        shard_t sent = piece_of(share_of(count, owner), done);
        owner = owner ? owner - 1 : size - 1;
        shard_t received = piece_of(share_of(count, owner), done);
        TRY_MPI(PMPI_Sendrecv(data + sent.offset, (int)sent.extent, MPI_FLOAT, next, TAG_RING,
                              heard, (int)received.extent, MPI_FLOAT, previous, TAG_RING,
                              connection.comm, MPI_STATUS_IGNORE));
        TRY_MPI(PMPI_Reduce_local(heard, data + received.offset, (int)received.extent, MPI_FLOAT,
                                  operation));
    }
    return TRAIN_OK;
}

/* MPI_Reduce_scatter counts in ints, puts the result at the start of the array, and may allocate
 * whole copies of it. */
train_status_t comm_reduce_scatter(float *data, int64_t count, train_reduction_t how, void *scratch)
{
    if (count <= SMALL_FLOATS || how == TRAIN_REDUCE_LAST)
        return comm_allreduce(data, (size_t)count, ELEMENT_FLOAT, how);
    for (int64_t done = 0; done < share_of(count, 0).extent; done += PIECE_FLOATS) {
        TRY(reduce_round_ring(data, count, done, mpi_operation(how, MPI_FLOAT), scratch));
        shard_t own = piece_of(share_of(count, connection.rank), done);
        if (how == TRAIN_REDUCE_MEAN)
            floats_divide(data + own.offset, (size_t)own.extent, connection.size);
    }
    return TRAIN_OK;
}
