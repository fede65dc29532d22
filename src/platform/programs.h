/* What the first word of a command stands for. */
#pragma once

#include "base/base.h"

/* As a shell would find it, from the working directory. */
path_t program_on_path(const char *word);

/* A script that the system cannot run by that word. The first ACTIVE_PYTHON on PATH runs it. */
bool is_bare_python_script(const char *word);
#define ACTIVE_PYTHON "python3"

static inline const char *program_that_runs(const char *word)
{
    return is_bare_python_script(word) ? ACTIVE_PYTHON : word;
}
