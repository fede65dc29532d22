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

/* `comm` is 0 for a call that is not a collective. */
static const mpi_collective_hooks_t *enter_collective(uintptr_t comm, bool from_fortran)
{
    const mpi_collective_hooks_t *hooks =
        comm && !inside_call ? atomic_load(&train_mpi_collective_hooks_1) : NULL;
    return hooks && hooks->begin(comm, from_fortran) ? hooks : NULL;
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

#define LIST_1(each) each(a)
#define LIST_2(each) LIST_1(each), each(b)
#define LIST_3(each) LIST_2(each), each(c)
#define LIST_4(each) LIST_3(each), each(d)
#define LIST_5(each) LIST_4(each), each(e)
#define LIST_6(each) LIST_5(each), each(f)
#define LIST_7(each) LIST_6(each), each(g)
#define LIST_8(each) LIST_7(each), each(h)
#define LIST_9(each) LIST_8(each), each(i)
#define LIST_12(each) LIST_9(each), each(j), each(k), each(l)
#define LAST_1 a
#define LAST_5 e
#define LAST_6 f
#define LAST_7 g
#define LAST_8 h
#define LAST_9 i
#define PARAMETER(name) uintptr_t name
#define ARGUMENT(name) name
#define UNPACK(...) __VA_ARGS__

#define INTERPOSE(symbol, profiling_name, span, parameters, arguments, comm, from_fortran) \
    EXPORTED int symbol(UNPACK parameters); \
    int symbol(UNPACK parameters) \
    { \
        static void *_Atomic known; \
        void *address = find_next(&known, #symbol, profiling_name); \
        int (*next)(UNPACK parameters); \
        memcpy(&next, &address, sizeof next); \
        const mpi_collective_hooks_t *counter = enter_collective(comm, from_fortran); \
        const mpi_hooks_t *hooks = enter(span); \
        int code = address ? next(UNPACK arguments) : -1; \
        leave(hooks); \
        if (counter) \
            counter->end(); \
        return code; \
    }

/* Fortran's bindings take one more argument, for the status, and in Open MPI skip the C ones. */
#define FORTRAN(symbol, span, count, comm) \
    INTERPOSE(symbol, "p" #symbol, span, (LIST_##count(PARAMETER), uintptr_t status), \
              (LIST_##count(ARGUMENT), status), comm, true)

#define BINDINGS(Name, name, count, comm) \
    INTERPOSE(MPI_##Name, "PMPI_" #Name, "MPI_" #Name, (LIST_##count(PARAMETER)), \
              (LIST_##count(ARGUMENT)), comm, false) \
    FORTRAN(mpi_##name##_, "MPI_" #Name, count, comm) \
    FORTRAN(mpi_##name##_f08_, "MPI_" #Name, count, comm)

#define CALL(Name, name, count) BINDINGS(Name, name, count, 0)
/* Its last argument is the communicator. */
#define COLLECTIVE(Name, name, count) BINDINGS(Name, name, count, LAST_##count)

COLLECTIVE(Barrier, barrier, 1)
COLLECTIVE(Bcast, bcast, 5)
COLLECTIVE(Reduce, reduce, 7)
COLLECTIVE(Allreduce, allreduce, 6)
COLLECTIVE(Reduce_scatter, reduce_scatter, 6)
COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, 6)
COLLECTIVE(Scan, scan, 6)
COLLECTIVE(Exscan, exscan, 6)
COLLECTIVE(Gather, gather, 8)
COLLECTIVE(Gatherv, gatherv, 9)
COLLECTIVE(Scatter, scatter, 8)
COLLECTIVE(Scatterv, scatterv, 9)
COLLECTIVE(Allgather, allgather, 7)
COLLECTIVE(Allgatherv, allgatherv, 8)
COLLECTIVE(Alltoall, alltoall, 7)
COLLECTIVE(Alltoallv, alltoallv, 9)
COLLECTIVE(Alltoallw, alltoallw, 9)
CALL(Send, send, 6)
CALL(Ssend, ssend, 6)
CALL(Bsend, bsend, 6)
CALL(Rsend, rsend, 6)
CALL(Recv, recv, 7)
CALL(Sendrecv, sendrecv, 12)
CALL(Sendrecv_replace, sendrecv_replace, 9)
CALL(Probe, probe, 4)
CALL(Wait, wait, 2)
CALL(Waitall, waitall, 3)
CALL(Waitany, waitany, 4)
CALL(Waitsome, waitsome, 5)
CALL(Win_fence, win_fence, 2)
