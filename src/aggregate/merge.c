#include "aggregate/merge.h"

/* A subtree gets longer than a rank, so that it can first give up on just its own silent ranks. */
#define EXTRA_PATIENCE_PER_LEVEL 0.15
#define HINT_AFTER_PATIENCE 0.05

/* How long full buffers may hold senders up. It must stay well under the 1 s after which they drop.
 */
#define CROWDING_S 0.3
#define CROWDING_PER_LEVEL_S 0.15
#define CROWDING_MAX_S 0.7

enum {
    INITIAL_INBOX_BYTES = 4096,
    SAMPLES_AHEAD_AT_MOST = 3
};

typedef struct input {
    source_t source;
    int height;
    bool abandoned;
    double behind_s;
    int64_t hint;
} input_t;

struct merge {
    merge_setup_t setup;
    cell_table_t cells;
    bool *announced; /* by id */
    size_t announced_capacity;
    position_t frontier; /* steps before it have been passed on */
    int64_t finished_step;
    uint64_t dropped;
    double crowded_s;
    bool waits_for_nobody;
    progress_t reported;
    int input_count;
    input_t inputs[];
};

#define FOR_EACH_INPUT(input, merge) \
    for ((input) = (merge)->inputs; (input) < (merge)->inputs + (merge)->input_count; (input)++)

merge_t *merge_create(const merge_setup_t *setup)
{
    int count = 1 + setup->child_count;
    merge_t *merge = memory_zeroed(1, sizeof *merge + (size_t)count * sizeof(input_t));
    if (!merge)
        return NULL;
    merge->setup = *setup;
    merge->input_count = count;
    merge->frontier.step = setup->first_step;
    merge->finished_step = -1;
    merge->reported = (progress_t){.position = merge->frontier, .finished_step = -1};
    for (int i = 0; i < count; i++) {
        merge->inputs[i].source.progress = merge->reported;
        merge->inputs[i].height = i ? setup->child_heights[i - 1] : 0;
        merge->inputs[i].hint = -1;
    }
    /* So that the rank can always say that it has ended. */
    merge->inputs[0].source.shares_names = true;
    if (!buffer_room(&merge->inputs[0].source.inbox, INITIAL_INBOX_BYTES)) {
        merge_destroy(merge);
        return NULL;
    }
    return merge;
}

void merge_destroy(merge_t *merge)
{
    if (!merge)
        return;
    for (int i = 0; i < merge->input_count; i++)
        source_free(&merge->inputs[i].source);
    cell_table_free(&merge->cells);
    free(merge->announced);
    free(merge);
}

source_t *merge_source(merge_t *merge, int index)
{
    return &merge->inputs[index].source;
}

static bool has_ended(const input_t *input)
{
    return position_is_end(input->source.progress.position);
}

static bool is_waited_for(const merge_t *merge, const input_t *input)
{
    return !has_ended(input) && !input->abandoned && !input->source.progress.idle
           && !merge->waits_for_nobody;
}

/* The least position of the sources that are waited for. One that has asked for a sync will add
 * nothing before it, so it need not hold the others back. */
static position_t slowest_position(const merge_t *merge, bool skip_syncing)
{
    position_t slowest = POSITION_END;
    const input_t *input;
    FOR_EACH_INPUT (input, merge)
        if (is_waited_for(merge, input) && !(skip_syncing && input->source.syncs)
            && position_before(input->source.progress.position, slowest))
            slowest = input->source.progress.position;
    return slowest;
}

static void advance_frontier(merge_t *merge, position_t position)
{
    if (position_before(merge->frontier, position) && !position_is_end(position))
        merge->frontier = position;
}

static void watch_input(merge_t *merge, input_t *input, merge_time_t time)
{
    position_t position = input->source.progress.position;
    if (input->source.moved || position.step >= merge->finished_step) {
        input->behind_s = 0;
        input->hint = -1;
    } else {
        input->behind_s += time.waited_s;
    }
    if (input->source.moved && position.step >= merge->frontier.step)
        input->abandoned = false;
    input->source.moved = false;

    if (input->height && input->hint < 0 && input->behind_s > time.patience_s * HINT_AFTER_PATIENCE)
        input->hint = merge->finished_step;
    if (input->source.progress.idle
        || input->behind_s >= time.patience_s * (1 + EXTRA_PATIENCE_PER_LEVEL * input->height))
        input->abandoned = true;
}

