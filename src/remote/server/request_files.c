#include "remote/server/request_files.h"

/* An answer this old was for a client that has gone. */
#define ABANDONED_S 600.0

enum {
    MOST_TAKEN_PER_ROUND = 16
};

static path_t path_of(const request_files_t *files, const char *id, const char *suffix)
{
    return path_format("%s/%s%s", files->directory.text, id, suffix);
}

void request_files_open(request_files_t *files)
{
    files->directory = path_join(files->pool->job->trial_dir, REQUESTS_DIRECTORY);
    path_remove(files->directory.text);
}

void request_files_close(request_files_t *files)
{
    rmdir(files->directory.text); /* which fails while a client has yet to read its answer */
}

static void answer(const request_files_t *files, const char *id, saved_error_t outcome,
                   json_t *result)
{
    json_auto_t *whole =
        json_pack("{si so}", "status", outcome.status, outcome.status ? "error" : "result",
                  outcome.status ? json_text(outcome.text) : json_incref(result));
    if (whole)
        json_store(path_of(files, id, ANSWER_SUFFIX).text, whole, false);
    unlink(path_of(files, id, TAKEN_SUFFIX).text);
}

/* Whatever it is, reading it must not block. */
static train_status_t load_request(const char *path, json_t **request)
{
    file_t file;
    struct stat facts;
    TRY(file_open(&file, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW));
    if (fstat(file.descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)
        || facts.st_size > REQUEST_MAX_BYTES)
        return file_close(&file,
                          FAIL(TRAIN_ERR_LIMIT, "a request is a plain file of up to %d bytes",
                               REQUEST_MAX_BYTES));
    size_t size = (size_t)facts.st_size;
    AUTO_FREE char *text = memory_resize(NULL, size);
    TRY(file_close(&file, text ? file_read_at(&file, 0, text, size, &size) : FAIL_MEMORY()));
    return json_parse_object(text, size, "the request", request);
}

static void take(request_files_t *files, const char *name, size_t id_length)
{
    struct file_request taken = {0};
    path_t path = path_join(files->directory.text, name);
    if (id_length >= sizeof taken.id) {
        path_remove(path.text);
        return;
    }
    memcpy(taken.id, name, id_length);
    path_t taken_path = path_of(files, taken.id, TAKEN_SUFFIX);
    if (path_rename(path.text, taken_path.text) != TRAIN_OK)
        return;
    json_t *question = NULL;
    train_status_t status =
        files->open_count < MOST_REQUESTS
            ? load_request(taken_path.text, &question)
            : FAIL(TRAIN_ERR_LIMIT, "the job is busy with %d other requests", MOST_REQUESTS);
    if (status == TRAIN_OK
        && !(taken.request = request_open(files->pool, handle_request, question)))
        status = FAIL_MEMORY();
    if (status == TRAIN_OK)
        files->open[files->open_count++] = taken;
    else
        answer(files, taken.id, error_save(status), NULL);
}

static void remove_if_abandoned(const char *path)
{
    struct stat facts;
    if (lstat(path, &facts) == 0 && clock_unix() - (double)facts.st_mtime > ABANDONED_S)
        unlink(path);
}

static void take_new(request_files_t *files)
{
    strings_auto_t listing = {0};
    if (directory_list(files->directory.text, "", &listing) != TRAIN_OK && errno == ENOENT)
        mkdir(files->directory.text, 0777);
    for (size_t i = 0, taken = 0; i < listing.count && taken < MOST_TAKEN_PER_ROUND; i++) {
        const char *name = listing.all[i], *suffix = strrchr(name, '.');
        if (text_equals(suffix, REQUEST_SUFFIX)) {
            take(files, name, (size_t)(suffix - name));
            taken++;
        } else if (text_equals(suffix, ANSWER_SUFFIX)) {
            remove_if_abandoned(path_join(files->directory.text, name).text);
        }
    }
}

void request_files_serve(request_files_t *files, bool accepting)
{
    for (int i = files->open_count; i-- > 0;) {
        struct file_request *open = &files->open[i];
        request_t *request = open->request;
        if (utimensat(AT_FDCWD, path_of(files, open->id, TAKEN_SUFFIX).text, NULL,
                      AT_SYMLINK_NOFOLLOW)
                != 0
            && errno == ENOENT)
            atomic_store(&request->is_cancelled, true);
        if (!atomic_load(&request->is_done))
            continue;
        if (!atomic_load(&request->is_cancelled))
            answer(files, open->id, request->outcome, request->answer);
        request_close(request);
        *open = files->open[--files->open_count];
    }
    if (accepting)
        take_new(files);
}
