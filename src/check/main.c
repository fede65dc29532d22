/* The program behind trainrun --check. An error of MPI's ends it, as that is a finding too. */
#include "check/check.h"
#include "check/protocol.h"
#include "comm/comm.h"
#include "platform/process.h"
#include "platform/programs.h"
#include "tools/memory.h"

static void do_nothing(void)
{
}

static void doze(void *unused)
{
    (void)unused;
    clock_sleep(0.005);
}

static bool finds_program(const char *name)
{
    path_t path = program_on_path(program_that_runs(name));
    return !*name
           || (strchr(path.text, '/') && access(path.text, X_OK) == 0
               && !path_is_directory(path.text));
}

static void probe_as_leader(MPI_Comm leaders, const survey_t *survey, host_facts_t *own,
                            host_facts_t *all)
{
    snprintf(own->name, sizeof own->name, "%s", host_name().text);
    own->finds_program = finds_program(survey->program);
    probe_storage(leaders, survey->storage, own);
    probe_snapshot_room(survey->local_storage, own);
    probe_clock(leaders, own);
    if (survey->count > 1)
        probe_network(leaders, own);
    MPI_Gather(own, sizeof *own, MPI_BYTE, all, sizeof *own, MPI_BYTE, 0, leaders);
    MPI_Comm_free(&leaders);
}

int main(int argc, char **argv)
{
    layout_t layout = {0};
    say_as("trainrun");
    if (argc != 4 || comm_start(NULL, do_nothing, &layout) != TRAIN_OK) {
        say("%s", argc != 4 ? "this program is for trainrun --check" : train_last_error());
        return EXIT_FAILURE;
    }
    AUTO_FREE host_facts_t *all =
        or_die(memory_zeroed(layout.rank ? 1 : (size_t)layout.node_count, sizeof *all));
    survey_t survey = {all,
                       layout.node_count,
                       layout.size,
                       argv[1],
                       argv[2],
                       argv[3],
                       time_allreduce(MPI_COMM_WORLD)};
    host_facts_t own = {.ranks = layout.local_size, .allreduce_s = survey.allreduce_s};
    MPI_Comm host, leaders;
    MPI_Comm_split(MPI_COMM_WORLD, layout.node_rank, 0, &host);
    MPI_Comm_split(MPI_COMM_WORLD, layout.local_rank ? MPI_UNDEFINED : 0, 0, &leaders);
    probe_devices(host, &own);
    MPI_Comm_free(&host);
    if (leaders != MPI_COMM_NULL)
        probe_as_leader(leaders, &survey, &own, all);
    comm_barrier_while(doze, NULL); /* a rank that spun would slow those that measure */

    buffer_auto_t text = {0}, safe = {0};
    int faults = layout.rank ? 0 : report_append(&survey, &text);
    buffer_append_printable_lines(&safe, buffer_text(&text));
    fputs(buffer_text(&safe), stdout);
    fflush(stdout);
    comm_stop();
    return faults ? CHECK_FOUND_FAULTS : 0;
}
