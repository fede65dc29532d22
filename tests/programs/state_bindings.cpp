/* Keeps the same state as state_bindings.f90, so that either resumes from the other. */
#include <train/mpi.h>
#include <train/train.hpp>

#include <cmath>
#include <iostream>
#include <span>

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char *condition)
{
    if (!holds)
        throw std::runtime_error(std::string(condition) + ": " + train_last_error());
}

/* The "device" holds each byte inverted, so a copy that goes round this function shows. */
static int copy_inverted(void *to, const void *from, size_t bytes, bool, void *mask)
{
    for (size_t i = 0; i < bytes; i++)
        static_cast<char *>(to)[i] =
            static_cast<char>(static_cast<const char *>(from)[i] ^ *static_cast<char *>(mask));
    return 0;
}

struct Model {
    std::vector<float> rows; /* this rank's, of 5 rows of 3 */
    double cube[2][3][4] = {};
    std::vector<std::array<float, 2>> waves = {{}, {}};
    std::array<uint16_t, 2> halves = {};
    std::vector<int32_t> history;
    int64_t count = 0;
    int32_t device = 0, own = -1;
    bool flag = false;

    friend bool operator==(const Model &, const Model &) = default;
};

static Model model_at(const train::Context &ctx, int step)
{
    Model model;
    const train::Share share = ctx.share(5);
    for (int64_t i = 3 * share.offset; i < 3 * (share.offset + share.extent); i++)
        model.rows.push_back(static_cast<float>(step * i));
    for (int i = 0; i < 24; i++)
        model.cube[i / 12][i / 4 % 3][i % 4] = step * i;
    model.waves = {{1, static_cast<float>(step)}, {3, 4}};
    model.halves = {0x3f80, static_cast<uint16_t>(step)};
    model.history.assign(static_cast<size_t>(step), step);
    model.count = step * 5000000000;
    model.device = ~step;
    model.flag = step > 0;
    return model;
}

static void add(const train::Context &ctx, Model &model)
{
    static char mask = -1;
    const train::State state = ctx.state();
    const train::Share share = ctx.share(5);
    state.add(train::Tensor("rows", std::span<float>(model.rows))
                  .shape({share.extent, 3})
                  .shard_of({5, 3}, {share.offset, 0}));
    state.add(train::Tensor("cube", model.cube).fenced());
    state.add(std::string("waves"), model.waves);
    state.add(train::Tensor("halves", model.halves.data(), 2).as(TRAIN_BF16));
    state.add("history", model.history);
    state.add("count", model.count);
    state.add("flag", model.flag);
    state.add(train::Tensor("device", model.device).copy_with(copy_inverted, &mask));
    state.add(train::Tensor("own", model.own).per_rank().optional());
}

static void resume_and_save(const train::Context &ctx)
{
    const train::State state = ctx.state();
    Model model = model_at(ctx, 0);
    model.history.resize(state.saved_size("history"));
    add(ctx, model);
    int64_t step = -1;
    CHECK(state.restore(step) == TRAIN_OK && state.restore() == TRAIN_OK);
    CHECK(state.find("cube") == (step > 0) && state.saved_size("cube", 7) == (step ? 24 : 7));
    std::cout << "step " + std::to_string(step) + " own " + std::to_string(model.own) + "\n";
    model.own = -1;
    CHECK(model == model_at(ctx, static_cast<int>(step)));

    model = model_at(ctx, static_cast<int>(++step));
    model.own = 100 + ctx.rank();
    add(ctx, model);
    CHECK(state.check_replicas() == TRAIN_OK);
    CHECK(state.save_if_due(step + 49) == TRAIN_OK && state.wait() == TRAIN_OK);
    CHECK(state.save_if_due(step + 50) == TRAIN_OK);
    CHECK(state.save(step) == TRAIN_OK && state.fence() == TRAIN_OK);
    model.cube[1][2][3] = ctx.rank();
    CHECK(state.wait() == TRAIN_OK);
    CHECK(state.check_replicas() == (ctx.size() > 1 ? TRAIN_ERR_STATE : TRAIN_OK));
}

static void communicate(const train::Context &ctx)
{
    const train::Share share = ctx.share(7);
    std::vector<float> sums(7, 1);
    std::array<int16_t, 2> pairs[7] = {};
    CHECK(ctx.reduce_scatter(sums, TRAIN_REDUCE_SUM) == TRAIN_OK);
    for (int64_t i = share.offset; i < share.offset + share.extent; i++)
        pairs[i] = {static_cast<int16_t>(i), static_cast<int16_t>(sums[static_cast<size_t>(i)])};
    CHECK(ctx.allgather(pairs) == TRAIN_OK && ctx.allgather(std::span<float>(sums)) == TRAIN_OK);
    for (size_t i = 0; i < 7; i++)
        CHECK(pairs[i][0] == static_cast<int>(i) && pairs[i][1] == ctx.size()
              && std::lround(sums[i]) == ctx.size());
    double mean = 0;
    ctx.log("rank", 2 * ctx.rank());
    CHECK(ctx.allreduce_metric("rank", mean) == TRAIN_OK && std::lround(mean) == ctx.size() - 1);
    int ranks = 0;
    MPI_Comm_size(train_get_comm(ctx), &ranks);
    CHECK(ranks == ctx.size());
}

static void make_mistakes(const train::Context &ctx)
{
    std::vector<float> six(6);
    const train::Tensor plain("six", six);
    for (const train::Tensor &tensor :
         {train::Tensor(plain).shape({2, 4}), train::Tensor(plain).as(TRAIN_F64),
          train::Tensor(plain).shard_of({6, 1}, {0}),
          train::Tensor(plain).shard_of({6}, {0}).per_rank(),
          train::Tensor(plain).shape({1, 1, 1, 1, 1, 1, 1, 2, 3})})
        if (ctx.rank() == 1 && ctx.state().add(tensor) == TRAIN_ERR_ARGUMENT)
            std::cout << std::string("refused: ") + train_last_error() + "\n";
    CHECK(ctx.state().save(1) == TRAIN_ERR_ARGUMENT);
}

int main(int argc, char **)
try {
    const train::Context ctx;
    if (argc > 1) {
        make_mistakes(ctx);
    } else {
        communicate(ctx);
        resume_and_save(ctx);
    }
    return 0;
} catch (const std::exception &error) {
    std::cerr << "failed: " << error.what() << std::endl;
    return 1;
}
