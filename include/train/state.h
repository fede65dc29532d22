/* Training state: the program says once what its tensors are, and the library saves them in the
 * background and restores them on any number of ranks. Also the rest of a data-parallel loop.
 *
 * The rules at the top of train.h hold here too. */
#ifndef TRAIN_STATE_H
#define TRAIN_STATE_H

#include <train/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Tensors ---- */

/** They start at 1, so that a forgotten type is an error. */
typedef enum train_dtype {
    TRAIN_F32 = 1,
    TRAIN_F64 = 2,
    TRAIN_F16 = 3,
    TRAIN_BF16 = 4,
    TRAIN_I8 = 5,
    TRAIN_I16 = 6,
    TRAIN_I32 = 7,
    TRAIN_I64 = 8,
    TRAIN_U8 = 9,
    TRAIN_U16 = 10,
    TRAIN_U32 = 11,
    TRAIN_U64 = 12,
    TRAIN_BOOL = 13,
    TRAIN_F8_E4M3 = 14,
    TRAIN_F8_E5M2 = 15,
} train_dtype_t;

/** What part of a tensor each rank holds. */
typedef enum train_layout {
    TRAIN_REPLICATED = 0, /**< each rank that adds it holds all of it; any that differ are kept */
    TRAIN_SHARDED = 1,    /**< each holds a box of it; several may hold the same box */
    TRAIN_PER_RANK = 2,   /**< each has its own, of any shape, stored as NAME/rank_R */
} train_layout_t;

#define TRAIN_MAX_DIMS 8

/** Describes a tensor to train_state_add, which copies the description but not the data. */
typedef struct train_tensor { /* NOLINT(clang-analyzer-optin.performance.Padding): the ABI */
    size_t size;      /**< set by TRAIN_TENSOR_HEAD, or by starting from TRAIN_TENSOR_INIT */
    const char *name; /**< 1 to 1024 bytes of UTF-8 with no control character */
    void *data;       /**< this rank's part: contiguous, row-major. NULL only if that is empty */
    train_dtype_t dtype;
    train_layout_t layout;
    int ndim;                      /**< 0, for a single value, to TRAIN_MAX_DIMS */
    int64_t shape[TRAIN_MAX_DIMS]; /**< of the whole tensor */
    /** For TRAIN_SHARDED alone: this rank's box, which may be empty. */
    int64_t offset[TRAIN_MAX_DIMS], extent[TRAIN_MAX_DIMS];
    bool optional; /**< a checkpoint may lack it, and it then stays as it is */
    bool fenced;   /**< the program calls train_state_fence before it changes or frees this */
    /** For memory that the library may not touch, other than CUDA's, which it knows. It is given
     * ranges of `data`, may run on a thread of ours, and has finished when it returns. 0 is
     * success. */
    int (*copy)(void *to, const void *from, size_t bytes, bool to_host, void *user);
    void *user; /**< passed to `copy` */
    /** It is an optimiser's or a generator's: --init-from and `trainctl merge` leave it out. */
    bool resume_only;
} train_tensor_t;

/** The first member of a C initializer: &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = ...} */
#define TRAIN_TENSOR_HEAD .size = sizeof(train_tensor_t)

/* clang-format off */
#ifdef __cplusplus
#define TRAIN_TENSOR_INIT [] { train_tensor_t t{}; t.size = sizeof t; return t; }()
#else
#define TRAIN_TENSOR_INIT { TRAIN_TENSOR_HEAD }
#endif
/* clang-format on */

/** Make a tensor part of the state, in place of any of that name. Local. Its memory must stay valid
 *  for as long as the state is saved or restored. Ranks may add different tensors. A save fails,
 *  and names the tensor, if the ranks' boxes leave a gap in it or overlap in part. Names that stand
 *  for the same memory on every rank, as tied weights do, are stored once, and read under each.
 *
 *  Two mistakes fail the whole attempt. The call that finds one returns the error. A program that
 *  ignores it is ended at its next step, and is not restarted.
 *
 *  The first is an add that has failed. The next step, restore or save finds it, unless that name
 *  has been added rightly by then.
 *
 *  The second is a tensor that no restore fills, although the run's checkpoint holds it. This
 *  counts if it was added before the run's first step had ended, and no restore comes before that
 *  end or before a save. It is only a warning if the tensor was added later, is optional, or comes
 *  from --init-from. Adding a restored name again is no mistake. */
