/* Reading trials, finished or still running. It needs no MPI: link train_reader, or train, which
 * has these calls too.
 *
 * Every call is local. One thread at a time may use a trial, together with its rows, or one set of
 * tensors. A failure is not printed: train_last_error describes it. For a NULL argument, a call
 * gives TRAIN_ERR_ARGUMENT, or NULL or 0 if it returns no status. Each close accepts NULL. */
#ifndef TRAIN_READER_H
#define TRAIN_READER_H

#include <train/state.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An open trial. */
typedef struct train_trial train_trial_t;

/** Read a trial's record and parameters as they are now. TRAIN_ERR_FORMAT if the record is damaged,
 *  or from a later version. What the train_trial_ calls return lasts until it is closed. */
TRAIN_API train_status_t train_trial_open(const char *directory, train_trial_t **trial);
/** Free a trial, after its rows and summaries have been closed. */
TRAIN_API void train_trial_close(train_trial_t *trial);

/** Later versions may append fields to this and the other structs here. */
typedef struct {
    const char *directory; /**< absolute */
    const char *id, *name, *experiment;
    /** "running", "finished", "stopped", "preempted", "failed", or "dead" if its writer is gone. */
    const char *status;
    double created; /**< Unix seconds */
    int world_size;
} train_trial_info_t;

/** The trial's identity and status, as they were when it was opened. */
TRAIN_API const train_trial_info_t *train_trial_info(const train_trial_t *trial);

/* The whole of trial.json, and of params.json, as JSON. NULL if memory ran out. */
TRAIN_API const char *train_trial_record(train_trial_t *trial);
TRAIN_API const char *train_trial_params(train_trial_t *trial);

/* Read a parameter. TRAIN_ERR_ARGUMENT if there is none such, and TRAIN_ERR_TYPE if it is of
 * another type; both leave *value alone. True and false read as 1 and 0. */
TRAIN_API train_status_t train_trial_param_double(const train_trial_t *trial, const char *name,
                                                  double *value);
TRAIN_API train_status_t train_trial_param_string(const train_trial_t *trial, const char *name,
                                                  const char **value);

/** What its manifest says of a checkpoint. */
typedef struct train_checkpoint_info {
    const char *directory;
    int64_t next_step; /**< -1 if its manifest cannot be read */
    uint64_t bytes;
    int world_size;
} train_checkpoint_info_t;

/** Checkpoints count from 0, oldest first. Sets *checkpoint to NULL past the last. The first call
 *  lists them, and later calls do not look again. */
TRAIN_API train_status_t train_trial_checkpoint(train_trial_t *trial, size_t index,
                                                const train_checkpoint_info_t **checkpoint);

/** How a checkpoint ranks, by the metric that TRIAL@best goes by. */
typedef struct train_score {
    const char *metric; /**< "" if the trial has none */
    double value;       /**< as it was given, or logged in or just before its step; or NaN */
    bool is_best;
} train_score_t;

/** The score of the checkpoint with that index, or NULL past the last. The first call finds all. */
TRAIN_API train_status_t train_trial_checkpoint_score(train_trial_t *trial, size_t index,
                                                      const train_score_t **score);

/** Read every byte of a checkpoint, or of TRIAL@best and the like. TRAIN_ERR_FORMAT if any has
 *  changed. */
TRAIN_API train_status_t train_checkpoint_verify(const char *directory);

/** A place in a trial's rows of metrics. */
typedef struct train_rows train_rows_t;

/** One step. docs/trial-directory.md describes these keys of result.json. */
typedef struct train_row {
    int64_t step, training_iteration;
    double timestamp, time_total_s;
    size_t count; /**< of its values */
} train_row_t;

/** One metric's merged value in a step, and how the ranks differed. */
typedef struct train_value {
    const char *name;
    double value;
    double min, max, std, weight; /**< across ranks */
    int ranks, min_rank, max_rank;
    int nan_rank; /**< or -1 */
} train_value_t;

/** Start at the first row. A trial that has none yet is no error. */
TRAIN_API train_status_t train_rows_open(const train_trial_t *trial, train_rows_t **rows);
/** Free the rows. Do so before their trial is closed. */
TRAIN_API void train_rows_close(train_rows_t *rows);

/** Give each step once, in rising order, with its lines merged; then set *row to NULL. Calls after
 *  that give the lines that a running trial has added, which may repeat a step. Damaged lines are
 *  skipped. A row lasts until the next is read. Memory grows only with the number of late lines and
 *  lines on other axes. */
TRAIN_API train_status_t train_rows_next(train_rows_t *rows, const train_row_t **row);

/* A value of the current row, by its index from 0 or by its name, or NULL. It lasts until the next
 * call on these rows. */
TRAIN_API const train_value_t *train_rows_value(train_rows_t *rows, size_t index);
TRAIN_API const train_value_t *train_rows_find(train_rows_t *rows, const char *name);

