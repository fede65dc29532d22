/* Fits a line to points that are shared out among the ranks, and survives being stopped:
 *     trainrun -n 2 --resume-same ./line_fit_cpp */
#include <train/train.hpp>

#include <array>
#include <fstream>
#include <iostream>

namespace
{

constexpr int points = 100;
using Line = std::array<double, 2>; /* slope and intercept */

/* Learns from this rank's points of y = 3x + 1, and logs their loss. */
void learn(const train::Context &ctx, double rate, Line &line)
{
    train::Span span(ctx, "learn");
    Line gradient = {};
    for (int point = ctx.rank(); point < points; point += ctx.size()) {
        double x = static_cast<double>(point) / points;
        double error = line[0] * x + line[1] - (3 * x + 1);
        gradient[0] += 2 * error * x / points;
        gradient[1] += 2 * error / points;
        ctx.log("loss", error * error);
    }
    train_allreduce_double(ctx, gradient.data(), gradient.size(), TRAIN_REDUCE_SUM);
    line[0] -= rate * gradient[0];
    line[1] -= rate * gradient[1];
}

void save(const train::Context &ctx, int64_t next_step, const Line &line)
{
    train::Checkpoint checkpoint(ctx, next_step);
    if (!checkpoint)
        return;
    std::ofstream file;
    if (ctx.rank() == 0) {
        file.open(checkpoint.path("line"), std::ios::binary);
        file.write(reinterpret_cast<const char *>(line.data()), sizeof line);
        file.close();
    }
    checkpoint.commit(!file.fail());
}

Line load(const std::string &dir)
{
    Line line;
    std::ifstream file(dir + "/line", std::ios::binary);
    if (!file.read(reinterpret_cast<char *>(line.data()), sizeof line))
        throw std::runtime_error("cannot read the checkpoint " + dir);
    return line;
}

} // namespace

int main()
try {
    train::Context ctx;
    const double rate = ctx.param_double("lr", 0.5);
    const int64_t steps = ctx.param_int("steps", 300);

    int64_t step;
    const char *dir = train_get_checkpoint(ctx, &step);
    Line line = dir ? load(dir) : Line{};
    for (bool stop = false; step < steps && !stop; step++) {
        ctx.step(step);
        learn(ctx, rate, line);
        stop = train_should_stop(ctx);
        if (train_should_checkpoint(ctx) || stop || step + 1 == steps)
            save(ctx, step + 1, line);
    }
    if (ctx.rank() == 0)
        std::cout << std::fixed << "y = " << line[0] << " x + " << line[1] << '\n';
    return train_finalize() != TRAIN_OK;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