TRAIN_API train_status_t train_state_add(train_context_t *ctx, const train_tensor_t *tensor);

/** Take a tensor out of the state, after which its memory may be freed. Local. A name that is not
 *  in the state is no error. */
TRAIN_API train_status_t train_state_remove(train_context_t *ctx, const char *name);

/** Does the checkpoint that this run starts from have this tensor? Local. If so, and `found` is not
 *  NULL, it becomes a tensor with that type and shape, no data, and the caller's `name` pointer. It
 *  is TRAIN_PER_RANK if it was saved so, and otherwise TRAIN_REPLICATED. False for a NULL context
 *  or name, a type that libtrain lacks, or a tensor that --init-from leaves out.
 *
 *  It writes no field after `user`, and sets `size` to match. Set `size` again, and every later
 *  field, before you use one of those. */
TRAIN_API bool train_state_find(train_context_t *ctx, const char *name, train_tensor_t *found);

/** Read a small tensor of that checkpoint whole, before the restore, to learn which others to add.
 *  Local. A per-rank one is NAME/rank_R, for any R. *size is the room in `data`, and becomes the
 *  tensor's bytes, or 0 if there is none or --init-from leaves it out. Nothing is read unless it
 *  fits. The checkpoints of a program that calls this are verified before it starts. */
TRAIN_API train_status_t train_state_read(train_context_t *ctx, const char *name, void *data,
                                          size_t *size);

/** Fill the added tensors from the checkpoint that this run starts from, and set *next_step, unless
 *  that is NULL. Collective. With no checkpoint they stay as they are, and the step is 0. It fails
 *  on every rank if the checkpoint lacks a tensor that is not optional, or has one with another
 *  shape or type, but that a float may widen. A checkpoint from another number of ranks lacks every
 * TRAIN_PER_RANK tensor.
 *
 *  After a failure the tensors' contents are undefined. Saves are refused until a restore succeeds,
 *  and the attempt fails if a step ends first.
 *
 *  You may restore again after adding more. That fills all the tensors, so the attempt fails if it
 *  undoes a step's update. Once the run has saved, a restore gives TRAIN_ERR_STATE and changes
 *  nothing, not even *next_step.
 *
 *  If the checkpoint is damaged, it is set aside, and all ranks go on from the one before. The call
 *  fails instead, and names the file, if no earlier one is whole, if that lacks a tensor that the
 *  damaged one had, or if the run already depends on the damaged one. It does once any rank has
 *  begun a step, or has called train_flush, train_write_events, train_allreduce_metric,
 *  train_state_find, train_state_read or train_get_checkpoint_world_size. */
TRAIN_API train_status_t train_state_restore(train_context_t *ctx, int64_t *next_step);

/** Save the state as a checkpoint, from which a resumed program goes on at `next_step`. Collective.
 *  It waits for the save before, copies this rank's share but for fenced tensors, and returns. The
 *  rest goes on in the background, or below MPI_THREAD_MULTIPLE partly in later calls such as
 *  train_step. A save for a stop returns when it is on disk. The rows that were logged before a
 *  save are on disk by the time its checkpoint has its name.
 *
 *  A failure in the background leaves earlier checkpoints whole. Every rank learns of it from the
 *  next train_state_wait or train_state_save. So an error from this call may be that of the save
 *  before, and the new save is then under way all the same.
 *
 *  A second save of one `next_step` replaces the first, which is deleted once the new one has its
 *  name. Both stay if the first holds something that the second lacks: the program's own files,
 *  another tensor, or the per-rank tensors of another number of ranks. Under --keep-by or --guard,
 *  both also stay if a step has begun between them. */
TRAIN_API train_status_t train_state_save(train_context_t *ctx, int64_t next_step);

/** Call train_state_save if a checkpoint is due or the job is to stop, which train_get_stop_reason
 *  then tells. Collective. It stands for both train_should_checkpoint and train_should_stop. An
 *  interval that ends during a save falls due when that is over. A save for a stop gets three tries
 *  in this one call. With no --checkpoint-every, an interim checkpoint is due after 10 minutes
 *  without a save. Under a trainrun that may restart the job, it also keeps snapshots of the state
 *  in memory; a failure of those is only reported. TRAIN_OK if no checkpoint was due. */
TRAIN_API train_status_t train_state_save_if_due(train_context_t *ctx, int64_t next_step);

