/* One HTML file that needs nothing else. The data goes in as JSON, and the script in page/ draws
 * it. */
#include "cli/report/report.h"

#include "cli/sweep_ranking.h"
#include "store/views/views.h"
#include "tools/memory.h"
#include "tune/importance.h"

/* Made from page/ by cmake/embed.cmake. */
extern const unsigned char report_page[];

#define DATA_PLACE "@DATA@"

enum {
    MOST_METRICS_EXPLAINED = 4
};

static json_t *list_trials(report_t *report, bool *whole)
{
    json_t *trials = or_die(json_array());
    AUTO_FREE membership_t *members = catalog_memberships(report->catalog);
    for (size_t i = 0; i < report->catalog->count; i++) {
        json_t *facts = report_facts(&report->catalog->entries[i]);
        json_object_set_new(facts, "point", json_integer(members[i].point));
        json_object_set_new(facts, "repeats", json_integer(members[i].repeats));
        if (report_add_curves(report, i, facts) != TRAIN_OK) {
            facts_note_damage(facts, "%s", train_last_error());
            *whole = !complain(EXIT_BAD_TRIAL);
        }
        if (report_add_media(report, i) != TRAIN_OK)
            facts_note_damage(facts, "%s", train_last_error());
        json_array_append_new(trials, facts);
    }
    return trials;
}

/* The newest trial that says something of a metric describes it. */
static json_t *describe_metric(const catalog_t *catalog, const char *name, const ranking_t *goal)
{
    const trial_record_t *record = NULL;
    for (size_t i = catalog->count; !record && i-- > 0;)
        if (json_object_get(catalog->entries[i].trial->record.metrics, name))
            record = &catalog->entries[i].trial->record;
    metric_description_t described = record_describe_metric(record, name);
    train_direction_t direction = goal->direction && text_equals(name, goal->metric.text)
                                      ? goal->direction
                                      : metric_likely_direction(record, name);
    return json_pack("{so so so si}", "name", json_text(name), "unit", json_text(described.unit),
                     "description", json_text(described.description), "better",
                     (direction == TRAIN_HIGHER_IS_BETTER) - (direction == TRAIN_LOWER_IS_BETTER));
}

/* As `compare` chooses it. */
static goal_t choose_goal(const catalog_t *catalog)
{
    goal_t goal = catalog_sweep_goal(catalog);
    json_auto_t *leading = catalog_leading_metrics(catalog, 1);
    if (!*goal.ranking.metric.text && json_array_size(leading))
        goal = (goal_t){.ranking.metric =
                            path_format("%s", json_string_value(json_array_get(leading, 0)))};
    return goal;
}

static json_t *explain(const catalog_t *catalog, const char *metric, const goal_t *usual,
                       const json_t *params)
{
    json_auto_t *described = describe_metric(catalog, metric, &usual->ranking);
    goal_t goal = {{path_format("%s", metric), json_get_int(described, "better", 0) > 0
                                                   ? TRAIN_HIGHER_IS_BETTER
                                                   : TRAIN_LOWER_IS_BETTER},
                   usual->scores_best};
    AUTO_FREE standing_t *ranked = catalog_rank(catalog, &goal);
    json_auto_t *shares = importance_find(ranked, catalog->count, params);
    json_t *pairs = or_die(json_array());
    FOR_EACH_MEMBER (shares, name, share)
        json_array_append_new(pairs, json_pack("[sO]", name, share));
    return json_pack("[oo]", json_text(metric), pairs);
}

