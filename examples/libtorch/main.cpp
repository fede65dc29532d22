// A LibTorch network on several ranks, which resumes exactly. docs/examples.md says how to build
// it.
#include "torch_state.hpp"

int main()
{
    train_context_t *ctx = train_get_context();
    int64_t step = 0, steps = 500;
    train_param_int(ctx, "steps", &steps);

    torch::manual_seed(1);
    torch::nn::Sequential model(torch::nn::Linear(8, 64), torch::nn::GELU(),
                                torch::nn::Dropout(0.1), torch::nn::Linear(64, 1));
    torch::optim::AdamW optimizer(model->parameters(), torch::optim::AdamWOptions(0.003));
    torch::manual_seed(2 + static_cast<uint64_t>(train_get_world_rank(ctx)));

    torch_state::add(ctx, *model, optimizer);
    torch_state::Generator generator(ctx);
    if (train_state_restore(ctx, &step) != TRAIN_OK)
        return 1;
    generator.load();

    while (step < steps && !train_get_stop_reason(ctx)) {
        train_step(ctx, step);
        const torch::Tensor inputs = torch::randn({32, 8});
        const torch::Tensor loss =
            torch::mse_loss(model->forward(inputs), inputs.square().mean(1, true));
        optimizer.zero_grad();
        loss.backward();
        for (const torch::Tensor &parameter : model->parameters())
            train_allreduce_float(ctx, parameter.grad().data_ptr<float>(),
                                  static_cast<size_t>(parameter.numel()), TRAIN_REDUCE_MEAN);
        optimizer.step();
        train_log(ctx, "loss", loss.item<double>());
        train_state_save_if_due(ctx, ++step);
    }
    if (!train_get_stop_reason(ctx))
        train_state_save(ctx, step);
    return train_state_wait(ctx) == TRAIN_OK ? 0 : 1;
}
