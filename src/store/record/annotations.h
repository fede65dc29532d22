/* annotations.json: the tags and notes that people give a trial. The job never writes it, so it can
 * be changed while the trial runs. */
#pragma once

#include "base/base.h"

#define ANNOTATIONS_FILE "annotations.json"

/* Gives {"tags": ["a", ...], "notes": [{"time": UNIX_S, "text": "..."}, ...]}, with empty lists if
 * there is no file. TRAIN_ERR_FORMAT if it holds something else; *annotations is then NULL. */
train_status_t annotations_read(const char *trial_dir, json_t **annotations);

typedef train_status_t (*annotations_edit_f)(json_t *annotations, void *data);

/* Reads them, has `edit` change them, and stores them. Processes that do so at once take turns. */
train_status_t annotations_change(const char *trial_dir, annotations_edit_f edit, void *data);

/* For others who add to a trial from outside. Closing `turn` ends it. */
train_status_t annotations_take_turn(const char *trial_dir, file_t *turn);
