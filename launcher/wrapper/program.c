#include "wrapper/program.h"

#include "platform/process.h"
#include "platform/programs.h"
#include "process/spawn.h"
#include "profiler/mpi_hooks.h"
#include "protocol/survivors.h"
#include "site/open_mpi_parameters.h"
#include "tools/memory.h"

#include <pty.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>

enum {
    TAIL_BYTES = 4096,
    TAIL_LINES = 10,
    READS_PER_CALL = 64
};

#define DEATH_WITHIN_S 1.0

/* MPI_Abort has mpirun kill every wrapper at once. With this setting, Open MPI first says so and
 * waits, which shows whose call it was, and leaves time for the last rows and lines to get out. */
#define ABORT_DELAY_PARAMETER "opal_abort_delay"

/* From outside the group, whose end must not wait for a disk. */
static void leave_mark_from_child(const char *mark)
{
    pid_t child = *mark ? fork() : -1;
    if (child == 0) {
        survivor_leave_mark(mark);
        _exit(0);
    }
    if (child > 0)
        setpgid(child, child);
}

/* The program gets a process group of its own, so that the starter's signals reach only its
 * wrapper. This process leads that group, and kills it when the wrapper is gone, however that went.
 */
static pid_t start_guard(int *lifeline, const char *survivor_mark)
{
    int ends[2];
    pid_t guard = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (guard == 0) {
        sigset_t all;
        char byte;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        prctl(PR_SET_NAME, "trainrun-guard");
        close(ends[1]);
        for (int stream = 0; stream < 3; stream++)
            close(stream);
        if (setpgid(0, 0) == 0 && read(ends[0], &byte, 1) <= 0) {
            leave_mark_from_child(survivor_mark);
            kill(0, SIGKILL);
        }
        _exit(0);
    }
    if (guard > 0) {
        setpgid(guard, guard);
        close(ends[0]);
        *lifeline = ends[1];
    }
    return guard;
}

