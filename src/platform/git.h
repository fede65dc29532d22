/* The commit that is checked out around the working directory, found without running git. */
#pragma once

#include "base/base.h"

/* Empty if there is none. */
path_t git_commit(void);
