/* A guard whose metric never comes, and skips that the program never asks for. */
#include "store/writer/guard.h"

/* A name that is nearly one of the program's is doubted once a whole step has been seen. Any other
 * may be that of an evaluation. */
enum {
    ROWS_TO_DOUBT_NEAR_NAME = 2,
    ROWS_TO_DOUBT_ANY_NAME = 100,
    MOST_SLIPS = 2
};

static bool ends_with(const name_t *name, const name_t *end)
{
    return name->length > end->length
           && strcasecmp(name->text + name->length - end->length, end->text) == 0;
}

static void look_for_near_names(guard_t *guard, const row_t *row)
{
    for (size_t i = 0; i < guard->count; i++) {
        guarded_t *metric = &guard->metrics[i];
        bool is_open = !metric->was_logged && !metric->near;
        for (size_t place = 0; is_open && place < row->count; place++) {
            const name_t *name = row->values[place].name;
            if (text_distance(name->text, metric->name->text) <= MOST_SLIPS
                || ends_with(name, metric->name) || ends_with(metric->name, name)) {
                metric->near = name;
                break;
            }
        }
    }
}

static void warn_of_unlogged(guard_t *guard, bool only_near_names, bool at_end)
{
    for (size_t i = 0; i < guard->count; i++) {
        guarded_t *metric = &guard->metrics[i];
        if (metric->was_logged || (metric->is_missed && !at_end)
            || (only_near_names && !metric->near))
            continue;
        metric->is_missed = true;
        say("--guard %s %s: the program %s no metric of that name%s", metric->name->text,
            at_end ? "had no effect" : "has no effect so far", at_end ? "logged" : "has logged",
            metric->near ? path_format("; did you mean %.256s?", metric->near->text).text : "");
    }
}

void guard_count_row(guard_t *guard, const row_t *row)
{
    if (++guard->rows <= ROWS_TO_DOUBT_NEAR_NAME)
        look_for_near_names(guard, row);
    if (guard->rows == ROWS_TO_DOUBT_NEAR_NAME || guard->rows == ROWS_TO_DOUBT_ANY_NAME)
        warn_of_unlogged(guard, guard->rows == ROWS_TO_DOUBT_NEAR_NAME, false);
}

void guard_warn_if_idle(guard_t *guard, const trial_record_t *record, bool at_end)
{
    if (guard->rows || at_end)
        warn_of_unlogged(guard, false, at_end);
    if ((!guard->skip_steps && !record->skips.count) || atomic_load(&guard->has_data_steps)
        || guard->warned_of_data_steps || !(guard->rows || at_end))
        return;
    guard->warned_of_data_steps = true;
    say("--skip-steps can leave no data out: the program does not call train_data_step");
}
