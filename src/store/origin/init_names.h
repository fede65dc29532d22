/* Which of the source's tensors --init-from loads, and under which of the program's names. */
#pragma once

#include "store/state/inventory.h"

/* Start it zeroed. */
typedef struct init_names {
    /* Places in the inventory: by the new name, and by that without what torch's wrappers add. */
    json_t *exact, *bare;
    bool *is_left_out;     /* by place */
    bool has_scales;       /* so its 8-bit floats are not the weights themselves */
    saved_error_t mistake; /* in the rules. Only a restore minds */
} init_names_t;

/* `rules` are as settings_init_rules gives them, or NULL. */
train_status_t init_names_make(init_names_t *names, const inventory_t *inventory,
                               const json_t *rules);
void init_names_clear(init_names_t *names);

/* NULL if there is none. It may be one that is left out. */
const stored_tensor_t *init_names_find(const init_names_t *names, const inventory_t *inventory,
                                       const char *name);

/* The OLD=NEW that would make the most alike of the source's names into `name`; or empty. */
path_t init_names_suggest(const inventory_t *inventory, const char *name);
