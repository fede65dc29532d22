/* Asynchronous successive halving. Trials share their scores through files, one for each trial at
 * each rung, so a sweep needs no server, and a resumed one remembers. */

#include "tune/sweep_file.h"

#define SCORE_PREFIX "trial_"
#define WRITING_TAKES_AT_MOST_S 1.0

typedef struct asha {
    const char *directory; /* the sweep's */
    int64_t trial;         /* its index there */
    bool higher_is_better;
    int64_t grace_period, max_t;
    double reduction_factor;
} asha_t;

static asha_t rule_of(const pruning_t *pruning)
{
    const json_t *options = pruning->source;
    return (asha_t){pruning->directory ? pruning->directory : "",
                    pruning->trial,
                    text_equals(pruning->mode, "max"),
                    json_get_int(options, "grace_period", 1),
                    json_get_int(options, "max_t", 1),
                    json_get_number(options, "reduction_factor", 4)};
}

static int64_t next_decision(const pruning_t *pruning, int64_t reports)
{
    asha_t asha = rule_of(pruning);
    double rung = (double)asha.grace_period;
    while (ceil(rung) <= (double)reports)
        rung *= asha.reduction_factor;
    return reports >= asha.max_t ? INT64_MAX : (int64_t)fmin(ceil(rung), (double)asha.max_t);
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
    if (isnan(score))
        return -INFINITY;
    return asha->higher_is_better ? score : -score;
}

/* Of the scores that other trials have at the rung already. */
static train_status_t find_cutoff(const asha_t *asha, const char *rung, const char *own,
                                  double *cutoff)
{
    strings_auto_t files = {0};
    train_status_t status = directory_list(rung, SCORE_PREFIX, &files);
    AUTO_FREE double *merits = memory_zeroed(files.count, sizeof *merits);
    size_t count = 0;
    for (size_t i = 0; merits && i < files.count; i++) {
        json_auto_t *entry = NULL;
        if (!text_equals(files.all[i], own))
            json_load_object(path_join(rung, files.all[i]).text, &entry);
        if (entry)
            merits[count++] = merit(asha, json_as_number(json_object_get(entry, "score")));
    }
    *cutoff = quantile(merits, count, 1 - 1 / asha->reduction_factor);
    return merits ? status : FAIL_MEMORY();
}

/* One that stays damaged is of a writer that was killed. */
static bool read_decision(const char *path, bool *stop)
{
    json_auto_t *entry = NULL;
    for (double deadline = clock_now() + WRITING_TAKES_AT_MOST_S;
         path_exists(path) && json_load_object(path, &entry) != TRAIN_OK && clock_now() < deadline;)
        clock_sleep(WRITING_TAKES_AT_MOST_S / 100);
    *stop = entry ? json_get_bool(entry, "stopped") : *stop;
    return entry;
}

static train_status_t decide_at_rung(const asha_t *asha, int64_t time, double score, bool *stop)
{
    path_t rung = path_format("%s/rung_%" PRId64, asha->directory, time);
    path_t name = path_format(SCORE_PREFIX "%05" PRId64 ".json", asha->trial),
           path = path_join(rung.text, name.text);
    /* A trial that was resumed from before this rung gets the same answer, and so does another
     * seed. */
    if (read_decision(path.text, stop))
        return TRAIN_OK;
    if (!path_is_directory(asha->directory))
        return FAIL(TRAIN_ERR_IO, "rank 0 cannot see the sweep's directory, %s", asha->directory);
    double cutoff;
    TRY(directory_create(rung.text, false));
    TRY(find_cutoff(asha, rung.text, name.text, &cutoff));
    *stop = isnan(score) || merit(asha, score) < cutoff;

    buffer_auto_t text = {0};
    buffer_append_text(&text, "{\"score\":");
    buffer_append_json_number(&text, score);
    buffer_append_text(&text, ",\"cutoff\":");
    buffer_append_json_number(&text, asha->higher_is_better ? cutoff : -cutoff);
    buffer_printf(&text, ",\"stopped\":%s}\n", *stop ? "true" : "false");
    if (text.failed)
        return FAIL_MEMORY();
    bool is_stored = file_store(path.text, O_EXCL, text.data, text.size, false) == TRAIN_OK
                     || read_decision(path.text, stop);
    return is_stored ? TRAIN_OK : file_replace(path.text, text.data, text.size, false);
}

static train_status_t decide(const pruning_t *pruning, int64_t reports, double score,
                             train_stop_reason_t *decision)
{
    asha_t asha = rule_of(pruning);
    bool stop = false;
    *decision = reports >= asha.max_t ? TRAIN_STOP_COMPLETE : TRAIN_STOP_NONE;
    /* Time goes up by one with each report, so no rung is ever skipped. */
    if (!*decision && next_decision(pruning, reports - 1) == reports)
        TRY(decide_at_rung(&asha, reports, score, &stop));
    if (stop)
        *decision = TRAIN_STOP_SWEEP;
    return TRAIN_OK;
}

static train_status_t check_options(const char *path, json_t *options)
{
    asha_t rule = rule_of(&(pruning_t){.source = options});
    TRY(sweep_check_keys(path, options, "asha", " max_t grace_period reduction_factor "));
    if (!json_object_get(options, "max_t"))
        return SWEEP_REFUSE(NULL, "asha", "\"asha\" needs a \"max_t\"");
    TRY(sweep_check_count(path, options, "asha", "max_t"));
    TRY(sweep_check_count(path, options, "asha", "grace_period"));
    if (rule.grace_period > rule.max_t)
        return SWEEP_REFUSE("asha", "grace_period", "\"grace_period\" must not exceed \"max_t\"");
    if (json_object_get(options, "reduction_factor")
        && json_get_number(options, "reduction_factor", 0) < 1.01)
        return SWEEP_REFUSE("asha", "reduction_factor",
                            "\"reduction_factor\" must be a number from 1.01 up");
    return TRAIN_OK;
}

const pruner_t asha_pruner = {"asha", check_options, next_decision, decide};
