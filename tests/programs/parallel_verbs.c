/* The calls of a data-parallel loop. Each verb checks its own arrays. */
#include "script.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <train/mpi.h>
#include <train/state.h>
#include <unistd.h>

enum {
    GUARD = 0x5a,   /* the byte after an array */
    PERIOD = 65521, /* of the contents: a prime, so that a misplaced piece shows */
};

typedef struct share {
    int rank, ranks;
    int64_t count, offset, extent;
} share_t;

static share_t share_of(const script_t *script, const char *count)
{
    share_t share = {train_get_world_rank(script->ctx), train_get_world_size(script->ctx),
                     (int64_t)script_number(script, count), 0, 0};
    if (share.count >= 0)
        train_shard(share.count, share.rank, share.ranks, &share.offset, &share.extent);
    return share;
}

/* NULL if the word after the arguments asks for that on this rank. */
static void *make_array(const script_t *script, const char *is_null, int64_t bytes)
{
    if (bytes < 0 || (is_null && script_number(script, is_null) != 0))
        return NULL;
    char *array = calloc((size_t)bytes + 1, 1);
    if (!array)
        exit(1);
    /* Faulting in gigabytes of small pages would take seconds. */
    madvise(array - (uintptr_t)array % (uintptr_t)getpagesize(), (size_t)bytes, MADV_HUGEPAGE);
    array[bytes] = GUARD;
    return array;
}

static void conclude(const script_t *script, const char *verb, void *array, int64_t bytes,
                     bool is_right)
{
    if (script->status == TRAIN_OK)
        printf("%s %s\n", verb,
               is_right && (!array || ((char *)array)[bytes] == GUARD) ? "right" : "WRONG");
    free(array);
}

/* Fills a range with the contents that it should have, or compares it with them. */
static bool match_bytes(char *array, int64_t from, int64_t to, bool fill)
{
    static char pattern[PERIOD];
    for (int i = 0; i < PERIOD; i++)
        pattern[i] = (char)(1 + (i + i / 251) % 255);
    for (int64_t size; from < to; from += size) {
        size = PERIOD - from % PERIOD < to - from ? PERIOD - from % PERIOD : to - from;
        if (fill)
            memcpy(array + from, pattern + from % PERIOD, (size_t)size);
        else if (memcmp(array + from, pattern + from % PERIOD, (size_t)size) != 0)
            return false;
    }
    return true;
}

VERB(allgather)
{
    share_t share = share_of(script, words[0]);
    int64_t item = (int64_t)script_number(script, words[1]), bytes = share.count * item;
    char *array = make_array(script, words[2], bytes);
    if (array)
        match_bytes(array, share.offset * item, (share.offset + share.extent) * item, true);
    script->status = train_allgather(script->ctx, array, share.count, (size_t)item);
    conclude(script, "allgather", array, bytes, !array || match_bytes(array, 0, bytes, false));
}

/* Whole numbers, whose sums are exact in any order. */
static float number_at(int64_t index, int rank)
{
    return (float)((index % PERIOD + 1) * (rank * rank + 7) % 1009 - 500);
}

static float reduced_at(int64_t index, int ranks, train_reduction_t how)
{
    float result = number_at(index, 0);
    for (int rank = 1; rank < ranks; rank++) {
        float number = number_at(index, rank);
        if (how == TRAIN_REDUCE_MEAN || how == TRAIN_REDUCE_SUM)
            result += number;
        else if (how == TRAIN_REDUCE_MIN ? number < result
                                         : how == TRAIN_REDUCE_MAX && number > result)
            result = number;
    }
    return how == TRAIN_REDUCE_MEAN ? result / (float)ranks : result;
}

VERB(reduce_scatter)
{
    train_reduction_t how = (train_reduction_t)script_number(script, words[0]);
    share_t share = share_of(script, words[1]);
    int64_t bytes = share.count * (int64_t)sizeof(float);
    float *array = make_array(script, words[2], bytes);
    for (int64_t i = 0; array && i < share.count; i++)
        array[i] = number_at(i, share.rank);
    script->status = train_reduce_scatter_float(script->ctx, array, share.count, how);
    bool is_right = true;
    for (int64_t i = share.offset; array && i < share.offset + share.extent; i++)
        is_right &= array[i] == reduced_at(i, share.ranks, how);
    conclude(script, "reduce_scatter", array, bytes, is_right);
}

