/* Divides hosts, cores and GPUs into slots, in each of which a sweep runs one trial at a time. */
#pragma once

#include "config/launch_spec.h"

typedef struct trial_slot {
    char *hosts;        /* a host for each rank, as --host takes them */
    launch_spec_t spec; /* with only what places the ranks */

    /* The trial that is running in it. */
    pid_t pid; /* 0 while it is free */
    int64_t trial;
    int output;
    buffer_t partial;
} trial_slot_t;

typedef struct trial_slots {
    trial_slot_t *all;
    size_t count;
} trial_slots_t;

/* For trials of settings->ranks ranks. Free them whether or not this fails. */
train_status_t trial_slots_plan(const settings_t *settings, bool uses_srun, int64_t trials,
                                trial_slots_t *slots);
void trial_slots_free(trial_slots_t *slots);
