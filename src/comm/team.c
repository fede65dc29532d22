/* The job's ranks, as a team. */
#include "comm/comm.h"
#include "comm/private.h"

static train_status_t agree(const team_t *team, train_status_t status)
{
    (void)team;
    return comm_agree(status);
}

static train_status_t broadcast(const team_t *team, void *data, size_t bytes)
{
    (void)team;
    return comm_broadcast(data, bytes, 0);
}

static train_status_t combine_bitmap(const team_t *team, uint8_t *bits, size_t bytes)
{
    (void)team;
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES)
        TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, bits + done, (int)MIN(bytes - done, CHUNK_BYTES),
                               MPI_BYTE, MPI_BOR, connection.comm));
    return TRAIN_OK;
}

static train_status_t send_to(const team_t *team, int rank, const void *data, size_t bytes)
{
    (void)team;
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES)
        TRY_MPI(PMPI_Send((const char *)data + done, (int)MIN(bytes - done, CHUNK_BYTES), MPI_BYTE,
                          rank, TAG_TEAM, connection.comm));
    return TRAIN_OK;
}

static train_status_t receive_from(const team_t *team, int rank, void *data, size_t bytes)
{
    (void)team;
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES)
        TRY_MPI(PMPI_Recv((char *)data + done, (int)MIN(bytes - done, CHUNK_BYTES), MPI_BYTE, rank,
                          TAG_TEAM, connection.comm, MPI_STATUS_IGNORE));
    return TRAIN_OK;
}

team_t comm_team(void)
{
    return (team_t){connection.rank, connection.size, agree,       broadcast,
                    combine_bitmap,  send_to,         receive_from};
}
