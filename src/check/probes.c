#include "base/random.h"
#include "check/check.h"
#include "platform/cgroup.h"
#include "platform/gpu/vendor.h"
#include "platform/memory_room.h"
#include "store/checkpoint/checkpoint.h"
#include "store/record/trial.h"
#include "store/snapshots/slot.h"
#include "tools/memory.h"

#include <sched.h>

enum {
    REPEATS = 8,
    MOST_CPUS = 8192
};

/* A network file system may take a moment to show a new directory to another host. */
#define VISIBLE_WITHIN_S 2.0

static int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

void probe_devices(MPI_Comm host, host_facts_t *facts)
{
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof cpus, cpus);
    MPI_Allreduce(MPI_IN_PLACE, cpus, sizeof cpus, MPI_BYTE, MPI_BOR, host);
    facts->cpus = CPU_COUNT_S(sizeof cpus, cpus);
    facts->cpu_quota = cgroup_cpu_quota("");

    /* Ranks that see the same GPUs count them once. */
    buffer_auto_t list = {0};
    MPI_Comm alike;
    MPI_Comm_split(host, (int)(gpu_view_id() >> 1), 0, &alike);
    facts->gpus = rank_in(alike) ? 0 : gpu_list_own(&list);
    MPI_Comm_free(&alike);
    MPI_Allreduce(MPI_IN_PLACE, &facts->gpus, 1, MPI_INT, MPI_SUM, host);
}

static path_t nearest_directory(const char *path)
{
    path_t directory = path_format("%s", path);
    while (strlen(directory.text) > 1 && !path_exists(directory.text))
        directory = path_parent(directory.text);
    return directory;
}

static bool comes_into_view(const char *directory)
{
    for (double deadline = clock_now() + VISIBLE_WITHIN_S; !path_is_directory(directory);
         clock_sleep(0.05)) {
        strings_auto_t unused = {0}; /* listing the parent refreshes NFS's idea of it */
        if (directory_list(path_parent(directory).text, ".", &unused) != TRAIN_OK
            || clock_now() > deadline)
            return false;
    }
    return true;
}

static train_status_t time_write(const char *directory, int rank, host_facts_t *facts)
{
    AUTO_FREE uint64_t *noise = or_die(memory_resize(NULL, WRITE_BYTES));
    noise[0] = random_seed();
    for (size_t i = 1; i < WRITE_BYTES / sizeof *noise; i++) /* lest the file system compress it */
        noise[i] = noise[i - 1] * UINT64_C(6364136223846793005) + 1;
    facts->free_bytes = path_free_bytes(directory);
    double began = clock_now();
    TRY(file_store(path_format("%s/%d", directory, rank).text, O_EXCL, noise, WRITE_BYTES, true));
    facts->write_s = clock_now() - began;
    return TRAIN_OK;
}

void probe_storage(MPI_Comm leaders, const char *storage, host_facts_t *facts)
{
    int rank = rank_in(leaders);
    path_t directory =
        path_format("%s/.trainrun-check-%" PRIx64, nearest_directory(storage).text, random_seed());
    train_status_t status = rank ? TRAIN_OK : directory_create_alone(directory.text);
    if (status != TRAIN_OK)
        *directory.text = '\0';
    MPI_Bcast(&directory, sizeof directory, MPI_BYTE, 0, leaders);
    facts->sees_storage = !*directory.text || comes_into_view(directory.text);
    if (*directory.text && facts->sees_storage)
        status = time_write(directory.text, rank, facts);
    if (status != TRAIN_OK)
        snprintf(facts->storage_error, sizeof facts->storage_error, "%s", train_last_error());
    else if (rank == 0 && checkpoint_try_commit(directory.text) != TRAIN_OK)
        snprintf(facts->commit_error, sizeof facts->commit_error, "%s", train_last_error());
    MPI_Barrier(leaders);
    if (rank == 0 && *directory.text)
        path_remove(directory.text);
}

/* The quickest round trip bounds the error best. */
void probe_clock(MPI_Comm leaders, host_facts_t *facts)
{
    double theirs, quickest_s = INFINITY;
    for (int host = 1; rank_in(leaders) == 0 && host < size_of(leaders); host++)
        for (int i = 0; i < REPEATS; i++) {
            MPI_Recv(NULL, 0, MPI_BYTE, host, 0, leaders, MPI_STATUS_IGNORE);
            theirs = clock_seconds(CLOCK_REALTIME);
            MPI_Send(&theirs, 1, MPI_DOUBLE, host, 0, leaders);
        }
    for (int i = 0; rank_in(leaders) && i < REPEATS; i++) {
        double sent = clock_seconds(CLOCK_REALTIME);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, leaders);
        MPI_Recv(&theirs, 1, MPI_DOUBLE, 0, 0, leaders, MPI_STATUS_IGNORE);
        double took_s = clock_seconds(CLOCK_REALTIME) - sent;
        if (took_s < quickest_s)
            facts->clock_ahead_s = sent + took_s / 2 - theirs;
        quickest_s = fmin(quickest_s, took_s);
    }
}

double time_allreduce(MPI_Comm comm)
{
    AUTO_FREE float *data = or_die(memory_zeroed(1, ALLREDUCE_BYTES));
    double shortest_s = INFINITY;
    for (int i = 0; i < REPEATS; i++) {
        MPI_Barrier(comm);
        double began = clock_now();
        MPI_Allreduce(MPI_IN_PLACE, data, ALLREDUCE_BYTES / sizeof *data, MPI_FLOAT, MPI_SUM, comm);
        double took_s = clock_now() - began;
        MPI_Allreduce(MPI_IN_PLACE, &took_s, 1, MPI_DOUBLE, MPI_MAX, comm);
        shortest_s = fmin(shortest_s, took_s);
    }
    return shortest_s;
}

void probe_network(MPI_Comm leaders, host_facts_t *facts)
{
    int rank = rank_in(leaders), last = size_of(leaders) - 1;
    const int pairs[] = {rank / 2, (rank + 1) / 2, rank == 0 || rank == last ? 0 : MPI_UNDEFINED};
    facts->allreduce_s = INFINITY;
    for (size_t round = 0; round < COUNT_OF(pairs); round++) {
        MPI_Comm pair;
        MPI_Comm_split(leaders, pairs[round], 0, &pair);
        if (pair == MPI_COMM_NULL)
            continue;
        if (size_of(pair) == 2)
            facts->allreduce_s = fmin(facts->allreduce_s, time_allreduce(pair));
        MPI_Comm_free(&pair);
    }
}

void probe_snapshot_room(const char *local_storage, host_facts_t *facts)
{
    snapshot_place_t place = {snapshot_directory(local_storage, "check", hex_id_random().text),
                              .trial_dir = "none"};
    slot_t slot = {&place, .ranks = 1};
    if (slot_map(&slot, 1) != TRAIN_OK)
        snprintf(facts->local_error, sizeof facts->local_error, "%s", train_last_error());
    slot_unmap(&slot);
    file_close(&place.held, TRAIN_ERR_IO);
    snapshot_directory_remove(place.directory.text);
    cgroup_t cgroup = cgroup_find("");
    facts->snapshot_bytes =
        fmin(MOST_OF_LOCAL_STORAGE * path_free_bytes(local_storage) / facts->ranks,
             MOST_OF_MEMORY * (double)memory_room_find("", &cgroup, facts->ranks).bytes);
}
