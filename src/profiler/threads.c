#include "profiler/threads.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

_Thread_local span_thread_t *span_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static span_table_t *_Atomic table;
static span_thread_t *first;
static int stacks_given;
static pthread_key_t exit_key;

span_thread_t *threads_lock(void)
{
    pthread_mutex_lock(&mutex);
    return first;
}

void threads_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void leave(void *data)
{
    span_thread_t *thread = data;
    if (!span_thread)
        return;
    span_thread = NULL;
    threads_lock();
    atomic_store(&thread->stack->depth, 0);
    for (int kind = 0; kind < WAIT_KINDS; kind++) {
        thread->waits[kind].depth = 0;
        atomic_store(&thread->waits[kind].began, 0);
    }
    thread->joined = 0;
    thread->taken = false;
    threads_unlock();
}

void threads_open(span_table_t *shared)
{
    if (pthread_key_create(&exit_key, leave) == 0)
        atomic_store(&table, shared);
}

void threads_forget(void)
{
    span_thread = NULL;
    atomic_store(&table, NULL);
}

span_table_t *threads_span_table(void)
{
    return atomic_load(&table);
}

void thread_identify(span_thread_t *thread)
{
    thread->identity.thread_id = (uint32_t)syscall(SYS_gettid);
    prctl(PR_GET_NAME, thread->identity.thread_name);
}

/* The oldest that is free, since it is the likeliest to have its stack on the table. */
static span_thread_t *find_or_create(void)
{
    span_thread_t **link = &first;
    while (*link && (*link)->taken)
        link = &(*link)->next;
    if (!*link && (*link = memory_zeroed(1, sizeof **link)))
        (*link)->stack = stacks_given < SPAN_TABLE_STACKS
                             ? &threads_span_table()->stacks[stacks_given++]
                             : &(*link)->own_stack;
    return *link;
}

span_thread_t *thread_enter(void)
{
    if (!threads_span_table())
        return NULL;
    threads_lock();
    span_thread_t *thread = find_or_create();
    if (thread) {
        thread->taken = true;
        thread_identify(thread);
        pthread_setspecific(exit_key, thread);
    }
    threads_unlock();
    return span_thread = thread;
}
