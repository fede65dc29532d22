/* Usage: bench_scale RANKS
 * What a step of ten scalars costs rank 0, with the real merge code of that many ranks, sixteen to
 * a node, in this one process. */
#include "simulated_job.h"
#include "store/record/trial.h"
#include "timing.h"

#include <malloc.h>

enum {
    RANKS_PER_NODE = 16,
    WARM_UP_STEPS = 2,
    STEPS = 9
};

static void run_other_ranks(simulated_job_t *job, int64_t step)
{
    for (int rank = job->size - 1; rank >= 0; rank--) {
        for (int scalar = 0; scalar < SCALARS; scalar++)
            simulated_log(job, rank, (char[]){(char)('a' + scalar), '\0'}, rank + scalar, 1);
        simulated_move(job, rank, (position_t){step + 1, 0});
        if (rank)
            simulated_round(job, rank, 0.001, SIZE_MAX);
    }
}

static double run_rank_0(simulated_job_t *job)
{
    double began = now();
    simulated_round(job, 0, 0.001, SIZE_MAX);
    const row_t *row = simulated_row(job);
    double took_s = now() - began;
    if (!row || row->values[0].ranks != job->size || row->values[0].max_rank != job->size - 1
        || row->values[0].value != (job->size - 1) / 2.0 || simulated_row(job)) {
        fputs("the merged row is wrong\n", stderr);
        exit(1);
    }
    return took_s;
}

static size_t release_rank_0(simulated_job_t *job)
{
    size_t before = mallinfo2().uordblks;
    merge_destroy(job->ranks[0].merge);
    job->ranks[0].merge = NULL;
    buffer_free(&job->ranks[0].out);
    return before - mallinfo2().uordblks;
}

/* It leaves the trial in the directory "trial". */
static void store_record(int size)
{
    trial_t *trial;
    json_t *ranks = json_array();
    for (int rank = 0; rank < size; rank++)
        json_array_append_new(ranks, json_pack("{si}", "rank", rank));
    if (path_remove("trial") || trial_create("trial", "00000000", "scale", "scale", "job", &trial)
        || trial_set_ranks(trial, ranks) || trial_save(trial)) {
        fprintf(stderr, "%s\n", train_last_error());
        exit(1);
    }
    trial_close(trial);
    json_decref(ranks);
}

int main(int argc, char **argv)
{
    int size = (int)strtol(argv[argc - 1], NULL, 10);
    int *leaders = size > 0 ? calloc((size_t)size, sizeof *leaders) : NULL;
    if (!leaders)
        return 2;
    for (int rank = 0; rank < size; rank++)
        leaders[rank] = rank - rank % RANKS_PER_NODE;
    simulated_job_t job = simulated_job_create(leaders, size);
    double times[WARM_UP_STEPS + STEPS];
    for (int step = 0; step < WARM_UP_STEPS + STEPS; step++) {
        if (step == WARM_UP_STEPS)
            job.bytes_to_root = job.messages_to_root = 0;
        run_other_ranks(&job, step);
        times[step] = run_rank_0(&job);
    }
    printf("{\"messages\": %f, \"bytes\": %f, \"step_us\": %f, \"memory_kib\": %f}\n",
           (double)job.messages_to_root / STEPS, (double)job.bytes_to_root / STEPS,
           median(times + WARM_UP_STEPS, STEPS) * 1e6, (double)release_rank_0(&job) / 1024);
    simulated_job_free(&job);
    free(leaders);
    store_record(size);
    return 0;
}
