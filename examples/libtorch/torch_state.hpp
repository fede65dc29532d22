// Adds LibTorch's tensors, AdamW's state and the generator to libtrain's state. They must be in
// host memory, and must stay where they are.
#pragma once

#include <torch/torch.h>
#include <train/state.h>

namespace torch_state
{

inline train_dtype_t dtype_of(const torch::Tensor &tensor)
{
    static const std::map<torch::ScalarType, train_dtype_t> dtypes = {
        {torch::kFloat32, TRAIN_F32},   {torch::kFloat64, TRAIN_F64}, {torch::kFloat16, TRAIN_F16},
        {torch::kBFloat16, TRAIN_BF16}, {torch::kInt64, TRAIN_I64},   {torch::kInt32, TRAIN_I32},
        {torch::kUInt8, TRAIN_U8},      {torch::kBool, TRAIN_BOOL}};
    return dtypes.at(tensor.scalar_type());
}

enum class Use {
    model,
    resume,
    own_resume
};

inline void add(train_context_t *ctx, const std::string &name, const torch::Tensor &tensor, Use use)
{
    TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous() && tensor.dim() <= TRAIN_MAX_DIMS, name,
                " is not contiguous in host memory");
    train_tensor_t described = TRAIN_TENSOR_INIT;
    described.name = name.c_str();
    described.data = tensor.data_ptr();
    described.dtype = dtype_of(tensor);
    described.ndim = static_cast<int>(tensor.dim());
    std::copy(tensor.sizes().begin(), tensor.sizes().end(), described.shape);
    described.resume_only = use != Use::model;
    described.optional = use == Use::own_resume;
    described.layout = use == Use::own_resume ? TRAIN_PER_RANK : TRAIN_REPLICATED;
    train_state_add(ctx, &described);
}

// Under the names that Python's `track` gives them.
inline void add(train_context_t *ctx, const torch::nn::Module &model,
                torch::optim::AdamW &optimizer)
{
    for (const auto &buffer : model.named_buffers())
        add(ctx, "model." + buffer.key(), buffer.value(), Use::model);
    for (const auto &parameter : model.named_parameters()) {
        const std::string name = "model." + parameter.key();
        add(ctx, name, parameter.value(), Use::model);
        // AdamW would make this in its first step, too late for the restore.
        auto state = std::make_unique<torch::optim::AdamWParamState>();
        state->exp_avg(torch::zeros_like(parameter.value()));
        state->exp_avg_sq(torch::zeros_like(parameter.value()));
        add(ctx, "optimizer." + name + ".exp_avg", state->exp_avg(), Use::resume);
        add(ctx, "optimizer." + name + ".exp_avg_sq", state->exp_avg_sq(), Use::resume);
        add(ctx, "optimizer." + name + ".step", torch::from_blob(&state->step(), {}, torch::kInt64),
            Use::resume);
        optimizer.state()[parameter.value().unsafeGetTensorImpl()] = std::move(state);
    }
}

// torch hands out only copies of its generator's state, so this one is copied whenever a save or a
// restore is about to begin.
class Generator
{
public:
    explicit Generator(train_context_t *ctx) : ctx_(ctx)
    {
        add(ctx, "generator", state_, Use::own_resume);
        train_state_set_check(ctx, refresh, this);
    }
    Generator(const Generator &) = delete;
    Generator &operator=(const Generator &) = delete;
    ~Generator() { train_state_set_check(ctx_, nullptr, nullptr); }

    // After the restore.
    void load() { generator_.set_state(state_); }

private:
    static train_status_t refresh(void *user, char * /*message*/, size_t /*size*/)
    {
        auto *self = static_cast<Generator *>(user);
        self->state_.copy_(self->generator_.get_state());
        return TRAIN_OK;
    }

    train_context_t *ctx_;
    at::Generator generator_ = at::detail::getDefaultCPUGenerator();
    torch::Tensor state_ = generator_.get_state();
};

} // namespace torch_state
