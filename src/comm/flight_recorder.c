/* Keeps the flight record. A call reads only its own thread's caches, unless they miss. */
#include "comm/flight_recorder.h"

#include "comm/private.h"
#include "formats/crc32c.h"
#include "profiler/mpi_hooks.h"
#include "profiler/spans.h"

#include <dlfcn.h>

#define RELAXED memory_order_relaxed

enum {
    MOST_THREADS = 64,
    CACHED = 8,
    /* To find all would take the square of their count. */
    MEMBERS_SAMPLED = 64
};

typedef struct known_type {
    uint64_t key;
    int size;
    uint8_t name;
} known_type_t;

typedef struct cache {
    uint64_t thread; /* a number that no other thread has had */
    unsigned generation, comms_added, types_added;
    struct known_comm {
        uint64_t key;
        flight_group_t *group; /* NULL if it is not recorded */
    } comms[CACHED];
    known_type_t types[CACHED];
} cache_t;

/* Who has made a group's calls. */
typedef struct users {
    uint64_t thread;
    MPI_Comm comm;
    bool many_threads, many_comms;
} users_t;

static flight_record_t *record;
static const _Atomic int64_t *current_step;
static span_table_t *names;
static uint16_t call_names[UINT8_MAX + 1]; /* by a call's number in profiler/mpi_hooks.h */
static atomic_uint generation; /* grows when a handle is freed, which may then mean another thing */
static _Thread_local cache_t *own_cache __attribute__((tls_model("initial-exec")));

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for a miss */
static users_t users[FLIGHT_GROUPS];
static cache_t caches[MOST_THREADS];
static atomic_bool is_taken[MOST_THREADS];
static pthread_key_t cache_key; /* gives a thread's cache back when it ends */
static int comm_key, type_key;
static MPI_Group world;
static bool *is_in_trial; /* by world rank; NULL if all are */

static int forget_comm(MPI_Comm comm, int key, void *value, void *data)
{
    (void)comm, (void)key, (void)value, (void)data;
    atomic_fetch_add(&generation, 1);
    return MPI_SUCCESS;
}

static int forget_type(MPI_Datatype type, int key, void *value, void *data)
{
    (void)type;
    return forget_comm(MPI_COMM_NULL, key, value, data);
}

static ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static void world_ranks_of(MPI_Comm comm, int count, const int *places, int *ranks)
{
    MPI_Group members;
    PMPI_Comm_group(comm, &members);
    PMPI_Group_translate_ranks(members, count, places, world, ranks);
    PMPI_Group_free(&members);
}

/* Ranks outside the trial began to record at another time, if at all. */
static bool describe_members(MPI_Comm comm, flight_group_t *group)
{
    int is_inter, places[MEMBERS_SAMPLED] = {0}, ranks[MEMBERS_SAMPLED] = {0};
    if (PMPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS || is_inter
        || PMPI_Comm_size(comm, &group->size) != MPI_SUCCESS || group->size == 1
        || group->size > connection.size)
        return false;
    PMPI_Comm_rank(comm, &group->own_place);
    int count = MIN(group->size, MEMBERS_SAMPLED);
    for (int i = 0; i < count; i++)
        places[i] = (int)((int64_t)i * (group->size - 1) / (count - 1));
    world_ranks_of(comm, count, places, ranks);
    group->first = ranks[0];
    group->stride = (ranks[count - 1] - ranks[0]) / (group->size - 1);
    group->id = (uint64_t)group->size;
    for (int i = 0; i < count; i++) {
        if (ranks[i] == MPI_UNDEFINED || (is_in_trial && !is_in_trial[ranks[i]]))
            return false;
        group->id = mix(group->id, (uint64_t)ranks[i] + 1);
        if (ranks[i] != group->first + places[i] * group->stride)
            group->stride = 0;
    }
    return true;
}

