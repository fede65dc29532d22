/* --scan, for one attempt: from the ranks' output to steps and values. */
#pragma once

#include "scan/patterns.h"
#include "scan/printed_rows.h"

typedef struct scan scan_t;

/* NULL if there is nothing to scan for. The arguments are as for printed_rows_create. */
scan_t *scan_open(trial_t *trial, const settings_t *settings, const launch_spec_t *spec);
void scan_take(scan_t *scan, int rank, channel_t channel, const char *bytes, size_t size);
/* Call it now and then. Gives printed_rows_verdict. */
trial_status_t scan_tend(scan_t *scan);
/* The trial's, once it has rows; else NULL. */
const char *scan_directory(const scan_t *scan);
/* It may be NULL. */
void scan_close(scan_t *scan, trial_status_t status);