/** Wait until the latest save has copied this rank's fenced tensors. Local: it waits for no other
 *  rank. After train_finalize it does nothing. A save leaves fenced tensors to the background only
 *  if this has been called since the save before.
 *
 *  Small replicas are copied and compared in the save call in any case: those of up to 1 MiB each,
 *  and 8 MiB in all. Larger ones are compared in the call in a run's first save, and later in the
 *  background. If one begins to differ then, that checkpoint is dropped, and the next save,
 *  train_state_save_if_due, train_state_wait or train_finalize saves again. The last two fail
 *  instead if a fence has come between, or if the staging memory did not hold the whole share. */
TRAIN_API train_status_t train_state_fence(train_context_t *ctx);

/** Wait until the latest save is on disk. Collective. If that save has failed, every rank gets its
 *  error. */
TRAIN_API train_status_t train_state_wait(train_context_t *ctx);

/** Check that ranks which hold the same part of a tensor hold the same bytes. Collective. If not,
 *  every rank gets TRAIN_ERR_STATE, with a text that names the tensor and the odd rank. */
TRAIN_API train_status_t train_state_check_replicas(train_context_t *ctx);

/** Name the cudaStream_t in which the program changes its tensors. NULL is the default stream.
 * Local. A save or a restore then follows the work that is in that stream at the call, and a save
 * of fenced tensors does not wait for it. Without this, or with tensors on several devices, the
 * call first waits for each whole device. */
TRAIN_API train_status_t train_state_set_stream(train_context_t *ctx, void *stream);

/** Gives TRAIN_OK if the added memory is still the program's, and may put a line for the user in
 *  `message`. Any other status fails the save or the restore, with that message. But after
 *  TRAIN_ERR_STATE, which says that the memory can still be read, a save for a stop goes ahead and
 *  is marked as flawed. */
typedef train_status_t (*train_state_check_f)(void *user, char *message, size_t size);

/** For a binding to a language that moves or frees arrays by itself. Each save and restore first
 *  calls `check`, on the caller's thread, with `user`. It may add and remove tensors. NULL is for
 *  none. */
TRAIN_API train_status_t train_state_set_check(train_context_t *ctx, train_state_check_f check,
                                               void *user);

/* ---- The rest of a data-parallel loop ---- */

/** Share `part` of `parts`, of `count` things. Shares are contiguous and in order, and the first
 *  count % parts of them are larger by one. Either pointer may be NULL. A negative count, or a part
 *  that is not one of `parts`, is reported as an error and gives an offset and extent of 0. */
TRAIN_API void train_shard(int64_t count, int part, int parts, int64_t *offset, int64_t *extent);

/** The sample, from 0, at `position` (from 0, across epochs) of a shuffle of `count` samples that
 *  is new in each epoch. It is a pure function in constant memory, with the same values on every
 *  machine and in every version, so a data order needs no saving and suits any rank count.
 *  A count below 1 or a negative position is reported as an error, and gives -1. */
TRAIN_API int64_t train_sample_at(uint64_t seed, int64_t count, int64_t position);

/** The step whose data `step` should use: `step` plus what --skip-steps, or `trainctl rewind`, has
 *  left out before it. It is local, gives the same on every rank and after every resume, and may
 *  pass the run's length. Use it to choose samples, and go on using `step` for all else. */
TRAIN_API int64_t train_data_step(train_context_t *ctx, int64_t step);

/* The next two are collective, and work in place on an array of `count` items in host memory, of
 * which each rank's share is the one that train_shard gives it. `count` may exceed INT_MAX. If an
 * argument is bad on any rank, or differs between ranks, they fail on all and change nothing. */

/** Fill in the other ranks' shares. */
TRAIN_API train_status_t train_allgather(train_context_t *ctx, void *data, int64_t count,
                                         size_t item_bytes);

/** Reduce across ranks as train_allreduce_float does, but into this rank's share alone, which stays
 *  at its offset. The rest of the array is then undefined. */
TRAIN_API train_status_t train_reduce_scatter_float(train_context_t *ctx, float *data,
                                                    int64_t count, train_reduction_t how);

/** Merge what all ranks and threads have logged under `name` so far in this step, flushed or not,
 *  by its reduction and weights. Collective: every rank gets the same bits, which are NaN if none
 *  logged it or if the call fails. It fails on all ranks if they give different names, or with
 *  TRAIN_ERR_STATE if those that logged it are in different steps. */
TRAIN_API train_status_t train_allreduce_metric(train_context_t *ctx, const char *name,
                                                double *value);

#ifdef __cplusplus
}
#endif

#endif
