/* Starting and ending MPI, and finding out which ranks share a node. */
#include "comm/comm.h"
#include "comm/private.h"

#include "platform/gpu/vendor.h"
#include "profiler/mpi_hooks.h"
#include "rank/shared_status.h"
#include "site/launched_rank.h"
#include "site/open_mpi_parameters.h"
#include "site/slurm.h"

#include <dlfcn.h>

#ifdef OPEN_MPI
#define SRUN_MPI_TYPE "pmix"
#else
#define SRUN_MPI_TYPE "pmi2"
#endif

#define FAREWELL_PAUSE_S 0.0001

connection_t connection;

static struct {
    bool started_mpi, connected, has_links, mpi_is_ending, has_own_gpus;
    const MPI_Comm *for_program;
    int thread_level, gpu_place;
    pthread_t thread;
    void (*on_finalize)(void);
} state;

train_status_t mpi_failure(int code)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return FAIL(TRAIN_ERR_MPI, "MPI failed: %s", text);
}

train_status_t comm_check_thread(void)
{
    int started, ended, level, is_main;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended)
        return FAIL(TRAIN_ERR_STATE, "the context cannot be created after MPI_Finalize");
    if (started && MPI_Query_thread(&level) == MPI_SUCCESS && level < MPI_THREAD_SERIALIZED
        && MPI_Is_thread_main(&is_main) == MPI_SUCCESS && !is_main)
        return FAIL(TRAIN_ERR_STATE, "at this MPI thread level, the context must be created by the "
                                     "thread that called MPI_Init");
    return TRAIN_OK;
}

static path_t mpi_prefix(void)
{
    int (*function)(int *) = PMPI_Initialized;
    void *address;
    Dl_info place;
    memcpy(&address, &function, sizeof address);
    return path_parent(path_parent(dladdr(address, &place) ? place.dli_fname : "/").text);
}

/* Open MPI 4 is about to end the process, unless it was built with Slurm's own PMI, and only a
 * wrapper could say why afterwards. */
static void warn_of_plain_srun(const launched_rank_t *launched)
{
    if (launched->is_srun_task && launched->rank == 0 && !getenv("PMIX_RANK")
        && !getenv(SHARED_STATUS_VARIABLE)
        && text_starts_with(comm_library_version().text, "Open MPI v4"))
        say("if MPI now fails to start: " SRUN_LACKS_PMIX);
}

static void choose_transports(void)
{
    launched_rank_t launched;
    path_t prefix = mpi_prefix();
    bool is_launched = launched_rank_read(&launched), alone = !is_launched && !getenv("PMIX_RANK");
    /* Alone, Open MPI would start a daemon, which listens, and probe for fabrics: ten times the
     * wait. */
    if (alone && !mpi_network_is_chosen(prefix.text))
        setenv("OMPI_MCA_ess_singleton_isolated", "1", false);
    if (alone && mpi_may_skip_fabrics(prefix.text)) {
        setenv("OMPI_MCA_pml", "ob1", false);
        setenv("OMPI_MCA_btl", "self", false);
        setenv("OMPI_MCA_orte_create_session_dirs", "0", false);
        setenv("HWLOC_COMPONENTS", "-pci,-linuxio", false);
    }
    if (alone || (is_launched && launched_rank_fills_one_node(&launched)))
        mpi_leave_out_tcp(prefix.text);
    if (is_launched)
        warn_of_plain_srun(&launched);
}

static train_status_t start_mpi(void)
{
    /* What the program starts later must not inherit our choices. */
    static const char *const names[] = {
        "OMPI_MCA_ess_singleton_isolated",   "OMPI_MCA_pml",     "OMPI_MCA_btl",
        "OMPI_MCA_orte_create_session_dirs", "HWLOC_COMPONENTS", "UCX_TLS"};
    path_t before[COUNT_OF(names)];
    bool was_set[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        before[i] = path_format("%s", value ? value : "");
        was_set[i] = value;
    }
    choose_transports();
    int provided, code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    state.started_mpi = code == MPI_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (was_set[i])
            setenv(names[i], before[i].text, true);
        else
            unsetenv(names[i]);
    return state.started_mpi ? TRAIN_OK : FAIL(TRAIN_ERR_MPI, "MPI_Init failed with code %d", code);
}

/* Open MPI 4's mpirun may crash or hang if it ends a job while a rank waits inside MPI_Finalize, as
 * one that has failed would. So it waits here, where no other collective is ever made. */
static void await_other_ranks(void)
{
    MPI_Request request;
    int is_done = PMPI_Ibarrier(connection.links, &request) != MPI_SUCCESS;
    while (!is_done && PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !is_done)
        clock_sleep(FAREWELL_PAUSE_S);
    MPI_Comm_free(&connection.links);
}

static int before_mpi_ends(MPI_Comm comm, int key, void *value, void *data)
{
    (void)comm, (void)key, (void)value, (void)data;
    bool by_program = !state.mpi_is_ending;
    state.mpi_is_ending = true;
    if (by_program)
        state.on_finalize();
    if (state.has_links)
        await_other_ranks();
    state.has_links = false;
    return MPI_SUCCESS;
}

#ifdef MPICH_VERSION
static void before_mpi_finalize(void)
{
    before_mpi_ends(MPI_COMM_SELF, 0, NULL, NULL);
}
#endif

/* Attributes of MPI_COMM_SELF are deleted first thing in MPI_Finalize, while MPI still works. But
 * by then MPICH has stopped locking, though a thread of ours may be inside it. */
static train_status_t watch_for_finalize(void)
{
    int key;
#ifdef MPICH_VERSION
    _Atomic mpi_finalize_hook_f *slot = dlsym(RTLD_DEFAULT, MPI_FINALIZE_HOOK_SYMBOL);
    if (slot)
        atomic_store(slot, before_mpi_finalize);
#endif
    TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_mpi_ends, &key, NULL));
    return mpi_checked(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
}

