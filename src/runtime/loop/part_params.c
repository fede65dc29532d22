#include "runtime/loop/parts.h"

static void run(loop_part_t *part, round_t *round)
{
    (void)round;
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
    loop_add(loop, &self->part, &class);
}
