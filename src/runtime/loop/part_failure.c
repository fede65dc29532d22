#include "runtime/loop/parts.h"

#define NOTE_FAILURE "failure"

static void take_note(loop_part_t *part, const char *topic, const char *key, const json_t *value)
{
    (void)key;
    failure_part_t *self = (failure_part_t *)part;
    if (!text_equals(topic, NOTE_FAILURE) || self->first || part->loop->layout->rank != 0)
        return;
    self->first = schema_create(&failure_schema, value);
    part->loop->is_dying = true;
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