/* Each element is NaN on one rank, in turn, or on none. */
VERB(scatter_nans)
{
    train_reduction_t how = (train_reduction_t)script_number(script, words[0]);
    share_t share = share_of(script, words[1]);
    int64_t bytes = share.count * (int64_t)sizeof(float);
    float *array = make_array(script, NULL, bytes);
    for (int64_t i = 0; array && i < share.count; i++)
        array[i] = i % (share.ranks + 1) == share.rank ? NAN : number_at(i, share.rank);
    script->status = train_reduce_scatter_float(script->ctx, array, share.count, how);
    bool is_right = true;
    for (int64_t i = share.offset; array && i < share.offset + share.extent; i++)
        is_right &= i % (share.ranks + 1) < share.ranks
                        ? isnan(array[i])
                        : array[i] == reduced_at(i, share.ranks, how);
    conclude(script, "scatter_nans", array, bytes, is_right);
}

VERB(mean)
{
    share_t share = share_of(script, words[0]);
    int64_t bytes = share.count * (int64_t)sizeof(float);
    float *floats = make_array(script, words[1], bytes);
    double *doubles = make_array(script, words[1], 2 * bytes);
    for (int64_t i = 0; floats && doubles && i < share.count; i++)
        doubles[i] = floats[i] = number_at(i, share.rank);
    train_allreduce_float(script->ctx, floats, (size_t)share.count, TRAIN_REDUCE_MEAN);
    script->status =
        train_allreduce_double(script->ctx, doubles, (size_t)share.count, TRAIN_REDUCE_MEAN);
    bool is_right = true;
    for (int64_t i = 0; floats && doubles && i < share.count; i++)
        is_right &=
            floats[i] == reduced_at(i, share.ranks, TRAIN_REDUCE_MEAN)
            && doubles[i] == (double)reduced_at(i, share.ranks, TRAIN_REDUCE_SUM) / share.ranks;
    conclude(script, "mean", floats, bytes, is_right);
    free(doubles);
}

VERB(merged)
{
    double value = 0;
    const char *name = strcmp(words[0], "-") != 0 ? words[0] : NULL;
    script->status = train_allreduce_metric(script->ctx, name, words[1] ? NULL : &value);
    printf("merged %d %s %.17g\n", script->rank, words[0], value);
}

VERB(shard)
{
    int64_t offset = -1, extent = -1, count = strtoll(words[0], NULL, 10);
    int part = (int)script_number(script, words[1]), parts = (int)script_number(script, words[2]);
    train_shard(count, part, parts, &offset, NULL);
    train_shard(count, part, parts, NULL, &extent);
    printf("shard %" PRId64 " %" PRId64 "\n", offset, extent);
}

VERB(samples)
{
    printf("samples");
    for (char **position = words + 2; *position; position++)
        printf(" %" PRId64,
               train_sample_at(strtoull(words[0], NULL, 10), strtoll(words[1], NULL, 10),
                               strtoll(*position, NULL, 10)));
    printf("\n");
}

/* A receive that takes anything stays open while the library talks, and must get only our own. */
VERB(own_comm)
{
    MPI_Comm comm = train_get_comm(script->ctx);
    MPI_Request request;
    int rank, size, heard = -1;
    double value = 1;
    float numbers[1 << 13] = {0};
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    train_should_stop(script->ctx);
    train_allreduce_metric(script->ctx, "loss", &value);
    train_reduce_scatter_float(script->ctx, numbers, sizeof numbers / sizeof *numbers,
                               TRAIN_REDUCE_SUM);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("launched %d is %d of %d and heard %d\n", script->rank, rank, size, heard);
}

const verb_t parallel_verbs[] = {
    {"allgather", allgather, false},
    {"reduce_scatter", reduce_scatter, false},
    {"mean", mean, false},
    {"merged", merged, false},
    {"shard", shard, true},
    {"samples", samples, true},
    {"own_comm", own_comm, false},
    {"scatter_nans", scatter_nans, false},
    {0},
};
