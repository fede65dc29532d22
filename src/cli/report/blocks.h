/* The page's bulk, as a block for each name. A line of it has a trial's index, a space and JSON.
 * The page parses a line when it first draws it. */
#pragma once

#include "base/base.h"

/* Start it zeroed. */
typedef struct blocks {
    json_t *places; /* by name, in order of arrival */
    buffer_t *all;
    size_t count, capacity, bytes;
} blocks_t;

/* Adds the name if it is new. Returns its place. */
size_t blocks_place(blocks_t *blocks, const char *name);
/* `json` is what the trial with that index has for the name. */
void blocks_add(blocks_t *blocks, size_t place, size_t trial, const buffer_t *json);
/* Appends a script element for each, with the id KIND-PLACE. */
void blocks_append(buffer_t *page, const blocks_t *blocks, const char *kind);
void blocks_free(blocks_t *blocks);

/* Appends JSON such that nothing in it can end its script element. */
void append_in_script(buffer_t *page, const buffer_t *json);
