/* Nothing is deleted before the user has agreed. */
#pragma once

#include "cli/cli.h"

/* Says `lines`, and asks unless --yes was given. 0 for yes, and otherwise the exit status. */
int rm_ask(const command_line_t *given, const strings_t *lines, const char *question);
/* Says the latest error, and gives the exit status for it. */
int rm_refuse(train_status_t status);
