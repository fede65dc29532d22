/* The cause of a rank's death, where only its stderr tells. */
#pragma once

#include "base/base.h"

/* As CUDA and HIP both have it. */
#define ABSENT_GPU_WORDS "invalid device ordinal"

/* Start it zeroed. */
typedef struct last_words {
    bool lacks_pmix;        /* Open MPI has found itself under an srun that it cannot talk to */
    bool has_other_library; /* it was linked with another release, which shares no status */
    bool names_absent_gpu;  /* it has printed ABSENT_GPU_WORDS */
    bool is_in_exception;
    char exception[1000]; /* the start of what a C++ runtime has said of an uncaught one */
    int64_t step;         /* in which it said that */
} last_words_t;

void last_words_take(last_words_t *words, const char *bytes, size_t size, int64_t step);

/* For a rank that has ended in `step`, with that exit status. Empty if they tell nothing. */
path_t last_words_cause(const last_words_t *words, int exit_status, int64_t step);
