#include "cli/cli.h"
#include "config/values.h"
#include "profiler/summary.h"
#include "remote/server/request_files.h"
#include "tools/memory.h"

enum {
    DEFAULT_STEPS = 5,
    MOST_STEPS = 1000000000
};

#define PATIENCE_S 3.0

static void *explain_wait(void *worker)
{
    if (worker_sleep(worker, PATIENCE_S))
        say("waiting for the job to end its step, and then the steps to record; --duration records "
            "at once, and Ctrl-C keeps what there is");
    return NULL;
}

static bool read_flags(const command_line_t *given, json_t *question)
{
    const char *ranks = flag_text(given, "ranks", "all");
    bool unused;
    if (flag_values(given, "steps") && flag_values(given, "duration")) {
        say("give --steps or --duration, not both");
        return false;
    }
    if (!rank_list_has(ranks, 0, &unused)) {
        say("--ranks: expected ranks such as 0,4-7, not '%s'", ranks);
        return false;
    }
    json_object_set_new(question, "ranks", json_string(ranks));
    if (!flag_values(given, "duration"))
        json_object_set_new(question, "steps", json_integer(DEFAULT_STEPS));
    if (!live_put_count(given, "buffer", 1, MOST_TRACE_BYTES >> 20, question, "buffer_bytes"))
        return false;
    if (flag_values(given, "buffer"))
        json_object_set_new(question, "buffer_bytes",
                            json_integer(json_get_int(question, "buffer_bytes", 0) << 20));
    return live_put_count(given, "steps", 1, MOST_STEPS, question, "steps")
           && live_put_count(given, "level", 1, SPAN_LEVEL_MAX, question, "level")
           && live_put_duration(given, "duration", question, "duration_s")
           && live_put_duration(given, "timeout", question, "timeout_s");
}

static int run(const command_line_t *given)
{
    json_auto_t *question = or_die(json_pack("{ss}", "command", "trace"));
    path_t trial_dir;
    json_auto_t *summary = NULL;
    if (!read_flags(given, question))
        return EXIT_USAGE;
    if (!live_begin(given, &trial_dir))
        return EXIT_BAD_TRIAL;
    worker_t explainer = {0};
    if (json_object_get(question, "steps"))
        worker_start(&explainer, "remind", explain_wait, &explainer);
    train_status_t status =
        request_by_file(trial_dir.text, json_incref(question), &live_interrupted, &summary);
    worker_stop(&explainer, INFINITY);
    if (status != TRAIN_OK) {
        if (live_interrupted)
            error_format("interrupted; what was recorded goes to %s/plugins/profile",
                         trial_dir.text);
        return complain(EXIT_BAD_TRIAL);
    }
    buffer_t text = {0};
    if (flag_values(given, "json"))
        print_json(json_incref(summary));
    else
        summary_describe(summary, &text);
    print_lines(&text);
    return 0;
}

static const flag_t flags[] = {
    {"steps", "N", "Record this many whole steps. Default: 5", 0},
    {"duration", "TIME", "Record for this long instead, which also works on a hung job", 0},
    {"ranks", "LIST", "Which ranks, as 0,4-7. Default: all", 0},
    {"level", "N", "1 leaves MPI calls out; 3 adds the finest spans. Default: 2", 0},
    {"buffer", "MIB", "Memory for each rank's events. Default: 16", 0},
    {"timeout", "TIME", "Give up if the job is still for this long. Default: ten steps, or 5s", 0},
    JSON_FLAG,
    {0}};

const command_t trace_command = {"trace", "[TRIAL]",
                                 "Record a timeline of a running job, and say where its time went",
                                 flags, run};
