#include "runtime/loop/parts.h"

#define NOTE_WARNING "warning"
#define NEAR_THE_LIMIT 0.9

static bool describe(loop_t *loop, const system_metric_t *metric)
{
    return loop_has_sent_note(loop, NOTE_METRICS, metric->sampled_name)
           || loop_send_note(
               loop, NOTE_METRICS, metric->sampled_name,
               metric_description_to_json(metric->unit, metric->direction, metric->description));
}

static void run(loop_part_t *part, round_t *round)
{
    (void)round;
    readings_part_t *self = (readings_part_t *)part;
    loop_t *loop = part->loop;
    sample_t sample;
    if (!sampler_take(&self->sampler, &sample))
        return;
    if (sample.limit_share >= NEAR_THE_LIMIT)
        loop_send_note(loop, NOTE_WARNING, "memory",
                       json_text(path_format("memory on %s is at %d%% of the limit at which the "
                                             "kernel would kill the job, %s Gb",
                                             host_name().text, (int)(100 * sample.limit_share),
                                             number_brief(sample.limit_gb).text)
                                     .text));
    if (loop->is_ending || !source_has_room(loop->own))
        return;

    cell_table_t cells = {0};
    for (size_t i = 0; i < sample.count; i++) {
        const system_metric_t *metric = sample.values[i].metric;
        const name_t *name;
        cell_t *cell = NULL;
        if (names_intern(self->names, metric->sampled_name, strlen(metric->sampled_name), &name)
                == TRAIN_OK
            && describe(loop, metric))
            cell = cell_table_get(&cells, name->id);
        if (cell)
            cell_from_value(cell, loop->layout->rank, sample.values[i].value);
    }
    frame_append_cells(&loop->own->inbox, FRAME_SAMPLE,
                       &(segment_head_t){.rank = loop->layout->rank}, &cells);
    cell_table_free(&cells);
}

static void take_note(loop_part_t *part, const char *topic, const char *key, const json_t *value)
{
    (void)key;
    if (part->loop->layout->rank == 0 && text_equals(topic, NOTE_WARNING))
        say("%s", json_string_value(value));
}

void readings_part_add(loop_t *loop, readings_part_t *self, names_t *names)
{
    static const part_class_t class = {run, .take_note = take_note};
    self->names = names;
    loop_add(loop, &self->part, &class);
}
