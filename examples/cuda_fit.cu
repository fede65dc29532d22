// Fits a vector to noisy samples on each rank's GPU. The gradients are averaged by NCCL if it is
// built with WITH_NCCL, and otherwise through the host.
//
//     trainrun -n 2 --resume-same --checkpoint-every 10s build/bin/cuda_fit
#include <cstdlib>
#include <cuda_runtime.h>
#include <train/state.h>
#include <vector>
#ifdef WITH_NCCL
#include <nccl.h>
#endif

constexpr int count = 1 << 20, threads = 256;

static train_context_t *ctx;
static cudaStream_t stream;

static void fail(const char *message)
{
    train_fail(ctx, message);
    std::exit(1);
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        fail(cudaGetErrorString(error));
}

__global__ void find_gradient(const float *weights, float *gradient, float *loss, unsigned seed)
{
    const unsigned at = blockIdx.x * threads + threadIdx.x;
    const float noise = static_cast<float>((at + seed * count) * 2654435761U >> 24) / 256 - 0.5F;
    gradient[at] = weights[at] - (sinf(static_cast<float>(at)) + noise / 10);
    atomicAdd(loss, gradient[at] * gradient[at] / count);
}

__global__ void update(float *weights, const float *gradient, float rate)
{
    const unsigned at = blockIdx.x * threads + threadIdx.x;
    weights[at] -= rate * gradient[at];
}

#ifdef WITH_NCCL
static void check(ncclResult_t result)
{
    if (result != ncclSuccess)
        fail(ncclGetErrorString(result));
}

static ncclComm_t connect()
{
    ncclUniqueId id;
    if (train_get_world_rank(ctx) == 0)
        check(ncclGetUniqueId(&id));
    train_broadcast(ctx, &id, sizeof id, 0);
    ncclComm_t comm;
    check(ncclCommInitRank(&comm, train_get_world_size(ctx), id, train_get_world_rank(ctx)));
    return comm;
}

static void average(float *gradient)
{
    static ncclComm_t comm = connect();
    train_collective_begin(ctx, "world", "ncclAllReduce", count * sizeof(float));
    check(ncclAllReduce(gradient, gradient, count, ncclFloat, ncclAvg, comm, stream));
    train_collective_end(ctx);
}
#else
static void average(float *gradient)
{
    static std::vector<float> host(count);
    check(cudaMemcpyAsync(host.data(), gradient, count * sizeof(float), cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    train_allreduce_float(ctx, host.data(), count, TRAIN_REDUCE_MEAN);
    check(cudaMemcpyAsync(gradient, host.data(), count * sizeof(float), cudaMemcpyDefault, stream));
}
#endif

int main()
{
    ctx = train_get_context();
    if (train_get_gpu(ctx) < 0)
        fail("this rank has no GPU");
    check(cudaSetDevice(train_get_gpu(ctx)));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    float *weights, *gradient, *loss;
    check(cudaMalloc(&weights, count * sizeof(float)));
    check(cudaMalloc(&gradient, count * sizeof(float)));
    check(cudaMalloc(&loss, sizeof(float)));
    check(cudaMemsetAsync(weights, 0, count * sizeof(float), stream));

    train_tensor_t tensor = TRAIN_TENSOR_INIT;
    tensor.name = "weights";
    tensor.data = weights;
    tensor.dtype = TRAIN_F32;
    tensor.ndim = 1;
    tensor.shape[0] = count;
    tensor.fenced = true;
    train_state_add(ctx, &tensor);
    train_state_set_stream(ctx, stream);
    int64_t step, steps = 1000;
    train_param_int(ctx, "steps", &steps);
    if (train_state_restore(ctx, &step) != TRAIN_OK)
        return 1;

    while (step < steps && !train_get_stop_reason(ctx)) {
        train_step(ctx, step);
        const int64_t seed = step * train_get_world_size(ctx) + train_get_world_rank(ctx);
        check(cudaMemsetAsync(loss, 0, sizeof(float), stream));
        find_gradient<<<count / threads, threads, 0, stream>>>(weights, gradient, loss,
                                                               static_cast<unsigned>(seed));
        average(gradient);
        float own_loss;
        check(cudaMemcpyAsync(&own_loss, loss, sizeof(float), cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
        train_log(ctx, "loss", own_loss);
        train_state_fence(ctx); // Until here, the latest save may still be reading the weights.
        update<<<count / threads, threads, 0, stream>>>(weights, gradient, 0.02F);
        check(cudaGetLastError());
        train_state_save_if_due(ctx, ++step);
    }
    if (!train_get_stop_reason(ctx))
        train_state_save(ctx, step);
    return train_finalize() != TRAIN_OK;
}
