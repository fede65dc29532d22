#include "formats/row.h"

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))

/* Upper bounds, besides the name, with the slack that the last number may scribble on. */
enum {
    HEAD_ROOM = 400,
    VALUE_ROOM = 400
};

static char *put_number(char *out, double value)
{
    if (isfinite(value))
        return number_format(out, value);
    return PUT(number_format(PUT(out, "\""), value), "\"");
}

static char *put_head(char *out, const row_head_t *head)
{
    out = number_format_int(PUT(out, "{\"step\":"), head->step);
    out = number_format_thousandths(PUT(out, ",\"timestamp\":"), head->timestamp_ms);
    out = number_format_thousandths(PUT(out, ",\"time_total_s\":"), head->time_total_ms);
    out = number_format_int(PUT(out, ",\"training_iteration\":"), head->iteration);
    if (head->at_step != head->step)
        out = number_format_int(PUT(out, ",\"at_step\":"), head->at_step);
    if (head->late)
        out = PUT(out, ",\"late\":true");
    if (head->checkpoint[0])
        out = PUT(stpcpy(PUT(out, ",\"checkpoint_dir_name\":\""), head->checkpoint), "\"");
    return out;
}

void row_format_head(buffer_t *out, const row_head_t *head)
{
    char text[HEAD_ROOM];
    buffer_append(out, text, (size_t)(put_head(text, head) - text));
}

static bool is_uniform(const row_value_t *value, int world_size)
{
    return value->min == value->max && value->reduction == TRAIN_REDUCE_MEAN
           && isfinite(value->value) && value->ranks == world_size && value->weight == world_size;
}

static char *put_spread(char *out, const row_value_t *value)
{
    out = mempcpy(out, value->name->key, value->name->key_length);
    out = number_format_int(PUT(out, "{\"ranks\":"), value->ranks);
    out = put_number(PUT(out, ",\"weight\":"), value->weight);
    out = put_number(PUT(out, ",\"min\":"), value->min);
    out = number_format_int(PUT(out, ",\"min_rank\":"), value->min_rank);
    out = put_number(PUT(out, ",\"max\":"), value->max);
    out = number_format_int(PUT(out, ",\"max_rank\":"), value->max_rank);
    out = put_number(PUT(out, ",\"std\":"), value->std);
    if (value->nan_rank != NO_RANK)
        out = number_format_int(PUT(out, ",\"nan_rank\":"), value->nan_rank);
    if (value->reduction != TRAIN_REDUCE_MEAN)
        out = PUT(stpcpy(PUT(out, ",\"reduce\":\""), reduction_name(value->reduction)), "\"");
    if (value->reduction == TRAIN_REDUCE_LAST)
        out = number_format_int(PUT(out, ",\"last_rank\":"), value->last_rank);
    return PUT(out, "}");
}

void row_format(buffer_t *out, row_t *row, int world_size)
{
    size_t needed = HEAD_ROOM;
    for (size_t i = 0; i < row->count; i++)
        needed += 2 * (size_t)row->values[i].name->key_length + VALUE_ROOM;
    char *room = buffer_room(out, needed);
    if (!room)
        return;

    char *end = put_head(room, &row->head);
    for (size_t i = 0; i < row->count; i++) {
        row_value_t *value = &row->values[i];
        char *digits = mempcpy(PUT(end, ","), value->name->key, value->name->key_length);
        end = put_number(digits, value->value);
        value->digits = isfinite(value->value) ? digits : NULL;
        value->digit_count = (size_t)(end - digits);
    }
    bool any_spread = false;
    for (size_t i = 0; i < row->count; i++) {
        if (is_uniform(&row->values[i], world_size))
            continue;
        end = put_spread(any_spread ? PUT(end, ",") : PUT(end, ",\"spread\":{"), &row->values[i]);
        any_spread = true;
    }
    end = any_spread ? PUT(end, "}}\n") : PUT(end, "}\n");
    out->size += (size_t)(end - room);
}
