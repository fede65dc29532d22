/* Which of the snapshots that the hosts have may be used. It only decides. */
#pragma once

#include "store/record/record.h"
#include "store/snapshots/seal.h"
#include "store/state/state_file.h"

/* All ranks' parts of one snapshot. This and the next are plain data, which can be sent. */
typedef struct generation {
    char attempt[16];
    int64_t serial, next_step;
    int ranks;
    int slot, copy_slot; /* where its parts lie; -1 if none of that kind has been found */
} generation_t;

typedef struct found_part {
    generation_t of;
    int rank;
    uint64_t tally;
    file_seal_t file;
} found_part_t;

found_part_t found_part_of(const held_seal_t *held);
bool generations_are_same(const generation_t *a, const generation_t *b);
/* As an attempt's record has it. */
path_t generation_id(const generation_t *generation);

typedef struct generation_rule {
    const trial_record_t *record;
    int64_t after_step; /* the newest checkpoint's next step, or -1 */
    bool heeds_failures;
} generation_rule_t;

/* Sorts the parts, and appends each generation that is whole and may be used, the newest first.
 * `remarks` gains a line for each newer one that is passed over. */
train_status_t generations_choose(found_part_t *parts, size_t count, generation_rule_t rule,
                                  buffer_t *generations, strings_t *remarks);
