/* libtrain_mpi: turns a program's MPI calls into spans, through MPI's profiling interface.
 *
 * trainrun preloads it into every process of a rank, whatever MPI that uses, if any. So it links no
 * MPI and includes no mpi.h. Every argument of these calls is an integer or a pointer, and is
 * passed on as a machine word. libtrain makes its own calls by their PMPI_ names, so they never
 * come here. */
#include "profiler/mpi_hooks.h"
#include "rank/shared_status.h"
#include "site/launched_rank.h"

#include <dlfcn.h>
#include <link.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED const mpi_hooks_t *_Atomic train_mpi_hooks_1;
EXPORTED const mpi_collective_hooks_t *_Atomic train_mpi_collective_hooks_1;
EXPORTED const mpi_poll_hooks_t *_Atomic train_mpi_poll_hooks_1;
EXPORTED _Atomic mpi_recorder_hook_f train_mpi_recorder_hook_1;
EXPORTED _Atomic mpi_finalize_hook_f train_mpi_finalize_hook_1;

/* One MPI's Fortran calls go through its C ones. */
static _Thread_local bool inside_call __attribute__((tls_model("initial-exec")));

typedef struct search {
    int skip;
    char path[4096];
} search_t;

static int find_loaded(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    search_t *search = data;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return !search->skip--;
}

/* An MPI that came in with a dlopen, as Python's does, may be outside the usual search order. */
static void *find_in_any_object(const char *name, const void *own)
{
    void *function = NULL;
    for (int index = 0; !function || function == own; index++) {
        search_t search = {.skip = index};
        if (!dl_iterate_phdr(find_loaded, &search))
            return NULL;
        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        function = object ? dlsym(object, name) : NULL;
        if (object && (!function || function == own))
            dlclose(object);
    }
    return function;
}

/* The next definition, which may be another tool's, comes before MPI's own PMPI_ name. */
static void *find_next(void *_Atomic *known, const char *name, const char *profiling_name)
{
    void *function = atomic_load_explicit(known, memory_order_relaxed);
    if (function)
        return function;
    if (!(function = dlsym(RTLD_NEXT, name)) && !(function = dlsym(RTLD_DEFAULT, profiling_name))
        && !(function = find_in_any_object(name, dlsym(RTLD_DEFAULT, name))))
        fprintf(stderr, "libtrain_mpi: %s was called, but no MPI library has it\n", name);
    atomic_store_explicit(known, function, memory_order_relaxed);
    return function;
}

static const mpi_hooks_t *enter(const char *name)
{
    const mpi_hooks_t *hooks = inside_call ? NULL : atomic_load(&train_mpi_hooks_1);
    if (hooks) {
        inside_call = true;
        hooks->begin(name);
    }
    return hooks;
}

static void leave(const mpi_hooks_t *hooks)
{
    if (hooks) {
        hooks->end();
        inside_call = false;
    }
}

typedef struct inside_collective {
    const mpi_collective_hooks_t *counter;
    atomic_bool *is_open;
    const mpi_hooks_t *span;
} inside_collective_t;

static ALWAYS_INLINE inside_collective_t enter_collective(const char *name,
                                                          const mpi_collective_t *call)
{
    inside_collective_t inside = {0};
    if (inside_call)
        return inside;
    const mpi_collective_hooks_t *counter = atomic_load(&train_mpi_collective_hooks_1);
    mpi_recorder_hook_f record = atomic_load(&train_mpi_recorder_hook_1);
    if (counter && !call->is_nonblocking && counter->begin(call->comm, call->from_fortran))
        inside.counter = counter;
    inside.is_open = record ? record(call) : NULL;
    inside.span = enter(name);
    return inside;
}

static ALWAYS_INLINE void leave_collective(inside_collective_t inside)
{
    leave(inside.span);
    if (inside.is_open)
        atomic_store_explicit(inside.is_open, false, memory_order_relaxed);
    if (inside.counter)
        inside.counter->end();
}

static const mpi_poll_hooks_t *enter_poll(void)
{
    const mpi_poll_hooks_t *hooks = inside_call ? NULL : atomic_load(&train_mpi_poll_hooks_1);
    if (!hooks || !hooks->begin())
        return NULL;
    inside_call = true;
    return hooks;
}

static void leave_poll(const mpi_poll_hooks_t *hooks, uintptr_t found)
{
    if (hooks) {
        hooks->end(!found || *(const int *)found); /* NOLINT(performance-no-int-to-ptr) */
        inside_call = false;
    }
}

