/* Reads event files back, to check them against the rows. */
#pragma once

#include "base/base.h"

/* It stands for a set of points, whatever their order. Start it zeroed. */
typedef struct fingerprint {
    uint64_t count, sum;
} fingerprint_t;

/* The edges of bands are left out. */
void fingerprint_add(fingerprint_t *fingerprint, const char *tag, size_t length, int64_t step,
                     float value);

/* TRAIN_ERR_FORMAT if a record is torn or fails its checksum. */
train_status_t event_files_fingerprint(const char *directory, fingerprint_t *fingerprint);
