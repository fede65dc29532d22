#include "aggregate/row_builder.h"

static struct rule *rule_of(row_builder_t *builder, uint32_t id)
{
    return ARRAY_RESERVE(builder->rules, builder->rule_capacity, (size_t)id + 1)
               ? &builder->rules[id]
               : NULL;
}

static void note_choice(struct rule *rule, const name_t *name, const choice_t *choice)
{
    if (rule->chosen)
        choice_merge(&rule->choice, choice);
    else
        rule->choice = *choice;
    rule->chosen = true;
    if (rule->choice.dissenter != NO_RANK && !rule->warned) {
        say("ranks %d and %d set different reductions for \"%s\"; using rank %d's, %s",
            rule->choice.rank, rule->choice.dissenter, name->text, rule->choice.rank,
            reduction_name(rule->choice.reduction));
        rule->warned = true;
    }
}

row_head_t row_builder_head(const row_builder_t *builder, const frame_t *frame)
{
    segment_head_t segment = segment_head(frame);
    row_head_t head = {.at_step = segment.position.step, .late = segment.late};
    head.step = segment.own_step == ON_RANK_AXIS ? head.at_step : segment.own_step;
    /* A slower rank's value may be older than the line before; a trial's time does not go back. */
    head.time_total_ms =
        MAX(builder->origin_total_ms + segment.time_ms, builder->last.time_total_ms);
    head.timestamp_ms = builder->origin_unix_ms + head.time_total_ms - builder->origin_total_ms;
    bool new_step = !head.late && head.at_step > builder->last.at_step;
    head.iteration = MAX(builder->last.iteration + new_step, 1);
    return head;
}

void row_builder_take_sample(row_builder_t *builder, const frame_t *sample)
{
    uint32_t id;
    cell_t cell;
    for (segment_reader_t items = segment_items(sample); segment_next(&items, &id, &cell);) {
        const name_t *name = names_get(builder->names, id);
        row_value_t *value = row_find(&builder->readings, name);
        if (value || (value = row_add(&builder->readings, name)))
            cell_finish(&cell, TRAIN_REDUCE_MEAN, value);
    }
}

/* Readings keep to one axis, and to one line of a step, so that their curves need no mending. */
static void add_readings(row_builder_t *builder, row_t *row)
{
    bool on_own_axis = row->head.step == row->head.at_step;
    builder->has_own_axis |= on_own_axis;
    if (!builder->readings.count || row->head.step < builder->sample_from_step
        || on_own_axis != builder->has_own_axis)
        return;
    for (size_t i = 0; i < builder->readings.count; i++) {
        const row_value_t *reading = &builder->readings.values[i];
        const struct rule *rule = rule_of(builder, reading->name->id);
        row_value_t *value = rule && !rule->logged ? row_add(row, reading->name) : NULL;
        if (value)
            *value = *reading;
    }
    builder->readings.count = 0;
    builder->sample_from_step = row->head.step + (row->head.step < INT64_MAX);
}

row_t *row_builder_take(row_builder_t *builder, const frame_t *segment)
{
    row_t *row = &builder->row;
    row->count = builder->row_values = 0;
    uint32_t id;
    cell_t cell;
    for (segment_reader_t items = segment_items(segment); segment_next(&items, &id, &cell);) {
        const name_t *name = names_get(builder->names, id);
        struct rule *rule = rule_of(builder, id);
        if (rule && cell.choice.rank != NO_RANK)
            note_choice(rule, name, &cell.choice);
        row_value_t *value = rule && cell.ranks ? row_add(row, name) : NULL;
        if (value) {
            cell_finish(&cell, rule->choice.reduction, value);
            rule->logged = true;
        }
        *(value ? &builder->row_values : &builder->dropped) += (uint64_t)cell.ranks;
    }
    if (!row->count)
        return NULL;
    row->head = row_builder_head(builder, segment);
    if (!row->head.late) {
        builder->last = row->head;
        add_readings(builder, row);
    }
    return row;
}

row_t *row_builder_blank(row_builder_t *builder, int64_t step)
{
    row_t *row = &builder->row;
    row->count = builder->row_values = 0;
    row->head = builder->last;
    row->head.step = row->head.at_step = step;
    row->head.timestamp_ms = MAX(row->head.timestamp_ms, builder->origin_unix_ms);
    return row;
}

void row_builder_free(row_builder_t *builder)
{
    row_free(&builder->row);
    row_free(&builder->readings);
    free(builder->rules);
}
