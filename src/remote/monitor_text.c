#include "remote/messages.h"
#include "terminal/text_table.h"

enum {
    MOST_ROWS = 64,
    MOST_SILENT_SHOWN = 8
};

static double number_at(const json_t *object, const char *key)
{
    return json_get_number(object, key, NAN);
}

static brief_number_t rounded(double value, double unit)
{
    if (isnan(value))
        return (brief_number_t){"-"};
    return number_brief(round(value / unit) / (1 / unit));
}

static void describe_time(const json_t *answer, buffer_t *out)
{
    char text[32];
    struct tm local;
    time_t when = (time_t)fmin(fabs(json_get_number(answer, "timestamp", 0)), UINT32_MAX);
    if (localtime_r(&when, &local) && strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &local))
        buffer_printf(out, "%s  ", text);
}

static void describe_job(const json_t *answer, buffer_t *out)
{
    int64_t step = json_get_int(answer, "step", -1);
    if (step < 0)
        buffer_append_text(out, "before any step");
    else
        buffer_printf(out, "step %" PRId64, step);
    if (text_equals(json_get_text(answer, "state", ""), "stalled"))
        buffer_printf(out, ", stalled: no rank has advanced for %s s",
                      rounded(number_at(answer, "still_s"), 0.1).text);
    else if (!isnan(number_at(answer, "steps_per_s")))
        buffer_printf(out, ", %s steps/s", number_brief(number_at(answer, "steps_per_s")).text);
    if (!isnan(number_at(answer, "utilisation")))
        buffer_printf(out, ", utilisation %s%%",
                      rounded(100 * number_at(answer, "utilisation"), 1).text);
    if (!isnan(number_at(answer, "cpu_percent")))
        buffer_printf(out, ", CPU %s%%", rounded(number_at(answer, "cpu_percent"), 1).text);
    if (!isnan(number_at(answer, "gpu_percent")))
        buffer_printf(out, ", GPU %s%%", rounded(number_at(answer, "gpu_percent"), 1).text);
    if (json_get_int(answer, "straggler", -1) < 0)
        buffer_append_text(out, "; no straggler\n");
    else
        buffer_printf(out, "; straggler: rank %" PRId64 " on %s\n",
                      json_get_int(answer, "straggler", 0),
                      json_get_text(answer, "straggler_host", ""));
}

static void describe_silent(const json_t *silent, buffer_t *out)
{
    size_t count = json_array_size(silent);
    for (size_t i = 0; i < MIN(count, MOST_SILENT_SHOWN); i++)
        buffer_printf(out, "%s%lld",
                      i           ? ", "
                      : count > 1 ? "no answer from ranks "
                                  : "no answer from rank ",
                      (long long)json_integer_value(json_array_get(silent, i)));
    if (count > MOST_SILENT_SHOWN)
        buffer_printf(out, " and %zu more", count - MOST_SILENT_SHOWN);
    buffer_append_text(out, count ? "\n" : "");
}

static void describe_ranks(const json_t *answer, buffer_t *out)
{
    text_table_auto_t table = text_table_start(
        "rlrrrrrrl", "rank|host|step|step, ms|waiting %|input %|CPU %|memory, MB|span|");
    text_table_end_row(&table);
    const json_t *ranks = json_object_get(answer, "ranks");
    FOR_EACH_ITEM (ranks, index, rank) {
        int64_t number = json_get_int(rank, "rank", 0), step = json_get_int(rank, "step", -1);
        if (index >= MOST_ROWS && number != json_get_int(answer, "straggler", -1))
            continue;
        text_table_add(&table, "%" PRId64, number);
        text_table_add(&table, "%s", json_get_text(rank, "host", "-"));
        text_table_add(&table, step < 0 ? "-" : "%" PRId64, step);
        text_table_add(&table, "%s", rounded(1e3 * number_at(rank, "step_time_s"), 0.001).text);
        text_table_add(&table, "%s", rounded(100 * number_at(rank, "waiting_share"), 1).text);
        text_table_add(&table, "%s", rounded(100 * number_at(rank, "input_share"), 1).text);
        text_table_add(&table, "%s", rounded(number_at(rank, "cpu_percent"), 1).text);
        text_table_add(&table, "%s", rounded(number_at(rank, "memory_bytes") / 1e6, 1).text);
        text_table_add(&table, "%s", json_get_text(rank, "span", "-"));
        text_table_end_row(&table);
    }
    text_table_render(&table, "  ", out);
    if (json_array_size(ranks) > MOST_ROWS)
        buffer_printf(out, "  (the first %d ranks and any straggler; the JSON has all)\n",
                      MOST_ROWS);
}

