/* libtrain: ranks, parameters, metrics and checkpoints for programs that train over MPI.
 *
 * These rules hold for every call, unless its comment says otherwise.
 *
 * Ranks and threads. A call is local (it involves no other rank), is safe from any thread, and
 * copies what it keeps. A collective call must be made by every rank of the trial, in the same
 * order, by one thread at a time, and that thread must be allowed to call MPI.
 *
 * Failure. A call that can fail returns a status, and train_last_error describes it. A bad
 * argument, such as a NULL pointer, gives TRAIN_ERR_ARGUMENT. After train_finalize, and in a forked
 * child, a call gives TRAIN_ERR_STATE. The library never writes to stdout, never exits because of
 * bad input, and does not depend on the locale.
 *
 * A NULL context. Every call accepts one. Getters then describe one rank alone, with empty strings,
 * and a call that returns a status gives TRAIN_ERR_ARGUMENT. */
#ifndef TRAIN_TRAIN_H
#define TRAIN_TRAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRAIN_VERSION_MAJOR 0
#define TRAIN_VERSION_MINOR 3
#define TRAIN_VERSION_PATCH 0
#define TRAIN_VERSION "0.3.0"

#if defined(__GNUC__)
#define TRAIN_API __attribute__((visibility("default")))
#else
#define TRAIN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

/** The first failure of each kind also prints one line to stderr. Numbers are never reused. */
typedef enum train_status {
    TRAIN_OK = 0,
    TRAIN_ERR_ARGUMENT = 1,     /**< NULL, a bad name, a step that goes back... */
    TRAIN_ERR_STATE = 2,        /**< not now: after train_finalize, say */
    TRAIN_ERR_MEMORY = 3,       /**< an allocation failed */
    TRAIN_ERR_IO = 4,           /**< a file operation failed */
    TRAIN_ERR_MPI = 5,          /**< an MPI call failed */
    TRAIN_ERR_SETTING = 6,      /**< a bad variable, option or settings file */
    TRAIN_ERR_TYPE = 7,         /**< a parameter has another type than the one asked for */
    TRAIN_ERR_LIMIT = 8,        /**< a documented limit was reached */
    TRAIN_ERR_DROPPED = 9,      /**< the writer has stalled, and this value was not recorded */
    TRAIN_ERR_BUSY = 10,        /**< another job is writing this trial */
    TRAIN_ERR_FORMAT = 11,      /**< a stored file is damaged, or from a later version */
    TRAIN_ERR_REJECTED = 12,    /**< a rank voted against the checkpoint */
    TRAIN_ERR_UNAVAILABLE = 13, /**< a job did not answer, or had nothing to trace */
} train_status_t;

/** Describe this thread's latest failure, or return "". Valid until its next failure. */
TRAIN_API const char *train_last_error(void);

/** Give the library's messages to `handler` in place of stderr; NULL undoes that. It may come
 * before the context. `line` has no newline, and is valid during the call. The handler runs on any
 * thread, ours too, and perhaps on several at once. It must return promptly, and must not call the
 * library. One that has been replaced may still be finishing a call. */
TRAIN_API void train_set_message_handler(void (*handler)(const char *line, void *user), void *user);

/** The version of the library in use, in the form of TRAIN_VERSION. The string is static. */
TRAIN_API const char *train_version(void);

/* ---- The context ---- */

/** A process's handle on its trial. The library owns it, and it lasts as long as the process. */
typedef struct train_context train_context_t;

/** The program's own defaults. Flags, variables and the config file all win over them, and only
 *  rank 0's are used. Start from TRAIN_OPTIONS_INIT; zero or NULL leaves a setting alone. */
