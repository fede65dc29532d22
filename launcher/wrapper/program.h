/* The user's program, as its wrapper runs it. */
#pragma once

#include "platform/cgroup.h"
#include "protocol/stderr_channel.h"
#include "rank/shared_status.h"
#include "wrapper/last_words.h"
#include "wrapper/output_watch.h"

typedef void (*output_f)(void *data, channel_t channel, const char *bytes, size_t size);

typedef struct program {
    pid_t pid, group;
    shared_status_t *shared;
    int streams[2]; /* by channel; -1 once closed */
    int lifeline;   /* when this closes, all of the group is killed */
    buffer_t tail;  /* of its output */
    last_words_t last_words;
    output_watch_t watch;

    bool aborting; /* it is inside MPI_Abort, or a fatal error of MPI's */
    bool ended;
    int exit_status, signal_number;
    uint64_t resident_bytes, peak_bytes;
    cgroup_t cgroup;
    uint64_t oom_kills_before;
} program_t;

/* On failure, exit_status is what trainrun should give for it. The mark is left if this process is
 * killed. */
train_status_t program_start(program_t *program, char *const *command, bool supervised,
                             const char *survivor_mark);

/* The process that uses the library, which a script may have started; else the one we started. */
pid_t program_main_process(const program_t *program);
void program_signal(const program_t *program, int signal_number);
/* It uses the library, and neither handles nor ignores the signal. */
bool program_would_die_of(const program_t *program, int signal_number);
/* Is it in a call to the file system just now, as far as can be told? */
bool program_is_in_storage(const program_t *program);

/* Passes on what can be read without waiting. */
void program_read_output(program_t *program, output_f on_output, void *data);
void program_last_lines(const program_t *program, strings_t *lines);

/* Notices that it has ended, if it has. */
void program_reap(program_t *program);
void program_measure(program_t *program);
/* Only on the evidence of the cgroup's counter. */
bool program_was_killed_for_memory(const program_t *program);

/* Kills whatever is left of it, and waits a moment for that. */
void program_kill(program_t *program);
