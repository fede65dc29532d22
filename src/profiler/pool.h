/* The memory of one recording, which threads take a chunk at a time. A thread may still be writing
 * when a recording ends, so the pool stays mapped, though empty, until none points into it. */
#pragma once

#include "profiler/threads.h"

typedef struct pool pool_t;

/* NULL if memory ran out. */
pool_t *pool_create(size_t bytes);

/* For the calling thread, which has joined. Returns room for that many words, or NULL. */
uint64_t *pool_make_room(span_thread_t *thread, size_t words);
void pool_count_dropped(pool_t *pool);

/* The rest need threads_lock. */

/* The calling thread starts to record there, beginning with the open spans that `accepts` has. */
void pool_join(pool_t *pool, span_thread_t *thread, uint32_t accepts);
/* Also notes the open spans of threads that never joined: those of a hung rank, say. */
void pool_close(pool_t *pool, span_thread_t *threads, uint32_t accepts, bool between_steps);
/* Of a closed pool: appends the recording, as records.h lays it out. */
void pool_copy(pool_t *pool, const span_table_t *table, buffer_t *out);
void pool_release(pool_t *pool);

/* A bit for each kind and level. */
static inline bool span_is_accepted(uint32_t accepts, uint32_t entry)
{
    return accepts >> (entry >> SPAN_NAME_BITS) & 1;
}
