/* The collectives over an array of which each rank has a share. */
#include "api/call.h"
#include "comm/comm.h"
#include "runtime/context.h"

#include <train/state.h>

typedef struct shared_array {
    const char *call;
    const void *data;
    int64_t count;
    size_t item_bytes;
    train_reduction_t how;
} shared_array_t;

static train_status_t check_own(const shared_array_t *array)
{
    if ((unsigned)array->how > TRAIN_REDUCE_LAST)
        return FAIL(TRAIN_ERR_ARGUMENT, "%d is not a reduction that %s can do", (int)array->how,
                    array->call);
    if (array->count < 0 || !array->item_bytes
        || (uint64_t)MAX(array->count, 1) > PTRDIFF_MAX / array->item_bytes)
        return FAIL(TRAIN_ERR_ARGUMENT, "%s: no array has %" PRId64 " items of %zu bytes",
                    array->call, array->count, array->item_bytes);
    if (array->count && !array->data)
        return FAIL(TRAIN_ERR_ARGUMENT, "%s: the data is NULL", array->call);
    return TRAIN_OK;
}

/* These calls are for large arrays, beside which agreeing first costs nothing. */
static train_status_t prepare(const shared_array_t *array, void **scratch)
{
    static void *kept; /* one thread at a time makes collectives */
    train_status_t own = check_own(array);
    if (own == TRAIN_OK && !kept && !(kept = memory_resize(NULL, comm_share_scratch_bytes())))
        own = FAIL_MEMORY();
    *scratch = kept;

    /* One reduction finds the extremes of each argument, and whether any rank has failed. */
    int64_t item_bytes = (int64_t)array->item_bytes, how = array->how;
    int64_t claims[] = {own != TRAIN_OK, array->count, ~array->count, item_bytes,
                        ~item_bytes,     how,          ~how};
    TRY(comm_allreduce(claims, COUNT_OF(claims), ELEMENT_INT64, TRAIN_REDUCE_MAX));
    if (claims[0])
        return comm_agree(own);
    static const char *const arguments[] = {"counts", "sizes of an item", "reductions"};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (claims[1 + 2 * i] != ~claims[2 + 2 * i])
            return FAIL(TRAIN_ERR_ARGUMENT,
                        "%s: the ranks gave different %s, from %" PRId64 " to %" PRId64,
                        array->call, arguments[i], ~claims[2 + 2 * i], claims[1 + 2 * i]);
    return TRAIN_OK;
}

train_status_t train_allgather(train_context_t *ctx, void *data, int64_t count, size_t item_bytes)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_ALLGATHER));
    void *scratch;
    train_status_t status =
        prepare(&(shared_array_t){__func__, data, count, item_bytes, TRAIN_REDUCE_LAST}, &scratch);
    if (status != TRAIN_OK || !count)
        return collective_end_agreed(ctx, status);
    return collective_end(ctx, comm_allgather(data, count, item_bytes, scratch));
}

train_status_t train_reduce_scatter_float(train_context_t *ctx, float *data, int64_t count,
                                          train_reduction_t how)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_REDUCE_SCATTER));
    void *scratch;
    train_status_t status =
        prepare(&(shared_array_t){__func__, data, count, sizeof *data, how}, &scratch);
    if (status != TRAIN_OK)
        return collective_end_agreed(ctx, status);
    return collective_end(ctx, comm_reduce_scatter(data, count, how, scratch));
}
