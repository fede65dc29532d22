/* All the views of a trial, and the one routine that rebuilds them: for a new column, late values,
 * a failed write, a resume or a repair. A rebuild goes in small steps, so rows keep flowing. */
#pragma once

#include "store/record/trial.h"
#include "store/views/view.h"

typedef struct views views_t;

/* Sets where the record's views go. `monitors` is that setting, or NULL. */
train_status_t views_locate(const char *directory, const json_t *monitors, trial_record_t *record);

/* Marks the places that lie outside the trial as its own, and takes out of the record those that
 * are not. It must come before views_create or views_repair. */
train_status_t views_claim(const char *directory, trial_record_t *record);

/* Every view starts out in need of a rebuild. `facts` must outlive the result. */
views_t *views_create(const char *directory, const view_facts_t *facts);
void views_destroy(views_t *views);

/* A description of those views that are whole and tidy, for views_restore to spare their rebuild.
 */
json_t *views_save(views_t *views);
void views_restore(views_t *views, const json_t *saved, int64_t next_step);

/* Add each line as it is formatted, and flush once it is in result.json. */
void views_add(views_t *views, const row_t *row);
void views_attach(views_t *views, const row_head_t *head, const attachment_t *attachment);
void views_flush(views_t *views);
/* For when lines that were added did not reach result.json after all. */
void views_invalidate(views_t *views);
/* For when result.json has changed in other ways, which spoils a rebuild that is under way too. */
void views_start_over(views_t *views);

/* Has those rebuilt whose files something else has changed. */
void views_inspect(views_t *views, bool thorough);

/* Does a little of any rebuild that is due. Returns the time until more is: 0, or up to `idle_s`.
 * Everything that was added must be in result.json. */
double views_work(views_t *views, double idle_s, train_status_t *status);

/* No more rows will come. Call it until *done; each call is short. */
train_status_t views_finish(views_t *views, bool *done);

/* Rebuilds the views of a trial whose lock the caller holds. */
train_status_t views_repair(const char *directory, const trial_record_t *record);

/* Mends what a writer that was killed leaves: a torn line, and views that are behind or out of
 * order. For a program that never called the library, it makes the empty files. */
train_status_t trial_repair(trial_t *trial);

/* Reading overview.json, for the tools. */

/* NULL if there is none, or it is damaged. */
json_t *overview_load(const char *directory);

/* The direction that the program described, or else what a name such as "loss" or "val_acc"
 * implies. Only for showing values. */
train_direction_t metric_likely_direction(const trial_record_t *record, const char *name);

/* A table of the last and the best value of the first `most` metrics. Empty if there is none. */
void overview_append_table(buffer_t *out, const json_t *overview, const trial_record_t *record,
                           size_t most, bool with_system);
