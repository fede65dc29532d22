/* The collectives that spare a simple trainer mpi.h. */
#include "api/call.h"
#include "comm/comm.h"
#include "runtime/context.h"

static void run_loop_if_due(void *data)
{
    loop_t *loop = data;
    if (atomic_load_explicit(&loop->mpi_due, memory_order_relaxed))
        loop_run(loop, DRIVER_PROGRAM);
}

train_status_t train_barrier(train_context_t *ctx)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_BARRIER));
    /* Ranks may run at different thread levels, so all take the form that can keep the loop
     * running. */
    return collective_end(ctx, comm_barrier_while(run_loop_if_due, &ctx->loop));
}

static train_status_t broadcast(const train_context_t *ctx, void *data, size_t bytes, int root)
{
    /* One reduction finds the extremes of the size and the root, and any rank with no buffer. */
    int64_t claims[] = {(int64_t)bytes, ~(int64_t)bytes, root, ~(int64_t)root,
                        !data && bytes ? ctx->layout.rank : -1};
    TRY(comm_allreduce(claims, COUNT_OF(claims), ELEMENT_INT64, TRAIN_REDUCE_MAX));
    if (claims[0] != ~claims[1] || claims[2] != ~claims[3])
        return FAIL(TRAIN_ERR_ARGUMENT, "train_broadcast: the ranks gave different sizes or roots");
    if (root < 0 || root >= ctx->layout.size)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_broadcast: there is no rank %d", root);
    if (claims[4] >= 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_broadcast: the data of rank %d is NULL",
                    (int)claims[4]);
    return comm_broadcast(data, bytes, root);
}

train_status_t train_broadcast(train_context_t *ctx, void *data, size_t bytes, int root)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_BROADCAST));
    return collective_end_agreed(ctx, broadcast(ctx, data, bytes, root));
}

static size_t size_of(element_t element)
{
    return element == ELEMENT_FLOAT ? sizeof(float) : sizeof(double);
}

/* Agreeing first would double the latency of every call. So a rank with no buffer still takes
 * part, lest the others hang, and gives them NaNs, lest they trust the result. */
static train_status_t reduce_without_data(size_t count, element_t element, train_reduction_t how)
{
    AUTO_FREE void *stand_in = memory_zeroed(count, size_of(element));
    if (stand_in)
        comm_allreduce(memset(stand_in, 0xff, count * size_of(element)), count, element, how);
    return FAIL(TRAIN_ERR_ARGUMENT, "train_allreduce: the data is NULL");
}

static train_status_t allreduce(train_context_t *ctx, void *data, size_t count, element_t element,
                                train_reduction_t how)
{
    if ((unsigned)how > TRAIN_REDUCE_LAST)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT,
                                 "%d is not a reduction that train_allreduce can do", (int)how));
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin_sized(ctx, CALL_ALLREDUCE, &count, element));
    return collective_end(ctx, data || !count ? comm_allreduce(data, count, element, how)
                                              : reduce_without_data(count, element, how));
}

train_status_t train_allreduce_float(train_context_t *ctx, float *data, size_t count,
                                     train_reduction_t how)
{
    return allreduce(ctx, data, count, ELEMENT_FLOAT, how);
}

train_status_t train_allreduce_double(train_context_t *ctx, double *data, size_t count,
                                      train_reduction_t how)
{
    return allreduce(ctx, data, count, ELEMENT_DOUBLE, how);
}
