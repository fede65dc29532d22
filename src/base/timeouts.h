/* The times that depend on each other, in seconds. One that concerns only a single file stays
 * there. tests/unit/base/test_timeouts.c holds each relation that a comment here states. */
#pragma once

/* ---- A stop ---- */

#define DEFAULT_GRACE_S 30.0
/* Unless --grace is given, this much time in a save does not count towards the grace period. */
#define SAVE_BESIDES_GRACE_S 600.0
/* Without trainrun, mpirun kills a second after its SIGTERM, so a dead rank is given up on sooner.
 */
#define HURRIED_MERGE_PATIENCE_S 0.4
#define MERGE_PATIENCE_S 10.0

/* ---- A dying job, from the inside out: each waits for those before it ---- */

/* A rank waits for its children. Those that were told wake at once; others at their next round. */
#define LOOP_LONGEST_PAUSE_S 0.1
#define DRAIN_TOLD_S_PER_LEVEL 0.1
#define DRAIN_UNTOLD_S_PER_LEVEL (3 * LOOP_LONGEST_PAUSE_S)
#define DRAIN_SEND_S 0.3
/* A rank that has failed stays this long for rank 0's sake, if nothing else would let that live. */
#define DRAIN_LINGER_S 0.7
/* A crashed thread is held for the drain, but not for long: that may need a lock which it holds. */
#define CRASH_DRAIN_WAIT_S 0.8
#define WRAPPER_DRAIN_S 1.5
#define WRAPPER_TICK_S 0.2
#define SUPERVISOR_DRAIN_S (WRAPPER_DRAIN_S + WRAPPER_TICK_S)
#define CRASH_EXAMINE_WAIT_S 2.0
#define DRAIN_WRITE_S 2.0
/* A signal handler that ends the process waits for the drain and its write. It may have interrupted
 * the holder of a lock that they need, so not for ever. */
#define HANDLER_DRAIN_WAIT_S (WRAPPER_DRAIN_S + DRAIN_WRITE_S)
/* MPI_Abort's own delay of 1 s, and then the starter's time to end the job. */
#define ABORT_TAKES_AT_MOST_S 2.5
/* How long wrappers wait for the one that records the end, where there is no supervisor. */
#define OUTCOME_WAIT_S (WRAPPER_DRAIN_S + 1)

/* ---- Saves ---- */

/* With no --checkpoint-every, the state goes unsaved for this long, or for `auto`'s interval. */
#define INTERIM_INTERVAL_S 600.0

/* ---- The watchdog ---- */

/* A longer gap means that the observer was suspended, or could not listen. Nobody is blamed for it.
 */
#define LONGEST_COUNTED_GAP_S 1.0
#define LEAST_STALL_WARNING_S 10.0
/* For `trainctl stacks`. A rank that is too stuck to be asked reports its stall by then. */
#define STACKS_WITHIN_S (LEAST_STALL_WARNING_S + 5)
/* For a report to get from a wrapper to whoever reads it. */
#define REPORT_DELAY_S 2.0

/* A collective that a finalizing rank never made is given this long to return all the same. */
#define DESERTED_COLLECTIVE_S 3.0
/* After train_fail and its finalize, a rank has this long to exit with a status of its own. */
#define FAILED_RANK_EXIT_S 3.0

/* ---- The writer ---- */

#define WRITER_RETRY_S 0.1
/* How long logging waits for a writer that makes no progress; and at the end, for a failing disk.
 */
#define WRITER_STALL_S 1.0
/* A write or a sync that takes this long is taken for a file system that has hung. */
#define WRITER_HUNG_S 60.0

/* ---- The trial's lock ---- */

#define LOCK_HEARTBEAT_S 1.0
#define LOCK_SILENT_UNTIL_DEAD_S (10 * LOCK_HEARTBEAT_S)

/* ---- Requests ---- */

#define REQUEST_LOOK_EVERY_S 0.25
/* A client gives up on a job that has been silent for this long. NFS adds its own delays. */
#define REQUEST_SILENCE_S (20 * REQUEST_LOOK_EVERY_S)

/* ---- System readings ---- */

/* Neither a metric object nor the sampler reads more often. */
#define READINGS_REFRESH_S 0.2