static void absorb_frame(merge_t *merge, const source_t *source, const frame_t *frame)
{
    uint32_t id;
    cell_t cell;
    segment_reader_t items = segment_items(frame);
    while (segment_next(&items, &id, &cell)) {
        cell_t *merged = source_translate(source, &id) ? cell_table_get(&merge->cells, id) : NULL;
        if (merged)
            cell_merge(merged, &cell);
        else
            merge->dropped += (uint64_t)cell.ranks;
    }
    for (attachment_t item; segment_next_attachment(&items, &item);)
        merge->dropped += !source_translate(source, &item.id)
                          || !attachments_add(&merge->cells.attachments, item.id, item.kind,
                                              item.bytes.data, item.bytes.size);
}

/* Moves the front segment of a source into the table. */
static void absorb(merge_t *merge, source_t *source)
{
    absorb_frame(merge, source, &source->front);
    source_pop(source);
}

static bool announce_names(merge_t *merge, buffer_t *out)
{
    const cell_table_t *cells = &merge->cells;
    for (size_t i = 0; i < cells->count + cells->attachments.count; i++) {
        uint32_t id =
            i < cells->count ? cells->entries[i].id : cells->attachments.all[i - cells->count].id;
        if (!ARRAY_RESERVE(merge->announced, merge->announced_capacity, (size_t)id + 1))
            return false;
        if (!merge->announced[id] && !frame_append_name(out, names_get(merge->setup.names, id)))
            return false;
        merge->announced[id] = true;
    }
    return true;
}

static void emit(merge_t *merge, frame_type_t type, const segment_head_t *head, buffer_t *out)
{
    bool named = merge->setup.is_root || announce_names(merge, out);
    if (!named || !frame_append_cells(out, type, head, &merge->cells))
        merge->dropped += cell_table_value_count(&merge->cells);
    cell_table_clear(&merge->cells);
}

/* A sample goes up once every source has a new one, or one of them has lapped the others. */
static void pass_sample(merge_t *merge, buffer_t *out)
{
    unsigned fewest = UINT32_MAX, most = 0;
    input_t *input;
    FOR_EACH_INPUT (input, merge) {
        most = MAX(most, input->source.new_samples);
        if (!has_ended(input))
            fewest = MIN(fewest, input->source.new_samples);
    }
    if (most < (fewest ? 1U : SAMPLES_AHEAD_AT_MOST))
        return;
    uint64_t dropped = merge->dropped; /* that counts only what the program logged */
    FOR_EACH_INPUT (input, merge) {
        source_t *source = &input->source;
        if (source->new_samples && source->sample.size)
            absorb_frame(merge, source,
                         &(frame_t){FRAME_SAMPLE, source->sample.data, source->sample.size});
        source->new_samples = 0;
    }
    emit(merge, FRAME_SAMPLE, &(segment_head_t){.rank = NO_RANK}, out);
    merge->dropped = dropped;
}

static bool is_late(const merge_t *merge, const segment_head_t *head)
{
    return head->late || head->position.step < merge->frontier.step;
}

static bool head_before(const segment_head_t *a, const segment_head_t *b)
{
    return position_before(a->position, b->position)
           || (!position_before(b->position, a->position) && a->own_step < b->own_step);
}

/* Emits one line's worth, if any is ready. */
static bool emit_next(merge_t *merge, position_t limit, buffer_t *out)
{
    input_t *first = NULL, *input;
    FOR_EACH_INPUT (input, merge) {
        if (input->source.front_kind != FRONT_SEGMENT)
            continue;
        if (is_late(merge, &input->source.head)) {
            segment_head_t head = input->source.head;
            head.late = true;
            absorb(merge, &input->source);
            emit(merge, FRAME_SEGMENT, &head, out);
            return true;
        }
        if (!first || head_before(&input->source.head, &first->source.head))
            first = input;
    }
    if (!first || !position_before(first->source.head.position, limit))
        return false;

    /* Always in the order of the sources, which makes the digits the same on every run. */
    segment_head_t head = first->source.head;
    for (input = first; input < merge->inputs + merge->input_count; input++)
        if (input->source.front_kind == FRONT_SEGMENT && !head_before(&head, &input->source.head))
            absorb(merge, &input->source);
    emit(merge, FRAME_SEGMENT, &head, out);
    advance_frontier(merge, head.position);
    return true;
}

static bool pass_sync(merge_t *merge, buffer_t *out)
{
    bool any = false;
    input_t *input;
    FOR_EACH_INPUT (input, merge) {
        if (input->source.front_kind == FRONT_SYNC)
            any = true;
        else if (!has_ended(input) || input->source.front_kind != FRONT_NONE)
            return false;
    }
    if (!any || !frame_append(out, FRAME_SYNC, NULL, 0))
        return false;
    FOR_EACH_INPUT (input, merge)
        if (input->source.front_kind == FRONT_SYNC)
            source_pop(&input->source);
    return true;
}

