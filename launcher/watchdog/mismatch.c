/* Finds the first collective on which ranks disagree. */
#include "formats/rank_groups.h"
#include "tools/memory.h"
#include "watchdog/collectives.h"
#include "watchdog/flight_table.h"

enum {
    MOST_VARIANTS_SHOWN = 3
};

/* How the ranks' calls of one number differ. */
typedef struct variety {
    int ranks; /* that have reported it */
    bool call, bytes, root, history;
} variety_t;

void finding_free(finding_t *finding)
{
    buffer_free(&finding->text);
}

static variety_t variety_at(const flight_table_t *table, int64_t number)
{
    variety_t variety = {0};
    const reported_call_t *first = NULL;
    for (int rank = 0; rank < table->job->size; rank++) {
        const reported_call_t *call = flight_table_call(table, rank, number);
        if (!call)
            continue;
        first = first ? first : call;
        variety.ranks++;
        variety.call |= !text_equals(call->call, first->call);
        variety.bytes |= call->bytes != first->bytes;
        variety.root |= call->root != first->root;
        variety.history |= call->digest != first->digest;
    }
    return variety;
}

/* A difference in order alone heals: the ranks then agree on their history again. */
static int64_t first_difference_in(const flight_table_t *table, const reported_group_t *window)
{
    int64_t first = 0;
    int differing_ranks = 0;
    bool has_visible = false;
    for (int64_t back = (int64_t)window->calls.count - 1; back >= 0; back--) {
        variety_t variety = variety_at(table, window->count - back);
        bool is_visible = variety.call || variety.bytes || variety.root;
        if (variety.history && (!first || (is_visible && !has_visible))) {
            has_visible = is_visible;
            first = window->count - back;
            differing_ranks = variety.ranks;
        } else if (!variety.history && variety.ranks >= differing_ranks) {
            first = 0;
        }
    }
    return first;
}

/* Among the calls of the rank that is furthest behind, or else of the one furthest ahead. */
static int64_t first_difference(const flight_table_t *table)
{
    const reported_group_t *behind = table->model, *ahead = table->model;
    for (int rank = 0; rank < table->job->size; rank++) {
        const reported_group_t *group = table->ranks[rank];
        behind = group && group->count < behind->count ? group : behind;
        ahead = group && group->count > ahead->count ? group : ahead;
    }
    int64_t number = first_difference_in(table, behind);
    return number ? number : first_difference_in(table, ahead);
}

static void append_call(buffer_t *out, const reported_call_t *call, bool with_size, bool with_root)
{
    with_size = with_size && call->bytes >= 0;
    buffer_append_text(out, call->call ? call->call : "a collective");
    if (with_size && call->count >= 0)
        buffer_printf(out, " with count %d", call->count);
    if (with_size && call->type)
        buffer_printf(out, " of %s", call->type);
    else if (with_size && call->count)
        buffer_printf(out, " (%" PRId64 " bytes)", call->bytes);
    if (with_root && call->root >= 0)
        buffer_printf(out, " %s root %d", with_size ? "and" : "with", call->root);
}

static bool is_same_call(const reported_call_t *one, const reported_call_t *other)
{
    return one && other && text_equals(one->call, other->call) && one->bytes == other->bytes
           && one->root == other->root;
}

/* How often the rank has made that call before, after the same call as now. */
static int precedents(const flight_table_t *table, int rank, int64_t number)
{
    int count = 0;
    for (int64_t earlier = number - 1; flight_table_call(table, rank, earlier - 1); earlier--)
        count += is_same_call(flight_table_call(table, rank, earlier),
                              flight_table_call(table, rank, number))
                 && is_same_call(flight_table_call(table, rank, earlier - 1),
                                 flight_table_call(table, rank, number - 1));
    return count;
}

/* Negative if the first are likelier to be wrong: they are fewer, or have left their pattern. */
static int compare_variants(const flight_table_t *table, int64_t number, const json_t *one,
                            const json_t *other)
{
    int by_count = (int)json_array_size(one) - (int)json_array_size(other);
    return by_count ? by_count
                    : precedents(table, ranks_member(one, 0), number)
                          - precedents(table, ranks_member(other, 0), number);
}

