#include "profiler/spans.h"

#include "platform/process.h"
#include "profiler/mpi_hooks.h"
#include "profiler/pool.h"
#include "profiler/tracer.h"

#include <dlfcn.h>

#define RELAXED memory_order_relaxed

enum {
    TEXT_WORDS = (SPAN_NAME_MAX_BYTES + 1) / sizeof(uint64_t)
};

static _Atomic uint64_t watched_since; /* ticks; 0 while nobody watches the waits */
static int watchers;
static atomic_bool sees_mpi;

static inline span_thread_t *own_thread(void)
{
    span_thread_t *thread = span_thread;
    return UNLIKELY(!thread) ? thread_enter() : thread;
}

COLD static void look_up(struct cached_name *cached, const char *name)
{
    cached->constant = text_is_constant(name) ? name : NULL;
    cached->id = span_table_intern(threads_span_table(), name);
    cached->text = span_table_name(threads_span_table(), cached->id);
}

/* The address only picks the guess: the program may have reused its buffer. */
static inline uint32_t name_id(span_thread_t *thread, const char *name)
{
    name = UNLIKELY(!name) ? "(null)" : name;
    struct cached_name *cached =
        &thread->names[(uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NAME_CACHE_BITS)];
    if (UNLIKELY(cached->constant != name) && (!cached->text || strcmp(cached->text, name) != 0))
        look_up(cached, name);
    return cached->id;
}

/* Appends a record, if spans like `entry` are being recorded. */
static ALWAYS_INLINE void record(span_thread_t *thread, uint32_t entry, uint32_t code,
                                 const void *payload, size_t payload_words)
{
    uint32_t state = atomic_load_explicit(&tracer_switches.state, RELAXED);
    if (!span_is_accepted(state, entry))
        return;
    span_record_t type = code >> SPAN_NAME_BITS;
    uint64_t *room = thread->cursor;
    if (UNLIKELY(thread->joined != state
                 || (uintptr_t)thread->limit - (uintptr_t)room <= payload_words * sizeof *room)
        && !(room = tracer_make_room(thread, state, 1 + payload_words,
                                     type != SPAN_END && type < SPAN_ARG_INT)))
        return;
    if (payload_words)
        memcpy(room + 1, payload, payload_words * sizeof *room);
    thread->cursor = room + 1 + payload_words;
    __atomic_store_n(room, span_word(ticks_now(), code), __ATOMIC_RELEASE);
}

static void begin_wait(struct wait *wait)
{
    if (!wait->depth++)
        atomic_store_explicit(
            &wait->began,
            atomic_load_explicit(&watched_since, RELAXED) ? ticks_now() : WAIT_UNTIMED, RELAXED);
}

static uint64_t ticks_waited(uint64_t began, uint64_t since, uint64_t now)
{
    uint64_t from = MAX(began, since);
    return began && now > from ? now - from : 0;
}

static void end_wait(struct wait *wait)
{
    if (--wait->depth)
        return;
    uint64_t began = atomic_load_explicit(&wait->began, RELAXED);
    uint64_t since = atomic_load_explicit(&watched_since, RELAXED);
    atomic_store_explicit(&wait->began, 0, RELAXED);
    if (since)
        atomic_fetch_add(&wait->ticks, ticks_waited(began, since, ticks_now()));
}

COLD static void drop_too_deep(span_thread_t *thread, uint32_t entry)
{
    uint32_t state = atomic_load(&tracer_switches.state);
    if (span_is_accepted(state, entry) && tracer_make_room(thread, state, 1, true))
        pool_count_dropped(thread->pool);
}

static ALWAYS_INLINE void begin(const char *name, train_span_kind_t kind, int level)
{
    span_thread_t *thread = own_thread();
    if (UNLIKELY(!thread))
        return;
    uint32_t entry = span_entry(name_id(thread, name), kind, level);
    span_stack_t *stack = thread->stack;
    uint32_t depth = atomic_load_explicit(&stack->depth, RELAXED);
    if (UNLIKELY(depth >= SPAN_DEPTH_MAX)) {
        drop_too_deep(thread, entry);
    } else {
        record(thread, entry, span_code_to_begin(entry), NULL, 0);
        atomic_store_explicit(&stack->entries[depth], entry, RELAXED);
        if (kind != TRAIN_SPAN_WORK)
            begin_wait(&thread->waits[kind - 1]);
    }
    atomic_store_explicit(&stack->depth, depth + 1, RELAXED);
}

static ALWAYS_INLINE void end(void)
{
    span_thread_t *thread = span_thread;
    uint32_t depth = thread ? atomic_load_explicit(&thread->stack->depth, RELAXED) : 0;
    if (UNLIKELY(!depth))
        return;
    if (!UNLIKELY(depth > SPAN_DEPTH_MAX)) {
        uint32_t entry = atomic_load_explicit(&thread->stack->entries[depth - 1], RELAXED);
        record(thread, entry, span_code(SPAN_END, 0), NULL, 0);
        if (span_entry_kind(entry) != TRAIN_SPAN_WORK)
            end_wait(&thread->waits[span_entry_kind(entry) - 1]);
    }
    atomic_store_explicit(&thread->stack->depth, depth - 1, RELAXED);
}

