#include "profiler/span_table.h"

#include "formats/crc32c.h"

#define OVERFLOW_NAME "(too many names)"

enum {
    SLOT_COUNT = 2 * SPAN_NAMES_MAX,
    INNERMOST_SHOWN = 4,
    NAME_BYTES_SHOWN = 60
};

static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint16_t slots[SLOT_COUNT]; /* ids */
static _Atomic uint32_t overflow_id;

/* Leaves *slot at the name, or at the free slot where it belongs. */
static uint32_t probe(const span_table_t *table, const char *name, size_t length, uint32_t *slot)
{
    for (*slot = crc32c(0, name, length) % SLOT_COUNT;; *slot = (*slot + 1) % SLOT_COUNT) {
        uint32_t id = atomic_load_explicit(&slots[*slot], memory_order_acquire);
        const char *known = span_table_name(table, id);
        if (!id || (!strncmp(known, name, length) && !known[length]))
            return id;
    }
}

static uint32_t add_name(span_table_t *table, const char *name, size_t length)
{
    uint32_t id = atomic_load(&table->last_name) + 1;
    table->offsets[id] = table->text_size;
    memcpy(table->text + table->text_size, name, length);
    table->text_size += (uint32_t)length + 1;
    atomic_store(&table->last_name, id);
    return id;
}

uint32_t span_table_intern(span_table_t *table, const char *name)
{
    size_t length = strnlen(name, SPAN_NAME_MAX_BYTES);
    uint32_t slot, id = probe(table, name, length, &slot);
    if (id || (id = atomic_load(&overflow_id)))
        return id;
    pthread_mutex_lock(&adding);
    if (!(id = probe(table, name, length, &slot)) && !(id = atomic_load(&overflow_id))) {
        if (atomic_load(&table->last_name) + 2 < SPAN_NAMES_MAX
            && table->text_size + length + sizeof OVERFLOW_NAME < SPAN_TEXT_BYTES) {
            id = add_name(table, name, length);
            atomic_store_explicit(&slots[slot], (uint16_t)id, memory_order_release);
        } else {
            id = add_name(table, OVERFLOW_NAME, strlen(OVERFLOW_NAME));
            atomic_store(&overflow_id, id);
        }
    }
    pthread_mutex_unlock(&adding);
    return id;
}

static size_t append(open_spans_t *spans, size_t used, const char *text, size_t size)
{
    return used + text_printable(spans->text + used, sizeof spans->text - used, text, size);
}

static size_t append_name(open_spans_t *spans, size_t used, const span_table_t *table,
                          uint32_t entry)
{
    if (entry % SPAN_NAMES_MAX > atomic_load(&table->last_name))
        return used;
    uint32_t offset = table->offsets[entry % SPAN_NAMES_MAX] % SPAN_TEXT_BYTES;
    const char *name = table->text + offset;
    used = append(spans, used, " > ", used ? 3 : 0);
    return append(spans, used, name,
                  strnlen(name, MIN(NAME_BYTES_SHOWN, SPAN_TEXT_BYTES - offset)));
}

static open_spans_t describe_stack(const span_table_t *table, const span_stack_t *stack,
                                   bool with_communication)
{
    open_spans_t spans = {""};
    uint32_t depth = atomic_load(&stack->depth);
    depth = MIN(depth, SPAN_DEPTH_MAX);
    size_t used = depth > INNERMOST_SHOWN ? append(&spans, 0, "...", 3) : 0;
    for (uint32_t i = depth - MIN(depth, INNERMOST_SHOWN); i < depth; i++) {
        uint32_t entry = atomic_load(&stack->entries[i]);
        if (with_communication || span_entry_kind(entry) != TRAIN_SPAN_COMMUNICATION)
            used = append_name(&spans, used, table, entry);
    }
    return spans;
}

open_spans_t span_table_find_communication(const span_table_t *table)
{
    open_spans_t found = {""};
    for (int i = 0; i < SPAN_TABLE_STACKS && !*found.text; i++) {
        uint32_t depth = atomic_load(&table->stacks[i].depth);
        for (depth = MIN(depth, SPAN_DEPTH_MAX); depth-- > 0 && !*found.text;) {
            uint32_t entry = atomic_load(&table->stacks[i].entries[depth]);
            if (span_entry_kind(entry) == TRAIN_SPAN_COMMUNICATION)
                append_name(&found, 0, table, entry);
        }
    }
    return found;
}

open_spans_t span_table_describe(const span_table_t *table, bool with_communication)
{
    open_spans_t all = {""};
    size_t used = 0;
    for (int i = 0; i < SPAN_TABLE_STACKS; i++) {
        open_spans_t one = describe_stack(table, &table->stacks[i], with_communication);
        /* The threads of a pool are mostly all in one place. */
        if (strstr(all.text, one.text))
            continue;
        used = append(&all, used, "; ", used ? 2 : 0);
        used = append(&all, used, one.text, strlen(one.text));
    }
    return all;
}