static json_t *group_by_call(const flight_table_t *table, int64_t number, variety_t variety)
{
    json_t *variants = or_die(json_object());
    buffer_auto_t text = {0};
    for (int rank = 0; rank < table->job->size; rank++) {
        const reported_call_t *call = flight_table_call(table, rank, number);
        if (!call)
            continue;
        buffer_clear(&text);
        if (variety.call || variety.bytes || variety.root)
            append_call(&text, call, variety.bytes && !variety.call, variety.root && !variety.call);
        else
            buffer_printf(&text, "%" PRId64, call->digest);
        rank_groups_add(variants, buffer_text(&text), rank);
    }
    return variants;
}

static void append_place(buffer_t *out, const reported_call_t *call)
{
    if (call->step >= 0)
        buffer_printf(out, ", in step %" PRId64, call->step);
    if (call->span)
        buffer_printf(out, ", in span \"%s\"", call->span);
}

static void describe(const flight_table_t *table, int64_t number, finding_t *finding)
{
    variety_t variety = variety_at(table, number);
    bool is_earlier = !variety.call && !variety.bytes && !variety.root;
    json_auto_t *variants = group_by_call(table, number, variety);
    const char *usual = NULL;
    FOR_EACH_MEMBER (variants, call, ranks)
        if (!usual || compare_variants(table, number, ranks, json_object_get(variants, usual)) > 0)
            usual = call;
    buffer_t *out = &finding->text;
    const json_t *odd = NULL;
    int shown = 0;
    FOR_EACH_MEMBER (variants, call, ranks) {
        if (call == usual || shown++ >= MOST_VARIANTS_SHOWN)
            continue;
        buffer_append_text(out, odd ? ", and " : "");
        odd = odd ? odd : ranks;
        buffer_append_ranks(out, ranks);
        if (!is_earlier)
            buffer_printf(out, " called %s", call);
    }
    buffer_append_text(out, is_earlier ? " made other collectives than " : " where ");
    buffer_append_ranks(out, json_object_get(variants, usual));
    buffer_printf(out, is_earlier ? ", before " : " called %s, as ", usual);
    flight_table_append_number(table, number, out);
    const reported_call_t *call = flight_table_call(table, ranks_member(odd, 0), number);
    if (!is_earlier)
        append_place(out, call);
    buffer_append_char(out, '\n');

    bool stands_out = compare_variants(table, number, odd, json_object_get(variants, usual)) < 0;
    finding->is_mismatch = true;
    finding->rank = stands_out ? ranks_member(odd, 0) : -1;
    finding->step = is_earlier ? -1 : call->step;
}

static void examine(const flight_table_t *table, void *data)
{
    finding_t *finding = data;
    int64_t number = finding->is_mismatch ? 0 : first_difference(table);
    if (!number)
        return;
    describe(table, number, finding);
    variety_t variety = variety_at(table, number);
    finding->is_passed = true;
    for (int rank = 0; (variety.call || variety.bytes || variety.root) && rank < table->job->size;
         rank++) {
        const reported_group_t *group = table->ranks[rank];
        finding->is_passed &= !group || group->count - group->is_open >= number;
    }
}

void collectives_find_mismatch(const job_t *job, finding_t *finding)
{
    finding->rank = -1;
    finding->step = -1;
    flight_tables_visit(job, examine, finding);
}

typedef struct listing {
    int rank;
    buffer_t *out;
} listing_t;

static void list_calls(const flight_table_t *table, void *data)
{
    const listing_t *listing = data;
    const reported_group_t *group = table->ranks[listing->rank];
    for (size_t i = 0; group && i < group->calls.count; i++) {
        buffer_append_text(listing->out, "  ");
        flight_table_append_number(table, group->count - (int64_t)(group->calls.count - 1 - i),
                                   listing->out);
        buffer_append_text(listing->out, ": ");
        append_call(listing->out, &group->calls.all[i], true, true);
        append_place(listing->out, &group->calls.all[i]);
        buffer_append_char(listing->out, '\n');
    }
}

void collectives_append_latest(const job_t *job, int rank, buffer_t *out)
{
    buffer_auto_t calls = {0};
    flight_tables_visit(job, list_calls, &(listing_t){rank, &calls});
    if (calls.size)
        buffer_printf(out, "\nlatest collectives of rank %d:\n%s", rank, buffer_text(&calls));
}
