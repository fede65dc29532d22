#include "cli/catalog.h"
#include "cli/sweep_ranking.h"
#include "store/views/views.h"
#include "tools/memory.h"

enum {
    METRICS_SHOWN = 4
};

typedef struct criterion {
    path_t metric;
    bool higher_wins;
    const char *point;
} criterion_t;

static train_status_t choose_criterion(const command_line_t *given, const catalog_t *catalog,
                                       const json_t *leading, criterion_t *criterion)
{
    ranking_t of_sweep = ranking_of_sweep(catalog);
    const char *wanted =
        flag_text(given, "metric",
                  *of_sweep.metric.text ? of_sweep.metric.text
                                        : json_string_value(json_array_get(leading, 0)));
    if (!wanted)
        return FAIL(TRAIN_ERR_FORMAT, "these trials have no metrics to compare");
    ranking_t ranking =
        text_equals(wanted, of_sweep.metric.text) ? of_sweep : ranking_parse(wanted);
    train_direction_t direction = ranking.direction;
    criterion->metric = ranking.metric;
    for (size_t i = 0; !direction && i < catalog->count; i++)
        direction = metric_likely_direction(&catalog->entries[i].trial->record, wanted);
    if (!direction)
        return FAIL(TRAIN_ERR_SETTING, "which way is better? Give --metric %s:min or %s:max",
                    wanted, wanted);
    criterion->higher_wins = direction == TRAIN_HIGHER_IS_BETTER;
    criterion->point = !flag_values(given, "best") ? "last"
                       : criterion->higher_wins    ? "max"
                                                   : "min";
    return TRAIN_OK;
}

static void print_table(const command_line_t *given, const catalog_t *catalog, json_t *metrics,
                        const criterion_t *criterion, const json_t *score)
{
    for (size_t i = json_array_size(metrics); i-- > 0;)
        if (text_equals(json_string_value(json_array_get(metrics, i)), criterion->metric.text))
            json_array_remove(metrics, i);
    json_array_insert_new(metrics, 0, json_text(criterion->metric.text));
    listing_print(
        catalog, &(listing_t){metrics, 1, criterion->point, .is_wide = flag_values(given, "wide")});
    const char *directory = catalog->entries[0].trial->info.directory;
    buffer_t line = {0};
    buffer_printf(&line, "\nbest by %s %s, %s: ", criterion->point, criterion->metric.text,
                  json_brief(score).text);
    buffer_append_printable(&line, directory, strlen(directory));
    print_lines(&line);
}

static train_status_t compare(const command_line_t *given, catalog_t *catalog, json_t *leading)
{
    criterion_t criterion;
    TRY(choose_criterion(given, catalog, leading, &criterion));
    AUTO_FREE json_t **keys = or_die(memory_zeroed(catalog->count, sizeof(json_t *)));
    for (size_t i = 0; i < catalog->count; i++)
        keys[i] =
            json_incref(entry_metric(&catalog->entries[i], criterion.metric.text, criterion.point));
    catalog_sort(catalog, keys, criterion.higher_wins);
    json_t *score = entry_metric(&catalog->entries[0], criterion.metric.text, criterion.point);
    if (isnan(json_as_number(score)))
        return FAIL(TRAIN_ERR_FORMAT, "no trial has a number for '%s'", criterion.metric.text);
    if (flag_values(given, "json"))
        print_json(json_pack("{ss ss sO so so}", "metric", criterion.metric.text, "mode",
                             criterion.higher_wins ? "max" : "min", "score", score, "best",
                             entry_to_annotated_json(&catalog->entries[0]), "trials",
                             listing_to_json(catalog)));
    else
        print_table(given, catalog, leading, &criterion, score);
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    catalog_auto_t catalog = catalog_list(given, DETAIL_JSON);
    json_auto_t *leading = catalog_leading_metrics(&catalog, METRICS_SHOWN);
    int exit_status = catalog.had_trouble || !catalog.count ? EXIT_BAD_TRIAL : 0;
    train_status_t status = catalog.count ? compare(given, &catalog, leading) : TRAIN_OK;
    if (status != TRAIN_OK)
        exit_status = complain(status == TRAIN_ERR_SETTING ? EXIT_USAGE : EXIT_BAD_TRIAL);
    return exit_status;
}

static const flag_t flags[] = {
    {"metric", "NAME[:min|max]",
     "What to rank by. Default: the sweep's, or the first that has a best value", 0},
    {"best", NULL, "By each trial's best value, not its last", 0},
    WIDE_FLAG,
    JSON_FLAG,
    {0},
};

const command_t compare_command = {"compare", "[TRIAL]...",
                                   "Rank trials by a metric, and name the best", flags, run};
