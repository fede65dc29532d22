/* The program's own MPI calls. */
#include "script.h"

#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_ITEMS = 4096
};

static MPI_Comm group;
static bool has_group;

static MPI_Comm chosen(void)
{
    return has_group ? group : MPI_COMM_WORLD;
}

static int number_or(const script_t *script, const char *word, int fallback)
{
    return word ? (int)script_number(script, word) : fallback;
}

VERB(mpi_group)
{
    has_group = MPI_Comm_split(MPI_COMM_WORLD, (int)script_number(script, words[0]), 0, &group)
                == MPI_SUCCESS;
}

VERB(mpi_barrier)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

/* [COUNT] */
VERB(mpi_allreduce)
{
    static int values[MOST_ITEMS];
    MPI_Allreduce(MPI_IN_PLACE, values, number_or(script, words[0], 1), MPI_INT, MPI_SUM, chosen());
}

/* ROOT */
VERB(mpi_reduce)
{
    static int own, sum;
    MPI_Reduce(&own, &sum, 1, MPI_INT, MPI_SUM, number_or(script, words[0], 0), chosen());
}

/* ROOT */
VERB(mpi_bcast)
{
    static int value;
    MPI_Bcast(&value, 1, MPI_INT, number_or(script, words[0], 0), chosen());
}

VERB(mpi_ring)
{
    int rank, size, heard = -1, again = -1;
    MPI_Request request;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 5, &heard, 1, MPI_INT, previous, 5, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Irecv(&again, 1, MPI_INT, previous, 6, MPI_COMM_WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, next, 6, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (heard != previous || again != previous)
        exit(1);
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows neither these calls nor MPI_Test */

/* spin, sleep or work: what it does between two tests. */
VERB(mpi_poll)
{
    MPI_Request request;
    MPI_Ibarrier(chosen(), &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
        if (!strcmp(words[0], "sleep"))
            script_sleep(0.001);
        if (!strcmp(words[0], "work"))
            for (double until = cpu_seconds() + 0.001; cpu_seconds() < until;)
                continue;
    }
}

VERB(mpi_iprobe)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

VERB(mpi_dup)
{
    MPI_Comm copy;
    MPI_Comm_dup(chosen(), &copy);
    MPI_Comm_free(&copy);
}

static void overlap_in_any_order(int rank)
{
    MPI_Comm copies[2];
    MPI_Request requests[2];
    int values[2][2] = {{0}};
    for (int i = 0; i < 2; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
    for (int turn = 0, i = rank % 2; turn < 2; turn++, i = !i)
        MPI_Iallreduce(MPI_IN_PLACE, values[i], 1 + i, MPI_INT, MPI_SUM, copies[i], &requests[i]);
    for (int i = 0; i < 2; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Comm_free(&copies[i]);
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* The handles of what is freed here come back with other meanings, and not alike on all ranks. */
static void use_passing_handles(int rank, int step)
{
    static int values[MOST_ITEMS];
    int items = 2 + step % 3;
    MPI_Comm part;
    MPI_Datatype block;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 1 + step % 3, step % 2 ? -rank : rank, &part);
    MPI_Type_contiguous(items, MPI_INT, &block);
    MPI_Type_commit(&block);
    MPI_Bcast(values, rank % 2 ? 1 : items, rank % 2 ? block : MPI_INT, 0, part);
    MPI_Type_free(&block);
    MPI_Comm_free(&part);
}

/* Correct collectives whose arguments differ between ranks. */
VERB(mpi_medley)
{
    static int all[MOST_ITEMS], counts[MOST_ITEMS], places[MOST_ITEMS];
    int rank, size, own[3] = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int root = (int)script->step % size;
    bool is_root = rank == root;
    for (int i = 0; i < size; i++) {
        counts[i] = i % 3;
        places[i] = 3 * i;
    }
    MPI_Gather(is_root ? MPI_IN_PLACE : own, is_root ? 99 : 2,
               is_root ? MPI_DATATYPE_NULL : MPI_INT, all, is_root ? 2 : 77, MPI_INT, root,
               MPI_COMM_WORLD);
    MPI_Scatter(all, is_root ? 2 : 77, MPI_INT, is_root ? MPI_IN_PLACE : own, is_root ? 99 : 2,
                MPI_INT, root, MPI_COMM_WORLD);
    MPI_Allgather(MPI_IN_PLACE, rank, MPI_DATATYPE_NULL, all, 2, MPI_INT, MPI_COMM_WORLD);
    MPI_Gatherv(own, rank % 3, MPI_INT, all, counts, places, MPI_INT, root, MPI_COMM_WORLD);
    if (rank % 2)
        MPI_Barrier(MPI_COMM_SELF);
    use_passing_handles(rank, (int)script->step);
    overlap_in_any_order(rank);
}

static void *reduce_often(void *comm)
{
    int values[2] = {0};
    for (int i = 0; i < 20; i++)
        MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
    return NULL;
}

VERB(mpi_threads)
{
    MPI_Comm copy;
    pthread_t thread;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    pthread_create(&thread, NULL, reduce_often, &copy);
    for (int i = 0; i < 20; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    pthread_join(thread, NULL);
    MPI_Comm_free(&copy);
}

static void *meet(void *unused)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return unused;
}

VERB(mpi_brief_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, meet, NULL);
    pthread_join(thread, NULL);
}

const verb_t mpi_verbs[] = {
    {"mpi_brief_thread", mpi_brief_thread, true},
    {"mpi_group", mpi_group, true},
    {"mpi_barrier", mpi_barrier, true},
    {"mpi_allreduce", mpi_allreduce, true},
    {"mpi_reduce", mpi_reduce, true},
    {"mpi_bcast", mpi_bcast, true},
    {"mpi_ring", mpi_ring, true},
    {"mpi_poll", mpi_poll, true},
    {"mpi_iprobe", mpi_iprobe, true},
    {"mpi_dup", mpi_dup, true},
    {"mpi_medley", mpi_medley, true},
    {"mpi_threads", mpi_threads, true},
    {0},
};
