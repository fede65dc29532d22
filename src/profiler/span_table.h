/* The names of spans, and those that are open. It lies in the status that a rank shares with its
 * wrapper, which can so name the span of a rank that has hung or been killed. Start it zeroed. */
#pragma once

#include "base/base.h"

enum {
    SPAN_NAME_BITS = 14,
    SPAN_NAMES_MAX = 1 << SPAN_NAME_BITS,
    SPAN_NAME_MAX_BYTES = 255,
    SPAN_TEXT_BYTES = 1 << 20,
    SPAN_DEPTH_MAX = 63,
    SPAN_LEVEL_MAX = 3,
    SPAN_TABLE_STACKS = 64,
};

/* An open span is a name's id, then two bits of its kind, then two of its level. */
static inline uint32_t span_entry(uint32_t name, train_span_kind_t kind, int level)
{
    return name | ((uint32_t)kind | (uint32_t)level << 2) << SPAN_NAME_BITS;
}

static inline train_span_kind_t span_entry_kind(uint32_t entry)
{
    return (train_span_kind_t)(entry >> SPAN_NAME_BITS & 3);
}

typedef struct span_stack {
    _Atomic uint32_t depth; /* it may count more than there are entries */
    _Atomic uint32_t entries[SPAN_DEPTH_MAX];
} span_stack_t;

typedef struct span_table {
    span_stack_t stacks[SPAN_TABLE_STACKS]; /* further threads keep theirs to themselves */
    _Atomic uint32_t last_name;             /* ids count from 1 */
    uint32_t text_size;
    uint32_t offsets[SPAN_NAMES_MAX];
    char text[SPAN_TEXT_BYTES];
} span_table_t;

/* A process adds names to one table only. A long name is cut, and once the table is full, all new
 * ones share an id. */
uint32_t span_table_intern(span_table_t *table, const char *name);

static inline const char *span_table_name(const span_table_t *table, uint32_t id)
{
    return table->text + table->offsets[id];
}

/* As "outer > inner", with other threads' after semicolons; "" if none is open. It trusts nothing
 * on the table, which a dying program may have written over. */
typedef struct open_spans {
    char text[200];
} open_spans_t;

open_spans_t span_table_describe(const span_table_t *table, bool with_communication);
/* The innermost of a thread's that is of communication, or "". */
open_spans_t span_table_find_communication(const span_table_t *table);