/* As mpirun does: on a terminal stdio writes each line at once, so a crash loses none. */
static bool open_stdout(int ends[2])
{
    struct termios modes;
    if (openpty(&ends[0], &ends[1], NULL, NULL, NULL) != 0)
        return pipe2(ends, O_CLOEXEC) == 0;
    tcgetattr(ends[1], &modes);
    cfmakeraw(&modes);
    tcsetattr(ends[1], TCSANOW, &modes);
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

train_status_t program_start(program_t *program, char *const *command, bool supervised,
                             const char *survivor_mark)
{
    *program = (program_t){.streams = {-1, -1}, .ended = true, .exit_status = EXIT_NOT_EXECUTABLE};
    int out[2], error[2];
    TRY(shared_status_create(supervised, &program->shared));
    if (!mpi_parameter_is_set(NULL, ABORT_DELAY_PARAMETER))
        setenv("OMPI_MCA_" ABORT_DELAY_PARAMETER, "1", false);
    program->cgroup = cgroup_find("");
    cgroup_read_oom_kills(&program->cgroup, &program->oom_kills_before);
    if ((program->group = start_guard(&program->lifeline, survivor_mark)) < 0 || !open_stdout(out)
        || pipe2(error, O_CLOEXEC) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot run %s: %s", command[0], strerror(errno));

    strings_auto_t words = {0};
    if ((is_bare_python_script(command[0]) && !strings_add(&words, ACTIVE_PYTHON))
        || !strings_add_all(&words, command))
        return FAIL_MEMORY();
    program->pid = spawn(&(spawn_t){
        words.all, NULL, {STDIN_FILENO, out[1], error[1]}, program->group, SIGKILL, false});
    program->ended = program->pid < 0;
    program->exit_status = program->ended ? exit_status_for_errno(errno) : 0;
    close(out[1]);
    close(error[1]);
    fcntl(program->streams[CHANNEL_STDOUT] = out[0], F_SETFL, O_NONBLOCK);
    fcntl(program->streams[CHANNEL_STDERR] = error[0], F_SETFL, O_NONBLOCK);
    return program->ended ? TRAIN_ERR_IO : TRAIN_OK;
}

/* The shared status's process id is only trusted inside our group: in a container it may mean
 * another process. */
pid_t program_main_process(const program_t *program)
{
    pid_t pid = atomic_load(&program->shared->pid);
    return pid > 0 && getpgid(pid) == program->group ? pid : program->pid;
}

void program_signal(const program_t *program, int signal_number)
{
    if (program->ended)
        return;
    /* A script around the program would die of the signal while the program was still saving. */
    bool uses_library = atomic_load(&program->shared->pid) == program_main_process(program);
    kill(uses_library ? program_main_process(program) : -program->group, signal_number);
}

bool program_would_die_of(const program_t *program, int signal_number)
{
    pid_t pid = program_main_process(program);
    return !program->ended && atomic_load(&program->shared->pid) == pid
           && process_signal_action(pid, signal_number) == SIGNAL_DEFAULT;
}

bool program_is_in_storage(const program_t *program)
{
    process_facts_t facts;
    /* Of a checkpoint's files that the program writes itself, only the kernel knows. */
    return atomic_load(&program->shared->file_calls)
           || (atomic_load(&program->shared->is_saving)
               && process_read(program_main_process(program), &facts) && facts.state == 'D');
}

void program_read_output(program_t *program, output_f on_output, void *data)
{
    for (channel_t channel = CHANNEL_STDOUT; channel <= CHANNEL_STDERR; channel++) {
        int *stream = &program->streams[channel];
        for (int reads = 0; *stream >= 0 && reads < READS_PER_CALL; reads++) {
            char block[16 << 10];
            ssize_t got = read(*stream, block, sizeof block);
            if (got < 0 && errno == EAGAIN)
                break;
            if (got <= 0) {
                close(*stream);
                *stream = -1;
                break;
            }
            on_output(data, channel, block, (size_t)got);
            output_watch_take(&program->watch, channel, block, (size_t)got);
            if (channel == CHANNEL_STDERR
                && memmem(block, (size_t)got, MPI_ABORT_NOTICE, strlen(MPI_ABORT_NOTICE)))
                program->aborting = true;
            if (channel == CHANNEL_STDERR)
                last_words_take(&program->last_words, block, (size_t)got,
                                atomic_load(&program->shared->step));
            buffer_append(&program->tail, block, (size_t)got);
            buffer_drop_front(&program->tail,
                              program->tail.size - MIN(program->tail.size, TAIL_BYTES));
        }
    }
}

void program_last_lines(const program_t *program, strings_t *lines)
{
    const buffer_t *tail = &program->tail;
    size_t at = tail->size;
    for (int count = 0; at > 0 && count < TAIL_LINES; count++) {
        const char *newline = memrchr(tail->data, '\n', at - 1);
        at = newline ? (size_t)(newline + 1 - tail->data) : 0;
    }
    buffer_auto_t printable = {0};
    ARRAY_NEED(lines->all, lines->capacity, 1);
    while (at < tail->size) {
        const char *line = tail->data + at, *newline = memchr(line, '\n', tail->size - at);
        size_t size = newline ? (size_t)(newline - line) : tail->size - at;
        buffer_clear(&printable);
        buffer_append_printable(&printable, line, size - (size && line[size - 1] == '\r'));
        words_add(lines, "%s", buffer_text(&printable));
        at += size + 1;
    }
}

void program_reap(program_t *program)
{
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        if (WIFSTOPPED(status)) {
            /* A thread that was too slow to stop when its stack was wanted. */
            ptrace(PTRACE_DETACH, pid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
        } else if (pid == program->pid) {
            program->ended = true;
            program->signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            program->exit_status = exit_status_of_child(status);
            program->peak_bytes = MAX(program->peak_bytes, (uint64_t)usage.ru_maxrss * 1024);
        }
    }
}

void program_measure(program_t *program)
{
    process_facts_t facts;
    if (program->ended || !process_read(program_main_process(program), &facts)
        || !facts.resident_bytes)
        return;
    program->resident_bytes = facts.resident_bytes;
    program->peak_bytes = MAX(program->peak_bytes, facts.resident_bytes);
}

bool program_was_killed_for_memory(const program_t *program)
{
    uint64_t kills;
    return program->exit_status == EXIT_SIGNAL_BASE + SIGKILL
           && cgroup_read_oom_kills(&program->cgroup, &kills) && kills > program->oom_kills_before;
}

void program_kill(program_t *program)
{
    if (program->group > 0)
        kill(-program->group, SIGKILL);
    program->group = 0;
    if (!program->ended)
        kill(program->pid, SIGKILL); /* it may have left the group */
    for (double deadline = clock_now() + DEATH_WITHIN_S;
         !program->ended && clock_now() < deadline;) {
        clock_sleep(0.001);
        program_reap(program);
    }
}
