#include "runtime/loop/parts.h"

#define NOTE_FAILURE "failure"
#define NOTE_FINALIZING "finalizing"

static finalizer_t read_finalizer(const json_t *note)
{
    finalizer_t finalizer = {.is_known = true,
                             .rank = (int)json_get_int(note, "rank", -1),
                             .step = json_get_int(note, "step", -1),
                             .collectives = {(uint32_t)json_get_int(note, "library", 0),
                                             (uint32_t)json_get_int(note, "mpi", 0)}};
    snprintf(finalizer.host.text, sizeof finalizer.host.text, "%s",
             json_get_text(note, "host", ""));
    return finalizer;
}

static void take_note(loop_part_t *part, const char *topic, const char *key, const json_t *value)
{
    (void)key;
    failure_part_t *self = (failure_part_t *)part;
    if (part->loop->layout->rank != 0)
        return;
    if (text_equals(topic, NOTE_FINALIZING))
        part->loop->finalizer = read_finalizer(value);
    if (!text_equals(topic, NOTE_FAILURE) || self->first)
        return;
    self->first = schema_create(&failure_schema, value);
    part->loop->is_dying = true;
}

void failure_part_report_finalizing(failure_part_t *self)
{
    loop_t *loop = self->part.loop;
    /* Wrappers compare the counts themselves, which works at any thread level. */
    if (loop->shared->wrapper || loop->layout->size == 1)
        return;
    collective_counts_t counts = shared_status_collectives(loop->shared);
    loop_send_note(loop, NOTE_FINALIZING, "first",
                   json_pack("{si sI sI sI so}", "rank", loop->layout->rank, "step",
                             (json_int_t)atomic_load(&loop->shared->step), "library",
                             (json_int_t)counts.library, "mpi", (json_int_t)counts.mpi, "host",
                             json_text(host_name().text)));
}

void failure_part_report(failure_part_t *self, const failure_t *failure)
{
    loop_send_note(self->part.loop, NOTE_FAILURE, "first",
                   schema_to_json(&failure_schema, failure));
}

void failure_part_add(loop_t *loop, failure_part_t *self)
{
    static const part_class_t class = {.take_note = take_note};
    loop_add(loop, &self->part, &class);
}
