#include "tune/asha.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define SCORE_PREFIX "trial_"

asha_t asha_from_settings(const json_t *settings)
{
    const json_t *rule = json_object_get(settings, "asha");
    return (asha_t){json_get_text(rule, "directory", ""),
                    json_get_text(rule, "metric", NULL),
                    json_get_int(rule, "trial", 0),
                    text_equals(json_get_text(rule, "mode", ""), "max"),
                    json_get_int(rule, "grace_period", 1),
                    json_get_int(rule, "max_t", 1),
                    json_get_number(rule, "reduction_factor", 4)};
}

int64_t asha_next_decision(const asha_t *asha, int64_t reports)
{
    double rung = (double)asha->grace_period;
    while (ceil(rung) <= (double)reports)
        rung *= asha->reduction_factor;
    return reports >= asha->max_t ? INT64_MAX : (int64_t)fmin(ceil(rung), (double)asha->max_t);
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* With linear interpolation. NaN if there are no values. */
static double quantile(double *values, size_t count, double share)
{
    if (!count)
        return NAN;
    qsort(values, count, sizeof *values, compare_doubles);
    double place = share * (double)(count - 1), fraction = place - floor(place);
    double below = values[(size_t)place], above = values[(size_t)ceil(place)];
    return below == above || isinf(below) ? below : below + (above - below) * fraction;
}

static double merit(const asha_t *asha, double score)
{
    return asha->higher_is_better ? score : -score;
}

/* Of the scores that other trials have at the rung already. */
static train_status_t find_cutoff(const asha_t *asha, const char *rung, const char *own,
                                  double *cutoff)
{
    strings_t files;
    train_status_t status = directory_list(rung, SCORE_PREFIX, &files);
    double *merits = memory_zeroed(files.count, sizeof *merits);
    size_t count = 0;
    for (size_t i = 0; merits && i < files.count; i++) {
        json_t *entry = NULL;
        if (!text_equals(files.all[i], own))
            json_load_object(path_join(rung, files.all[i]).text, &entry);
        merits[count] = merit(asha, json_as_number(json_object_get(entry, "score")));
        count += !isnan(merits[count]);
        json_decref(entry);
    }
    *cutoff = quantile(merits, count, 1 - 1 / asha->reduction_factor);
    free(merits);
    strings_free(&files);
    return merits ? status : FAIL_MEMORY();
}

static train_status_t judge_at_rung(const asha_t *asha, int64_t time, double score, bool *stop)
{
    path_t rung = path_format("%s/rung_%" PRId64, asha->directory, time);
    path_t name = path_format(SCORE_PREFIX "%05" PRId64 ".json", asha->trial),
           path = path_join(rung.text, name.text);
    json_t *earlier;
    /* A trial that was resumed from before this rung gets the same answer again. */
    if (path_exists(path.text) && json_load_object(path.text, &earlier) == TRAIN_OK) {
        *stop = json_get_bool(earlier, "stopped");
        json_decref(earlier);
        return TRAIN_OK;
    }
    if (!path_is_directory(asha->directory))
        return FAIL(TRAIN_ERR_IO, "rank 0 cannot see the sweep's directory, %s", asha->directory);
    double cutoff;
    TRY(directory_create(rung.text, false));
    TRY(find_cutoff(asha, rung.text, name.text, &cutoff));
    *stop = merit(asha, score) < cutoff;

    buffer_t text = {0};
    buffer_append_text(&text, "{\"score\":");
    buffer_append_json_number(&text, score);
    buffer_append_text(&text, ",\"cutoff\":");
    buffer_append_json_number(&text, merit(asha, cutoff));
    buffer_printf(&text, ",\"stopped\":%s}\n", *stop ? "true" : "false");
    train_status_t status =
        text.failed ? FAIL_MEMORY() : file_replace(path.text, text.data, text.size, false);
    buffer_free(&text);
    return status;
}

train_status_t asha_judge(const asha_t *asha, int64_t reports, double score,
                          train_stop_reason_t *verdict)
{
    bool stop = false;
    *verdict = reports >= asha->max_t ? TRAIN_STOP_COMPLETE : TRAIN_STOP_NONE;
    /* Time goes up by one with each report, so no rung is ever skipped. */
    if (!*verdict && asha_next_decision(asha, reports - 1) == reports)
        TRY(judge_at_rung(asha, reports, score, &stop));
    if (stop)
        *verdict = TRAIN_STOP_SWEEP;
    return TRAIN_OK;
}
