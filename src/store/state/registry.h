/* The tensors that the program has added on this rank. */
#pragma once

#include "formats/tensors/safetensors.h"
#include "store/state/tensor_memory.h"

enum {
    MOST_TENSOR_NAME_BYTES = 1024
};

typedef struct added_tensor {
    tensor_entry_t entry; /* under the name that it is stored with, which it owns */
    tensor_memory_t memory;
    bool is_optional, is_fenced;
    uint32_t checksum; /* from when replicas were last compared */
    /* Of the name, so it outlasts a replacement. */
    struct tensor_history {
        bool is_early;     /* it was added before the run's first step had ended */
        bool is_restored;  /* a restore has succeeded since */
        bool is_reported;  /* for not being so */
        bool is_set_back;  /* by a restore within a step, after it had changed */
        uint32_t checksum; /* as that restore left it */
    } history;
} added_tensor_t;

/* Of all that this rank holds of it. */
static inline train_status_t added_tensor_sum(const added_tensor_t *added, uint32_t *checksum)
{
    *checksum = 0;
    return tensor_memory_sum(&added->memory, added->entry.name, 0, added->entry.bytes, checksum);
}

typedef LIST_OF(added_tensor_t) tensor_list_t;

/* Start it zeroed. */
typedef struct registry {
    tensor_list_t tensors;
    json_t *places;        /* in that list, by the name that the program gave */
    json_t *faults;        /* by the same: why the latest add of a name has failed */
    bool has_lost_a_fault; /* for want of memory */
} registry_t;

/* Checks the tensor, and puts it in place of any of its name. Sets *replaces if there is one. */
train_status_t registry_add(registry_t *registry, const train_tensor_t *given, int rank,
                            bool is_early, bool *replaces);
/* False if there is none of that name. */
bool registry_remove(registry_t *registry, const char *name);
/* Fails if an add has, unless that name has been added rightly since. */
train_status_t registry_check(const registry_t *registry);
void registry_free(registry_t *registry);

/* The names that a rank's own tensor is stored with, and its own version of a replicated box. */
path_t per_rank_name(const char *name, int rank);
path_t odd_replica_name(const tensor_entry_t *entry, int rank);
/* Back from those, or from any other, to the name that the program gave. */
path_t given_name(const char *stored_name, bool is_per_rank);
