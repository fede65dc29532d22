/* libtrain for C++11 and later: scopes for spans and checkpoints, and strings and containers in
 * place of pointers. The C headers state each contract, and their calls all take a train::Context.
 *
 * Only creating the context and reading a parameter throw. Everything that runs during training
 * returns a status, so that a full disk cannot end the job. */
#ifndef TRAIN_TRAIN_HPP
#define TRAIN_TRAIN_HPP

#include <train/metric.h>
#include <train/state.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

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

/** The type in which a T is stored. For a type of your own, such as a half, specialise it:
 *  template <> struct train::Dtype<half> : train::DtypeIs<TRAIN_F16> {}; */
template <typename T, typename = void> struct Dtype {
};
template <train_dtype_t dtype> using DtypeIs = std::integral_constant<train_dtype_t, dtype>;

namespace detail
{

template <bool holds, typename T = void> using If = typename std::enable_if<holds, T>::type;

constexpr train_dtype_t integer_dtype(size_t bytes, bool is_signed)
{
    return bytes == 1   ? (is_signed ? TRAIN_I8 : TRAIN_U8)
           : bytes == 2 ? (is_signed ? TRAIN_I16 : TRAIN_U16)
           : bytes == 4 ? (is_signed ? TRAIN_I32 : TRAIN_U32)
                        : (is_signed ? TRAIN_I64 : TRAIN_U64);
}

constexpr size_t bytes_of(train_dtype_t dtype)
{
    return dtype == TRAIN_F64 || dtype == TRAIN_I64 || dtype == TRAIN_U64   ? 8
           : dtype == TRAIN_F32 || dtype == TRAIN_I32 || dtype == TRAIN_U32 ? 4
           : dtype == TRAIN_F16 || dtype == TRAIN_BF16 || dtype == TRAIN_I16 || dtype == TRAIN_U16
               ? 2
               : 1;
}

/* A number, or arrays of numbers to any depth. For anything else it has no members. */
template <typename T, typename = void> struct Block {
};
template <typename T> struct Block<T, If<sizeof(T) == bytes_of(Dtype<T>::value)>> {
    using Number = T;
    static void add_dims(std::vector<int64_t> &) {}
};
template <typename T, size_t length>
struct Block<T[length], If<sizeof(typename Block<T>::Number) != 0>> {
    using Number = typename Block<T>::Number;
    static void add_dims(std::vector<int64_t> &dims)
    {
        dims.push_back(static_cast<int64_t>(length));
        Block<T>::add_dims(dims);
    }
};
template <typename T, size_t length>
struct Block<std::array<T, length>, If<sizeof(std::array<T, length>) == length * sizeof(T)>>
    : Block<T[length]> {
};

/* Of the things with a data() and a size(), views such as std::span have an element_type. */
template <typename T, typename = void> struct IsView : std::false_type {
};
template <typename T>
struct IsView<T, If<sizeof(typename T::element_type) != 0>> : std::is_trivially_copyable<T> {
};

template <typename T> struct Items {
    using Item = T;
    T *data;
    size_t count;
};

template <typename Range>
using ItemOf = typename std::remove_pointer<decltype(std::declval<Range &>().data())>::type;

/* The items of a range, if they may be written and will outlive the statement. */
template <typename Range>
If<(std::is_lvalue_reference<Range>::value || IsView<Range>::value)
       && !std::is_const<ItemOf<Range>>::value,
   Items<ItemOf<Range>>>
items_of(Range &&range) noexcept
{
    return {range.data(), static_cast<size_t>(range.size())};
}
template <typename T, size_t length>
If<!std::is_const<T>::value, Items<T>> items_of(T (&array)[length]) noexcept
{
    return {array, length};
}

template <typename Range>
using RangeItem = typename decltype(items_of(std::declval<Range>()))::Item;

} // namespace detail

template <> struct Dtype<float> : DtypeIs<TRAIN_F32> {
};
template <> struct Dtype<double> : DtypeIs<TRAIN_F64> {
};
template <> struct Dtype<bool> : DtypeIs<TRAIN_BOOL> {
};
template <typename T>
struct Dtype<T, detail::If<std::is_integral<T>::value && !std::is_const<T>::value>>
    : DtypeIs<detail::integer_dtype(sizeof(T), std::is_signed<T>::value)> {
};

/** A length or an offset for each dimension: {rows, columns}, in any types of integer. */
struct Dims : std::vector<int64_t> {
    template <typename... Integers, typename = detail::If<std::is_integral<
                                        typename std::common_type<int, Integers...>::type>::value>>
    Dims(Integers... each) : std::vector<int64_t>{static_cast<int64_t>(each)...}
    {
    }
    Dims(std::vector<int64_t> all) : std::vector<int64_t>(std::move(all)) {}
};

