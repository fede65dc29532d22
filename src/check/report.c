/* The table of hosts, and what is wrong with them. */
#include "check/check.h"
#include "store/snapshots/place.h"
#include "tools/memory.h"

/* A time is odd if it is this many times the usual one, and longer by at least that. */
#define SLOW_FACTOR 3.0
#define SLOW_NETWORK_S 0.005
#define SLOW_STORAGE_S 0.25
#define CLOCK_ERROR_S 1.0
#define LEAST_FREE_BYTES 1e8

typedef enum column {
    COLUMN_CPUS,
    COLUMN_GPUS,
    COLUMN_STORAGE,
    COLUMN_CLOCK,
    COLUMN_ALLREDUCE,
    COLUMNS
} column_t;

typedef struct judge {
    const survey_t *survey;
    double usual[COLUMNS];
    buffer_t notes;
    int faults;
    /* Of the host in hand. */
    const host_facts_t *host;
    bool is_marked[COLUMNS + 1];
} judge_t;

static double value_of(const host_facts_t *host, column_t column)
{
    const double values[COLUMNS] = {(double)host->cpus / host->ranks,
                                    (double)host->gpus / host->ranks, host->write_s,
                                    host->clock_ahead_s, host->allreduce_s};
    return values[column];
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median. Between two, it is the better one. */
static double usual_of(const survey_t *survey, column_t column)
{
    AUTO_FREE double *values = or_die(memory_zeroed((size_t)survey->count, sizeof *values));
    size_t count = 0;
    for (int i = 0; i < survey->count; i++)
        if (column != COLUMN_STORAGE || survey->hosts[i].write_s > 0)
            values[count++] = value_of(&survey->hosts[i], column);
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, compare_doubles);
    double low = values[(count - 1) / 2], high = values[count / 2];
    return column <= COLUMN_GPUS || fabs(high) < fabs(low) ? high : low;
}

static void note(judge_t *judge, column_t column, bool is_fault, path_t what, const char *remedy)
{
    judge->is_marked[column] = true;
    judge->faults += is_fault;
    buffer_printf(&judge->notes, "%s: %s %s.\n  %s\n", is_fault ? "fault" : "odd",
                  judge->host->name, what.text, remedy);
}

static bool is_slow(const judge_t *judge, column_t column, double margin_s)
{
    double usual_s = judge->usual[column];
    return value_of(judge->host, column) > fmax(SLOW_FACTOR * usual_s, usual_s + margin_s);
}

static void judge_devices(judge_t *judge)
{
    const host_facts_t *host = judge->host;
    if (host->cpu_quota < host->ranks && host->cpu_quota < host->cpus)
        note(judge, COLUMN_CPUS, false,
             path_format("has a quota of %.3g CPUs for %d ranks", host->cpu_quota, host->ranks),
             "Raise the container's or the cgroup's CPU limit, or start fewer ranks there.");
    else if (host->cpus < host->ranks)
        note(judge, COLUMN_CPUS, false,
             path_format("has %d ranks on %d CPU%s", host->ranks, host->cpus,
                         host->cpus == 1 ? "" : "s"),
             "Start fewer ranks there, or ask the scheduler for more CPUs.");
    else if (value_of(host, COLUMN_CPUS) < judge->usual[COLUMN_CPUS])
        note(judge, COLUMN_CPUS, false, path_format("has fewer CPUs for each rank than the others"),
             "Its ranks may hold the rest up. Give it fewer slots, or leave it out.");
    if (value_of(host, COLUMN_GPUS) < judge->usual[COLUMN_GPUS])
        note(judge, COLUMN_GPUS, false, path_format("has fewer GPUs for each rank than the others"),
             "Look at its driver, and at variables such as CUDA_VISIBLE_DEVICES there.");
}

static void judge_files(judge_t *judge)
{
    const host_facts_t *host = judge->host;
    const survey_t *survey = judge->survey;
    if (!host->sees_storage)
        note(judge, COLUMN_STORAGE, true,
             path_format("does not share %s with %s", survey->storage, survey->hosts[0].name),
             "Checkpoints would fail. Set --storage to a directory that every host shares.");
    else if (*host->storage_error)
        note(judge, COLUMN_STORAGE, true,
             path_format("cannot write to the storage: %s", host->storage_error),
             "Set --storage to a directory that you may write to, and that has room.");
    else if (*host->commit_error)
        note(judge, COLUMN_STORAGE, true,
             path_format("cannot commit a checkpoint: %s", host->commit_error),
             "Every save would fail. Set --storage to a file system that can rename a directory.");
    else if (host == survey->hosts && host->free_bytes < LEAST_FREE_BYTES)
        note(judge, COLUMN_STORAGE, false,
             path_format("finds only %.0f MB free in the storage", host->free_bytes / 1e6),
             "Make room, or set --storage to another directory.");
    else if (is_slow(judge, COLUMN_STORAGE, SLOW_STORAGE_S))
        note(judge, COLUMN_STORAGE, false, path_format("writes much more slowly than the others"),
             "Saves would wait for it. Look at its mount of the storage, or leave it out.");
    if (!host->finds_program)
        note(judge, COLUMNS, true, path_format("cannot run %s", survey->program),
             "Put the program where every host has it at the same path.");
}