/* Gives the node's lowest rank. */
static train_status_t survey_node(MPI_Comm node, int *leader)
{
    struct neighbour {
        int rank, gpus_id;
    } own = {connection.rank, (int)(gpu_view_id() >> 1)};
    int size;
    TRY_MPI(MPI_Comm_size(node, &size));
    AUTO_FREE struct neighbour *all = memory_zeroed((size_t)size, sizeof *all);
    TRY(comm_agree(all ? TRAIN_OK : FAIL_MEMORY()));
    TRY_MPI(PMPI_Allgather(&own, 2, MPI_INT, all, 2, MPI_INT, node));
    *leader = own.rank;
    state.gpu_place = 0;
    for (int i = 0; all && i < size; i++) {
        *leader = MIN(*leader, all[i].rank);
        state.has_own_gpus |= all[i].gpus_id != own.gpus_id;
        state.gpu_place += all[i].gpus_id == own.gpus_id && all[i].rank < own.rank;
    }
    return TRAIN_OK;
}

static train_status_t find_layout(layout_t *layout)
{
    MPI_Comm node;
    int leader = 0;
    TRY_MPI(PMPI_Comm_split_type(connection.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    train_status_t status = survey_node(node, &leader);
    MPI_Comm_free(&node);
    TRY(status);

    AUTO_FREE int *leaders = memory_zeroed((size_t)connection.size, sizeof *leaders);
    TRY(comm_agree(leaders ? TRAIN_OK : FAIL_MEMORY()));
    TRY_MPI(PMPI_Allgather(&leader, 1, MPI_INT, leaders, 1, MPI_INT, connection.comm));
    *layout = layout_compute(leaders, connection.size, connection.rank);
    return TRAIN_OK;
}

/* Under another MPI's starter, every rank would believe that it is alone. Only a plain srun may
 * mean that: its tasks can be separate trials. */
static train_status_t check_starter(void)
{
    launched_rank_t launched;
    int size;
    TRY_MPI(MPI_Comm_size(MPI_COMM_WORLD, &size));
    if (size > 1 || !launched_rank_read(&launched) || launched.size == 1
        || !(getenv(SHARED_STATUS_VARIABLE) || launched.launcher->means_one_job
             || torchrun_size() > 1))
        return TRAIN_OK;
    return FAIL(
        TRAIN_ERR_MPI, "%d ranks were started, but MPI sees this one alone. %s", launched.size,
        launched.is_srun_task
            ? SRUN_REMEDY(SRUN_MPI_TYPE)
            : "Use the mpirun of the MPI that the program was built with (trainrun --mpirun PATH)");
}

/* It cannot wait until it is asked for, since a duplicate takes every rank. The program may free
 * any communicator but the world, so only that one can be handed back as it is. */
static train_status_t keep_for_program(MPI_Comm source)
{
    static MPI_Comm kept;
    kept = source;
    if (source != MPI_COMM_WORLD)
        TRY_MPI(PMPI_Comm_dup(source, &kept));
    state.for_program = &kept;
    return TRAIN_OK;
}

train_status_t comm_start(const void *parent, void (*on_finalize)(void), layout_t *layout)
{
    int started, is_inter;
    MPI_Initialized(&started);
    /* First, since processes that share one rank's variables would hang in MPI_Init. */
    TRY(torchrun_refuse());
    if (!started)
        TRY(start_mpi());
    TRY(check_starter());
    MPI_Query_thread(&state.thread_level);
    state.thread = pthread_self();
    state.on_finalize = on_finalize;
    TRY(watch_for_finalize());

    MPI_Comm source = parent ? *(const MPI_Comm *)parent : MPI_COMM_WORLD;
    TRY_MPI(MPI_Comm_test_inter(source, &is_inter));
    if (is_inter)
        return FAIL(TRAIN_ERR_ARGUMENT, "a trial cannot run on an intercommunicator");
    TRY(keep_for_program(source));
    TRY_MPI(PMPI_Comm_dup(source, &connection.comm));
    MPI_Comm_set_errhandler(connection.comm, MPI_ERRORS_RETURN);
    TRY_MPI(PMPI_Comm_dup(connection.comm, &connection.links));
    TRY(mpi_operations_create());
    state.connected = state.has_links = true;
    MPI_Comm_rank(connection.comm, &connection.rank);
    MPI_Comm_size(connection.comm, &connection.size);
    layout->rank = connection.rank;
    layout->size = connection.size;
    return find_layout(layout);
}

void comm_stop(void)
{
    if (state.connected) {
        mpi_operations_free();
        MPI_Comm_free(&connection.comm);
    }
    state.connected = false;
    if (state.started_mpi && !state.mpi_is_ending) {
        state.mpi_is_ending = true;
        mpi_hasten_goodbye();
        MPI_Finalize();
    }
}

const void *comm_for_program(void)
{
    return state.for_program;
}

bool comm_has_own_gpus(void)
{
    return state.has_own_gpus;
}

int comm_place_among_gpu_sharers(void)
{
    return state.gpu_place;
}

bool comm_is_threaded(void)
{
    return state.thread_level == MPI_THREAD_MULTIPLE;
}

bool comm_is_mpi_thread(bool unannounced)
{
    /* When threads take turns, another may be inside MPI while this one logs. */
    if (unannounced && state.thread_level == MPI_THREAD_SERIALIZED)
        return false;
    return pthread_equal(state.thread, pthread_self());
}

path_t comm_library_version(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(text, &length);
    return path_format("%.*s", (int)strcspn(text, ",\n"), text);
}
