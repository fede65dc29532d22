/* The loop that moves a rank's data. Each round it hands out the messages that have arrived, and
 * then runs its parts in turn. They do not know each other: they meet in the fields below.
 *
 * Any thread may run a round. The service thread always does; below MPI_THREAD_MULTIPLE it leaves
 * the MPI calls to the program's own thread. */
#pragma once

#include "aggregate/source.h"
#include "aggregate/tree.h"
#include "comm/link.h"
#include "platform/process.h"
#include "rank/shared_status.h"

typedef enum loop_driver {
    DRIVER_BACKGROUND, /* a thread that may call MPI only if every thread may */
    DRIVER_PROGRAM,    /* a thread that may call MPI now */
    DRIVER_STEP,       /* the same, and it is beginning a step */
} loop_driver_t;

typedef struct round {
    loop_driver_t driver;
    bool use_mpi;
    /* The parts' say in how soon the next round comes. */
    bool is_busy, is_blocked;
    double longest_pause_s;
} round_t;

typedef struct loop_part loop_part_t;

/* Each is optional, and is called with the mutex held. */
typedef struct part_class {
    void (*run)(loop_part_t *part, round_t *round);
    /* Every part sees every message and every new note, and takes those that are its own. */
    void (*take_message)(loop_part_t *part, const link_message_t *message);
    void (*take_note)(loop_part_t *part, const char *topic, const char *key, const json_t *value);
    /* The program is over. Returns true once the part needs the other ranks no more. */
    bool (*wind_up)(loop_part_t *part);
    void (*close)(loop_part_t *part);
} part_class_t;

/* The start of every part's struct. */
struct loop_part {
    const part_class_t *class;
    struct loop *loop;
    loop_part_t *next;
};

/* A rank that is in its finalize. */
typedef struct finalizer {
    bool is_known;
    int rank;
    int64_t step;
    collective_counts_t collectives;
    host_name_t host;
} finalizer_t;

typedef struct loop {
    atomic_bool mpi_due; /* the program's thread should run a round at its next chance */
    const layout_t *layout;
    shared_status_t *shared;

    pthread_mutex_t mutex; /* for all that follows */
    loop_part_t *parts;    /* NULL once it is closed */
    source_t *own;         /* the rank's own frames, on their way into the merge */
    buffer_t out;          /* frames on their way to the parent, or to the writer */
    json_t *sent_notes;    /* by topic, a set of keys */
    bool is_ending;        /* the program will log no more */
    bool is_dying;         /* some rank has failed */
    finalizer_t finalizer; /* the first that the root has heard of, in a job with no wrappers */
    double pause_s;
} loop_t;

train_status_t loop_open(loop_t *loop, const layout_t *layout, shared_status_t *shared);
/* Parts run in the order in which they were added. */
void loop_add(loop_t *loop, loop_part_t *part, const part_class_t *class);
void loop_close(loop_t *loop);

/* For the program's threads. Signals wait while they hold the mutex, since a handler that ends the
 * process has the service thread save the metrics, which takes it. */
sigset_t loop_lock(loop_t *loop);
void loop_unlock(loop_t *loop, const sigset_t *earlier_mask);

/* One round, which never waits. Returns how long until the next should be. */
double loop_run(loop_t *loop, loop_driver_t driver);

/* The rest need the mutex held. */

double loop_run_locked(loop_t *loop, loop_driver_t driver);
void loop_receive(loop_t *loop);
bool loop_wind_up(loop_t *loop);

/* A note is what travels up the tree besides values: {topic: {key: value}}. A rank passes on only
 * the first for each topic and key, so the root hears it once from each child, however many ranks
 * say it. Takes `value`. False if memory ran out. */
bool loop_send_note(loop_t *loop, const char *topic, const char *key, json_t *value);
bool loop_has_sent_note(const loop_t *loop, const char *topic, const char *key);
/* A note_handler_f, for the notes of children. */
void loop_take_note(void *loop, const char *text, size_t size);

/* For rank 0, with the mutex not held: any note for the writer. Takes it. */
train_status_t loop_tell_writer(loop_t *loop, json_t *note);