void monitor_describe(const json_t *answer, bool with_timestamp, buffer_t *out)
{
    if (with_timestamp)
        describe_time(answer, out);
    describe_job(answer, out);
    describe_silent(json_object_get(answer, "silent_ranks"), out);
    if (json_array_size(json_object_get(answer, "ranks")))
        describe_ranks(answer, out);
}

static void append_label(buffer_t *out, const char *before, const char *value)
{
    char printable[512];
    text_printable(printable, sizeof printable, value, strlen(value));
    buffer_printf(out, "%s=\"", before);
    for (const char *at = printable; *at; at++)
        buffer_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    buffer_append_char(out, '"');
}

typedef struct gauge {
    const char *key, *name, *help;
} gauge_t;

static void append_family(buffer_t *out, const gauge_t *gauge)
{
    buffer_printf(out, "# HELP train_%s %s\n# TYPE train_%s gauge\n", gauge->name, gauge->help,
                  gauge->name);
}

static void append_sample(buffer_t *out, const gauge_t *gauge, const json_t *answer,
                          const json_t *rank, double value)
{
    if (isnan(value))
        return;
    buffer_printf(out, "train_%s", gauge->name);
    append_label(out, "{trial_id", json_get_text(answer, "id", ""));
    append_label(out, ",trial", json_get_text(answer, "name", ""));
    if (rank) {
        buffer_printf(out, ",rank=\"%" PRId64 "\"", json_get_int(rank, "rank", 0));
        append_label(out, ",host", json_get_text(rank, "host", ""));
    }
    buffer_append_text(out, "} ");
    buffer_append_number(out, value);
    buffer_append_char(out, '\n');
}

static double job_value(const json_t *answer, const char *key)
{
    if (text_equals(key, "state"))
        return text_equals(json_get_text(answer, key, ""), "stalled");
    if (text_equals(key, "silent_ranks"))
        return (double)json_array_size(json_object_get(answer, key));
    return json_get_number(answer, key, text_equals(key, "straggler") ? -1 : NAN);
}

void monitor_to_prometheus(const json_t *answer, buffer_t *out)
{
    static const gauge_t of_job[] = {
        {"step", "step", "The step of the hindmost rank."},
        {"steps_per_s", "steps_per_second", "The rate of the slowest rank."},
        {"utilisation", "utilisation_ratio", "The share of time not spent waiting."},
        {"state", "stalled", "1 if no rank has advanced for much longer than a step."},
        {"straggler", "straggler_rank", "The rank that holds the others up, or -1."},
        {"silent_ranks", "silent_ranks", "How many ranks did not answer."}};
    static const gauge_t of_rank[] = {
        {"step", "rank_step", "The step that the rank is in."},
        {"step_time_s", "rank_step_seconds", "The time that a step takes."},
        {"waiting_share", "rank_waiting_ratio", "The share of time spent waiting for other ranks."},
        {"input_share", "rank_input_ratio", "The share of time spent waiting for input."},
        {"cpu_percent", "rank_cpu_percent", "CPU use, where 100 is one core."},
        {"gpu_percent", "rank_gpu_percent", "GPU use."},
        {"memory_bytes", "rank_memory_bytes", "Resident memory."}};
    for (const gauge_t *gauge = of_job; gauge < of_job + COUNT_OF(of_job); gauge++) {
        append_family(out, gauge);
        append_sample(out, gauge, answer, NULL, job_value(answer, gauge->key));
    }
    const json_t *ranks = json_object_get(answer, "ranks");
    for (const gauge_t *gauge = of_rank; ranks && gauge < of_rank + COUNT_OF(of_rank); gauge++) {
        append_family(out, gauge);
        FOR_EACH_ITEM (ranks, index, rank)
            append_sample(out, gauge, answer, rank, number_at(rank, gauge->key));
    }
}
