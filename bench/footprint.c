/* What a job pays in all, in CPU time and memory.
 *   train STEPS                  busy steps of 1 ms, each with a barrier and 10 scalars
 *   long STEPS                   as fast as they are taken, to see whether memory grows
 *   load STEPS NAMES THREADS     each thread logs every name in every step */
#include "timing.h"

#include <dirent.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static train_context_t *ctx;
static int rank;

/* Every thread of a process has a file that starts with its nanoseconds on a CPU. */
static double cpu_s_of(pid_t process)
{
    char path[320], text[128];
    double seconds = 0;
    snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/schedstat", process, entry->d_name);
        seconds +=
            *entry->d_name == '.' ? 0 : strtod(read_text(path, text, sizeof text), NULL) / 1e9;
    }
    if (threads)
        closedir(threads);
    return seconds;
}

static pid_t parent_of(pid_t process)
{
    char path[64], text[512];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    const char *name_end = strrchr(read_text(path, text, sizeof text), ')');
    return name_end ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* All but the training thread: the library's threads, the wrapper, and once also trainrun itself.
 */
static double background_cpu_s(void)
{
    double launcher_s =
        cpu_s_of(getppid()) + (rank ? 0 : cpu_s_of(parent_of(parent_of(getppid()))));
    return launcher_s + seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

static void train(int64_t steps)
{
    enum {
        WARM_UP_STEPS = 2500
    };
    double costs[2] = {0}, *calls_s = &costs[0], *background_s = &costs[1], sums[2], most[2];
    for (int64_t step = -WARM_UP_STEPS; step < steps; step++) {
        if (!step) {
            *calls_s = 0;
            *background_s = -background_cpu_s();
        }
        for (double until = now() + 0.001; now() < until;) {
        }
        MPI_Barrier(MPI_COMM_WORLD);
        double began = now();
        log_step(ctx, WARM_UP_STEPS + step, rank);
        /* If it was preempted, that was by a thread whose time is counted anyway. */
        double took_s = now() - began;
        *calls_s += took_s < 50e-6 ? took_s : 0;
    }
    *background_s += background_cpu_s();
    double own[] = {*calls_s + *background_s, resident_mib()};
    MPI_Reduce(own, sums, 2, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Reduce(own, most, 2, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    double work_s = (double)steps * 0.001;
    if (rank == 0)
        printf("{\"job_share\": %f, \"rank_0_share\": %f, \"resident_mib\": %f}\n",
               sums[0] / train_get_world_size(ctx) / work_s, own[0] / work_s, most[1]);
}

/* Ten million rows would take 30 GB, so their blocks go back to the disk as they are written. */
static void release_disk(void)
{
    DIR *trial = opendir(train_get_trial_dir(ctx));
    for (const struct dirent *entry; trial && (entry = readdir(trial));) {
        int file = openat(dirfd(trial), entry->d_name, O_WRONLY);
        off_t size = lseek(file, 0, SEEK_END);
        if (size > 1 << 24)
            fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size - (1 << 20));
        close(file);
    }
    if (trial)
        closedir(trial);
}

static void run_long(int64_t steps)
{
    double peaks[2] = {0}, most[2]; /* of the first tenth, and of the rest */
    for (int64_t step = 0; step < steps; step++) {
        log_step(ctx, step, rank);
        /* The columns of system readings have all come by then, so no file is read again. */
        if (step == 10)
            rest(3500000);
        if (step % 20000 == 0 && resident_mib() > peaks[step > steps / 10])
            peaks[step > steps / 10] = resident_mib();
        if (step % 100000 == 99999 && rank == 0)
            release_disk();
    }
    MPI_Reduce(peaks, most, 2, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("{\"early_mib\": %f, \"late_mib\": %f}\n", most[0], most[1]);
}

static struct {
    int64_t steps;
    int name_count;
    char (*names)[24];
    pthread_barrier_t barrier;
} load;

static void *log_load(void *unused)
{
    for (int64_t step = 0; step < load.steps; step++) {
        if (pthread_barrier_wait(&load.barrier) != 0)
            train_step(ctx, step);
        pthread_barrier_wait(&load.barrier);
        for (int name = 0; name < load.name_count; name++)
            train_log(ctx, load.names[name], value_of(step, name, rank));
    }
    return unused;
}

static void run_load(int64_t steps, int name_count, int thread_count)
{
    pthread_t threads[64];
    load.steps = steps;
    load.name_count = name_count;
    if (thread_count > 64 || !(load.names = calloc((size_t)name_count, sizeof *load.names)))
        exit(1);
    for (int name = 0; name < name_count; name++)
        snprintf(load.names[name], sizeof *load.names, "layer/%d", name);
    pthread_barrier_init(&load.barrier, NULL, (unsigned)thread_count);
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, log_load, NULL);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc < 3 || !(ctx = train_get_context()))
        return 1;
    rank = train_get_world_rank(ctx);
    int64_t steps = strtol(argv[2], NULL, 10);
    if (!strcmp(argv[1], "train"))
        train(steps);
    else if (argc < 5)
        run_long(steps);
    else
        run_load(steps, (int)strtol(argv[3], NULL, 10), (int)strtol(argv[4], NULL, 10));
    train_status_t status = train_finalize();
    printf("{\"cpu_s_%d\": %f}\n", rank, seconds_on(CLOCK_PROCESS_CPUTIME_ID));
    return status != TRAIN_OK;
}