/* For the goal, and the metrics that are likeliest to be chosen instead. */
static json_t *list_importance(const catalog_t *catalog, const goal_t *goal)
{
    json_auto_t *params = or_die(json_array()),
                *leading = catalog_leading_metrics(catalog, MOST_METRICS_EXPLAINED);
    for (size_t i = 0; i < catalog->count; i++)
        json_array_append(params, catalog->entries[i].trial->params
                                      ? catalog->entries[i].trial->params
                                      : json_null());
    json_t *all =
        or_die(json_pack("[o]", explain(catalog, goal->ranking.metric.text, goal, params)));
    FOR_EACH_ITEM (leading, index, name)
        if (!text_equals(json_string_value(name), goal->ranking.metric.text))
            json_array_append_new(all, explain(catalog, json_string_value(name), goal, params));
    return all;
}

/* Returns whether every trial's rows could be read. */
static bool append_data(buffer_t *page, const command_line_t *given, const catalog_t *catalog,
                        json_t *unread)
{
    goal_t chosen = choose_goal(catalog);
    const ranking_t goal = chosen.ranking;
    report_t report = {catalog, flag_values(given, "metric"), goal.metric.text, 0, 0, {0}, {0}};
    report_plan_curves(&report);
    FOR_EACH_ITEM (report.only_metrics, index, name)
        blocks_place(&report.curves, json_string_value(name));
    bool whole = true;
    json_t *trials = list_trials(&report, &whole);
    json_t *metrics = or_die(json_array()), *media = or_die(json_array());
    FOR_EACH_MEMBER (report.curves.places, name, place) {
        if (!report.curves.all[json_integer_value(place)].size)
            say("no trial has a metric '%s'", name);
        json_array_append_new(metrics, describe_metric(catalog, name, &goal));
    }
    FOR_EACH_MEMBER (report.media.places, name, place)
        json_array_append_new(media, json_text(name));

    json_auto_t *head =
        or_die(json_pack("{so sb so so so so sO}", "goal", json_text(report.goal), "scores_best",
                         chosen.scores_best, "importance", list_importance(catalog, &chosen),
                         "metrics", metrics, "media", media, "trials", trials, "unread", unread));
    buffer_auto_t text = {0};
    buffer_append_json(&text, head, false);
    buffer_append_text(page, "<script id=\"data\" type=\"application/json\">");
    append_in_script(page, &text);
    buffer_append_text(page, "</script>\n");
    blocks_append(page, &report.curves, "curves");
    blocks_append(page, &report.media, "media");
    blocks_free(&report.curves);
    blocks_free(&report.media);
    return whole;
}

static int write_report(const command_line_t *given, const catalog_t *catalog, json_t *unread)
{
    buffer_auto_t page = {0};
    const char *template = (const char *)report_page, *place = strstr(template, DATA_PLACE);
    buffer_append(&page, template, (size_t)(place - template));
    bool whole = append_data(&page, given, catalog, unread);
    buffer_append_text(&page, place + strlen(DATA_PLACE));
    if (page.failed)
        or_die(NULL);

    const char *path = flag_text(given, "output", "report.html");
    if (file_store(path, O_TRUNC, page.data, page.size, false) != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    say("wrote %s, with %zu trial%s", path, catalog->count, catalog->count == 1 ? "" : "s");
    return whole && !catalog->had_trouble ? 0 : EXIT_BAD_TRIAL;
}

/* Whoever is sent the page must also learn which trials are not in it. */
static void keep_message(const char *line, void *messages)
{
    json_array_append_new(messages, json_text(line));
    fprintf(stderr, "%s\n", line);
}

static int run(const command_line_t *given)
{
    json_auto_t *unread = or_die(json_array());
    train_set_message_handler(keep_message, unread);
    catalog_auto_t catalog = catalog_open(given, false);
    train_set_message_handler(NULL, NULL);
    return catalog.count ? write_report(given, &catalog, unread) : EXIT_BAD_TRIAL;
}

static const flag_t flags[] = {
    {"output", "FILE", "Where to write it. Default: report.html", 'o'},
    {"metric", "NAME", "Include only this metric. Repeats. Default: all", 0},
    {0},
};

const command_t report_command = {
    "report", "[TRIAL]...", "Write one HTML page of trials, to open anywhere offline", flags, run};
