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
} added_tensor_t;

/* Start it zeroed. */
typedef struct registry {
    LIST_OF(added_tensor_t) tensors;
    json_t *places; /* in that list, by the name that the program gave */
} registry_t;

/* Checks the tensor, and puts it in place of any of its name. */
train_status_t registry_add(registry_t *registry, const train_tensor_t *given, int rank);
void registry_free(registry_t *registry);

/* The name that a rank's own tensor is stored with. */
path_t per_rank_name(const char *name, int rank);