/* Returns true if it stopped for want of input, false if for want of room. */
static bool emit_ready(merge_t *merge, buffer_t *out, size_t out_limit)
{
    position_t limit = slowest_position(merge, true);
    while (out->size < out_limit) {
        if (emit_next(merge, limit, out))
            continue;
        if (!pass_sync(merge, out))
            return true;
        limit = slowest_position(merge, true);
    }
    return false;
}

/* Gives up on the sources that have kept another's buffers full for too long. */
static bool relieve_crowding(merge_t *merge, bool starved, double elapsed_s)
{
    const input_t *crowded = NULL;
    input_t *input;
    FOR_EACH_INPUT (input, merge)
        if (starved && source_is_crowded(&input->source))
            crowded = input;
    merge->crowded_s = MAX(0, merge->crowded_s + (crowded ? elapsed_s : -elapsed_s));
    if (!crowded)
        return false;

    bool relieved = false;
    FOR_EACH_INPUT (input, merge) {
        double allowed_s = MIN(CROWDING_S + CROWDING_PER_LEVEL_S * input->height, CROWDING_MAX_S);
        if (is_waited_for(merge, input) && merge->crowded_s >= allowed_s
            && !position_before(crowded->source.head.position, input->source.progress.position))
            input->abandoned = relieved = true;
    }
    merge->crowded_s = MIN(merge->crowded_s, CROWDING_MAX_S);
    return relieved;
}

/* The earliest position at which a source may still add to the output on time. */
static position_t earliest_open_position(const merge_t *merge)
{
    position_t earliest = slowest_position(merge, false);
    const input_t *input;
    FOR_EACH_INPUT (input, merge) {
        const source_t *source = &input->source;
        if (source->front_kind == FRONT_NONE)
            continue;
        if (source->front_kind == FRONT_SYNC || is_late(merge, &source->head))
            return merge->frontier; /* what waits behind that frame is not known */
        if (position_before(source->head.position, earliest))
            earliest = source->head.position;
    }
    return earliest;
}

static void report_progress(merge_t *merge, buffer_t *out)
{
    position_t earliest = earliest_open_position(merge);
    advance_frontier(merge, earliest);
    progress_t progress = {merge->frontier, merge->finished_step, merge->dropped,
                           position_is_end(earliest)};
    bool all_ended = true;
    const input_t *input;
    FOR_EACH_INPUT (input, merge) {
        progress.dropped += input->source.progress.dropped;
        all_ended = all_ended && has_ended(input);
    }
    if (all_ended && progress.idle)
        progress.position = POSITION_END;
    if (memcmp(&progress, &merge->reported, sizeof progress) != 0
        && frame_append(out, FRAME_PROGRESS, &progress, sizeof progress))
        merge->reported = progress;
}

void merge_run(merge_t *merge, merge_time_t time, buffer_t *out, size_t out_limit)
{
    input_t *input;
    FOR_EACH_INPUT (input, merge) {
        source_scan(&input->source, merge->setup.names, merge->setup.on_note,
                    merge->setup.note_data);
        watch_input(merge, input, time);
    }
    FOR_EACH_INPUT (input, merge)
        merge_take_hint(merge, input->source.progress.finished_step);

    if (out->size < out_limit)
        pass_sample(merge, out);
    bool starved = emit_ready(merge, out, out_limit);
    if (relieve_crowding(merge, starved, time.elapsed_s))
        emit_ready(merge, out, out_limit);
    /* The slack lets progress follow a full output without growing it for ever. */
    if (out->size < out_limit + INITIAL_INBOX_BYTES)
        report_progress(merge, out);
}

int64_t merge_hint_for(const merge_t *merge, int index)
{
    return merge->inputs[index].hint;
}

void merge_take_hint(merge_t *merge, int64_t finished_step)
{
    merge->finished_step = MAX(merge->finished_step, finished_step);
}

void merge_stop_waiting(merge_t *merge)
{
    merge->waits_for_nobody = true;
}

bool merge_has_passed(const merge_t *merge, position_t position)
{
    return position_before(position, merge->reported.position);
}

bool merge_is_finished(const merge_t *merge)
{
    return position_is_end(merge->reported.position);
}

bool merge_is_settled(const merge_t *merge)
{
    return merge->reported.idle;
}
