/* A metric's merged value, for the program itself. */
#include "api/call.h"
#include "comm/comm.h"
#include "formats/crc32c.h"
#include "metrics/step_cell.h"
#include "runtime/context.h"

#include <train/state.h>

/* Beyond this, a round of the loop costs less than reading the same records in every call. */
enum {
    MOST_BACKLOG = 1024
};

/* What some ranks have logged, on its way up the tree. */
typedef struct tally {
    cell_t cell;
    int64_t first_step, last_step; /* of the ranks that have logged it */
    uint32_t name_checksum;
    bool names_differ, has_failed;
    double value;
} tally_t;

static void merge_tallies(void *into, const void *from)
{
    tally_t *tally = into;
    const tally_t *other = from;
    cell_merge(&tally->cell, &other->cell);
    tally->first_step = MIN(tally->first_step, other->first_step);
    tally->last_step = MAX(tally->last_step, other->last_step);
    tally->names_differ |= other->names_differ || other->name_checksum != tally->name_checksum;
    tally->has_failed |= other->has_failed;
}

static train_status_t read_own(train_context_t *ctx, const char *text, tally_t *tally)
{
    const name_t *name;
    TRY(names_intern(ctx->names, text, strnlen(text, NAME_MAX_BYTES + 1), &name));
    tally->name_checksum = crc32c(0, name->text, name->length);

    resume_settle(ctx);
    int64_t step = 0;
    const collector_t *collector = &ctx->metrics.collector;
    sigset_t mask = loop_lock(&ctx->loop);
    if (step_cell_backlog(collector) > MOST_BACKLOG)
        loop_run_locked(&ctx->loop, DRIVER_PROGRAM);
    train_status_t status = context_is(ctx, CONTEXT_RUNNING)
                                ? step_cell_read(collector, name->id, &step, &tally->cell)
                                : FAIL(TRAIN_ERR_STATE, "the job is ending");
    loop_unlock(&ctx->loop, &mask);
    if (tally->cell.ranks)
        tally->first_step = tally->last_step = step;
    return status;
}

static train_status_t allreduce_metric(train_context_t *ctx, const char *name, double *value)
{
    tally_t tally = {.first_step = INT64_MAX, .last_step = INT64_MIN}, heard;
    cell_clear(&tally.cell);
    train_status_t own =
        name && value
            ? read_own(ctx, name, &tally)
            : FAIL(TRAIN_ERR_ARGUMENT, "train_allreduce_metric: the name or the value is NULL");
    tally.has_failed = own != TRAIN_OK;

    /* Along the rows' own tree, so that the digits are those of the row. Only rank 0 finishes the
     * arithmetic, since hosts' math libraries may round differently. */
    TRY(comm_fold_up_tree(&ctx->layout, &tally, &heard, sizeof tally, merge_tallies));
    train_reduction_t how = (train_reduction_t)tally.cell.choice.reduction;
    tally.value = tally.cell.ranks ? cell_reduce(&tally.cell, how) : NAN;
    TRY(comm_broadcast(&tally, sizeof tally, 0));

    if (tally.has_failed || !value)
        return comm_agree(own);
    if (tally.names_differ)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_allreduce_metric: the ranks gave different names");
    if (tally.first_step < tally.last_step)
        return FAIL(TRAIN_ERR_STATE,
                    "train_allreduce_metric: the ranks that logged \"%s\" are in different steps, "
                    "from %" PRId64 " to %" PRId64,
                    name, tally.first_step, tally.last_step);
    *value = tally.value;
    return TRAIN_OK;
}

train_status_t train_allreduce_metric(train_context_t *ctx, const char *name, double *value)
{
    if (value)
        *value = NAN;
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_ALLREDUCE_METRIC));
    return collective_end_agreed(ctx, allreduce_metric(ctx, name, value));
}
