/* The `failure` object of trial.json. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* A rank or step below zero, or a NULL host, is unknown and becomes null. */
json_t *failure_create(const char *kind, int rank, const char *host, int64_t step);

/* For a process that was ended by `signal_number`, or else exited with `exit_status`. */
json_t *failure_of_process(int rank, const char *host, int64_t step, int exit_status,
                           int signal_number);

typedef struct signal_name {
    char text[16];
} signal_name_t;

signal_name_t signal_name(int signal_number);
