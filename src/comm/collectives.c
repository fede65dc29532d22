#include "base/number/divide.h"
#include "comm/comm.h"
#include "comm/private.h"

/* A piece of an array stays in the cache from its reduction to its division, and so do MPI's own
 * copies. It grows with the ranks, since MPI cuts it into a message for each. */
enum {
    REDUCED_BYTES_PER_RANK = 1 << 20
};

train_status_t comm_agree(train_status_t status)
{
    int failed_rank = status == TRAIN_OK ? connection.size : connection.rank;
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &failed_rank, 1, MPI_INT, MPI_MIN, connection.comm));
    if (failed_rank == connection.size)
        return TRAIN_OK;
    saved_error_t failure = error_save(status);
    TRY(comm_broadcast(&failure, sizeof failure, failed_rank));
    if (failed_rank == 0 || text_starts_with(failure.text, "rank "))
        return error_restore(&failure);
    return FAIL(failure.status, "rank %d: %s", failed_rank, failure.text);
}

train_status_t comm_broadcast(void *data, size_t bytes, int root)
{
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES)
        TRY_MPI(PMPI_Bcast((char *)data + done, (int)MIN(bytes - done, CHUNK_BYTES), MPI_BYTE, root,
                           connection.comm));
    return TRAIN_OK;
}

train_status_t comm_allreduce(void *data, size_t count, element_t element, train_reduction_t how)
{
    MPI_Datatype type = element == ELEMENT_FLOAT    ? MPI_FLOAT
                        : element == ELEMENT_DOUBLE ? MPI_DOUBLE
                                                    : MPI_INT64_T;
    size_t size = element == ELEMENT_FLOAT ? sizeof(float) : sizeof(double);
    if (how == TRAIN_REDUCE_LAST)
        return comm_broadcast(data, count * size, 0);
    size_t chunk = MIN((size_t)connection.size * REDUCED_BYTES_PER_RANK, CHUNK_BYTES) / size;
    for (size_t done = 0; done < count; done += chunk) {
        void *some = (char *)data + done * size;
        size_t length = MIN(count - done, chunk);
        TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, some, (int)length, type, mpi_operation(how, type),
                               connection.comm));
        if (how == TRAIN_REDUCE_MEAN && element == ELEMENT_FLOAT)
            floats_divide(some, length, connection.size);
        else if (how == TRAIN_REDUCE_MEAN)
            doubles_divide(some, length, connection.size);
    }
    return TRAIN_OK;
}

train_status_t comm_combine_bits(unsigned *bits)
{
    /* Hearing a bit twice does no harm, so each round can simply double how far the news has
     * spread, which spares the set-up of a general reduction. With MPI_Allreduce in its place, the
     * benchmark `polling` misses its target. */
    int rank = connection.rank, size = connection.size;
    for (int64_t distance = 1; distance < size; distance *= 2) {
        unsigned heard;
        TRY_MPI(PMPI_Sendrecv(bits, 1, MPI_UNSIGNED, (int)((rank + distance) % size), TAG_BITS,
                              &heard, 1, MPI_UNSIGNED, (int)((rank + size - distance) % size),
                              TAG_BITS, connection.comm, MPI_STATUS_IGNORE));
        *bits |= heard;
    }
    return TRAIN_OK;
}

train_status_t comm_fold_up_tree(const layout_t *layout, void *data, void *heard, size_t bytes,
                                 void (*merge)(void *into, const void *from))
{
    for (int i = 0; i < layout->child_count; i++) {
        TRY_MPI(PMPI_Recv(heard, (int)bytes, MPI_BYTE, layout->children[i], TAG_FOLD,
                          connection.comm, MPI_STATUS_IGNORE));
        merge(data, heard);
    }
    if (layout->parent >= 0)
        TRY_MPI(PMPI_Send(data, (int)bytes, MPI_BYTE, layout->parent, TAG_FOLD, connection.comm));
    return TRAIN_OK;
}

train_status_t comm_barrier_while(void (*work)(void *), void *data)
{
    MPI_Request request;
    TRY_MPI(PMPI_Ibarrier(connection.comm, &request));
    for (;;) {
        int done;
        TRY_MPI(PMPI_Test(&request, &done, MPI_STATUS_IGNORE));
        if (done)
            return TRAIN_OK;
        work(data);
    }
}

train_status_t comm_gather_json(const json_t *value, json_t **all)
{
    team_t team = comm_team();
    buffer_auto_t own = {0}, gathered = {0};
    buffer_append_char(&own, team.rank == 0 ? '[' : ',');
    buffer_append_json(&own, value, false);
    if (team.rank == team.size - 1)
        buffer_append_char(&own, ']');
    own.failed |= !value;
    TRY(team_gather_bytes(&team, &own, &gathered));
    bool is_read = team.rank || json_read(gathered.data, gathered.size, 0, NULL, all) == TRAIN_OK;
    return comm_agree(is_read ? TRAIN_OK : FAIL_MEMORY());
}
