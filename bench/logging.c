/* What logging ten scalars a step costs, beside MPI_Reduce and fprintf.
 *   cost          bursts that fit the buffers, then steps 1 ms apart
 *   stall SECONDS steps 1 ms apart, before the disk stalls for that long and while it does
 *   flood STEPS   as fast as the writer takes them
 *   idle SECONDS  nothing, to show what the library's threads cost */
#include "timing.h"

#include <mpi.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BURST_STEPS = 1000,
    BURSTS = 21,
    PACED_STEPS = 1001
};

static train_context_t *ctx;
static FILE *table;
static int rank, ranks;
static int64_t step;

static _Atomic double stalled_until;
static atomic_int stalled_writes;

/* It replaces the C library's, and so stands in for a disk that does not answer. */
ssize_t write(int descriptor, const void *data, size_t size)
{
    char thread[16] = "";
    if (now() < atomic_load(&stalled_until) && !prctl(PR_GET_NAME, thread)
        && strstr(thread, "writer")) {
        atomic_fetch_add(&stalled_writes, 1);
        rest((long)((atomic_load(&stalled_until) - now()) * 1e6));
    }
    return syscall(SYS_write, descriptor, data, size);
}

static void log_with_library(void)
{
    log_step(ctx, step++, rank);
}

static void log_by_hand(void)
{
    double values[SCALARS], sums[SCALARS];
    for (int scalar = 0; scalar < SCALARS; scalar++)
        values[scalar] = value_of(step, scalar, rank);
    MPI_Reduce(values, sums, SCALARS, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        fprintf(table, "%lld", (long long)step);
        for (int scalar = 0; scalar < SCALARS; scalar++)
            fprintf(table, ",%g", sums[scalar] / ranks);
        fputc('\n', table);
    }
    step++;
}

static double burst_ns(void (*log)(void))
{
    rest(120000); /* the last burst has been written by then */
    MPI_Barrier(MPI_COMM_WORLD);
    double began = now();
    for (int i = 0; i < BURST_STEPS; i++)
        log();
    return (now() - began) / BURST_STEPS * 1e9;
}

static double paced_ns(void (*log)(void))
{
    static double samples[PACED_STEPS], empty[PACED_STEPS];
    for (int i = 0; i < PACED_STEPS; i++) {
        rest(1000);
        MPI_Barrier(MPI_COMM_WORLD); /* as a gradient exchange would, so nobody waits in `log` */
        now();
        double before = now(), began = now();
        log();
        samples[i] = now() - began;
        empty[i] = began - before;
    }
    return (median(samples, PACED_STEPS) - median(empty, PACED_STEPS)) * 1e9;
}

static void measure_cost(void)
{
    double ours[BURSTS], by_hand[BURSTS];
    for (int i = 0; i < BURSTS; i++) {
        ours[i] = burst_ns(log_with_library);
        by_hand[i] = burst_ns(log_by_hand);
    }
    double paced = paced_ns(log_with_library), paced_by_hand = paced_ns(log_by_hand);
    if (rank == 0)
        printf("{\"burst_ns\": %f, \"burst_by_hand_ns\": %f, \"paced_ns\": %f, "
               "\"paced_by_hand_ns\": %f}\n",
               median(ours, BURSTS), median(by_hand, BURSTS), paced, paced_by_hand);
}

static void measure_stall(long seconds)
{
    double before = paced_ns(log_with_library), during = 0;
    atomic_store(&stalled_until, now() + (double)seconds);
    for (long second = 0; second < seconds; second++) {
        double cost = paced_ns(log_with_library);
        during = cost > during ? cost : during;
    }
    if (rank == 0)
        printf("{\"before_ns\": %f, \"during_ns\": %f, \"steps\": %lld, \"stalled_writes\": %d}\n",
               before, during, (long long)step, atomic_load(&stalled_writes));
}

static double thread_ns(void (*log)(void), int64_t steps)
{
    double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int64_t i = 0; i < steps; i++)
        log();
    return (seconds_on(CLOCK_THREAD_CPUTIME_ID) - began) / (double)steps * 1e9;
}

/* The CSV is written after result.json, and together with the event file. */
static bool is_written(int64_t last_step)
{
    char path[4200], tail[512] = "", wanted[32];
    snprintf(path, sizeof path, "%s/progress.csv", train_get_trial_dir(ctx));
    snprintf(wanted, sizeof wanted, "\n%lld,", (long long)last_step);
    FILE *file = fopen(path, "r");
    bool has_tail = file && !fseek(file, 1 - (long)sizeof tail, SEEK_END)
                    && fread(tail, sizeof tail - 1, 1, file);
    if (file)
        fclose(file);
    return has_tail && strstr(tail, wanted);
}

static void measure_flood(int64_t steps)
{
    double by_hand = thread_ns(log_by_hand, steps);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = now(), ours = thread_ns(log_with_library, steps);
    train_flush(ctx);
    while (!is_written(step - 1))
        rest(10000);
    if (rank == 0)
        printf("{\"scalars_per_s\": %f, \"thread_ns\": %f, \"thread_by_hand_ns\": %f}\n",
               (double)steps * SCALARS / (now() - began), ours, by_hand);
}

static void measure_idle(long seconds)
{
    rest(1500000);
    double began = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    rest(seconds * 1000000);
    if (rank == 0)
        printf("{\"core_share\": %.8f}\n",
               (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - began) / (double)seconds);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    if (!(ctx = train_get_context()) || !(table = fopen("by_hand.csv", "w")))
        return 1;
    rank = train_get_world_rank(ctx);
    ranks = train_get_world_size(ctx);
    if (argc < 3)
        measure_cost();
    else if (!strcmp(argv[1], "flood"))
        measure_flood(strtol(argv[2], NULL, 10));
    else if (!strcmp(argv[1], "stall"))
        measure_stall(strtol(argv[2], NULL, 10));
    else
        measure_idle(strtol(argv[2], NULL, 10));
    fclose(table);
    return MPI_Finalize();
}
