#include "process/spawn.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

static train_status_t cannot_run(const char *name, int error)
{
    bool is_here = error == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0;
    errno = error;
    if (is_here)
        return FAIL(TRAIN_ERR_IO, "cannot run %s: it is not on PATH; did you mean ./%s?", name,
                    name);
    return FAIL(TRAIN_ERR_IO, "cannot run %s: %s", name, strerror(error));
}

static void become(const spawn_t *request, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    if (request->group == SPAWN_NEW_SESSION)
        setsid();
    else
        setpgid(0, request->group);
    prctl(PR_SET_PDEATHSIG, request->orphan_signal);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    signal(SIGPIPE, SIG_DFL);
    if (request->takes_orders) {
        signal(SIGINT, SIG_DFL);
        signal(SIGQUIT, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int stream = 0; stream < 3; stream++)
        dup2(request->streams[stream], stream);
    for (char *const *variable = request->variables; variable && *variable; variable++)
        putenv(*variable);
    execvp(request->command[0], request->command);
}

pid_t spawn(const spawn_t *request)
{
    int report[2], error = 0;
    pid_t parent = getpid(), child = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        cannot_run(request->command[0], errno);
        return -1;
    }
    if (child == 0) {
        become(request, parent);
        error = errno;
        write_fully(report[1], &error, sizeof error);
        _exit(EXIT_NOT_FOUND);
    }
    close(report[1]);
    bool failed = read(report[0], &error, sizeof error) > 0;
    close(report[0]);
    if (!failed)
        return child;
    waitpid(child, NULL, 0);
    cannot_run(request->command[0], error);
    return -1;
}

int exit_status_of_child(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

int exit_status_for_errno(int error)
{
    return error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

static int why_not_executable(const char *path)
{
    if (path_is_directory(path))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

train_status_t program_find(const char *name, path_t *path)
{
    *path = path_format("%s", name);
    int error = strchr(name, '/') ? why_not_executable(name) : ENOENT;
    const char *search = strchr(name, '/') ? NULL : getenv("PATH");
    while (search && error) {
        int length = (int)strcspn(search, ":");
        *path = path_format("%.*s/%s", length ? length : 1, length ? search : ".", name);
        error = why_not_executable(path->text) ? ENOENT : 0;
        search = search[length] ? search + length + 1 : NULL;
    }
    return error ? cannot_run(name, error) : TRAIN_OK;
}

bool command_output(char *const *command, double timeout_s, buffer_t *output)
{
    int ends[2], status = 1;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child =
        spawn(&(spawn_t){command, NULL, {0, ends[1], ends[1]}, SPAWN_NEW_SESSION, SIGKILL, false});
    close(ends[1]);
    struct pollfd readable = {.fd = ends[0], .events = POLLIN};
    ssize_t got = 1;
    for (double deadline = clock_now() + timeout_s; child > 0 && got > 0;) {
        char block[4096];
        double left_s = deadline - clock_now();
        got = left_s > 0 && poll(&readable, 1, (int)(left_s * 1000)) > 0
                  ? read(ends[0], block, sizeof block)
                  : -1;
        buffer_append(output, block, got > 0 ? (size_t)got : 0);
    }
    close(ends[0]);
    if (child > 0 && got < 0)
        kill(child, SIGKILL);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool signal_is_ignored(int signal_number)
{
    struct sigaction current;
    return sigaction(signal_number, NULL, &current) == 0 && current.sa_handler == SIG_IGN;
}

int signals_open(const int *numbers, size_t count)
{
    sigset_t set;
    sigemptyset(&set);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < count; i++) {
        int number = numbers[i];
        bool from_terminal =
            number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTSTP;
        if (!from_terminal || !signal_is_ignored(number))
            sigaddset(&set, number);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Schedulers warn of a limit with any of the last four. */
static const int supervised_signals[] = {SIGCHLD, SIGTSTP, SIGTERM, SIGINT,  SIGHUP,
                                         SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM};

int signals_open_for_supervising(void)
{
    return signals_open(supervised_signals, COUNT_OF(supervised_signals));
}

bool signal_asks_for_stop(int signal_number)
{
    for (size_t i = 0; i < COUNT_OF(supervised_signals); i++)
        if (supervised_signals[i] == signal_number)
            return signal_number != SIGCHLD && signal_number != SIGTSTP;
    return false;
}

int signals_next(int descriptor)
{
    struct signalfd_siginfo info;
    return read(descriptor, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void write_fully(int descriptor, const void *data, size_t size)
{
    for (const char *next = data; size;) {
        ssize_t written = write(descriptor, next, size);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return;
        next += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
}