/** Describes some memory for State::add, which finds any mistake in it. The type and the shape are
 *  deduced. Constants and temporaries do not compile, though a temporary view does. */
class Tensor
{
public:
    /** A vector, an array or a span, whose items are numbers or arrays of them. */
    template <typename Range, typename = typename detail::Block<detail::RangeItem<Range>>::Number>
    Tensor(Name name, Range &&range)
        : Tensor(name, detail::items_of(std::forward<Range>(range)).data,
                 detail::items_of(std::forward<Range>(range)).count)
    {
    }
    /** One number. */
    template <typename T, train_dtype_t = Dtype<T>::value>
    Tensor(Name name, T &number) : Tensor(name, &number, 1)
    {
        shape_.clear();
    }
    /** `count` items from `data` on, which may be in a GPU's memory. */
    template <typename T, typename Number = typename detail::Block<T>::Number>
    Tensor(Name name, T *data, size_t count)
        : name_(name ? name : ""), shape_(count), number_bytes_(sizeof(Number)),
          numbers_(count * (sizeof(T) / number_bytes_))
    {
        detail::Block<T>::add_dims(shape_);
        tensor_.data = data;
        tensor_.dtype = Dtype<Number>::value;
    }

    /** The shape of this rank's memory, with as many numbers as that has. */
    Tensor &shape(Dims own)
    {
        shape_ = std::move(own);
        return *this;
    }
    /** It is the box at `offset` of a larger tensor. */
    Tensor &shard_of(Dims whole_shape, Dims offset)
    {
        tensor_.layout = TRAIN_SHARDED;
        whole_shape_ = std::move(whole_shape);
        offset_ = std::move(offset);
        return *this;
    }
    Tensor &per_rank() noexcept
    {
        tensor_.layout = TRAIN_PER_RANK;
        return *this;
    }
    /** Stores it as another type of the same size: uint16_t as TRAIN_BF16, say. */
    Tensor &as(train_dtype_t dtype) noexcept
    {
        tensor_.dtype = dtype;
        return *this;
    }
    Tensor &optional(bool is_optional = true) noexcept
    {
        tensor_.optional = is_optional;
        return *this;
    }
    Tensor &fenced(bool is_fenced = true) noexcept
    {
        tensor_.fenced = is_fenced;
        return *this;
    }
    Tensor &resume_only(bool is_resume_only = true) noexcept
    {
        tensor_.resume_only = is_resume_only;
        return *this;
    }
    Tensor &copy_with(decltype(train_tensor_t::copy) copy, void *user = nullptr) noexcept
    {
        tensor_.copy = copy;
        tensor_.user = user;
        return *this;
    }

private:
    friend class State;

    /* What the C call could not notice, or "". */
    std::string mistake() const
    {
        double numbers = 1; /* which cannot overflow */
        for (int64_t length : shape_)
            numbers *= static_cast<double>(length);
        if (numbers < static_cast<double>(numbers_) || numbers > static_cast<double>(numbers_))
            return "its shape does not fit its " + std::to_string(numbers_) + " numbers";
        if (shape_.size() > TRAIN_MAX_DIMS)
            return "it has more than 8 dimensions";
        if (detail::bytes_of(tensor_.dtype) != number_bytes_)
            return "its type does not have the size of its numbers";
        if (!whole_shape_.empty() && tensor_.layout != TRAIN_SHARDED)
            return "it cannot be both a shard and per rank";
        if (tensor_.layout == TRAIN_SHARDED
            && (whole_shape_.size() != shape_.size() || offset_.size() != shape_.size()))
            return "its shape, whole shape and offset differ in their dimensions";
        return "";
    }

    /* It must have no mistake. */
    train_tensor_t described() const noexcept
    {
        train_tensor_t tensor = tensor_;
        const bool is_shard = tensor.layout == TRAIN_SHARDED;
        tensor.name = name_.c_str();
        tensor.ndim = static_cast<int>(shape_.size());
        for (size_t i = 0; i < shape_.size(); i++) {
            tensor.shape[i] = is_shard ? whole_shape_[i] : shape_[i];
            tensor.offset[i] = is_shard ? offset_[i] : 0;
            tensor.extent[i] = is_shard ? shape_[i] : 0;
        }
        return tensor;
    }

    std::string name_;
    Dims shape_, whole_shape_, offset_;
    size_t number_bytes_, numbers_;
    train_tensor_t tensor_ = TRAIN_TENSOR_INIT;
};

/** A handle to the training state of state.h, cheap to copy. */
class State
{
public:
    explicit State(train_context_t *ctx) noexcept : ctx_(ctx) {}

