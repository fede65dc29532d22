/* Requests as files, in a directory of the trial's that exists while rank 0 listens.
 *
 * The client puts ID.request there, whole. Rank 0 renames it to ID.taken, and touches that while it
 * works; the client removes it to cancel. Then ID.answer appears, which the client removes. Both
 * are JSON objects: an answer has `status` (a train_status_t), and `error` or `result`. */
#pragma once

#include "remote/server/request.h"

#define REQUESTS_DIRECTORY ".requests"
#define REQUEST_SUFFIX ".request"
#define TAKEN_SUFFIX ".taken"
#define ANSWER_SUFFIX ".answer"

/* To the request `stacks`, trainrun gives the real answer, as text. */
static inline path_t stacks_answer_path(const char *trial_dir)
{
    return path_join(trial_dir, REQUESTS_DIRECTORY "/stacks.txt");
}

/* Rank 0's side. Zero all but the first field. For one thread. */
typedef struct request_files {
    request_pool_t *pool;
    path_t directory;
    struct file_request {
        char id[40];
        request_t *request;
    } open[MOST_REQUESTS];
    int open_count;
} request_files_t;

/* Forgets what was asked of earlier attempts. */
void request_files_open(request_files_t *files);
/* Call it several times a second. It takes new requests only if `accepting`. */
void request_files_serve(request_files_t *files, bool accepting);
/* Once none is open. */
void request_files_close(request_files_t *files);

/* The client's side. Takes `request`, and waits for as long as the job shows that it is working on
 * it. Setting *interrupted, if that is not NULL, cancels. */
train_status_t request_by_file(const char *trial_dir, json_t *request,
                               const atomic_bool *interrupted, json_t **result);
