/* Facts about processes and this host, from /proc. */
#pragma once

#include "base/base.h"

typedef struct process_facts {
    char state; /* R, S, D, T, Z... */
    pid_t parent;
    uint64_t start_ticks; /* tells two processes with one id apart */
    double cpu_s;
    uint64_t resident_bytes;
} process_facts_t;

/* False if there is no such process. */
bool process_read(pid_t pid, process_facts_t *facts);

/* Has a child of its main thread ended, and not been waited for? */
bool process_has_dead_child(pid_t pid);

typedef enum signal_action {
    SIGNAL_UNKNOWN, /* as when there is no such process */
    SIGNAL_DEFAULT,
    SIGNAL_IGNORED,
    SIGNAL_CAUGHT,
} signal_action_t;

signal_action_t process_signal_action(pid_t pid, int signal_number);

/* Adds this process's arguments. */
train_status_t process_command(strings_t *command);

typedef struct signal_name {
    char text[16];
} signal_name_t;

signal_name_t signal_name(int signal_number);

/* A variable's value if that is a whole number from 0 up, else -1. */
int variable_as_int(const char *name);

typedef struct host_name {
    char text[72];
} host_name_t;

host_name_t host_name(void);

/* The same in two processes only if each can look the other up by its id. */
uint32_t process_space_id(void);

/* Reads the start of a file of the kernel's as a C string, without allocating. */
bool kernel_file_read(const char *path, char *text, size_t size);
/* The same with each line cut short, for a file in which one may be of any length, as the groups
 * are in a process's status. */
bool kernel_file_read_heads(const char *path, char *text, size_t size);
/* The number that follows `key` at the start of a line. */
bool kernel_text_number(const char *text, const char *key, uint64_t *value);

/* The commit that is checked out around the working directory, found without running git. */

/* Each is empty if there is none. The second is the directory that has the .git. */
path_t git_commit(void);
path_t git_top(void);

/* The linker's fingerprint of the executable, in hex. */

typedef struct build_id {
    char text[129];
} build_id_t;

/* Empty if it has none. */
build_id_t own_build_id(void);

/* Tells a string literal of the program's from text that may change. Its address alone then names
 * it, which spares a training thread the comparison, and the cache lines that that would touch. */

/* True only within the executable's read-only segments: a library could be unloaded. */
bool text_is_constant(const char *text);
