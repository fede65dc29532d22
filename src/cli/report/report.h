/* What the parts of the report share. page/data/types.js describes the JSON that they make. */
#pragma once

#include "cli/catalog.h"
#include "cli/report/blocks.h"

typedef struct report {
    const catalog_t *catalog;
    const json_t *only_metrics; /* an array of names, or NULL for all */
    const char *goal;           /* the metric that ranks the trials; may be NULL */
    size_t stretches, goal_stretches;
    blocks_t curves, media;
} report_t;

/* Each adds the trial with that index to the report's blocks, as far as it can be read. The first
 * also gives `facts` its results, and notes any damage that is no failure. */
train_status_t report_add_curves(report_t *report, size_t index, json_t *facts);
train_status_t report_add_media(report_t *report, size_t index);

/* Shares the page's room out among the curves. */
void report_plan_curves(report_t *report);

/* The trial's record, parameters, checkpoints, tags and notes. */
json_t *report_facts(const entry_t *entry);
void facts_note_damage(json_t *facts, const char *format, ...) PRINTF_LIKE(2);
