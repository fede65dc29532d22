/* Tells two projects' `python3 train.py` apart, and a program from its earlier self. */
#pragma once

#include "base/base.h"

typedef struct program_sum {
    char text[9]; /* in hex; empty if no file of the command can be read */
} program_sum_t;

/* Of the contents of the command's program and scripts, as it would find them in `directory`. */
program_sum_t program_sum_of(char *const *command, const char *directory);
