/* It folds values in the collector's own order, so the digits do not depend on how far the
 * collector has got. */
#include "metrics/step_cell.h"

typedef struct reading {
    uint32_t id;
    int rank;
    position_t position;
    cell_t earlier, latest; /* the step's flushed parts, and the part at `position` */
    choice_t choice;
} reading_t;

static void add_value(reading_t *reading, const record_t *record, double weight)
{
    train_reduction_t how = (train_reduction_t)reading->choice.reduction;
    if (record_number(record) == reading->id && reduction_takes_weight(how, weight))
        cell_add(&reading->latest, record->value, weight, how);
}

/* Reads a ring as far as it is at the reading's position, or behind that. */
static void look_through(reading_t *reading, ring_t *ring)
{
    struct ring_look *look = &ring->look;
    while (look->next < look->end && !position_before(reading->position, look->position)) {
        const record_t *record = &ring->records[look->next++ % RING_RECORDS];
        record_kind_t kind = record_kind(record);
        if (kind == RECORD_POSITION)
            look->position = (position_t){record->integer, record_number(record)};
        else if (kind == RECORD_VALUE)
            add_value(reading, record, 1);
        else if (kind == RECORD_WEIGHT)
            add_value(reading, &ring->records[look->next++ % RING_RECORDS], record->value);
        else if (kind == RECORD_OWN_STEP)
            look->next++;
        else if (kind == RECORD_REDUCTION && record_number(record) == reading->id)
            reading->choice = (choice_t){reading->rank, (int32_t)record->integer, NO_RANK};
    }
}

static void move_to(reading_t *reading, position_t position)
{
    if (position.step == reading->position.step)
        cell_append(&reading->earlier, &reading->latest);
    else
        cell_clear(&reading->earlier);
    cell_clear(&reading->latest);
    reading->position = position;
}

static void look_through_all(reading_t *reading, ring_t *rings, position_t end)
{
    for (ring_t *ring = rings; ring; ring = ring->next)
        ring->look = (struct ring_look){atomic_load(&ring->read), atomic_load(&ring->written),
                                        ring->read_position};
    for (;;) {
        position_t next = end;
        for (ring_t *ring = rings; ring; ring = ring->next) {
            look_through(reading, ring);
            if (ring->look.next < ring->look.end && position_before(ring->look.position, next))
                next = ring->look.position;
        }
        if (!position_before(reading->position, next))
            return;
        move_to(reading, next);
    }
}

static cell_t copy_of(const cell_table_t *table, uint32_t id)
{
    const cell_t *found = cell_table_find(table, id);
    cell_t empty;
    cell_clear(&empty);
    return found ? *found : empty;
}

train_status_t step_cell_read(const collector_t *collector, uint32_t id, int64_t *step,
                              cell_t *cell)
{
    reading_t reading = {id,
                         collector->rank,
                         collector->position,
                         copy_of(&collector->flushed, id),
                         copy_of(&collector->cells, id),
                         collector_choice(collector, id)};
    position_t now = recorder_position(collector->recorder);
    look_through_all(&reading, atomic_load(&collector->recorder->rings), now);
    *step = reading.position.step;
    *cell = reading.earlier;
    cell_append(cell, &reading.latest);
    cell_seal(cell, collector->rank, (train_reduction_t)reading.choice.reduction);
    cell->choice = reading.choice;
    return collector->lacks_flushed && *step == collector->position.step ? FAIL_MEMORY() : TRAIN_OK;
}

size_t step_cell_backlog(const collector_t *collector)
{
    size_t records = 0;
    for (ring_t *ring = atomic_load(&collector->recorder->rings); ring; ring = ring->next)
        records += (size_t)(atomic_load(&ring->written) - atomic_load(&ring->read));
    return records;
}
