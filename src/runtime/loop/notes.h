/* What travels up the tree besides values: parameters that were read, descriptions of metrics,
 * warnings and failures. Each node passes on only what is new to its subtree, so the root hears a
 * thing once from each child, however many ranks say it. All of these need the pump's mutex held.
 */
#pragma once

#include "runtime/loop/loop.h"

/* Frees the note. */
bool pump_append_note(pump_t *pump, json_t *note);

/* A note_handler_f, for the notes of children. */
void pump_take_note(void *pump, const char *text, size_t size);

void pump_pass_on_params(pump_t *pump);
void pump_note_failure(pump_t *pump, json_t *failure);
bool pump_describe(pump_t *pump, const char *name, const char *unit, train_direction_t direction,
                   const char *description);

/* Hands the sampler's latest readings to the merge. */
void pump_pass_on_sample(pump_t *pump);
