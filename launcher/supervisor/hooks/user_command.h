/* Starts a hook's command. Values reach it only in variables, which docs/hooks.md lists. */
#pragma once

#include "supervisor/hooks/side_process.h"

typedef struct user_command {
    char *text;
    double timeout_s; /* 0 for none */
    const char *trial_dir;
    const char *checkpoint; /* its name, or NULL */
    int exit_status;        /* trainrun's; negative for a checkpoint's hook */
} user_command_t;

/* A failure is reported, and leaves the process's `pid` at 0. A checkpoint's command is started
 * only with all its variables. */
void user_command_start(const user_command_t *command, side_process_t *process);
