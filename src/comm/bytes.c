/* Collectives over runs of bytes whose sizes not every rank knows. */
#include "comm/comm.h"
#include "comm/private.h"

train_status_t comm_broadcast_bytes(buffer_t *bytes)
{
    size_t size = bytes->size;
    TRY(comm_broadcast(&size, sizeof size, 0));
    bool is_ready = connection.rank == 0 ? !bytes->failed : buffer_room(bytes, size) != NULL;
    TRY(comm_agree(is_ready ? TRAIN_OK : FAIL_MEMORY()));
    bytes->size = size;
    return comm_broadcast(bytes->data, size, 0);
}

/* On rank 0, *places gets every rank's size, and then where each one starts. */
static train_status_t gather_sizes(train_status_t status, size_t size, int **places, size_t *total)
{
    int own = (int)MIN(size, INT_MAX), ranks = connection.rank == 0 ? connection.size : 0;
    *places = memory_zeroed(2 * (size_t)ranks + 1, sizeof **places);
    TRY(comm_agree(*places ? status : FAIL_MEMORY()));
    TRY_MPI(PMPI_Gather(&own, 1, MPI_INT, *places, 1, MPI_INT, 0, connection.comm));
    *total = 0;
    for (int rank = 0; *places && rank < ranks; rank++) {
        (*places)[ranks + rank] = (int)MIN(*total, INT_MAX);
        *total += (size_t)(*places)[rank];
    }
    return comm_agree(*total < INT_MAX
                          ? TRAIN_OK
                          : FAIL(TRAIN_ERR_LIMIT, "the ranks' lists are over 2 GB together"));
}

static const int *starts_in(const int *places)
{
    return connection.rank == 0 ? places + connection.size : NULL;
}

train_status_t comm_gather_bytes(const buffer_t *own, buffer_t *all)
{
    AUTO_FREE int *places = NULL;
    size_t total;
    TRY(gather_sizes(own->failed ? FAIL_MEMORY() : TRAIN_OK, own->size, &places, &total));
    TRY(comm_agree(buffer_room(all, total) ? TRAIN_OK : FAIL_MEMORY()));
    all->size = total;
    return mpi_checked(PMPI_Gatherv(own->data, (int)own->size, MPI_BYTE, all->data, places,
                                    starts_in(places), MPI_BYTE, 0, connection.comm));
}

train_status_t comm_gather_names(const buffer_t *own, strings_t *all)
{
    buffer_auto_t packed = {0};
    TRY(comm_gather_bytes(own, &packed));
    json_auto_t *seen = json_object();
    bool is_whole = true;
    for (size_t at = 0; is_whole && at < packed.size; at += strlen(packed.data + at) + 1) {
        const char *name = packed.data + at;
        is_whole =
            json_object_get(seen, name)
            || (!json_object_set_new(seen, name, json_true()) && strings_add(all, "%s", name));
    }
    return comm_agree(is_whole ? TRAIN_OK : FAIL_MEMORY());
}

train_status_t comm_scatter_bytes(const buffer_t *all, size_t size, buffer_t *own)
{
    AUTO_FREE int *places = NULL;
    size_t total;
    TRY(gather_sizes(buffer_room(own, size) ? TRAIN_OK : FAIL_MEMORY(), size, &places, &total));
    own->size = size;
    return mpi_checked(PMPI_Scatterv(all->data, places, starts_in(places), MPI_BYTE, own->data,
                                     (int)size, MPI_BYTE, 0, connection.comm));
}

train_status_t comm_combine_bitmap(uint8_t *bits, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES)
        TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, bits + done, (int)MIN(bytes - done, CHUNK_BYTES),
                               MPI_BYTE, MPI_BOR, connection.comm));
    return TRAIN_OK;
}
