#include "runtime/loop/notes.h"

#include "base/json.h"
#include "base/number/number.h"
#include "platform/process.h"

#include <stdlib.h>

#define NEAR_THE_LIMIT 0.9

bool pump_append_note(pump_t *pump, json_t *note)
{
    char *text = note ? json_to_text(note) : NULL;
    bool appended = text && frame_append(&pump->out, FRAME_NOTE, text, strlen(text));
    free(text);
    json_decref(note);
    return appended;
}

void pump_pass_on_params(pump_t *pump)
{
    json_t *news = params_take_news(pump->params);
    if (news && !pump_append_note(pump, json_pack("{so}", "params", news)))
        error_report(FAIL_MEMORY());
}

void pump_note_failure(pump_t *pump, json_t *failure)
{
    if (!failure || pump->failure)
        return;
    pump->failure = json_deep_copy(failure);
    if (pump->writer)
        pump->links.control.dying = true;
    else
        pump_append_note(pump, json_pack("{sO}", "failure", failure));
}

static bool pass_on_description(pump_t *pump, const char *name, json_t *facts)
{
    if (json_object_get(pump->described, name))
        return true;
    if (!pump->described)
        pump->described = json_object();
    return json_object_set_new(pump->described, name, json_true()) == 0
           && pump_append_note(pump, json_pack("{s{sO}}", "metrics", name, facts));
}

bool pump_describe(pump_t *pump, const char *name, const char *unit, train_direction_t direction,
                   const char *description)
{
    if (json_object_get(pump->described, name))
        return true;
    json_t *facts =
        json_pack("{so so so}", "unit", json_text(unit ? unit : ""), "higher_is_better",
                  direction ? json_boolean(direction == TRAIN_HIGHER_IS_BETTER) : json_null(),
                  "description", json_text(description ? description : ""));
    bool passed = facts && pass_on_description(pump, name, facts);
    json_decref(facts);
    return passed;
}

static void warn_of_memory(pump_t *pump, const char *warning)
{
    if (!warning || pump->warned_of_memory)
        return;
    pump->warned_of_memory = true;
    if (pump->writer)
        say("%s", warning);
    else
        pump_append_note(pump, json_pack("{so}", "memory_warning", json_text(warning)));
}

void pump_take_note(void *data, const char *text, size_t size)
{
    pump_t *pump = data;
    json_t *note, *facts;
    error_report(json_read(text, size, 0, NULL, &note));
    const char *name;
    params_add_news(pump->params, json_object_get(note, "params"));
    pump_pass_on_params(pump);
    json_object_foreach (json_object_get(note, "metrics"), name, facts)
        pass_on_description(pump, name, facts);
    warn_of_memory(pump, json_get_text(note, "memory_warning", NULL));
    pump_note_failure(pump, json_object_get(note, "failure"));
    json_decref(note);
}

void pump_pass_on_sample(pump_t *pump)
{
    sample_t sample;
    source_t *own = merge_source(pump->merge, 0);
    if (!sampler_take(&pump->sampler, &sample))
        return;
    if (sample.limit_share >= NEAR_THE_LIMIT)
        warn_of_memory(pump, path_format("memory on %s is at %d%% of the limit at which the kernel "
                                         "would kill the job, %s Gb",
                                         host_name().text, (int)(100 * sample.limit_share),
                                         number_brief(sample.limit_gb).text)
                                 .text);
    if (pump->collector.ending || !source_has_room(own))
        return;
    cell_table_t cells = {0};
    for (size_t i = 0; i < sample.count; i++) {
        const system_metric_t *metric = sample.values[i].metric;
        const name_t *name;
        cell_t *cell = NULL;
        if (metric->name && metric->reading == READING_GPU_PERCENT)
            pump->responder.status.gpu_percent = 1 + sample.values[i].value;
        if (names_intern(pump->names, metric->sampled_name, strlen(metric->sampled_name), &name)
                == TRAIN_OK
            && pump_describe(pump, name->text, metric->unit, metric->direction,
                             metric->description))
            cell = cell_table_get(&cells, name->id);
        if (cell)
            cell_from_value(cell, pump->layout->rank, sample.values[i].value);
    }
    frame_append_cells(&own->inbox, FRAME_SAMPLE, &(segment_head_t){.rank = pump->layout->rank},
                       &cells);
    cell_table_free(&cells);
}