static flight_group_t *group_like(const flight_group_t *model, bool is_nonblocking)
{
    uint32_t count = atomic_load(&record->group_count);
    for (flight_group_t *group = record->groups; group < record->groups + count; group++)
        if (group->id == model->id && group->is_nonblocking == is_nonblocking)
            return group;
    if (count == FLIGHT_GROUPS) {
        atomic_store(&record->is_full, true);
        return NULL;
    }
    flight_group_t *group = &record->groups[count];
    group->is_nonblocking = is_nonblocking;
    group->size = model->size;
    group->own_place = model->own_place;
    group->first = model->first;
    group->stride = model->stride;
    group->id = model->id;
    group->name = model->name;
    atomic_store(&record->group_count, count + 1);
    return group;
}

static void note_user(flight_group_t *group, MPI_Comm comm)
{
    users_t *known = &users[group - record->groups];
    if (!known->thread)
        *known = (users_t){.thread = own_cache->thread, .comm = comm};
    known->many_threads |= known->thread != own_cache->thread;
    known->many_comms |= known->comm != comm;
    if (known->many_comms && (known->many_threads || group->is_nonblocking))
        atomic_store(&group->is_unordered, true);
}

/* The communicator keeps its blocking group as an attribute, whose deletion tells of its end. */
static flight_group_t *find_group(MPI_Comm comm, bool is_nonblocking)
{
    flight_group_t *group = NULL, model = {0};
    int is_known;
    if (comm == MPI_COMM_NULL
        || PMPI_Comm_get_attr(comm, comm_key, &group, &is_known) != MPI_SUCCESS)
        return NULL;
    if (!is_known) {
        group = describe_members(comm, &model) ? group_like(&model, false) : NULL;
        PMPI_Comm_set_attr(comm, comm_key, group);
    }
    if (group && is_nonblocking)
        group = group_like(group, true);
    if (group)
        note_user(group, comm);
    return group;
}

static uint8_t name_of(MPI_Datatype type)
{
    char name[MPI_MAX_OBJECT_NAME + FLIGHT_TYPE_NAME_BYTES] = "";
    int length;
    PMPI_Type_get_name(type, name, &length);
    name[FLIGHT_TYPE_NAME_BYTES - 1] = '\0';
    for (uint8_t i = 1; *name && i < FLIGHT_TYPES; i++) {
        if (!*record->types[i])
            memcpy(record->types[i], name, FLIGHT_TYPE_NAME_BYTES);
        if (text_equals(record->types[i], name))
            return i;
    }
    return 0;
}

