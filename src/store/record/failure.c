#include "store/record/failure.h"

#include "base/json.h"

#include <signal.h>
#include <stdio.h>

static json_t *known_or_null(int64_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

json_t *failure_create(const char *kind, int rank, const char *host, int64_t step)
{
    return json_pack("{ss so so so}", "kind", kind, "rank", known_or_null(rank), "host",
                     json_text(host), "step", known_or_null(step));
}

json_t *failure_of_process(int rank, const char *host, int64_t step, int exit_status,
                           int signal_number)
{
    json_t *failure = failure_create(signal_number ? "signal" : "exit", rank, host, step);
    json_object_set_new(failure, "exit_status",
                        json_integer(signal_number ? 128 + signal_number : exit_status));
    if (signal_number)
        json_object_set_new(failure, "signal", json_string(signal_name(signal_number).text));
    return failure;
}

signal_name_t signal_name(int signal_number)
{
#define NAMED(name) [name] = #name
    static const char *const names[NSIG] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
    signal_name_t name;
    if (signal_number > 0 && signal_number < NSIG && names[signal_number])
        snprintf(name.text, sizeof name.text, "%s", names[signal_number]);
    else
        snprintf(name.text, sizeof name.text, "signal %d", signal_number % 1000);
    return name;
}
