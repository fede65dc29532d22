/* What the commands that talk to a running job share. */
#pragma once

#include "cli/cli.h"

/* Finds the trial, or says why not. From now on Ctrl-C ends a wait, and not the process. */
bool live_begin(const command_line_t *given, path_t *trial_dir);
bool live_was_interrupted(void);

/* Takes `question`. */
train_status_t live_ask(const path_t *trial_dir, json_t *question, json_t **answer);

/* If the flag was given, each sets that key of `question`. False, having said why, for a bad value.
 */
bool live_put_duration(const command_line_t *given, const char *flag, json_t *question,
                       const char *key);
bool live_put_count(const command_line_t *given, const char *flag, int64_t least, int64_t most,
                    json_t *question, const char *key);
