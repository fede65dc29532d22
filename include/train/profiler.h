/* Recording spans, and tracing or monitoring a job from outside. train.h has the spans themselves,
 * and the rules at its top hold here too. train_trace and train_monitor need no context and no MPI:
 * train_reader has them too. */
#ifndef TRAIN_PROFILER_H
#define TRAIN_PROFILER_H

#include <train/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Start from TRAIN_PROFILER_OPTIONS_INIT, or pass NULL for the defaults. The first six settings
 *  are TensorFlow's. */
typedef struct train_profiler_options {
    size_t size; /**< sizeof(train_profiler_options_t) */
    /** Spans up to this level are recorded, and none at 0. Steps and train_span_begin are of level
     *  1, and MPI calls of level 2, which is the default. */
    int32_t host_tracer_level;
    int32_t device_tracer_level; /**< default 1. It only matters to a TensorFlow server */
    int32_t python_tracer_level; /**< likewise; default 0 */
    int32_t delay_ms;            /**< train_trace waits this long before it records */
    const char *session_id;      /**< the name of the trace's directory; default the time */
    /** For train_trace on HOST:PORT: names for the files, one for each address, with commas. */
    const char *override_hostnames;
    const char *ranks;     /**< which record, as "0,4-7"; default all. Not over gRPC */
    uint64_t buffer_bytes; /**< for each rank: 4 KiB to 1 GiB; 0 for 16 MiB. Not over gRPC */
} train_profiler_options_t;

/* clang-format off */
#define TRAIN_PROFILER_OPTIONS_INIT \
    { sizeof(train_profiler_options_t), 2, 1, 0, 0, NULL, NULL, NULL, 0 }
/* clang-format on */

/* ---- Sessions ---- */

/** Start recording this rank's spans, from every thread. Local. `logdir` is for
 *  train_profiler_export; NULL or "" is the trial's directory, and a URL is refused. TRAIN_ERR_BUSY
 *  if a recording is under way, which goes on unharmed. */
TRAIN_API train_status_t train_profiler_start(train_context_t *ctx, const char *logdir,
                                              const train_profiler_options_t *options);

/** One rank's recording. Later versions may append fields. */
typedef struct train_profile {
    const void *xspace; /**< an XSpace message: the contents of an .xplane.pb file */
    size_t xspace_size;
    const char *chrome_trace; /**< JSON, for Perfetto */
    uint64_t events;          /**< spans, steps, counters and instants */
    uint64_t dropped;         /**< those that did not fit the buffer */
} train_profile_t;

/** End this rank's recording, and give it in memory; no file is written. Local. The caller owns
 *  *profile, which is NULL if there was no recording or the call fails. With `profile` NULL the
 *  recording is thrown away. */
TRAIN_API train_status_t train_profiler_stop(train_context_t *ctx, train_profile_t **profile);
/** Free a profile, and all that it points to. Accepts NULL. */
TRAIN_API void train_profile_destroy(train_profile_t *profile);

/** The other way to end a recording. Collective, also for ranks that have none. Rank 0 writes them
 *  all, with aligned clocks, to LOGDIR/plugins/profile/SESSION, by the names that it gave to
 *  train_profiler_start. If no rank has one, it does nothing. */
TRAIN_API train_status_t train_profiler_export(train_context_t *ctx);

/* ---- Another process ---- */

/* An address is a trial's directory, or the HOST:PORT of a job that was given --listen or of a
 * TensorFlow profiler server. These calls block. They give TRAIN_ERR_STATE for a trial that has
 * ended or died, TRAIN_ERR_BUSY for one that is being traced, and TRAIN_ERR_UNAVAILABLE if there is
 * no answer or no event. */

/** Record for `duration_ms`, into LOGDIR/plugins/profile/SESSION. For a trial's directory, `logdir`
 *  may be NULL; the trial keeps the trace either way. `service_addr` may list several HOST:PORT,
 *  with commas, and `worker_list`, unless NULL or "", replaces that list. `include_dataset_ops`
 *  chooses whether waits for input are recorded. A busy or unavailable job gets up to
 *  `num_tracing_attempts` tries. Succeeds if any address gave a trace. */
TRAIN_API train_status_t train_trace(const char *service_addr, const char *logdir,
                                     const char *worker_list, bool include_dataset_ops,
                                     int duration_ms, int num_tracing_attempts,
                                     const train_profiler_options_t *options);

/** Watch a job for `duration_ms`, and describe it for a person. Level 1 gives its step, rate and
 *  utilisation, and any straggler; level 2 adds each rank. Release *text with free(). It is NULL
 *  after a failure. */
TRAIN_API train_status_t train_monitor(const char *service_addr, int duration_ms,
                                       int monitoring_level, bool display_timestamp, char **text);

#ifdef __cplusplus
}
#endif

#endif