typedef struct train_options {
    size_t size;            /**< sizeof(train_options_t) */
    const char *storage;    /**< the directory that holds experiments */
    const char *experiment; /**< the experiment's name */
    const char *trial;      /**< the trial's name */
    const char *metadata;   /**< a JSON object, stored with the trial */
    const char *params;     /**< the path of a JSON or YAML file of parameters */
    const char *config;     /**< the path of a JSON or YAML file of settings */
    const char *keep_by;    /**< "NAME", "NAME:min" or "NAME:max": which checkpoints are the best */
    const char *from_checkpoint; /**< for a new trial: a checkpoint, a trial, or TRIAL@best */
    double checkpoint_every_s;   /**< how often a checkpoint is due */
    double time_limit_s;         /**< train_should_stop turns true in time to save before this */
    int32_t keep;                /**< how many checkpoints to keep */
    int32_t resume;              /**< not 0: continue the newest trial of this name */
} train_options_t;

/* clang-format off */
#ifdef __cplusplus
#define TRAIN_OPTIONS_INIT [] { train_options_t o{}; o.size = sizeof o; return o; }()
#else
#define TRAIN_OPTIONS_INIT { .size = sizeof(train_options_t) }
#endif
/* clang-format on */

/** Get the process's one context, creating it if need be. Creation is collective, and starts MPI if
 *  the program has not. Below MPI_THREAD_SERIALIZED, the thread that called MPI_Init must create
 *  it. If creation fails, rank 0 prints the cause, and every rank gets NULL, now and from later
 *  calls. */
TRAIN_API train_context_t *train_get_context(void);

/** Create the context, as train_get_context would, but with these options (NULL for none).
 *  Collective and optional. TRAIN_ERR_STATE if there is a context already. */
TRAIN_API train_status_t train_init(const train_options_t *options);

/** Wait for any save, write all that was logged, close the trial, and end MPI if the library
 *  started it. Collective. It also runs by itself in MPI_Finalize and on exit with status 0. Fails,
 *  on every rank, if the last rows could not be written or the latest save was not committed. A
 *  second call repeats the result. With no context, or in a forked child, it does nothing and gives
 *  TRAIN_OK. */
TRAIN_API train_status_t train_finalize(void);

/** Have the trial end as failed, with this message (NULL for none), whatever the exit status.
 *  Local, and it returns, so the program can still log, save or tidy up. This rank's train_finalize
 *  then saves what was logged, waits for no other rank, and gives TRAIN_ERR_STATE. Only the first
 *  message is kept. */
TRAIN_API train_status_t train_fail(train_context_t *ctx, const char *message);

/* Getters return no NULL. What they point to belongs to the library, and stays valid for the life
 * of the process, also after train_finalize. */

/** This process's rank in the trial, from 0. */
TRAIN_API int train_get_world_rank(const train_context_t *ctx);
/** How many ranks the trial has. */
TRAIN_API int train_get_world_size(const train_context_t *ctx);
/** How many lower ranks are on this node. */
TRAIN_API int train_get_local_rank(const train_context_t *ctx);
/** How many ranks are on this node. Nodes may differ. */
TRAIN_API int train_get_local_world_size(const train_context_t *ctx);
/** Nodes are numbered from 0, in the order of their lowest ranks. */
TRAIN_API int train_get_node_rank(const train_context_t *ctx);
/** How many nodes the trial's ranks are on. */
TRAIN_API int train_get_node_count(const train_context_t *ctx);
/** The index to give cudaSetDevice or its like, however the GPUs were handed out; -1 if this rank
 *  sees none. Ranks of a node that see the same GPUs take them in turn. It loads no driver. */
TRAIN_API int train_get_gpu(const train_context_t *ctx);

/** The name of the trial's experiment. By default it is the name of the program's file. */
TRAIN_API const char *train_get_experiment_name(const train_context_t *ctx);
/** The trial's name. By default it is the start time. Several trials may have one name. */
TRAIN_API const char *train_get_trial_name(const train_context_t *ctx);
/** The trial's id: eight hex digits, which a resume keeps. */
TRAIN_API const char *train_get_trial_id(const train_context_t *ctx);
/** The trial's directory: an absolute path, as rank 0 sees it. This reads no file. */
TRAIN_API const char *train_get_trial_dir(const train_context_t *ctx);
/** The JSON object of --metadata. It is "{}" if none was given, or the context is NULL. */
TRAIN_API const char *train_get_metadata(const train_context_t *ctx);

