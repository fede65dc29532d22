#include "aggregate/row_builder.h"

#include "base/memory.h"

static void note_choice(row_builder_t *builder, const name_t *name, const choice_t *choice)
{
    if (!ARRAY_RESERVE(builder->rules, builder->rule_capacity, (size_t)name->id + 1)) {
        error_report(FAIL_MEMORY());
        return;
    }
    struct rule *rule = &builder->rules[name->id];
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

static train_reduction_t reduction_of(const row_builder_t *builder, uint32_t id)
{
    return id < builder->rule_capacity ? builder->rules[id].choice.reduction : TRAIN_REDUCE_MEAN;
}

static row_head_t next_head(row_builder_t *builder, const segment_head_t *segment)
{
    row_head_t head = {.at_step = segment->position.step, .late = segment->late};
    head.step = segment->own_step == ON_RANK_AXIS ? head.at_step : segment->own_step;
    /* Ranks' clocks differ and may be set back; a trial's does not go back. */
    head.timestamp_ms = GREATER(segment->time_ms, builder->last.timestamp_ms);
    head.time_total_ms = GREATER(head.timestamp_ms - builder->start_ms, builder->last.time_total_ms);
    bool new_step = !head.late && head.at_step > builder->last.at_step;
    head.iteration = GREATER(builder->last.iteration + new_step, 1);
    if (!head.late)
        builder->last = head;
    return head;
}

row_t *row_builder_take(row_builder_t *builder, const frame_t *segment)
{
    row_t *row = &builder->row;
    row->count = 0;
    uint32_t id;
    cell_t cell;
    for (segment_reader_t items = segment_items(segment); segment_next(&items, &id, &cell);) {
        const name_t *name = names_get(builder->names, id);
        if (cell.choice.rank != NO_RANK)
            note_choice(builder, name, &cell.choice);
        row_value_t *value = cell.ranks ? row_add(row, name) : NULL;
        if (value)
            cell_finish(&cell, reduction_of(builder, id), value);
        else
            builder->dropped += (uint64_t)cell.ranks;
    }
    if (!row->count)
        return NULL;
    segment_head_t head = segment_head(segment);
    row->head = next_head(builder, &head);
    return row;
}

row_t *row_builder_blank(row_builder_t *builder, int64_t step)
{
    row_t *row = &builder->row;
    row->count = 0;
    row->head = builder->last;
    row->head.step = row->head.at_step = step;
    row->head.timestamp_ms = GREATER(row->head.timestamp_ms, builder->start_ms);
    return row;
}

void row_builder_free(row_builder_t *builder)
{
    row_free(&builder->row);
    free(builder->rules);
}
