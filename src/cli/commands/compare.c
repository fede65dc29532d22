#include "cli/catalog.h"
#include "cli/sweep_ranking.h"
#include "store/views/views.h"
#include "tools/memory.h"

enum {
    METRICS_SHOWN = 4
};

static train_status_t choose_goal(const command_line_t *given, const catalog_t *catalog,
                                  const json_t *leading, goal_t *goal)
{
    goal_t of_sweep = catalog_sweep_goal(catalog);
    const char *swept = of_sweep.ranking.metric.text;
    const char *wanted =
        flag_text(given, "metric", *swept ? swept : json_string_value(json_array_get(leading, 0)));
    if (!wanted)
        return FAIL(TRAIN_ERR_FORMAT, "these trials have no metrics to compare");
    *goal = text_equals(wanted, swept) ? of_sweep : (goal_t){.ranking = ranking_parse(wanted)};
    goal->scores_best |= flag_values(given, "best") != NULL;
    train_direction_t *direction = &goal->ranking.direction;
    for (size_t i = 0; !*direction && i < catalog->count; i++)
        *direction = metric_likely_direction(&catalog->entries[i].trial->record, wanted);
    return *direction ? TRAIN_OK
                      : FAIL(TRAIN_ERR_SETTING,
                             "which way is better? Give --metric %s:min or %s:max", wanted, wanted);
}

static const char *mode_of(const goal_t *goal)
{
    return goal->ranking.direction == TRAIN_HIGHER_IS_BETTER ? "max" : "min";
}

static void print_table(const command_line_t *given, const catalog_t *catalog, json_t *metrics,
                        const goal_t *goal, const standing_t *best, const json_t *score)
{
    const char *metric = goal->ranking.metric.text,
               *point = goal->scores_best ? mode_of(goal) : "last";
    for (size_t i = json_array_size(metrics); i-- > 0;)
        if (text_equals(json_string_value(json_array_get(metrics, i)), metric))
            json_array_remove(metrics, i);
    json_array_insert_new(metrics, 0, json_text(metric));
    listing_print(catalog, &(listing_t){metrics, 1, point, .is_wide = flag_values(given, "wide")});
    const train_trial_info_t *info = &catalog->entries[0].trial->info;
    buffer_t line = {0};
    buffer_printf(&line, "\nbest by %s %s, %s%s%s: ", point, metric, json_brief(score).text,
                  best->member.repeats > 1 ? " over its seeds" : "",
                  best->course == COURSE_RUN ? "" : ", though none has run its course");
    buffer_append_printable(&line, info->directory, strlen(info->directory));
    print_lines(&line);
}

static train_status_t compare(const command_line_t *given, catalog_t *catalog, json_t *leading)
{
    goal_t goal;
    TRY(choose_goal(given, catalog, leading, &goal));
    AUTO_FREE standing_t *ranked = catalog_rank(catalog, &goal);
    AUTO_FREE json_t **keys = or_die(memory_zeroed(catalog->count, sizeof(json_t *)));
    for (size_t i = 0; i < catalog->count; i++)
        keys[ranked[i].index] = json_integer((json_int_t)i);
    catalog_sort(catalog, keys, false);
    if (isnan(ranked->mean))
        return FAIL(TRAIN_ERR_FORMAT, "no trial has a number for '%s'", goal.ranking.metric.text);
    json_auto_t *score =
        ranked->member.repeats > 1 && isfinite(ranked->mean)
            ? json_real(ranked->mean)
            : json_incref(entry_metric(catalog->entries, goal.ranking.metric.text,
                                       goal.scores_best ? mode_of(&goal) : "last"));
    if (flag_values(given, "json"))
        print_json(json_pack("{ss ss sO? so so}", "metric", goal.ranking.metric.text, "mode",
                             mode_of(&goal), "score", score, "best",
                             entry_to_annotated_json(&catalog->entries[0]), "trials",
                             listing_to_json(catalog)));
    else
        print_table(given, catalog, leading, &goal, ranked, score);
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
