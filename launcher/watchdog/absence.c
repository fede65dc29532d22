/* Finds the ranks that others wait for in a collective. */
#include "formats/rank_groups.h"
#include "tools/memory.h"
#include "watchdog/collectives.h"
#include "watchdog/flight_table.h"

enum {
    MOST_LINES_SHOWN = 4
};

typedef struct search {
    struct rank_role {
        bool is_absent;  /* from a call that another waits in */
        bool is_blocked; /* in a call that another is absent from */
    } * roles;
    bool is_writing;      /* the roles are known */
    bool all_are_blocked; /* of the absent */
    bool is_polled;
    int lines;
    finding_t *finding;
} search_t;

/* Its record is as the rank stands now. */
static bool is_current(const job_t *job, int index)
{
    const job_rank_t *rank = &job->ranks[index];
    return rank->flight && !job_rank_is_silent(job, index)
           && (rank->stall || rank->ended || (rank->wait && rank->wait->finalizing));
}

/* -1 if that is not known. */
static int64_t calls_of(const flight_table_t *table, int rank)
{
    if (!is_current(table->job, rank) || !flight_table_has_member(table, rank))
        return -1;
    return table->ranks[rank]                        ? table->ranks[rank]->count
           : table->job->ranks[rank].flight->is_full ? -1
                                                     : 0;
}

static bool is_inside(const flight_table_t *table, int rank)
{
    return table->ranks[rank] && table->ranks[rank]->is_open;
}

/* A rank that skips one of a row of like calls shows only by making the rest a step early. */
static void append_skip(const flight_table_t *table, int absent, int present, buffer_t *out)
{
    const reported_call_t *early = NULL, *usual = NULL;
    for (int64_t number = calls_of(table, absent); number > 0; number--) {
        const reported_call_t *own = flight_table_call(table, absent, number),
                              *other = flight_table_call(table, present, number);
        if (!own || !other || other->step < 0 || own->step <= other->step)
            break;
        early = own;
        usual = other;
    }
    if (early)
        buffer_printf(out,
                      "rank %d may have skipped one: what rank %d called in step %" PRId64
                      ", it called in step %" PRId64 "\n",
                      absent, present, usual->step, early->step);
}

static void describe(const flight_table_t *table, int64_t number, const json_t *present,
                     const json_t *absent, buffer_t *out)
{
    const reported_call_t *call = NULL;
    for (size_t i = 0; !call && i < json_array_size(present); i++)
        call = flight_table_call(table, ranks_member(present, i), number);
    buffer_append_ranks(out, present);
    buffer_printf(out, " called %s, as ", call && call->call ? call->call : "a collective");
    flight_table_append_number(table, number, out);
    buffer_append_text(out, "; ");
    buffer_append_ranks(out, absent);
    buffer_append_text(out, " never reached it\n");
    append_skip(table, ranks_member(absent, 0), ranks_member(present, 0), out);
}

static void examine(const flight_table_t *table, void *data)
{
    search_t *search = data;
    const job_t *job = table->job;
    int64_t fewest = INT64_MAX;
    for (int rank = 0; rank < job->size; rank++)
        if (calls_of(table, rank) >= 0)
            fewest = MIN(fewest, calls_of(table, rank));
    json_auto_t *present = or_die(json_array()), *absent = or_die(json_array());
    bool is_awaited = false, is_cause = search->all_are_blocked;
    for (int rank = 0; rank < job->size; rank++) {
        if (table->ranks[rank] && table->ranks[rank]->count > fewest) {
            json_array_append_new(present, json_integer(rank));
            is_awaited |= table->model->is_nonblocking ? job->ranks[rank].stall != NULL
                                                       : is_inside(table, rank);
        } else if (calls_of(table, rank) == fewest && !is_inside(table, rank)) {
            json_array_append_new(absent, json_integer(rank));
            is_cause |= !search->roles[rank].is_blocked;
        }
    }
    if (!is_awaited || !json_array_size(absent))
        return;
    if (search->is_writing && is_cause && search->lines++ < MOST_LINES_SHOWN) {
        describe(table, fewest + 1, present, absent, &search->finding->text);
        search->is_polled |= table->model->is_nonblocking;
    }
    FOR_EACH_ITEM (present, index, rank)
        search->roles[json_integer_value(rank)].is_blocked |=
            is_inside(table, (int)json_integer_value(rank));
    FOR_EACH_ITEM (absent, index, rank)
        search->roles[json_integer_value(rank)].is_absent = true;
}

void collectives_explain_stall(const job_t *job, finding_t *finding)
{
    collectives_find_mismatch(job, finding);
    if (finding->is_mismatch && !finding->is_passed)
        return;
    search_t search = {or_die(memory_zeroed((size_t)job->size, sizeof *search.roles)),
                       .finding = finding};
    int culprit = -1;
    flight_tables_visit(job, examine, &search);
    for (int rank = job->size - 1; rank >= 0; rank--)
        if (search.roles[rank].is_absent && !search.roles[rank].is_blocked)
            culprit = rank;
    search.is_writing = true;
    search.all_are_blocked = culprit < 0;
    flight_tables_visit(job, examine, &search);
    /* With no culprit, each waits for another, on a different communicator. A call that does not
     * block is always passed, so a mismatch of those still stands. */
    if (search.lines && !(finding->is_mismatch && search.is_polled))
        *finding = (finding_t){finding->text, .is_mismatch = culprit < 0,
                               .is_polled = search.is_polled, .rank = culprit, .step = -1};
    free(search.roles);
}
