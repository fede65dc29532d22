/* Tensors that are the same memory under several names, as tied weights are. */
#pragma once

#include "store/state/registry.h"

typedef struct untied {
    tensor_list_t tensors; /* all but the later names, in their order */
    json_t *ties;          /* by each later name, the first; both as they are stored */
    int64_t sum;           /* of those pairs: equal on ranks that have the same */
} untied_t;

/* Into a zeroed one, which must be freed whatever happens. It borrows the names. */
train_status_t tensors_untie(const tensor_list_t *tensors, untied_t *untied);
void untied_free(untied_t *untied);
