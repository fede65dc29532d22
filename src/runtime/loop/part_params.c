#include "runtime/loop/parts.h"

/* For what the other ranks have read in their first step to arrive. */
#define WARN_AFTER_S 1.0

static void warn_when_due(params_part_t *self)
{
    const loop_t *loop = self->part.loop;
    if (isinf(self->warning_due) || loop->is_ending || !atomic_load(&loop->shared->past_first_step))
        return;
    if (self->warning_due == 0)
        self->warning_due = clock_now() + WARN_AFTER_S;
    if (clock_now() < self->warning_due)
        return;
    self->warning_due = INFINITY;
    params_warn_of_unread(self->params, false);
}

static void run(loop_part_t *part, round_t *round)
{
    (void)round;
    warn_when_due((params_part_t *)part);
    json_auto_t *news = params_take_news(((params_part_t *)part)->params);
    FOR_EACH_MEMBER (news, name, value)
        if (!loop_send_note(part->loop, NOTE_PARAMS, name, json_incref(value)))
            error_report(FAIL_MEMORY());
}

static void take_note(loop_part_t *part, const char *topic, const char *key, const json_t *value)
{
    (void)value;
    if (text_equals(topic, NOTE_PARAMS))
        params_note_read(((params_part_t *)part)->params, key);
}

void params_part_add(loop_t *loop, params_part_t *self, params_t *params)
{
    static const part_class_t class = {run, .take_note = take_note};
    self->params = params;
    self->warning_due = loop->layout->rank == 0 ? 0 : INFINITY;
    loop_add(loop, &self->part, &class);
}
