/* Memory that a wrapper shares with its rank. */
#pragma once

#include "base/base.h"

/* For the wrapper. It is zeroed, and `variable` tells the program where to find it. */
train_status_t shared_page_create(const char *variable, size_t size, void **page);
/* For the rank. NULL if there is none; *is_foreign if there is one, of another size. */
void *shared_page_attach(const char *variable, size_t size, bool *is_foreign);