/** What this rank really has, then the whole trial. Later versions may append fields. */
typedef struct train_resources {
    const char *host;
    const char *cpus; /**< the CPUs it may run on, as "0-3,8" */
    const char *gpus; /**< its NVIDIA GPUs, in the form of CUDA_VISIBLE_DEVICES; "" for none */
    int cpu_count;
    int gpu_count;
    int numa_node;            /**< -1 if its CPUs span several */
    int host_count;           /**< the length of hosts */
    const char *const *hosts; /**< every node's name, by node rank */
} train_resources_t;

/** This rank's host, CPUs and GPUs, and the trial's hosts. A NULL context has no hosts. */
TRAIN_API const train_resources_t *train_get_trial_resources(const train_context_t *ctx);

/** Absolute paths, as rank 0 sees them. Later versions may append fields. */
typedef struct train_storage {
    const char *root;
    const char *experiment_dir;
    const char *trial_dir;
    const char *checkpoint_dir; /**< the checkpoint that this run started from, or NULL */
} train_storage_t;

/** The directories of the storage, the experiment, the trial and the checkpoint that this run
 *  starts from. That last is the one that train_get_checkpoint gives, at the same cost and with the
 *  same risk of finding damage. Like that call it ends snapshots, and has trainrun start a run
 *  from one again. So for the trial's directory alone, call train_get_trial_dir. */
TRAIN_API const train_storage_t *train_get_storage(const train_context_t *ctx);

/* ---- Parameters ---- */

/* Read a parameter. *value holds the default on entry, and is replaced if the parameter was given.
 * Either way it is recorded in params.json. A name is UTF-8, and not empty. If the given value has
 * another type, the call gives TRAIN_ERR_TYPE and leaves *value alone. After train_finalize these
 * calls still give the values. */
TRAIN_API train_status_t train_param_double(train_context_t *ctx, const char *name, double *value);
TRAIN_API train_status_t train_param_int(train_context_t *ctx, const char *name, int64_t *value);
TRAIN_API train_status_t train_param_bool(train_context_t *ctx, const char *name, bool *value);
/** The default may be NULL. A given string lasts for the life of the process. */
TRAIN_API train_status_t train_param_string(train_context_t *ctx, const char *name,
                                            const char **value);

/* Read a list, by the same rules. *values and *count hold the default on entry, which may be NULL
 * and 0. A given list lasts for the life of the process. */
TRAIN_API train_status_t train_param_doubles(train_context_t *ctx, const char *name,
                                             const double **values, size_t *count);
TRAIN_API train_status_t train_param_ints(train_context_t *ctx, const char *name,
                                          const int64_t **values, size_t *count);
TRAIN_API train_status_t train_param_strings(train_context_t *ctx, const char *name,
                                             const char *const **values, size_t *count);

/* ---- Collectives ---- */

/** How several values become one. */
typedef enum train_reduction {
    TRAIN_REDUCE_MEAN = 0,
    TRAIN_REDUCE_SUM = 1,
    TRAIN_REDUCE_MIN = 2,
    TRAIN_REDUCE_MAX = 3,
    TRAIN_REDUCE_LAST = 4, /**< the lowest contributing rank's last value */
    TRAIN_REDUCE_GEOMETRIC_MEAN =
        5, /**< for metrics only, such as perplexity; set it on every rank */
} train_reduction_t;

/* All collective, on host memory. Sizes, roots and reductions must be the same on every rank. */

/** Wait until every rank has made this call. */
TRAIN_API train_status_t train_barrier(train_context_t *ctx);
/** Copy rank `root`'s bytes to every other rank. If the ranks give different sizes or roots, or one
 *  gives NULL with a size above 0, all get TRAIN_ERR_ARGUMENT. */
TRAIN_API train_status_t train_broadcast(train_context_t *ctx, void *data, size_t bytes, int root);
/* Reduce across ranks, in place. A NaN on any rank gives NaN, but for TRAIN_REDUCE_LAST. For speed,
 * these do not check that the ranks agree on `count` and `how`. A rank whose data is NULL gets
 * TRAIN_ERR_ARGUMENT, and takes part with NaNs. */
TRAIN_API train_status_t train_allreduce_float(train_context_t *ctx, float *data, size_t count,
                                               train_reduction_t how);