static known_type_t find_type(MPI_Datatype type)
{
    known_type_t known = {0};
    int unused, combiner, is_watched;
    void *nothing;
    if (type == MPI_DATATYPE_NULL || PMPI_Type_size(type, &known.size) != MPI_SUCCESS)
        return known;
    PMPI_Type_get_envelope(type, &unused, &unused, &unused, &combiner);
    if (combiner == MPI_COMBINER_NAMED)
        known.name = name_of(type);
    else if (PMPI_Type_get_attr(type, type_key, &nothing, &is_watched) == MPI_SUCCESS
             && !is_watched)
        PMPI_Type_set_attr(type, type_key, NULL);
    return known;
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static ALWAYS_INLINE int integer_of(uintptr_t word, bool from_fortran)
{
    return from_fortran ? (int)*(const MPI_Fint *)word : (int)word;
}

/* Where handles are ints, the rest of the word is undefined. */
static ALWAYS_INLINE uint64_t key_of(uintptr_t word, bool from_fortran)
{
    return from_fortran ? (uint64_t)integer_of(word, true) << 2 | 2
                        : (uint64_t)(uintptr_t)(MPI_Comm)word << 2;
}

COLD static flight_group_t *learn_comm(const mpi_collective_t *call, uint64_t key)
{
    MPI_Comm comm =
        call->from_fortran ? MPI_Comm_f2c(integer_of(call->comm, true)) : (MPI_Comm)call->comm;
    pthread_mutex_lock(&mutex);
    flight_group_t *group = find_group(comm, call->is_nonblocking);
    pthread_mutex_unlock(&mutex);
    own_cache->comms[own_cache->comms_added++ % CACHED] = (struct known_comm){key, group};
    return group;
}

COLD static const known_type_t *learn_type(uintptr_t word, bool from_fortran)
{
    known_type_t *known = &own_cache->types[own_cache->types_added++ % CACHED];
    pthread_mutex_lock(&mutex);
    *known = find_type(from_fortran ? MPI_Type_f2c(integer_of(word, true)) : (MPI_Datatype)word);
    pthread_mutex_unlock(&mutex);
    known->key = key_of(word, from_fortran);
    return known;
}
/* NOLINTEND(performance-no-int-to-ptr) */

static void give_back(void *cache)
{
    own_cache = NULL;
    atomic_store(&is_taken[(cache_t *)cache - caches], false);
}

COLD static cache_t *renew_cache(void)
{
    static _Atomic uint64_t threads;
    for (size_t i = 0; !own_cache && i < MOST_THREADS; i++) {
        if (atomic_exchange(&is_taken[i], true))
            continue;
        own_cache = &caches[i];
        own_cache->thread = atomic_fetch_add(&threads, 1) + 1;
        pthread_setspecific(cache_key, own_cache);
    }
    if (own_cache)
        *own_cache = (cache_t){own_cache->thread, .generation = atomic_load(&generation)};
    else
        atomic_store(&record->is_kept, false);
    return own_cache;
}

static ALWAYS_INLINE flight_group_t *group_of(const cache_t *cache, const mpi_collective_t *call)
{
    uint64_t key = key_of(call->comm, call->from_fortran) | call->is_nonblocking;
    for (int i = 0; i < CACHED; i++)
        if (cache->comms[i].key == key)
            return cache->comms[i].group;
    return learn_comm(call, key);
}

static ALWAYS_INLINE const known_type_t *type_of(const cache_t *cache, uintptr_t word,
                                                 bool from_fortran)
{
    uint64_t key = key_of(word, from_fortran);
    for (int i = 0; i < CACHED; i++)
        if (cache->types[i].key == key)
            return &cache->types[i];
    return learn_type(word, from_fortran);
}

/* `kind` is alike on all ranks, which the id of its name is not. */
static ALWAYS_INLINE atomic_bool *append(flight_group_t *group, uint64_t kind, flight_call_t call)
{
    uint64_t count = atomic_load_explicit(&group->count, RELAXED);
    uint64_t hash = mix(mix(0, (uint64_t)call.root << 32 | kind), (uint64_t)call.bytes);
    call.step = atomic_load_explicit(current_step, RELAXED);
    call.digest = group->calls[count % FLIGHT_CALLS].digest + (uint32_t)hash;
    call.span = (uint16_t)span_innermost_name();
    group->calls[(count + 1) % FLIGHT_CALLS] = call;
    atomic_store_explicit(&group->is_open, true, RELAXED);
    atomic_store_explicit(&group->count, count + 1, memory_order_release);
    return &group->is_open;
}

static atomic_bool *record_call(const mpi_collective_t *call)
{
    const cache_t *cache = own_cache;
    if (UNLIKELY(!cache || cache->generation != atomic_load_explicit(&generation, RELAXED))
        && !(cache = renew_cache()))
        return NULL;
    flight_group_t *group = group_of(cache, call);
    if (!group || atomic_load_explicit(&group->is_unordered, RELAXED))
        return NULL;

    bool fortran = call->from_fortran;
    int root = call->has_root ? integer_of(call->root, fortran) : -1;
    bool as_root = call->root_has_own_count && root == group->own_place;
    int items = call->has_count ? integer_of(as_root ? call->root_count : call->count, fortran) : 0;
    const known_type_t *type =
        items ? type_of(cache, as_root ? call->root_type : call->type, fortran) : NULL;
    int64_t bytes = type ? (int64_t)items * type->size : call->has_count ? 0 : -1;
    return append(group, call->call,
                  (flight_call_t){.bytes = bytes,
                                  .count = items,
                                  .root = root,
                                  .name = call_names[(uint8_t)call->call],
                                  .type = type ? type->name : 0});
}

atomic_bool *flight_recorder_note(int call, const size_t *count, element_t element)
{
    if (!record)
        return NULL;
    return record_call(&(mpi_collective_t){
        (uint16_t)call, .has_count = count, .comm = (uintptr_t)connection.comm,
        .count = count ? MIN(*count, INT32_MAX) : 0,
        .type = (uintptr_t)(element == ELEMENT_FLOAT ? MPI_FLOAT : MPI_DOUBLE)});
}

/* Such a call may only put work in a queue, so its group counts as nonblocking. */
atomic_bool *flight_recorder_note_named(const char *group_name, const char *call, int64_t bytes)
{
    if (!record)
        return NULL;
    flight_group_t model = {.name = (uint16_t)span_table_intern(names, group_name),
                            .id = mix(0, crc32c(0, group_name, strlen(group_name)))};
    flight_call_t entry = {.bytes = MAX(bytes, -1),
                           .count = -1,
                           .root = -1,
                           .name = (uint16_t)span_table_intern(names, call)};
    pthread_mutex_lock(&mutex);
    flight_group_t *group = group_like(&model, true);
    atomic_bool *is_open = group ? append(group, crc32c(0, call, strlen(call)), entry) : NULL;
    pthread_mutex_unlock(&mutex);
    return is_open;
}

#define MPI_CALL_NAME(Name) "MPI_" #Name,

static void name_calls(void)
{
    static const char *const of_mpi[] = {RECORDED_MPI_CALLS(MPI_CALL_NAME)};
    for (size_t call = 1; call <= LAST_LIBRARY_CALL + COUNT_OF(of_mpi); call++) {
        const char *name = call > LAST_LIBRARY_CALL ? of_mpi[call - LAST_LIBRARY_CALL - 1]
                                                    : waiting_call_name((int)call);
        call_names[call] = name ? (uint16_t)span_table_intern(names, name) : 0;
    }
}

static bool find_trial_ranks(void)
{
    int world_size;
    PMPI_Comm_size(MPI_COMM_WORLD, &world_size);
    if (world_size == connection.size)
        return true;
    AUTO_FREE int *places = memory_zeroed(2 * (size_t)connection.size, sizeof *places);
    if (!places || !(is_in_trial = memory_zeroed((size_t)world_size, sizeof *is_in_trial)))
        return false;
    int *ranks = places + connection.size;
    for (int i = 0; i < connection.size; i++)
        places[i] = i;
    world_ranks_of(connection.comm, connection.size, places, ranks);
    for (int i = 0; i < connection.size; i++)
        if (ranks[i] != MPI_UNDEFINED)
            is_in_trial[ranks[i]] = true;
    return true;
}

void flight_recorder_start(shared_status_t *shared)
{
    if (connection.size == 1 || PMPI_Comm_group(MPI_COMM_WORLD, &world) != MPI_SUCCESS
        || !find_trial_ranks() || pthread_key_create(&cache_key, give_back) != 0
        || PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_comm, &comm_key, NULL)
               != MPI_SUCCESS
        || PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_type, &type_key, NULL)
               != MPI_SUCCESS)
        return;
    _Atomic mpi_recorder_hook_f *slot = dlsym(RTLD_DEFAULT, MPI_RECORDER_HOOK_SYMBOL);
    names = &shared->spans;
    name_calls();
    record = &shared->flight;
    current_step = &shared->step;
    atomic_store(&record->sees_mpi, slot != NULL);
    atomic_store(&record->is_kept, true);
    if (slot)
        atomic_store(slot, record_call);
}
