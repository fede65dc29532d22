/* MLflow's keys for our names of metrics, parameters and tags. */
#pragma once

#include "base/base.h"

/* The name itself, if MLflow takes it. Otherwise what it forbids becomes "_", and a hash of the
 * name is added, so that no two names meet. It depends on nothing but the name. Free it. */
char *key_for_name(const char *name);

/* Stored runs depend on its exact results. */
uint64_t key_hash(const char *text);
