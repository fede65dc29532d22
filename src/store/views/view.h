/* A view is a file that is derived from result.json. It follows the lines as they are written, for
 * as long as it can, and is otherwise made again from the start. */
#pragma once

#include "formats/attachments/attachment.h"
#include "formats/row.h"
#include "store/record/record.h"

/* What views may know besides the rows. Its owner keeps it up to date. */
typedef struct view_facts {
    names_t *names;
    const trial_record_t *record;
    const json_t *params;
    bool succeeded;
} view_facts_t;

typedef struct view view_t;

typedef struct view_class {
    size_t size; /* of the struct that starts with a view_t */
    /* Starts again with no rows, out of readers' sight. */
    train_status_t (*restart)(view_t *view);
    /* Only buffers. It is called while the view is broken too, and may learn from that. */
    void (*add)(view_t *view, const row_t *row);
    /* Optional. The same, for a histogram or a text. */
    void (*attach)(view_t *view, const row_head_t *head, const attachment_t *attachment);
    train_status_t (*flush)(view_t *view);
    /* Puts what was made since `restart` in the place of the old. */
    train_status_t (*publish)(view_t *view);
    /* Optional. Called when no more rows will come; it may find the view untidy. */
    void (*finish)(view_t *view);
    /* Optional. Makes the view durable, and describes it so that `restore` can cut it back to this
     * point, ready for `next_step`. That fails if the files have been replaced or damaged since. */
    json_t *(*save)(view_t *view);
    bool (*restore)(view_t *view, const json_t *saved, int64_t next_step);
    /* Optional. False if something else has changed its files. It is asked every second, and for a
     * thorough answer once, at the end. */
    bool (*is_intact)(view_t *view, bool thorough);
    void (*release)(view_t *view);
} view_class_t;

struct view {
    const view_class_t *class;
    const view_facts_t *facts;
    path_t directory;
    bool is_outside; /* that is not the trial's directory, so the view may create it */
    bool untidy;     /* it has a step twice, or lacks a late value: rebuild it at the end */
    bool broken;     /* it cannot follow any more: rebuild it soon */
    bool rebuilding;
    double flush_due; /* if not 0, it wants a flush at this time, rows or no rows */
};

extern const view_class_t csv_view, events_view, overview_view, tag_csv_view;

/* For `save` and `restore`: a file's size, with a checksum of the bytes just before that. */
json_t *view_mark_file(file_t *file);
/* Opens the file for appending and cuts it back to the mark, if it still matches. */
bool view_return_to_mark(file_t *file, const char *path, const json_t *mark);

/* Writes and empties the buffer. */
train_status_t view_write(file_t *file, buffer_t *pending);

/* The event files of one directory, changed only in ways that both of TensorBoard's loaders follow
 * while they watch: files are read in the order of their names, and none may vanish or be added
 * to once a later one exists. */

/* Renames `draft` to sort after every event file, and opens it for appending. The files that sort
 * after `keep_through` (a name; "" for all) are emptied. */
train_status_t event_files_add(const char *directory, file_t *draft, const char *keep_through);
/* The bytes in all of them. */
uint64_t event_files_size(const char *directory);