TRAIN_API train_status_t train_allreduce_double(train_context_t *ctx, double *data, size_t count,
                                                train_reduction_t how);

/* ---- Metrics ---- */

/* None of these is collective: any rank or thread may log any names, in any order, or nothing.
 * Values merge by name and step, across calls, threads and ranks.
 *
 * A name is 1 to 255 bytes of UTF-8 with no control character. It may not be one of the keys of a
 * row: step, timestamp, time_total_s, training_iteration, spread, late, at_step and
 * checkpoint_dir_name. A trial may have 100,000 names.
 *
 * When the buffers are full, a call that logs waits for as long as the writer makes progress. If
 * that makes none for 1 s, calls give TRAIN_ERR_DROPPED without waiting, until it recovers. */

/** This rank now begins `step`. A rank starts at 0, or after a resume at its checkpoint's step.
 *  Steps may skip or repeat, but one that goes back gives TRAIN_ERR_ARGUMENT. A value that another
 *  thread logs meanwhile may land in either step. The call also fails if the training state has
 *  been misused: see train_state_add.
 *
 *  Below MPI_THREAD_MULTIPLE, this and train_flush may call MPI when they run on the thread that
 *  created the context. No other thread may be in MPI then. */
TRAIN_API train_status_t train_step(train_context_t *ctx, int64_t step);

/** State the step at which training will end, for the progress bar. Only rank 0's call counts. */
TRAIN_API train_status_t train_set_total_steps(train_context_t *ctx, int64_t steps);

/** Log a value in this rank's current step, with weight 1. It may be NaN or infinite. */
TRAIN_API train_status_t train_log(train_context_t *ctx, const char *name, double value);

/** Log a value that counts `weight` times in a mean: a shard's accuracy and its size, say. The
 *  weight is finite and not negative; at 0 a mean leaves the value out. */
TRAIN_API train_status_t train_log_weighted(train_context_t *ctx, const char *name, double value,
                                            double weight);

/** Choose how a name's values merge, from this step on. If ranks disagree, the lowest rank's choice
 *  wins, with a warning. */
TRAIN_API train_status_t train_set_reduction(train_context_t *ctx, const char *name,
                                             train_reduction_t how);

/** Which of a metric's values are the best. */
typedef enum train_direction {
    TRAIN_DIRECTION_UNKNOWN = 0,
    TRAIN_LOWER_IS_BETTER = 1,
    TRAIN_HIGHER_IS_BETTER = 2,
} train_direction_t;

/** Give a name a unit (up to 32 bytes), a direction and a description (1024), for TensorBoard, the
 *  tools and --keep-by. Either string may be NULL, and one that is too long gives TRAIN_ERR_LIMIT.
 *  The first description of a name stands. */
TRAIN_API train_status_t train_describe_metric(train_context_t *ctx, const char *name,
                                               const char *unit, train_direction_t direction,
                                               const char *description);

/* Log the distribution of some values, such as gradients. The calling thread sorts them into
 * buckets, sixteen for each power of two. All ranks use the same buckets, so the histograms of one
 * name and step add up exactly, across calls and ranks. A count of 0 logs nothing. The name should
 * not also be a scalar's or a text's. */
TRAIN_API train_status_t train_log_histogram_float(train_context_t *ctx, const char *name,
                                                   const float *values, size_t count);
TRAIN_API train_status_t train_log_histogram_double(train_context_t *ctx, const char *name,
                                                    const double *values, size_t count);

/** Log up to 64 KiB of UTF-8, which TensorBoard shows as Markdown; more gives TRAIN_ERR_LIMIT.
 *  Different texts of one name and step are joined as paragraphs. A byte that is not valid becomes
 *  U+FFFD. */
TRAIN_API train_status_t train_log_text(train_context_t *ctx, const char *name, const char *text);

/** Log a picture of `height` rows, the top one first, each of `width` pixels of `channels` bytes: 1
 *  for grey, 3 for RGB or 4 for RGBA. Over 16 MiB gives TRAIN_ERR_LIMIT. The calling thread
 *  compresses it as PNG. A name keeps one image in each step: the first of the lowest rank that
 *  logged one. */