/* MPICH has no setting to announce an abort and wait, so under trainrun this does it. */
EXPORTED int MPI_Abort(uintptr_t comm, uintptr_t code);
int MPI_Abort(uintptr_t comm, uintptr_t code)
{
    static void *_Atomic known;
    void *address = find_next(&known, "MPI_Abort", "PMPI_Abort");
    int (*next)(uintptr_t, uintptr_t);
    memcpy(&next, &address, sizeof next);
    if (getenv(SHARED_STATUS_VARIABLE) && getenv(HYDRA_LOCAL_SIZE_VARIABLE)) {
        fputs("[MPI_Abort" MPI_ABORT_NOTICE "\n", stderr);
        sleep(1);
    }
    return address ? next(comm, code) : -1;
}

EXPORTED int MPI_Finalize(void);
int MPI_Finalize(void)
{
    static void *_Atomic known;
    void *address = find_next(&known, "MPI_Finalize", "PMPI_Finalize");
    int (*next)(void);
    memcpy(&next, &address, sizeof next);
    mpi_finalize_hook_f hook = atomic_load(&train_mpi_finalize_hook_1);
    if (hook)
        hook();
    return address ? next() : -1;
}

#define LIST_1(each) each(a)
#define LIST_2(each) LIST_1(each), each(b)
#define LIST_3(each) LIST_2(each), each(c)
#define LIST_4(each) LIST_3(each), each(d)
#define LIST_5(each) LIST_4(each), each(e)
#define LIST_6(each) LIST_5(each), each(f)
#define LIST_7(each) LIST_6(each), each(g)
#define LIST_8(each) LIST_7(each), each(h)
#define LIST_9(each) LIST_8(each), each(i)
#define LIST_10(each) LIST_9(each), each(j)
#define LIST_12(each) LIST_10(each), each(k), each(l)
#define PARAMETER(name) uintptr_t name
#define ARGUMENT(name) name
#define UNPACK(...) __VA_ARGS__

/* `before` and `after` are statements in brackets, which may use `from_fortran` and `code`. */
#define INTERPOSE(symbol, profiling_name, parameters, arguments, is_fortran, before, after) \
    EXPORTED int symbol(UNPACK parameters); \
    int symbol(UNPACK parameters) \
    { \
        static void *_Atomic known; \
        __attribute__((unused)) const bool from_fortran = is_fortran; \
        void *address = find_next(&known, #symbol, profiling_name); \
        int (*next)(UNPACK parameters); \
        memcpy(&next, &address, sizeof next); \
        UNPACK before; \
        int code = address ? next(UNPACK arguments) : -1; \
        UNPACK after; \
        return code; \
    }

/* Fortran's bindings take one more argument, for the status, and in Open MPI skip the C ones. */
#define FORTRAN(symbol, count, before, after) \
    INTERPOSE(symbol, "p" #symbol, (LIST_##count(PARAMETER), uintptr_t status), \
              (LIST_##count(ARGUMENT), status), true, before, after)

#define BINDINGS(Name, name, count, before, after) \
    INTERPOSE(MPI_##Name, "PMPI_" #Name, (LIST_##count(PARAMETER)), (LIST_##count(ARGUMENT)), \
              false, before, after) \
    FORTRAN(mpi_##name##_, count, before, after) \
    FORTRAN(mpi_##name##_f08_, count, before, after)

#define CALL(Name, name, count) \
    BINDINGS(Name, name, count, (const mpi_hooks_t *hooks = enter("MPI_" #Name)), (leave(hooks)))

/* `found` is the argument that says whether it found anything. */
#define POLL(Name, name, count, found) \
    BINDINGS(Name, name, count, (const mpi_poll_hooks_t *hooks = enter_poll()), \
             (leave_poll(hooks, found)))

/* What follows `count` are members of an mpi_collective_t. */
#define COLLECTIVE(Name, name, count, ...) \
    BINDINGS(Name, name, count, \
             (inside_collective_t inside = enter_collective( \
                  "MPI_" #Name, &(mpi_collective_t){MPI_CALL_##Name, from_fortran, __VA_ARGS__})), \
             (leave_collective(inside)))
#define SIZED(items, of) .has_count = true, .count = (items), .type = (of)
#define ROOTED(rank) .has_root = true, .root = (rank)
#define SIZED_AT_ROOT(items, of) \
    .root_has_own_count = true, .root_count = (items), .root_type = (of)
#define NONBLOCKING .is_nonblocking = true

#include "mpi_spans/wrapped_calls.h"
