/* The parts of the loop, in the order in which they run. Each has a file, part_NAME.c. */
#pragma once

#include "config/params.h"
#include "metrics/collector.h"
#include "metrics/sampler.h"
#include "remote/server/request_server.h"
#include "runtime/loop/loop.h"
#include "runtime/loop/tree_links.h"
#include "store/publish/vote.h"
#include "store/writer/writer.h"

/* Does this rank's share of requests from outside. */
typedef struct requests_part {
    loop_part_t part;
    responder_t responder;
    request_server_t *server; /* these two on rank 0 */
    job_facts_t job;
    stall_watch_t winding_up;
} requests_part_t;

void requests_part_add(loop_t *loop, requests_part_t *self);
/* The handlers have deadlines of their own for all but the file system. */
bool requests_part_has_hung(requests_part_t *self, stall_watch_t *watch);

/* Empties the threads' rings into the rank's own frames. */
typedef struct metrics_part {
    loop_part_t part;
    collector_t collector;
} metrics_part_t;

void metrics_part_add(loop_t *loop, metrics_part_t *self, recorder_t *recorder, int64_t first_step);

/* Tells the root of parameters as they are read, which warns early of any that are not. */
typedef struct params_part {
    loop_part_t part;
    params_t *params;
    double warning_due; /* 0 until a step has ended; infinite once it is past */
} params_part_t;

void params_part_add(loop_t *loop, params_part_t *self, params_t *params);

/* Adds system readings to the rank's own frames, and warns of memory running out. */
typedef struct readings_part {
    loop_part_t part;
    names_t *names;
    sampler_t sampler;
} readings_part_t;

void readings_part_add(loop_t *loop, readings_part_t *self, names_t *names);

/* Keeps the first failure that a rank reports, and the first rank that finalizes. */
typedef struct failure_part {
    loop_part_t part;
    failure_t *first; /* never freed, since the writer may be stuck with it */
} failure_part_t;

void failure_part_add(loop_t *loop, failure_part_t *self);
/* Both with the mutex held. */
void failure_part_report(failure_part_t *self, const failure_t *failure);
void failure_part_report_finalizing(failure_part_t *self);

/* Carries the vote on a checkpoint. The saver uses `vote` with the mutex held. */
typedef struct vote_part {
    loop_part_t part;
    vote_t vote;
} vote_part_t;

void vote_part_add(loop_t *loop, vote_part_t *self);

/* Merges the rank's frames with its children's, and passes them to its parent or to the writer. */
typedef struct stream_part {
    loop_part_t part;
    merge_t *merge;
    tree_links_t links;
    writer_t *writer;   /* on rank 0 */
    bool is_discarding; /* the writer is stuck for good */
    size_t received;    /* bytes, in this round */
    double last_run, last_step_run;
} stream_part_t;

train_status_t stream_part_add(loop_t *loop, stream_part_t *self, names_t *names,
                               int64_t first_step);
