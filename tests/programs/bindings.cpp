/* Uses what the C++ example does not. */
#include <train/profiler.h>
#include <train/reader.h>
#include <train/train.hpp>

#include <iostream>

static void save_or_throw(const train::Context &ctx)
{
    train::Span span(ctx, std::string("save"), TRAIN_SPAN_INPUT);
    train::Checkpoint checkpoint(ctx, 1);
    if (ctx.rank() == 1)
        throw std::runtime_error("thrown");
    std::cout << "commit " << checkpoint.commit() << " " << checkpoint.commit() << std::endl;
}

int main()
try {
    train_options_t options = TRAIN_OPTIONS_INIT;
    options.trial = "named";
    train::Context ctx = getenv("NO_OPTIONS") ? train::Context() : train::Context(options);
    std::cout << ctx.param_string("optimizer", "sgd")
                     + (ctx.param_bool("shuffle", true) ? "+" : "-")
              << std::endl;
    try {
        ctx.param_int("optimizer", 1);
    } catch (const train::Error &error) {
        std::cout << "error " << error.status() << std::endl;
    }
    try {
        save_or_throw(ctx);
    } catch (const std::runtime_error &error) {
        std::cout << error.what() << std::endl;
    }
    if (getenv("FAIL"))
        ctx.fail(std::string("as asked"));
    train_metric_t *made;
    train_metric_create_builtin(TRAIN_METRIC_CPU_MEMORY, nullptr, &made);
    train::Metric memory(made);
    return ctx.log(std::string(train_metric_name(memory.get())), ctx.rank(), 1 + 2 * ctx.rank());
} catch (const train::Error &error) {
    std::cout << "no context: " << error.status() << " " << error.what() << std::endl;
    return 1;
}
