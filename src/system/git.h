/* The commit that is checked out around the working directory, found without running git. */
#ifndef TRAIN_SYSTEM_GIT_H
#define TRAIN_SYSTEM_GIT_H

#include "base/json.h"

/* A string, or JSON's null. */
json_t *git_commit(void);

#endif