static void judge_snapshot_room(judge_t *judge)
{
    const host_facts_t *host = judge->host;
    if (*host->local_error)
        note(judge, COLUMNS, false, path_format("cannot keep snapshots: %s", host->local_error),
             "A failure would cost all since the last checkpoint. Set --local-storage.");
    else if (host->snapshot_bytes < LEAST_FREE_BYTES)
        note(judge, COLUMNS, false,
             path_format("has only %.0f MB a rank for snapshots in %s", host->snapshot_bytes / 1e6,
                         judge->survey->local_storage),
             "Make it larger, as with Docker's --shm-size, or set --local-storage.");
}

static void append_snapshot_room(const survey_t *survey, buffer_t *out)
{
    double bytes = INFINITY;
    for (const host_facts_t *host = survey->hosts; host < survey->hosts + survey->count; host++)
        bytes = fmin(bytes, *host->local_error ? 0 : host->snapshot_bytes);
    buffer_printf(out, "\n%s has room for snapshots of up to %.0f MB a rank.",
                  survey->local_storage,
                  floor(bytes / (OWN_SLOTS + (survey->count > 1 ? COPY_SLOTS : 0)) / 1e6));
}

static void judge_links(judge_t *judge)
{
    double ahead_s = judge->host->clock_ahead_s - judge->usual[COLUMN_CLOCK];
    if (fabs(ahead_s) > CLOCK_ERROR_S)
        note(judge, COLUMN_CLOCK, false,
             path_format("has a clock that is %.1f s %s the others", fabs(ahead_s),
                         ahead_s > 0 ? "ahead of" : "behind"),
             "Times in logs and records will not line up. Have it keep time with NTP.");
    if (is_slow(judge, COLUMN_ALLREDUCE, SLOW_NETWORK_S))
        note(judge, COLUMN_ALLREDUCE, false,
             path_format("takes %.0f times as long as the others for an allreduce",
                         judge->host->allreduce_s / judge->usual[COLUMN_ALLREDUCE]),
             "Every step would wait for it. Look at its link and its load, or leave it out.");
}

static void append_row(const judge_t *judge, int width, buffer_t *out)
{
    const host_facts_t *host = judge->host;
    path_t storage = !host->sees_storage    ? path_format("not shared")
                     : *host->storage_error ? path_format("unwritable")
                     : host->write_s > 0
                         ? path_format("%.0f MB/s", WRITE_BYTES / 1e6 / host->write_s)
                         : path_format("-");
    const bool *marked = judge->is_marked;
    buffer_printf(out, "%-*s %6d %5d%c %4d%c %11s%c %+9.1f ms%c %7.2f ms%s\n", width, host->name,
                  host->ranks, host->cpus, marked[COLUMN_CPUS] ? '*' : ' ', host->gpus,
                  marked[COLUMN_GPUS] ? '*' : ' ', storage.text, marked[COLUMN_STORAGE] ? '*' : ' ',
                  1000 * host->clock_ahead_s, marked[COLUMN_CLOCK] ? '*' : ' ',
                  1000 * host->allreduce_s, marked[COLUMN_ALLREDUCE] ? "*" : "");
}

int report_append(const survey_t *survey, buffer_t *out)
{
    judge_t judge = {.survey = survey};
    int width = (int)strlen("host");
    for (int i = 0; i < survey->count; i++)
        width = MAX(width, (int)strlen(survey->hosts[i].name));
    for (column_t column = 0; column < COLUMNS; column++)
        judge.usual[column] = usual_of(survey, column);
    buffer_printf(out, "%-*s  ranks  CPUs  GPUs      storage  clock offset   allreduce\n", width,
                  "host");
    for (judge.host = survey->hosts; judge.host < survey->hosts + survey->count; judge.host++) {
        memset(judge.is_marked, 0, sizeof judge.is_marked);
        judge_devices(&judge);
        judge_files(&judge);
        judge_snapshot_room(&judge);
        judge_links(&judge);
        append_row(&judge, width, out);
    }
    buffer_printf(out, "\nAn allreduce of 1 MiB over %d rank%s takes %.2f ms.", survey->ranks,
                  survey->ranks == 1 ? "" : "s", 1000 * survey->allreduce_s);
    if (survey->hosts[0].write_s > 0 && isfinite(survey->hosts[0].free_bytes))
        buffer_printf(out, " %s has %.1f GB free.", survey->storage,
                      survey->hosts[0].free_bytes / 1e9);
    append_snapshot_room(survey, out);
    buffer_printf(out, "\n%s",
                  judge.notes.size ? buffer_text(&judge.notes) : "Nothing is wrong.\n");
    buffer_free(&judge.notes);
    return judge.faults;
}
