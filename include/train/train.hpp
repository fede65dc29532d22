/* libtrain for C++11 and later: scopes for spans and checkpoints, and std::string in place of
 * pointers. train.h states each contract, and its calls all take a train::Context.
 *
 * Only creating the context and reading a parameter throw. Everything that runs during training
 * returns a status, so that a full disk cannot end the job. */
#ifndef TRAIN_TRAIN_HPP
#define TRAIN_TRAIN_HPP

#include <train/metric.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace train
{

class Error : public std::runtime_error
{
public:
    explicit Error(train_status_t status) : std::runtime_error(train_last_error()), status_(status)
    {
    }
    train_status_t status() const noexcept { return status_; }

private:
    train_status_t status_;
};

/** A name, from either kind of string, for the length of one call. */
class Name
{
public:
    Name(const char *text) noexcept : text_(text) {}
    Name(const std::string &text) noexcept : text_(text.c_str()) {}
    operator const char *() const noexcept { return text_; }

private:
    const char *text_;
};

/** A handle to the process's one context, cheap to copy. It does not finalize when it goes: that is
 *  collective, and would hang a rank that leaves after an error. Exiting with 0 finalizes. */
class Context
{
public:
    Context() : ctx_(train_get_context())
    {
        if (!ctx_)
            throw Error(train_init(nullptr)); /* which repeats the failure, with its status */
    }
    explicit Context(const train_options_t &options)
        : ctx_((check(train_init(&options)), train_get_context()))
    {
    }

    operator train_context_t *() const noexcept { return ctx_; }

    int rank() const noexcept { return train_get_world_rank(ctx_); }
    int size() const noexcept { return train_get_world_size(ctx_); }

    /* Each gives the parameter's value, or `value` if it was not given. */
    double param_double(Name name, double value) const
    {
        return param(train_param_double, name, value);
    }
    int64_t param_int(Name name, int64_t value) const
    {
        return param(train_param_int, name, value);
    }
    bool param_bool(Name name, bool value) const { return param(train_param_bool, name, value); }
    std::string param_string(Name name, const std::string &value) const
    {
        return param(train_param_string, name, value.c_str());
    }

    train_status_t step(int64_t number) const noexcept { return train_step(ctx_, number); }
    train_status_t log(Name name, double value) const noexcept
    {
        return train_log(ctx_, name, value);
    }
    train_status_t log(Name name, double value, double weight) const noexcept
    {
        return train_log_weighted(ctx_, name, value, weight);
    }

    /** Has the trial end as failed. It returns, so a catch block can go on to tidy up. */
    train_status_t fail(Name message) const noexcept { return train_fail(ctx_, message); }

private:
    static void check(train_status_t status)
    {
        if (status != TRAIN_OK)
            throw Error(status);
    }
    template <typename T>
    T param(train_status_t (*read)(train_context_t *, const char *, T *), Name name, T value) const
    {
        check(read(ctx_, name, &value));
        return value;
    }

    train_context_t *ctx_;
};

/** A span, until the end of its scope. */
class Span
{
public:
    Span(train_context_t *ctx, Name name, train_span_kind_t kind = TRAIN_SPAN_WORK,
         int level = 1) noexcept
        : ctx_(ctx)
    {
        train_span_begin_as(ctx, name, kind, level);
    }
    ~Span() { train_span_end(ctx_); }
    Span(const Span &) = delete;
    Span &operator=(const Span &) = delete;

private:
    train_context_t *ctx_;
};

/** A checkpoint in the making. Collective. It is false, on every rank, if it could not begin. A
 *  rank that leaves the scope without a commit, by an exception say, votes against it. */
class Checkpoint
{
public:
    Checkpoint(train_context_t *ctx, int64_t next_step) noexcept
        : ctx_(ctx), status_(train_checkpoint_begin(ctx, next_step, &dir_)),
          open_(status_ == TRAIN_OK)
    {
    }
    ~Checkpoint() { commit(false); }
    Checkpoint(const Checkpoint &) = delete;
    Checkpoint &operator=(const Checkpoint &) = delete;

    explicit operator bool() const noexcept { return open_; }

    /** Where to write a file of this name. Only while it is true. */
    std::string path(const std::string &name) const { return std::string(dir_) + "/" + name; }

    /** Close the files first. A second call only repeats the outcome. */
    train_status_t commit(bool ok = true) noexcept
    {
        if (open_)
            status_ = train_checkpoint_commit(ctx_, ok);
        open_ = false;
        return status_;
    }

private:
    train_context_t *ctx_;
    const char *dir_ = "";
    train_status_t status_;
    bool open_;
};

struct MetricDeleter {
    void operator()(train_metric_t *metric) const noexcept { train_metric_destroy(metric); }
};

/** Owns a metric object of metric.h. */
using Metric = std::unique_ptr<train_metric_t, MetricDeleter>;

} // namespace train

#endif
