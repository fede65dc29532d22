#include "comm/link.h"

#include "comm/private.h"

/* The lowest free slot is taken, so a quiet job only ever touches the first few. */
enum {
    SLOT_COUNT = 64
};

static struct slot {
    bool busy;
    MPI_Request request;
    char data[LINK_MESSAGE_BYTES];
} slots[SLOT_COUNT];

static size_t slots_ever_used;

static bool is_free(struct slot *slot)
{
    int done = true;
    if (slot->busy
        && error_report(mpi_checked(PMPI_Test(&slot->request, &done, MPI_STATUS_IGNORE))))
        done = true;
    slot->busy = !done;
    return done;
}

static struct slot *find_free_slot(void)
{
    /* A test that finds nothing may yield the CPU, so the search stops at the first such. */
    static size_t oldest;
    for (size_t i = 0; i < slots_ever_used; i++)
        if (!slots[i].busy)
            return &slots[i];
    if (slots_ever_used && is_free(&slots[oldest %= slots_ever_used]))
        return &slots[oldest++];
    if (slots_ever_used < SLOT_COUNT)
        return &slots[slots_ever_used++];
    oldest++; /* its receiver may be the one that is stuck */
    return NULL;
}

bool link_send(int rank, link_tag_t tag, const void *data, size_t size)
{
    struct slot *slot = find_free_slot();
    if (!slot)
        return false;
    memcpy(slot->data, data, size);
    int code = PMPI_Isend(slot->data, (int)size, MPI_BYTE, rank, (int)tag, connection.links,
                          &slot->request);
    slot->busy = error_report(mpi_checked(code)) == TRAIN_OK;
    return true;
}

bool link_receive(link_message_t *message)
{
    MPI_Status status;
    int arrived = false, size = 0;
    /* A probe looks first and makes progress second, so one miss proves nothing. */
    for (int tries = 0; tries < 2 && !arrived; tries++)
        if (PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, connection.links, &arrived, &status))
            return false;
    if (!arrived
        || error_report(
            mpi_checked(PMPI_Recv(message->data, sizeof message->data, MPI_BYTE, status.MPI_SOURCE,
                                  status.MPI_TAG, connection.links, &status))))
        return false;
    MPI_Get_count(&status, MPI_BYTE, &size);
    message->sender = status.MPI_SOURCE;
    message->tag = (link_tag_t)status.MPI_TAG;
    message->size = (size_t)size;
    return true;
}

bool link_is_idle(void)
{
    for (size_t i = 0; i < slots_ever_used; i++)
        if (!is_free(&slots[i]))
            return false;
    return true;
}
