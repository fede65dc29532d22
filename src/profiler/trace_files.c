#include "profiler/trace_files.h"

#include "formats/compression/gzip.h"
#include "store/file_names.h"
#include "store/record/trial.h"

enum {
    PIECE_BYTES = 256 << 10
};

struct trace_files {
    path_t logdir, scratch;
    file_t merged;
    gzip_t *zipper;
    chrome_trace_t chrome;
    trace_summary_t summary;
};

session_name_t session_name(const char *wanted)
{
    session_name_t name = {""};
    struct tm local;
    if (wanted && *wanted)
        text_file_name(name.text, sizeof name.text, wanted);
    else
        strftime(name.text, sizeof name.text, "%Y_%m_%d_%H_%M_%S",
                 localtime_r(&(time_t){time(NULL)}, &local));
    return name;
}

train_status_t trace_files_open(const char *logdir, trace_files_t **out)
{
    trace_files_t *files = *out = memory_zeroed(1, sizeof *files);
    TRY(files ? gzip_create(&files->zipper) : FAIL_MEMORY());
    files->logdir = path_format("%s", logdir);
    path_t scratch = path_format("%s/" SCRATCH_PREFIX "%s", logdir, hex_id_random().text);
    TRY(directory_create(scratch.text, true));
    files->scratch = scratch;
    return file_open(&files->merged, path_join(scratch.text, CHROME_TRACE_FILE).text,
                     O_WRONLY | O_CREAT);
}

static train_status_t write_chrome_text(trace_files_t *files, bool is_last)
{
    buffer_auto_t packed = {0};
    TRY(gzip_add(files->zipper, &files->chrome.text, is_last, &packed));
    buffer_clear(&files->chrome.text);
    return file_write(&files->merged, packed.data, packed.size);
}

static train_status_t write_xspace(const trace_files_t *files, const timeline_t *timeline)
{
    char host[64];
    text_file_name(host, sizeof host, timeline->host);
    path_t path =
        path_format("%s/%s_rank%d." XSPACE_SUFFIX, files->scratch.text, host, timeline->rank);
    buffer_auto_t space = {0};
    xspace_encode(&space, timeline);
    return space.failed ? FAIL_MEMORY()
                        : file_store(path.text, O_EXCL, space.data, space.size, false);
}

train_status_t trace_files_add(trace_files_t *files, const timeline_t *timeline)
{
    TRY(summary_add(&files->summary, timeline));
    TRY(write_xspace(files, timeline));
    chrome_trace_begin_rank(&files->chrome, timeline);
    for (size_t i = 0; i < timeline->line_count; i++) {
        const timeline_line_t *line = &timeline->lines[i];
        for (size_t event = line->first; event < line->end; event++) {
            chrome_trace_add_event(&files->chrome, timeline, line, &timeline->events[event]);
            if (files->chrome.text.size >= PIECE_BYTES)
                TRY(write_chrome_text(files, false));
        }
    }
    return write_chrome_text(files, false);
}

const trace_summary_t *trace_files_summary(const trace_files_t *files)
{
    return &files->summary;
}

/* TensorBoard keeps caches there, so a directory is never used twice. */
static path_t unused_directory(const char *parent, const char *name)
{
    path_t path = path_join(parent, name);
    for (int number = 2; path_exists(path.text); number++)
        path = path_format("%s/%s_%d", parent, name, number);
    return path;
}

static train_status_t publish(trace_files_t *files, const char *name, json_t *notes,
                              json_t *summary)
{
    const chrome_trace_t *chrome = &files->chrome;
    if (json_object_set_new(summary, "clock_error_s",
                            chrome->has_unaligned_rank
                                ? json_null()
                                : json_real((double)chrome->clock_error_ns / 1e9))
        || json_object_set(summary, "notes", notes))
        return FAIL_MEMORY();
    chrome_trace_end(&files->chrome);
    TRY(file_close(&files->merged, write_chrome_text(files, true)));
    TRY(json_store(path_join(files->scratch.text, TRACE_SUMMARY_FILE).text, summary, false));

    path_t parent = path_join(files->logdir.text, PROFILES_DIRECTORY);
    TRY(directory_create(parent.text, false));
    path_t directory = unused_directory(parent.text, session_name(name).text);
    if (json_object_set_new(summary, "directory", json_text(directory.text)))
        return FAIL_MEMORY();
    return path_rename(files->scratch.text, directory.text);
}

train_status_t trace_files_publish(trace_files_t *files, const char *name, json_t *notes,
                                   json_t **out)
{
    json_t *summary = summary_to_json(&files->summary);
    train_status_t status = publish(files, name, notes, summary);
    if (status == TRAIN_OK)
        *out = summary;
    else
        json_decref(summary);
    return status;
}

void trace_files_close(trace_files_t *files)
{
    if (!files)
        return;
    file_close(&files->merged, TRAIN_ERR_IO);
    if (files->scratch.text[0])
        path_discard(files->scratch.text);
    gzip_destroy(files->zipper);
    buffer_free(&files->chrome.text);
    json_decref(files->summary.spans);
    free(files);
}
