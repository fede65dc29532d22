/* Reads result.json as points: one for each name and step, with its lines merged, and each name's
 * in rising order of step. A point has the time of its first line, so every reading gives the same
 * points, whether or not the trial was running. */
#pragma once

#include "formats/row.h"
#include "store/record/record.h"

typedef struct curve_point {
    uint32_t curve; /* from 0, in order of arrival */
    const char *key;
    int64_t step, timestamp_ms;
    double value;
} curve_point_t;

typedef train_status_t (*take_point_f)(const curve_point_t *point, void *data);

typedef struct curves curves_t;

/* Surveys the file as it is now; there need be none yet. */
train_status_t curves_open(const char *directory, const trial_record_t *record, curves_t **curves);
void curves_close(curves_t *curves);

/* Gives the points from where the last call stopped. Unless `is_last`, it holds back the newest
 * point of a name whose steps take several lines. A line that comes after the survey, for a step
 * that its name has left, is skipped. TRAIN_ERR_STATE if the file is cut back meanwhile. */
train_status_t curves_read(curves_t *curves, const trial_record_t *record, bool is_last,
                           take_point_f take, void *data);
/* The next reading starts over. */
void curves_restart(curves_t *curves);
/* The next reading goes on to the file's present end. */
train_status_t curves_extend(curves_t *curves);
/* TRAIN_ERR_STATE if the last line that was read is no longer there, as after a resume. */
train_status_t curves_check_place(const curves_t *curves);

/* Adds the names in superseded.json, as curves without points. */
train_status_t curves_add_superseded(curves_t *curves);
/* False if no name has this key. */
bool curves_find(const curves_t *curves, const char *key, uint32_t *curve);
/* The names that are not their own keys, by key. */
json_t *curves_renamed(const curves_t *curves);
/* How many lines the survey found damaged. */
uint64_t curves_damaged(const curves_t *curves);
