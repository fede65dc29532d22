/* What every public call does on its way in and out. */
#pragma once

#include "comm/comm.h"
#include "rank/shared_status.h"

/* For a call that the context's state does not allow. */
train_status_t call_refusal(const train_context_t *ctx, const char *call);

/* The way into a call that may wait for other ranks, and the way out. */
train_status_t collective_begin(train_context_t *ctx, waiting_call_t call);
/* For one that does not check that the ranks agree on its count. */
train_status_t collective_begin_sized(train_context_t *ctx, waiting_call_t call,
                                      const size_t *count, element_t element);
train_status_t collective_end(train_context_t *ctx, train_status_t status);
/* For an outcome that every rank shares: only rank 0 prints it. */
train_status_t collective_end_agreed(train_context_t *ctx, train_status_t status);
/* For a save, which has reported its own failure. */
train_status_t collective_end_save(train_context_t *ctx, train_status_t status);
