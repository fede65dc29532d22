/* Fills the added tensors from the origin, which it verifies on the way. */
#pragma once

#include "store/origin/origin.h"
#include "store/state/registry.h"

/* Collective, and agrees on its outcome. With no origin it does nothing. */
train_status_t restore_tensors(origin_t *origin, const team_t *team, const registry_t *registry);
/* As train_state_read. It then counts as restored. */
train_status_t restore_one_alone(origin_t *origin, const char *name, void *data, size_t *size);