/** How many damaged lines have been skipped so far. */
TRAIN_API uint64_t train_rows_damaged(const train_rows_t *rows);

/** A place in a trial's texts, histograms and images. */
typedef struct train_summaries train_summaries_t;

/** How many values lie between two bounds. */
typedef struct train_bucket {
    double lower, upper, count;
} train_bucket_t;

/** The distribution of what all ranks logged under a name in a step. */
typedef struct train_histogram {
    double count, min, max, sum, sum_squares; /**< of the finite values */
    double non_finite;
    size_t bucket_count;
    const train_bucket_t *buckets; /**< those that are not empty, in rising order */
} train_histogram_t;

/** A logged picture, as the bytes of a PNG file. */
typedef struct train_image {
    int width, height, channels;
    size_t png_bytes;
    const uint8_t *png;
} train_image_t;

/** What one name has in one step. Exactly one of the last three is not NULL. */
typedef struct train_summary {
    const char *name;
    int64_t step;
    double timestamp;
    const char *text;
    const train_histogram_t *histogram;
    const train_image_t *image;
} train_summary_t;

/** Start at the first text, histogram or image. */
TRAIN_API train_status_t train_summaries_open(const train_trial_t *trial,
                                              train_summaries_t **summaries);
/** Free the summaries. Do so before their trial is closed. */
TRAIN_API void train_summaries_close(train_summaries_t *summaries);

/** Give each once, in rising order of step; then set *summary to NULL. Calls after that give what
 *  a running trial has added. Damaged lines are skipped. It lasts until the next call. */
TRAIN_API train_status_t train_summaries_next(train_summaries_t *summaries,
                                              const train_summary_t **summary);

/** An open set of stored tensors. */
typedef struct train_tensors train_tensors_t;

/** Find the tensors of a checkpoint, of a trial's newest checkpoint, of a .safetensors file, or of
 *  an index or a folder of such files that Hugging Face's libraries or torch wrote. A trial may be
 *  given by its id or name in $TRAIN_STORAGE, and followed by @best, @latest or @STEP. It reads
 *  only their headers. TRAIN_ERR_FORMAT names a file that is missing or damaged. *tensors is NULL
 *  after a failure. It keeps the files open, so they can be read after retention has struck. */
TRAIN_API train_status_t train_tensors_open(const char *path, train_tensors_t **tensors);
/** Free the tensors, with their descriptions. */
TRAIN_API void train_tensors_close(train_tensors_t *tensors);

/* The parameters of a checkpoint's trial, or those that `trainctl merge` has put in a file. The
 * first gives them as JSON, or NULL if there are none. The others are as for a trial. What they
 * give lasts until the tensors are closed. */
TRAIN_API const char *train_tensors_params(const train_tensors_t *tensors);
TRAIN_API train_status_t train_tensors_param_double(const train_tensors_t *tensors,
                                                    const char *name, double *value);
TRAIN_API train_status_t train_tensors_param_string(const train_tensors_t *tensors,
                                                    const char *name, const char **value);

/** A whole tensor, however it was split among files. */
typedef struct train_tensor_info {
    const char *name; /**< NAME/rank_R for one that was TRAIN_PER_RANK */
    /** 0 if it is of another type, or has more axes. The next three are then 0. */
    train_dtype_t dtype;
    int ndim;
    int64_t shape[TRAIN_MAX_DIMS];
    int64_t count;  /**< of its elements */
    uint64_t bytes; /**< as it is stored */
    /** If `dtype` is 0 but its bytes can be read: its "dtype" and "shape", as JSON. Else NULL. */
    const char *foreign;
} train_tensor_info_t;

/* A tensor, by its index or by its name, or NULL. They count from 0, in order of name, and last
 * until they are closed. */
TRAIN_API const train_tensor_info_t *train_tensors_info(const train_tensors_t *tensors,
                                                        size_t index);
TRAIN_API const train_tensor_info_t *train_tensors_find(const train_tensors_t *tensors,
                                                        const char *name);

/** Read a box of a tensor into `data`, row-major. `offset` and `extent` have a number for each
 *  axis, or are both NULL for all of it. `size` must be exactly the box's bytes in `dtype`. That
 *  must be the stored type, but that any float converts to F64, F32, F16 or BF16; else
 *  TRAIN_ERR_TYPE. A `foreign` tensor is read whole, as TRAIN_U8.
 *  What comes from a checkpoint is verified, and TRAIN_ERR_FORMAT names a file that has changed.
 *  After a failure the contents of `data` are undefined. */
TRAIN_API train_status_t train_tensors_read(train_tensors_t *tensors, const char *name,
                                            const int64_t *offset, const int64_t *extent,
                                            train_dtype_t dtype, void *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
