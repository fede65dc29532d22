#include "store/record/goodput.h"

#include "store/record/record.h"
#include "terminal/drawing.h"

/* Taken for the time between failures until there has been one, or a longer run without. */
#define USUAL_LIFE_S (6 * 3600.0)

static const field_t times_fields[] = {{FIELD(attempt_times_t, starting), .always = true},
                                       {FIELD(attempt_times_t, training), .always = true},
                                       {FIELD(attempt_times_t, saving), .always = true},
                                       {FIELD(attempt_times_t, inherited)},
                                       {FIELD(attempt_times_t, snapshots)},
                                       {FIELD(attempt_times_t, saves)},
                                       {0}};
const schema_t attempt_times_schema = {sizeof(attempt_times_t), times_fields};

static const field_t goodput_fields[] = {
    {FIELD(goodput_t, training), .always = true}, {FIELD(goodput_t, starting), .always = true},
    {FIELD(goodput_t, saving), .always = true},   {FIELD(goodput_t, lost), .always = true},
    {FIELD(goodput_t, down), .always = true},     {0}};
const schema_t goodput_schema = {sizeof(goodput_t), goodput_fields};

/* One with no times never got as far as training, or was an earlier version's. */
static attempt_times_t times_of(const trial_record_t *record, size_t index, double kept_s)
{
    const attempt_record_t *attempt = &record->attempts.all[index];
    double whole_s = fmax(attempt->ended - attempt->started, 0);
    attempt_times_t times = attempt->times ? *attempt->times
                            : attempt->first_step < 0
                                ? (attempt_times_t){.starting = whole_s, .inherited = kept_s}
                                : (attempt_times_t){.training = whole_s, .inherited = kept_s};
    /* A checkpoint may be all that a killed attempt has left to tell of its training. */
    for (size_t later = index + 1; later < record->attempts.count; later++) {
        const attempt_record_t *heir = &record->attempts.all[later];
        if (heir->times && (attempt->times || attempt->first_step >= 0))
            times.training = fmax(times.training, heir->times->inherited - times.inherited);
        if (heir->times || heir->first_step >= 0)
            break;
    }
    return times;
}

/* The time after a trial has come to its end is nobody's loss. */
static double span_of(const trial_record_t *record, size_t index)
{
    const attempt_record_t *attempt = &record->attempts.all[index];
    bool is_awaited =
        index + 1 < record->attempts.count && !trial_status_is_success(attempt->status);
    return (is_awaited ? attempt[1].started : attempt->ended) - attempt->started;
}

train_status_t goodput_update(trial_record_t *record)
{
    goodput_t sum = {0};
    double kept_s = 0, stepping_s = 0;
    bool has_times = false;
    for (size_t i = 0; i < record->attempts.count; i++) {
        attempt_times_t times = times_of(record, i, kept_s);
        has_times |= record->attempts.all[i].times != NULL;
        stepping_s += times.training;
        kept_s = fmin(times.inherited + times.training, stepping_s);
        sum.starting += times.starting;
        sum.saving += times.saving;
        sum.down += fmax(span_of(record, i) - times.starting - times.training - times.saving, 0);
    }
    if (!has_times)
        return TRAIN_OK;
    if (!record->goodput && !(record->goodput = schema_create(&goodput_schema, NULL)))
        return FAIL_MEMORY();
    *record->goodput = (goodput_t){record->goodput->source,
                                   seconds_rounded(kept_s),
                                   seconds_rounded(sum.starting),
                                   seconds_rounded(sum.saving),
                                   seconds_rounded(stepping_s - kept_s),
                                   seconds_rounded(sum.down)};
    return TRAIN_OK;
}

static path_t brief(double seconds)
{
    return seconds < 60
               ? path_format("%d.%ds", (int)fmax(seconds, 0), (int)(fmax(seconds, 0) * 10) % 10)
               : path_format("%s", duration_brief(seconds).text);
}

path_t goodput_describe(const trial_record_t *record)
{
    const goodput_t *goodput = record->goodput;
    const struct {
        const char *name;
        double seconds;
    } parts[] = {{"starting", goodput->starting},
                 {"saving", goodput->saving},
                 {"lost", goodput->lost},
                 {"down", goodput->down}};
    double whole_s = goodput->training;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        whole_s += parts[i].seconds;
    path_t text =
        path_format("%.0f%% of %s was training",
                    whole_s > 0 ? 100 * goodput->training / whole_s : 0, brief(whole_s).text);
    for (size_t i = 0, shown = 0; i < COUNT_OF(parts); i++)
        if (parts[i].seconds >= 0.1)
            text = path_format("%s%s %s %s", text.text, shown++ ? "," : ";", parts[i].name,
                               brief(parts[i].seconds).text);
    size_t restarts = 0, from_snapshots = 0;
    for (size_t i = 1; i < record->attempts.count; i++) {
        restarts += record->attempts.all[i].first_step >= 0;
        from_snapshots += record->attempts.all[i].snapshot != NULL;
    }
    return from_snapshots ? path_format("%s; %zu of %zu restarts from snapshots", text.text,
                                        from_snapshots, restarts)
                          : text;
}

experience_t experience_of(const trial_record_t *record)
{
    experience_t experience = {0};
    for (size_t i = 0; i + 1 < record->attempts.count; i++) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        if (!attempt->times)
            continue;
        experience.running_s += attempt->times->training + attempt->times->saving;
        experience.saving_s += attempt->times->saves > 0
                                   ? fmax(attempt->times->saving - attempt->times->snapshots, 0)
                                   : 0;
        experience.saves += MIN(MAX(attempt->times->saves, 0), INT32_MAX / 2 - experience.saves);
        /* A preempted job has saved. More saves are no cure for a NaN, and add nothing to a
         * snapshot. */
        experience.failures +=
            !failure_is_divergence(attempt->failure) && !attempt[1].snapshot
            && (attempt->status == TRIAL_FAILED || attempt->status == TRIAL_DEAD);
    }
    return experience;
}

double experience_checkpoint_interval_s(experience_t experience)
{
    double cost_s = experience.saves ? experience.saving_s / experience.saves : 0;
    double life_s = experience.failures ? experience.running_s / experience.failures
                                        : fmax(experience.running_s, USUAL_LIFE_S);
    return fmax(sqrt(2 * cost_s * life_s), LEAST_CHECKPOINT_INTERVAL_S);
}
