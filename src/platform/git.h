/* The commit that is checked out around the working directory, found without running git. */
#pragma once

#include <jansson.h>

/* A string, or JSON's null. */
json_t *git_commit(void);