void train_span_begin(train_context_t *ctx, const char *name)
{
    if (!UNLIKELY(!ctx))
        begin(name, TRAIN_SPAN_WORK, 1);
}

void train_span_begin_as(train_context_t *ctx, const char *name, train_span_kind_t kind, int level)
{
    if (ctx)
        begin(name, (unsigned)kind <= TRAIN_SPAN_COMMUNICATION ? kind : TRAIN_SPAN_WORK,
              MAX(MIN(level, SPAN_LEVEL_MAX), 1));
}

void train_span_end(train_context_t *ctx)
{
    if (!UNLIKELY(!ctx))
        end();
}

static void begin_mpi_call(const char *name)
{
    begin(name, TRAIN_SPAN_COMMUNICATION, DEFAULT_TRACE_LEVEL);
}

static void end_mpi_call(void)
{
    end();
}

/* The calling thread's, if anything is being recorded. */
static span_thread_t *recording_thread(const train_context_t *ctx)
{
    return ctx && atomic_load_explicit(&tracer_switches.state, RELAXED) ? own_thread() : NULL;
}

static void add_arg(const train_context_t *ctx, span_record_t type, const char *name,
                    const void *payload, size_t words)
{
    span_thread_t *thread = recording_thread(ctx);
    uint32_t depth = thread ? atomic_load_explicit(&thread->stack->depth, RELAXED) : 0;
    if (depth && depth <= SPAN_DEPTH_MAX)
        record(thread, atomic_load_explicit(&thread->stack->entries[depth - 1], RELAXED),
               span_code(type, name_id(thread, name)), payload, words);
}

void train_span_arg_int(train_context_t *ctx, const char *name, int64_t value)
{
    add_arg(ctx, SPAN_ARG_INT, name, &value, 1);
}

void train_span_arg_double(train_context_t *ctx, const char *name, double value)
{
    add_arg(ctx, SPAN_ARG_DOUBLE, name, &value, 1);
}

void train_span_arg_string(train_context_t *ctx, const char *name, const char *value)
{
    if (!recording_thread(ctx))
        return;
    size_t length = value ? strnlen(value, SPAN_NAME_MAX_BYTES) : 0;
    uint64_t payload[1 + TEXT_WORDS] = {length / sizeof *payload + 1};
    memcpy(payload + 1, value ? value : "", length);
    add_arg(ctx, SPAN_ARG_TEXT, name, payload, 1 + payload[0]);
}

void train_instant(train_context_t *ctx, const char *name)
{
    span_thread_t *thread = recording_thread(ctx);
    if (thread)
        record(thread, span_entry(0, TRAIN_SPAN_WORK, 1),
               span_code(SPAN_INSTANT, name_id(thread, name)), NULL, 0);
}

void train_counter(train_context_t *ctx, const char *name, double value)
{
    span_thread_t *thread = recording_thread(ctx);
    if (thread)
        record(thread, span_entry(0, TRAIN_SPAN_WORK, 1),
               span_code(SPAN_COUNTER, name_id(thread, name)), &value, 1);
}

void span_mark_step(int64_t step)
{
    span_thread_t *thread = own_thread();
    if (thread)
        record(thread, span_entry(0, TRAIN_SPAN_WORK, 1), span_code(SPAN_STEP, 0), &step, 1);
}

void spans_attach_to_mpi(void)
{
    static const mpi_hooks_t hooks = {begin_mpi_call, end_mpi_call};
    const mpi_hooks_t *_Atomic *slot = dlsym(RTLD_DEFAULT, MPI_HOOKS_SYMBOL);
    if (slot)
        atomic_store(slot, &hooks);
    atomic_store(&sees_mpi, slot != NULL);
}

bool spans_see_communication(void)
{
    return atomic_load(&sees_mpi);
}

void wait_watch_begin(wait_watch_t *watch)
{
    double unused[WAIT_KINDS];
    if (!watchers++)
        atomic_store(&watched_since, anchor_now().ticks);
    wait_watch_read(watch, unused);
}

void wait_watch_end(void)
{
    if (!--watchers)
        atomic_store(&watched_since, 0);
}

uint64_t waits_watched_since(void)
{
    return atomic_load_explicit(&watched_since, RELAXED);
}

static uint64_t total_waited(struct wait *wait, uint64_t now)
{
    uint64_t finished, began;
    do {
        finished = atomic_load(&wait->ticks);
        began = atomic_load(&wait->began);
    } while (finished != atomic_load(&wait->ticks));
    return finished + ticks_waited(began, atomic_load(&watched_since), now);
}

void wait_watch_read(wait_watch_t *watch, double shares[WAIT_KINDS])
{
    span_thread_t *threads = threads_lock();
    uint64_t now = ticks_now();
    for (int kind = 0; kind < WAIT_KINDS; kind++) {
        int64_t most = 0;
        span_thread_t *thread = threads;
        for (int i = 0; thread && i < SPAN_TABLE_STACKS; i++, thread = thread->next) {
            uint64_t total = total_waited(&thread->waits[kind], now);
            most = MAX(most, (int64_t)(total - watch->waited[i][kind]));
            watch->waited[i][kind] = total;
        }
        shares[kind] = now > watch->ticks ? MIN((double)most / (double)(now - watch->ticks), 1) : 0;
    }
    watch->ticks = now;
    threads_unlock();
}
