/* A program that does not use the library shows its progress only by what it prints. */
#pragma once

#include "config/settings.h"
#include "rank/shared_status.h"
#include "scan/patterns.h"

/* Zeroed, it watches nothing. */
typedef struct output_watch {
    patterns_t patterns;
    line_cutter_t lines;
    shared_status_t *shared;
    bool has_timeout;
    int matches, bursts; /* as far as they matter. The second are of any output, a tick apart */
    double last_burst;
} output_watch_t;

void output_watch_open(output_watch_t *watch, const settings_t *settings, shared_status_t *shared);
void output_watch_take(output_watch_t *watch, channel_t channel, const char *bytes, size_t size);
/* Does its silence mean anything; and is it past its start, in which it may be silent for longer?
 */
bool output_watch_has_begun(const output_watch_t *watch);
bool output_watch_is_steady(const output_watch_t *watch);
void output_watch_close(output_watch_t *watch);