    /** The memory must stay where it is: add a vector again after it has grown. */
    train_status_t add(const Tensor &tensor) const
    {
        const std::string mistake = tensor.mistake();
        /* The library reports what follows the name, and fails the next save or restore too. */
        const std::string refusal = tensor.name_ + "\n" + mistake;
        train_tensor_t described = TRAIN_TENSOR_INIT;
        if (mistake.empty())
            described = tensor.described();
        else
            described.name = refusal.c_str();
        return train_state_add(ctx_, &described);
    }
    template <typename Memory,
              typename = detail::If<std::is_constructible<Tensor, Name, Memory>::value>>
    train_status_t add(Name name, Memory &&memory) const
    {
        return add(Tensor(name, std::forward<Memory>(memory)));
    }

    train_status_t remove(Name name) const noexcept { return train_state_remove(ctx_, name); }

    bool find(Name name, train_tensor_t *found = nullptr) const noexcept
    {
        return train_state_find(ctx_, name, found);
    }
    /** How many numbers the checkpoint has under that name, or `otherwise`. */
    size_t saved_size(Name name, size_t otherwise = 0) const noexcept
    {
        train_tensor_t found = TRAIN_TENSOR_INIT;
        if (!find(name, &found))
            return otherwise;
        size_t numbers = 1;
        for (int i = 0; i < found.ndim; i++)
            numbers *= static_cast<size_t>(found.shape[i]);
        return numbers;
    }

    train_status_t restore() const noexcept { return train_state_restore(ctx_, nullptr); }
    train_status_t restore(int64_t &next_step) const noexcept
    {
        return train_state_restore(ctx_, &next_step);
    }
    train_status_t save(int64_t next_step) const noexcept
    {
        return train_state_save(ctx_, next_step);
    }
    train_status_t save_if_due(int64_t next_step) const noexcept
    {
        return train_state_save_if_due(ctx_, next_step);
    }
    train_status_t fence() const noexcept { return train_state_fence(ctx_); }
    train_status_t wait() const noexcept { return train_state_wait(ctx_); }
    train_status_t check_replicas() const noexcept { return train_state_check_replicas(ctx_); }

private:
    train_context_t *ctx_;
};

struct Share {
    int64_t offset, extent;
};

inline Share shard(int64_t count, int part, int parts) noexcept
{
    Share share;
    train_shard(count, part, parts, &share.offset, &share.extent);
    return share;
}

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
    int gpu() const noexcept { return train_get_gpu(ctx_); }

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
    std::vector<double> param_doubles(Name name, const std::vector<double> &values = {}) const
    {
        return list(train_param_doubles, name, values);
    }
    std::vector<int64_t> param_ints(Name name, const std::vector<int64_t> &values = {}) const
    {
        return list(train_param_ints, name, values);
    }
    std::vector<std::string> param_strings(Name name,
                                           const std::vector<std::string> &values = {}) const
    {
        std::vector<const char *> texts;
        texts.reserve(values.size());
        for (const std::string &value : values)
            texts.push_back(value.c_str());
        texts = list(train_param_strings, name, texts);
        return std::vector<std::string>(texts.begin(), texts.end());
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

    State state() const noexcept { return State(ctx_); }

    /** This rank's share of `count` things. */
    Share share(int64_t count) const noexcept { return shard(count, rank(), size()); }

    /* These two take a vector, an array or a span, and the shares are of its items. */
    template <typename Range, typename Item = detail::RangeItem<Range>>
    detail::If<std::is_trivially_copyable<Item>::value, train_status_t>
    allgather(Range &&range) const noexcept
    {
        const auto items = detail::items_of(std::forward<Range>(range));
        return train_allgather(ctx_, items.data, static_cast<int64_t>(items.count), sizeof(Item));
    }
    template <typename Range, typename Item = detail::RangeItem<Range>>
    detail::If<std::is_same<Item, float>::value, train_status_t>
    reduce_scatter(Range &&range, train_reduction_t how) const noexcept
    {
        const auto items = detail::items_of(std::forward<Range>(range));
        return train_reduce_scatter_float(ctx_, items.data, static_cast<int64_t>(items.count), how);
    }
    train_status_t allreduce_metric(Name name, double &value) const noexcept
    {
        return train_allreduce_metric(ctx_, name, &value);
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
    template <typename T>
    std::vector<T> list(train_status_t (*read)(train_context_t *, const char *, const T **,
                                               size_t *),
                        Name name, const std::vector<T> &values) const
    {
        const T *items = values.data();
        size_t count = values.size();
        check(read(ctx_, name, &items, &count));
        return std::vector<T>(items, items + count);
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
