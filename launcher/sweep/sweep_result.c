/* What a sweep has found. */
#include "sweep/sweep.h"
#include "tools/memory.h"
#include "tune/importance.h"
#include "ui/terminal.h"

#define BEST_FILE "best.json"
#define LEAST_SHARE_SHOWN 0.05

enum {
    MOST_SHARES_SHOWN = 5
};

/* All that it was given, in the types that the program read. */
static train_status_t store_params(const char *trial_dir, const char *path)
{
    record_auto_t record = {0};
    json_auto_t *in_force = NULL;
    TRY(record_load(trial_dir, &record));
    TRY(record_load_params(trial_dir, &in_force));
    json_auto_t *params = or_die(json_object());
    FOR_EACH_MEMBER (record.given_params, name, given)
        json_object_set(params, name,
                        json_object_get(in_force, name) ? json_object_get(in_force, name) : given);
    return json_store(path, params, true);
}

static void say_what_mattered(const sweep_t *sweep, const standing_t *ranked, size_t count)
{
    json_auto_t *params = or_die(json_array());
    for (int64_t index = 0; index < sweep->count; index++)
        json_array_append_new(params,
                              sweep->trials[index].status && sweep_trial_values(sweep, index)
                                  ? sweep_trial_params(sweep, index)
                                  : json_null());
    json_auto_t *shares = importance_find(ranked, count, params);
    buffer_auto_t text = {0};
    for (int shown = 0; shown < MOST_SHARES_SHOWN; shown++) {
        const char *most = NULL;
        FOR_EACH_MEMBER (shares, name, share)
            most = json_number_value(share)
                           > (most ? json_get_number(shares, most, 0) : LEAST_SHARE_SHOWN)
                       ? name
                       : most;
        if (!most)
            break;
        buffer_printf(&text, "%s%s %.0f%%", shown ? ", " : "", most,
                      floor(100 * json_get_number(shares, most, 0)));
        json_object_set_new(shares, most, json_real(0));
    }
    if (text.size)
        terminal_say("what mattered most: %s", buffer_text(&text));
    else if (sweep->file.space.count > 1)
        terminal_say("these trials %s which parameter mattered most",
                     shares ? "do not show" : "are too few to tell");
}

static void say_if_close(const sweep_t *sweep, const standing_t *best, const standing_t *end)
{
    const standing_t *next = best + 1;
    while (next < end && !next->leads)
        next++;
    double noise = next < end && next->course == COURSE_RUN ? sweep_noise(sweep) : NAN;
    /* Each of the two has its own. */
    if (noise > 0 && best->merit - next->merit < M_SQRT2 * noise)
        terminal_say("the best is within the noise, of about %s, of trial %zu, which has %s%s",
                     number_brief(noise).text, next->index, number_brief(next->mean).text,
                     sweep->repeats > 1 ? "" : ". \"repeat\" could tell them apart");
}

void sweep_conclude(const sweep_t *sweep, bool quiet)
{
    size_t count;
    AUTO_FREE standing_t *ranked = sweep_rank(sweep, &count);
    const standing_t *winner = standings_find_winner(ranked, count);
    path_t path = path_join(sweep->directory.text, BEST_FILE);
    if (!winner && sweep->file.metric && !quiet)
        terminal_say("no trial has ended well with a value of %s", sweep->file.metric);
    if (!winner)
        return;
    int64_t best = (int64_t)winner->index;
    bool is_stored = store_params(sweep->trials[best].directory, path.text) == TRAIN_OK;
    if (!is_stored)
        terminal_say("%s", train_last_error());
    if (quiet)
        return;
    say_what_mattered(sweep, ranked, count);
    say_if_close(sweep, winner, ranked + count);
    json_auto_t *params = sweep_trial_params(sweep, best);
    buffer_auto_t line = {0}, flag = {0};
    buffer_append_json(&line, params, false);
    buffer_append_command(&flag, (char *[]){"--params", path.text, NULL});
    if (is_stored)
        terminal_say("to train with the best parameters: %s", buffer_text(&flag));
    terminal_say("best: trial %" PRId64 ", with %s %s%s\n  %s\n  %s", best, sweep->file.metric,
                 number_brief(winner->mean).text,
                 sweep->repeats > 1 ? path_format(" over %" PRId64 " repeats", sweep->repeats).text
                                    : "",
                 buffer_text(&line), sweep->trials[best].directory);
}
