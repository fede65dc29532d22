#include "profiler/pool.h"

#include <sys/mman.h>

struct pool {
    chunk_t *chunks;
    size_t capacity;
    int references;
    uint32_t lines;
    recording_head_t head;
    buffer_t silent; /* a chunk for each thread that never joined */
    _Atomic size_t taken;
    _Atomic uint64_t dropped, filled_ticks;
};

pool_t *pool_create(size_t bytes)
{
    pool_t *pool = memory_zeroed(1, sizeof *pool);
    size_t capacity = MAX(bytes / sizeof(chunk_t), 1), size = capacity * sizeof(chunk_t);
    void *chunks = !pool || fault_fires("alloc", "") ? MAP_FAILED
                                                     : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunks == MAP_FAILED) {
        free(pool);
        return NULL; /* cppcheck-suppress memleak ; a failed map is nothing to free */
    }
    /* With small pages, their faults would be a third of what a span costs. */
    madvise(chunks, size, MADV_HUGEPAGE);
    *pool = (pool_t){chunks, capacity, .references = 1, .head.began = anchor_now()};
    return pool;
}

static void drop_reference(pool_t *pool)
{
    if (!pool || --pool->references)
        return;
    munmap(pool->chunks, pool->capacity * sizeof(chunk_t));
    free(pool);
}

void pool_release(pool_t *pool)
{
    buffer_free(&pool->silent);
    madvise(pool->chunks, pool->capacity * sizeof(chunk_t), MADV_DONTNEED);
    drop_reference(pool);
}

void pool_count_dropped(pool_t *pool)
{
    atomic_fetch_add_explicit(&pool->dropped, 1, memory_order_relaxed);
}

uint64_t *pool_make_room(span_thread_t *thread, size_t words)
{
    pool_t *pool = thread->pool;
    if (thread->cursor && (size_t)(thread->limit - thread->cursor) >= words)
        return thread->cursor;
    if (thread->cut)
        return NULL;
    size_t index = atomic_fetch_add_explicit(&pool->taken, 1, memory_order_relaxed);
    if (index < pool->capacity) {
        chunk_t *chunk = &pool->chunks[index];
        chunk->head = thread->identity;
        thread->limit = chunk->words + CHUNK_WORDS - 1; /* which leaves room for a cut */
        return thread->cursor = chunk->words;
    }
    uint64_t now = ticks_now(), never = 0;
    atomic_compare_exchange_strong(&pool->filled_ticks, &never, now);
    if (thread->cursor)
        __atomic_store_n(thread->cursor, span_word(now, span_code(SPAN_CUT, 0)), __ATOMIC_RELEASE);
    thread->cut = true;
    return thread->cursor = thread->limit = NULL;
}

/* Returns how many there are. */
static size_t put_open_spans(const pool_t *pool, const span_stack_t *stack, uint32_t accepts,
                             uint64_t *words)
{
    size_t count = 0;
    uint32_t depth = atomic_load(&stack->depth);
    for (uint32_t i = 0; i < MIN(depth, SPAN_DEPTH_MAX); i++) {
        uint32_t entry = atomic_load(&stack->entries[i]);
        if (span_is_accepted(accepts, entry))
            words[count++] = span_word(pool->head.began.ticks, span_code_to_begin(entry));
    }
    return count;
}

void pool_join(pool_t *pool, span_thread_t *thread, uint32_t accepts)
{
    pool->references++;
    drop_reference(thread->pool);
    thread->pool = pool;
    thread->cursor = thread->limit = NULL;
    thread->cut = false;
    thread_identify(thread);
    thread->identity.line = pool->lines++;
    if (pool_make_room(thread, 1))
        thread->cursor += put_open_spans(pool, thread->stack, accepts, thread->cursor);
}

void pool_close(pool_t *pool, span_thread_t *threads, uint32_t accepts, bool between_steps)
{
    pool->head.ended = anchor_now();
    pool->head.ends_between_steps = between_steps;
    for (const span_thread_t *thread = threads; thread; thread = thread->next) {
        chunk_t chunk = {thread->identity, {0}};
        chunk.head.line = pool->lines++;
        bool is_silent = thread->pool != pool || !thread->joined;
        if (is_silent && put_open_spans(pool, thread->stack, accepts, chunk.words))
            buffer_append(&pool->silent, &chunk, sizeof chunk);
    }
}

/* Reads nothing that its thread could still be writing. */
static void copy_chunk(const chunk_t *chunk, buffer_t *out)
{
    size_t used = 0;
    for (uint64_t word;
         used < CHUNK_WORDS && (word = __atomic_load_n(&chunk->words[used], __ATOMIC_ACQUIRE));)
        used +=
            span_record_words(word, span_record_words(word, 0) > 1 ? chunk->words[used + 1] : 0);
    chunk_t copy = {0};
    if (!used)
        return;
    memcpy(&copy, chunk, sizeof copy.head + used * sizeof *copy.words);
    buffer_append(out, &copy, sizeof copy);
}

void pool_copy(pool_t *pool, const span_table_t *table, buffer_t *out)
{
    recording_head_t head = pool->head;
    size_t taken = atomic_load(&pool->taken);
    taken = MIN(taken, pool->capacity);
    buffer_room(out, sizeof head + (taken + 1) * sizeof(chunk_t) + pool->silent.size);
    buffer_append(out, &head, sizeof head);
    for (size_t i = 0; i < taken; i++)
        copy_chunk(&pool->chunks[i], out);
    buffer_append(out, pool->silent.data, pool->silent.size);
    head.chunk_count = (uint32_t)((out->size - sizeof head) / sizeof(chunk_t));
    head.dropped = atomic_load(&pool->dropped);
    head.filled_ticks = atomic_load(&pool->filled_ticks);
    head.last_name = atomic_load(&table->last_name);
    for (uint32_t id = 1; id <= head.last_name; id++)
        buffer_append(out, span_table_name(table, id), strlen(span_table_name(table, id)) + 1);
    if (!out->failed)
        memcpy(out->data, &head, sizeof head);
}
