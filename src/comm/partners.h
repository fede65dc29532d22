/* Each rank has a partner on the next host, which keeps a copy of its file of a snapshot. To that
 * partner it is a ward. The copies travel on a communicator of their own, with no collective. */
#pragma once

#include "aggregate/tree.h"
#include "base/base.h"

typedef struct ward {
    int rank;
    uint64_t bytes; /* of its file */
    char *memory;   /* set it before an exchange */
    buffer_t seal;  /* after one; empty if the file has not come */
    bool has_arrived;
} ward_t;

/* Zeroed, there are none. For one thread at a time. */
typedef struct partners {
    struct exchange *exchange;
    LIST_OF(ward_t) wards;
} partners_t;

/* These two are collective, and agree on their outcome. On one host they do nothing. */
train_status_t partners_find(partners_t *partners, const layout_t *layout);
train_status_t partners_tell_size(partners_t *partners, uint64_t bytes);

/* Every rank begins each exchange, in its own time. With an empty seal, the file is not sent. Both
 * must stay as they are until the exchange is over. Neither call waits. */
train_status_t partners_begin(partners_t *partners, const char *file, const buffer_t *seal);
train_status_t partners_continue(partners_t *partners, bool *is_over);
