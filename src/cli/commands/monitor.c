#include "cli/cli.h"
#include "remote/server/request_files.h"
#include "tools/memory.h"

static void print_answer(const command_line_t *given, json_t *answer)
{
    buffer_t text = {0};
    bool watches = flag_values(given, "watch");
    if (flag_values(given, "json"))
        buffer_append_json(&text, answer, !watches);
    else if (flag_values(given, "prometheus"))
        monitor_to_prometheus(answer, &text);
    else
        monitor_describe(answer, watches, &text);
    print_lines(&text);
    json_decref(answer);
}

static int run(const command_line_t *given)
{
    json_auto_t *question = or_die(json_pack("{ss si}", "command", "monitor", "level", 2));
    path_t trial_dir;
    if (flag_values(given, "json") && flag_values(given, "prometheus")) {
        say("give --json or --prometheus, not both");
        return EXIT_USAGE;
    }
    if (!live_put_count(given, "level", 1, 2, question, "level")
        || !live_put_duration(given, "duration", question, "duration_s"))
        return EXIT_USAGE;
    if (!live_begin(given, &trial_dir))
        return EXIT_BAD_TRIAL;
    for (bool has_watched = false;; has_watched = true) {
        json_t *answer;
        train_status_t status =
            request_by_file(trial_dir.text, json_incref(question), &live_interrupted, &answer);
        if (status == TRAIN_OK)
            print_answer(given, answer);
        if (!flag_values(given, "watch"))
            return status == TRAIN_OK ? 0 : complain(EXIT_BAD_TRIAL);
        if (live_interrupted)
            return 0;
        /* A watch goes on through a restart, or a stop of rank 0. */
        if (status != TRAIN_OK && (complain(0), status != TRAIN_ERR_UNAVAILABLE))
            return status == TRAIN_ERR_STATE && has_watched ? 0 : EXIT_BAD_TRIAL;
    }
}

static const flag_t flags[] = {
    {"level", "N", "1 for the job alone; 2 adds each rank. Default: 2", 0},
    {"duration", "TIME", "How long to watch for each report. Default: 1s", 0},
    {"watch", NULL, "Go on until the trial ends. With --json, a report is one line", 0},
    {"prometheus", NULL, "Print Prometheus's text format", 0},
    JSON_FLAG,
    {0}};

const command_t monitor_command = {
    "monitor", "[TRIAL]", "Show a running job's pace, and name the rank that slows it", flags, run};