TRAIN_API train_status_t train_log_image(train_context_t *ctx, const char *name,
                                         const uint8_t *pixels, int width, int height,
                                         int channels);

/** A value with a name and a step of its own, as DeepSpeed's monitor has them. */
typedef struct train_event {
    const char *tag;
    double value;
    int64_t step;
} train_event_t;

/** Log values under their own steps, then train_flush if `flush`. They advance a rank that has
 *  never called train_step. A bad event fails the call, and the others are still logged. */
TRAIN_API train_status_t train_write_events(train_context_t *ctx, const train_event_t *events,
                                            size_t count, bool flush);

/** Release what this rank has logged, without waiting for its next step. It is written once every
 *  rank has flushed or moved on, and the step may get more lines later. With one rank it is written
 *  before the call returns, which gives TRAIN_ERR_IO if the disk fails or stalls. */
TRAIN_API train_status_t train_flush(train_context_t *ctx);

/* ---- Checkpoints ---- */

/** Start a checkpoint. Collective. *dir is an empty directory, the same on every rank and valid
 *  until the next begin. Any rank may write files there, but not .manifest.json or .score.json.
 *  `next_step` is where a resumed program goes on: not negative, and the same on every rank. The
 *  call fails on all ranks, and sets *dir to NULL, if one cannot see the storage or the last
 *  checkpoint has not had its commit. */
TRAIN_API train_status_t train_checkpoint_begin(train_context_t *ctx, int64_t next_step,
                                                const char **dir);

/** Vote on the checkpoint, after closing its files. Collective. If every rank passes true, the
 *  checkpoint and the metrics before it are on disk when this returns TRAIN_OK. The checkpoint also
 *  holds any training state of state.h. A vote against gives every rank TRAIN_ERR_REJECTED. Any
 *  other failure reaches every rank too, and earlier checkpoints stay whole. TRAIN_ERR_STATE if
 *  none has been begun. */
TRAIN_API train_status_t train_checkpoint_commit(train_context_t *ctx, bool ok);

/** The directory of the checkpoint that this run starts from, or NULL. Sets *next_step, unless that
 *  is NULL, to the step to go on with, or 0. The string lasts for the life of the process. Commits
 *  do not change it, but retention may delete the directory, so load it before you save.
 *
 *  The checkpoint is verified whole, which may cost a read of it besides train_state_restore's. If
 *  damage is found once the run depends on it, this gives NULL, and the trial fails. A path of
 *  --init-from that is no checkpoint is given unchecked. */
TRAIN_API const char *train_get_checkpoint(const train_context_t *ctx, int64_t *next_step);

/** How many ranks wrote that checkpoint, or 0. */
TRAIN_API int train_get_checkpoint_world_size(const train_context_t *ctx);

/* ---- Stopping ---- */

/** Should the program save and end? Collective: every rank gets the same answer. It may come before
 *  or after train_should_checkpoint. If that has already said no in this step, a stop is put off
 *  until the next, so that the program does not end without saving. In a sweep, the call flushes
 *  the metrics at each rung and waits for the writer. False for a NULL context. */
TRAIN_API bool train_should_stop(train_context_t *ctx);

/** Is a checkpoint due, by --checkpoint-every or `trainctl checkpoint`, or because the job is about
 *  to be stopped? Collective: every rank gets the same answer. False for a NULL context.
 *
 *  For a stop it is true once. If that save fails, the stop is put off by a step and this is true
 *  again, for three tries in all. If the program trains on after the save, this is true once more
 *  when it has learnt of the stop. Under a time limit it is also true once early on, if no save has
 *  been timed. */
TRAIN_API bool train_should_checkpoint(train_context_t *ctx);

