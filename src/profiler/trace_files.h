/* Writes a trace's directory, one rank at a time. It gets its name only once it is whole. */
#pragma once

#include "profiler/summary.h"

#define PROFILES_DIRECTORY "plugins/profile"
#define XSPACE_SUFFIX "xplane.pb"
#define CHROME_TRACE_FILE "all_ranks.trace.json.gz"
#define TRACE_SUMMARY_FILE "summary.json"

typedef struct trace_files trace_files_t;

/* Close it whether or not this fails. */
train_status_t trace_files_open(const char *logdir, trace_files_t **files);
train_status_t trace_files_add(trace_files_t *files, const timeline_t *timeline);
const trace_summary_t *trace_files_summary(const trace_files_t *files);
/* `name` may be NULL. `notes` is an array of texts. The summary also has `directory`. */
train_status_t trace_files_publish(trace_files_t *files, const char *name, json_t *notes,
                                   json_t **summary);
void trace_files_close(trace_files_t *files);

/* What a trace's directory is called: `wanted` made safe, or else the time. */
typedef struct session_name {
    char text[101];
} session_name_t;

session_name_t session_name(const char *wanted);
