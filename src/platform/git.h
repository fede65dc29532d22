/* The commit that is checked out around the working directory, found without running git. */
#pragma once

#include "base/file.h"

#include <jansson.h>

/* Empty if there is none. */
path_t git_commit(void);