/** Why the program should stop, and the status that its trial then gets. */
typedef enum train_stop_reason {
    TRAIN_STOP_NONE = 0,
    TRAIN_STOP_SIGNAL = 1,     /**< SIGTERM, SIGINT or SIGUSR1; the trial ends as preempted */
    TRAIN_STOP_TIME_LIMIT = 2, /**< --time-limit or Slurm's is near; likewise */
    TRAIN_STOP_SWEEP = 3,      /**< its sweep finds it poor; the trial ends as stopped */
    TRAIN_STOP_COMPLETE = 4,   /**< it has made all the reports that its sweep wants; finished */
    TRAIN_STOP_REQUEST = 5,    /**< `trainctl stop`; the trial ends as stopped */
} train_stop_reason_t;

/** The reason that the ranks last agreed on, in one of the two calls above or in
 *  train_state_save_if_due. Local. TRAIN_STOP_NONE, which is 0, means go on. */
TRAIN_API train_stop_reason_t train_get_stop_reason(const train_context_t *ctx);

/* ---- Spans ---- */

/* Spans name what a thread is doing, for traces, `trainctl monitor`, and reports of hangs and
 * crashes. They nest, to a depth of 63, and end on the thread that began them. Names and texts are
 * cut to 255 bytes. These calls never fail, do nothing for a NULL context, and cost a few
 * nanoseconds unless a trace is recording. */

/** Begin a span of work, of level 1, on this thread. */
TRAIN_API void train_span_begin(train_context_t *ctx, const char *name);
/** End this thread's innermost span, if it has one. */
TRAIN_API void train_span_end(train_context_t *ctx);

/** Put these two around another library's collective, such as NCCL's. It is then a span of
 *  communication, in traces and the monitor, and a hang's report compares it between ranks. Local.
 *
 *  `group` names the communicator, alike on all its ranks and on no others. NULL is "world".
 *  `bytes` is negative if the ranks need not agree on it. Both texts are copied. */
TRAIN_API void train_collective_begin(train_context_t *ctx, const char *group, const char *call,
                                      int64_t bytes);
/** End this thread's latest such call. It counts as progress for the watchdog. */
TRAIN_API void train_collective_end(train_context_t *ctx);

/** Whether a span's time counts as working or as waiting. */
typedef enum train_span_kind {
    TRAIN_SPAN_WORK = 0,
    TRAIN_SPAN_INPUT = 1,         /**< waiting for data */
    TRAIN_SPAN_COMMUNICATION = 2, /**< waiting for other ranks, other than in an MPI call */
} train_span_kind_t;

/** Begin a span of this kind. `level` is 1 to 3, and any other counts as the nearest of those. A
 *  trace keeps levels 1 and 2 unless told otherwise. */
TRAIN_API void train_span_begin_as(train_context_t *ctx, const char *name, train_span_kind_t kind,
                                   int level);

/* Each adds an argument to this thread's innermost span. */
TRAIN_API void train_span_arg_int(train_context_t *ctx, const char *name, int64_t value);
TRAIN_API void train_span_arg_double(train_context_t *ctx, const char *name, double value);
TRAIN_API void train_span_arg_string(train_context_t *ctx, const char *name, const char *value);

/** Mark a moment in a trace. */
TRAIN_API void train_instant(train_context_t *ctx, const char *name);
/** Add a point to a curve in a trace, such as the length of a queue. It is not a metric. */
TRAIN_API void train_counter(train_context_t *ctx, const char *name, double value);

#if defined(__GNUC__)
/** A span from here to the end of the enclosing block, however that is left, but for longjmp. */
#define TRAIN_SPAN(ctx, name) \
    TRAIN_SPAN_SCOPE_ train_span_scope_t_ TRAIN_SPAN_NAME_(__COUNTER__) = \
        train_span_enter_(ctx, name)

typedef train_context_t *train_span_scope_t_;
#define TRAIN_SPAN_SCOPE_ __attribute__((cleanup(train_span_leave_), unused))
#define TRAIN_SPAN_NAME_(number) TRAIN_SPAN_PASTE_(number)
#define TRAIN_SPAN_PASTE_(number) train_span_##number

static inline train_context_t *train_span_enter_(train_context_t *ctx, const char *name)
{
    train_span_begin(ctx, name);
    return ctx;
}

static inline void train_span_leave_(train_context_t **ctx)
{
    train_span_end(*ctx);
}
#endif

#ifdef __cplusplus
}
#endif

#endif
