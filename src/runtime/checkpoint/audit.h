/* Holds what the program has added and restored against the checkpoint that it runs from. Where the
 * result is sure to be wrong, the attempt fails, since a program may ignore a status. */
#pragma once

#include "runtime/checkpoint/late_restore.h"

typedef struct audit {
    atomic_bool is_due; /* at the next train_step */
    atomic_bool is_past_first_step;

    /* Under the training state's mutex. */
    bool has_begun_step;
    int64_t begun_step; /* the first */
    bool has_reported_unread, has_listed_unrestored;
    late_restore_t late_restore;

    /* On rank 0. */
    saved_error_t storage; /* why it can commit no checkpoint, if so */
    bool may_storage_mend;
    strings_t unrestored; /* what the checkpoint holds and some rank has not been given: a set */
} audit_t;

/* Names that a save has yet to report, packed. Start it zeroed. */
typedef struct audit_news {
    buffer_t reset;  /* the checkpoint holds them, and no restore has filled them */
    buffer_t doomed; /* it does not, but a resume would fail on them */
} audit_news_t;

void audit_news_free(audit_news_t *news);

/* These are local. A failure is the attempt's too, unless the program can yet mend it. */

/* For rank 0, at the start. It fails if the settings ask for checkpoints that cannot be had. */
train_status_t audit_try_storage(train_context_t *ctx);
/* For a call which shows that the program means to save. */
train_status_t audit_storage(train_context_t *ctx);
train_status_t audit_step(train_context_t *ctx, int64_t step);
/* For a program that says where it is only in its saves. */
void audit_note_next_step(train_context_t *ctx, int64_t next_step);
train_status_t audit_restore(train_context_t *ctx);
train_status_t audit_save(train_context_t *ctx, int64_t next_step, audit_news_t *news);
void audit_end(train_context_t *ctx);

/* Collective, for a save that goes ahead. `has_news` is whether any rank has. */
train_status_t audit_report(train_context_t *ctx, const audit_news_t *news, bool has_news);
