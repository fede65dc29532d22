/* Moves a rank's metrics along: rings, collector, merge, then the parent or the writer. It also
 * runs the responder, for requests from outside. Any thread may run it. The service thread always
 * does; below MPI_THREAD_MULTIPLE it leaves the MPI calls to the program's own thread. */
#pragma once

#include "config/params.h"
#include "metrics/collector.h"
#include "metrics/sampler.h"
#include "remote/server/request_server.h"
#include "runtime/loop/tree_links.h"
#include "store/writer/writer.h"

typedef struct pump {
    atomic_bool mpi_due; /* the program's thread should run it at its next chance */

    /* Set these, then call pump_open. */
    const layout_t *layout;
    names_t *names;
    recorder_t *recorder;
    params_t *params;
    shared_status_t *shared;
    writer_t *writer; /* on rank 0 */
    condition_t *writer_changed;
    request_server_t *desk; /* on rank 0 */

    sampler_t sampler;

    pthread_mutex_t mutex; /* for all that follows */
    collector_t collector;
    merge_t *merge;
    tree_links_t links;
    responder_t responder;
    buffer_t out;
    json_t *failure;   /* the first that a rank has reported */
    json_t *described; /* the set of names whose descriptions have gone on */
    bool warned_of_memory;
    bool discarding; /* the writer is stuck for good */
    unsigned syncs;  /* asked for so far */
    double last_run, last_step_run, pause_s;
} pump_t;

typedef enum pump_driver {
    DRIVER_BACKGROUND, /* a thread that may call MPI only if every thread may */
    DRIVER_PROGRAM,    /* a thread that may call MPI now */
    DRIVER_STEP,       /* the same, and it is beginning a step */
} pump_driver_t;

train_status_t pump_open(pump_t *pump, int64_t first_step);
void pump_close(pump_t *pump);

/* One round, which never waits. Returns how long until the next should be. */
double pump_run(pump_t *pump, pump_driver_t driver);

/* Sends a JSON note (files.h) to the writer, and frees it. */
train_status_t pump_send_note(pump_t *pump, json_t *note);

/* Has some rank reported that it is failing? */
bool pump_is_dying(pump_t *pump);

/* The same as pump_run, for a caller that holds the mutex. */
double pump_run_locked(pump_t *pump, pump_driver_t driver);
