#include "comm/partners.h"

#include "comm/comm.h"
#include "comm/private.h"

enum {
    TAG_SIZE,
    TAG_FILE,
    TAG_SEAL,
    TESTS_AT_A_TIME = 16 /* each moves only a little over TCP */
};

struct exchange {
    MPI_Comm comm;
    int partner;
    uint64_t bytes;
    LIST_OF(MPI_Request) requests;
};

/* The ranks of a host are dealt out to those of the next. */
static train_status_t pair(partners_t *partners, const layout_t *layout, const int *nodes)
{
    int next = (layout->node_rank + 1) % layout->node_count,
        before = (layout->node_rank + layout->node_count - 1) % layout->node_count;
    int next_size = 0;
    for (int rank = 0; rank < layout->size; rank++)
        next_size += nodes[rank] == next;
    for (int rank = 0, in_next = 0, in_before = 0; next_size && rank < layout->size; rank++) {
        if (nodes[rank] == next && in_next++ == layout->local_rank % next_size)
            partners->exchange->partner = rank;
        if (nodes[rank] != before || in_before++ % layout->local_size != layout->local_rank)
            continue;
        if (!ARRAY_RESERVE(partners->wards.all, partners->wards.capacity,
                           partners->wards.count + 1))
            return FAIL_MEMORY();
        partners->wards.all[partners->wards.count++] = (ward_t){.rank = rank};
    }
    return TRAIN_OK;
}

train_status_t partners_find(partners_t *partners, const layout_t *layout)
{
    if (layout->node_count == 1)
        return TRAIN_OK;
    AUTO_FREE int *nodes = memory_zeroed((size_t)layout->size, sizeof *nodes);
    partners->exchange = memory_zeroed(1, sizeof *partners->exchange);
    bool has_memory = nodes && partners->exchange;
    train_status_t status = comm_agree(has_memory ? TRAIN_OK : FAIL_MEMORY());
    if (!has_memory || status != TRAIN_OK)
        return status;
    TRY_MPI(PMPI_Allgather(&layout->node_rank, 1, MPI_INT, nodes, 1, MPI_INT, connection.comm));
    TRY_MPI(PMPI_Comm_dup(connection.comm, &partners->exchange->comm));
    return comm_agree(pair(partners, layout, nodes));
}

static size_t chunks_in(uint64_t bytes)
{
    return (size_t)((bytes + CHUNK_BYTES - 1) / CHUNK_BYTES);
}

static int chunk_size(uint64_t bytes, size_t chunk)
{
    return (int)MIN(bytes - chunk * CHUNK_BYTES, CHUNK_BYTES);
}

/* The requests are reserved now, since an exchange that one rank could not begin would never end.
 */
train_status_t partners_tell_size(partners_t *partners, uint64_t bytes)
{
    struct exchange *exchange = partners->exchange;
    if (!exchange)
        return TRAIN_OK;
    MPI_Request sent;
    size_t requests = chunks_in(exchange->bytes = bytes) + 1;
    int code =
        PMPI_Isend(&bytes, 1, MPI_UINT64_T, exchange->partner, TAG_SIZE, exchange->comm, &sent);
    for (size_t i = 0; code == MPI_SUCCESS && i < partners->wards.count; i++) {
        ward_t *ward = &partners->wards.all[i];
        code = PMPI_Recv(&ward->bytes, 1, MPI_UINT64_T, ward->rank, TAG_SIZE, exchange->comm,
                         MPI_STATUS_IGNORE);
        requests += chunks_in(ward->bytes);
    }
    TRY_MPI(code);
    TRY_MPI(PMPI_Wait(&sent, MPI_STATUS_IGNORE));
    bool has_room = ARRAY_RESERVE(exchange->requests.all, exchange->requests.capacity, requests);
    return comm_agree(has_room ? TRAIN_OK : FAIL_MEMORY());
}

static MPI_Request *next_request(struct exchange *exchange)
{
    return &exchange->requests.all[exchange->requests.count++];
}

train_status_t partners_begin(partners_t *partners, const char *file, const buffer_t *seal)
{
    struct exchange *exchange = partners->exchange;
    exchange->requests.count = 0;
    for (size_t i = 0; i < partners->wards.count; i++) {
        ward_t *ward = &partners->wards.all[i];
        ward->has_arrived = false;
        for (size_t chunk = 0; chunk < chunks_in(ward->bytes); chunk++)
            TRY_MPI(PMPI_Irecv(ward->memory + chunk * CHUNK_BYTES, chunk_size(ward->bytes, chunk),
                               MPI_BYTE, ward->rank, TAG_FILE, exchange->comm,
                               next_request(exchange)));
    }
    for (size_t chunk = 0; chunk < chunks_in(exchange->bytes); chunk++)
        TRY_MPI(PMPI_Isend(file + chunk * CHUNK_BYTES,
                           seal->size ? chunk_size(exchange->bytes, chunk) : 0, MPI_BYTE,
                           exchange->partner, TAG_FILE, exchange->comm, next_request(exchange)));
    return mpi_checked(PMPI_Isend(seal->data, (int)seal->size, MPI_BYTE, exchange->partner,
                                  TAG_SEAL, exchange->comm, next_request(exchange)));
}

/* Its sender is in the same exchange, and so the rest of the message is on its way. */
static train_status_t look_for_seal(MPI_Comm comm, ward_t *ward)
{
    MPI_Status status;
    int has_come, size;
    TRY_MPI(PMPI_Iprobe(ward->rank, TAG_SEAL, comm, &has_come, &status));
    if (!has_come)
        return TRAIN_OK;
    TRY_MPI(MPI_Get_count(&status, MPI_BYTE, &size));
    buffer_clear(&ward->seal);
    if (!buffer_room(&ward->seal, (size_t)size))
        return TRAIN_OK; /* it is tried again */
    TRY_MPI(
        PMPI_Recv(ward->seal.data, size, MPI_BYTE, ward->rank, TAG_SEAL, comm, MPI_STATUS_IGNORE));
    ward->seal.size = (size_t)size;
    ward->has_arrived = true;
    return TRAIN_OK;
}

train_status_t partners_continue(partners_t *partners, bool *is_over)
{
    struct exchange *exchange = partners->exchange;
    size_t *open = &exchange->requests.count;
    for (int tests = 0, is_done; *open && tests < TESTS_AT_A_TIME; tests += !is_done) {
        TRY_MPI(PMPI_Test(&exchange->requests.all[*open - 1], &is_done, MPI_STATUS_IGNORE));
        *open -= is_done != 0;
    }
    *is_over = !*open;
    for (size_t i = 0; i < partners->wards.count; i++) {
        ward_t *ward = &partners->wards.all[i];
        TRY(ward->has_arrived ? TRAIN_OK : look_for_seal(exchange->comm, ward));
        *is_over &= ward->has_arrived;
    }
    return TRAIN_OK;
}
