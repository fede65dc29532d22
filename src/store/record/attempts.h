/* What a trial's attempts were run with: which of it is the trial's own, and what differs. */
#pragma once

#include "config/settings.h"
#include "store/record/record.h"

/* Among the first `count`, the latest that trained, or else the latest of all. Its command and its
 * parameters are the trial's own. NULL if `count` is 0. */
attempt_record_t *attempts_own(const trial_record_t *record, size_t count);

/* Gives that attempt the parameters of params.json, and what release 0.1.0 did not record. */
train_status_t attempts_complete(trial_record_t *record, const char *directory);

typedef struct comparison {
    path_t contradiction; /* the first, as "its seed is 1, not 2"; empty if the attempt matches */
    bool same_command;
    bool adds_params;  /* one is given that the attempt did not have */
    bool omits_params; /* one is not given that the attempt was given, or an origin is not */
} comparison_t;

/* Of an attempt of `record`, with what is asked for now. A NULL command is not compared. */
train_status_t attempts_compare(const trial_record_t *record, const attempt_record_t *attempt,
                                const settings_t *settings, char *const *command,
                                comparison_t *comparison);

/* Had its program or script other contents than those with this program_sum_t? False if unknown. */
bool attempts_ran_other_program(const attempt_record_t *attempt, const char *sum);

/* How the word of --from-checkpoint or --init-from is recorded: a path is made absolute. It is
 * never looked up for a comparison, since what it means may change, or be gone. */
path_t origin_name(const char *given);
bool origin_is_named(const char *recorded, const char *given);

/* Fails, with that remedy, for a recorded command that lacks a secret. */
train_status_t command_check_whole(char *const *command, const char *remedy);

/* Adds a line for each change, with the old value beside the new. False if memory ran out. */
bool attempts_list_changes(const attempt_record_t *before, const attempt_record_t *after,
                           strings_t *changes);

/* Records this process's executable as the latest attempt's, and says if the code has changed. */
train_status_t attempts_record_build(trial_record_t *record);
