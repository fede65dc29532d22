/* Uses what the C++ example does not. */
#include <train/profiler.h>
#include <train/reader.h>
#include <train/train.hpp>

#include <iostream>

/* What may be a tensor, and what must not compile. */
struct Half {
    uint16_t bits;
};
struct Wrong {
    char bits;
};
template <> struct train::Dtype<Half> : train::DtypeIs<TRAIN_F16> {
};
template <> struct train::Dtype<Wrong> : train::DtypeIs<TRAIN_F16> {
};
struct View {
    using element_type = float;
    float *data() const;
    size_t size() const;
};

template <typename Memory, typename = train_status_t> struct CanAdd : std::false_type {
};
template <typename Memory>
struct CanAdd<Memory, decltype(std::declval<train::State>().add("a", std::declval<Memory>()))>
    : std::true_type {
};
template <typename Memory, bool expected>
using Check = typename std::enable_if<CanAdd<Memory>::value == expected>::type;
using Floats = std::vector<float>;
template <typename...> struct All {
};
using Accepted =
    All<Check<Floats &, true>, Check<std::vector<Half> &, true>, Check<std::array<int, 2> &, true>,
        Check<double (&)[2][3], true>, Check<long &, true>, Check<bool &, true>, Check<View, true>,
        Check<const View &, true>>;
using Temporaries = All<Check<Floats, false>, Check<std::array<int, 2>, false>, Check<long, false>,
                        Check<float[2], false>>;
using Constants =
    All<Check<const Floats &, false>, Check<const long &, false>, Check<const float (&)[2], false>>;
using NotNumbers = All<Check<float *&, false>, Check<std::vector<bool> &, false>,
                       Check<std::vector<Floats> &, false>, Check<std::vector<Wrong> &, false>,
                       Check<long double &, false>>;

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
    if (ctx.param_doubles("betas", {0.5, 1}) != std::vector<double>{0.5, 1}
        || ctx.param_ints("widths") != std::vector<int64_t>{3, 4, 5}
        || ctx.param_strings("tags", {"none"}) != std::vector<std::string>{"a", "b c"})
        return 1;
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
