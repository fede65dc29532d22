#include "wrapper/output_watch.h"

enum {
    STEADY_MATCHES = 2,
    STEADY_BURSTS = 5
};

void output_watch_open(output_watch_t *watch, const settings_t *settings, shared_status_t *shared)
{
    *watch = (output_watch_t){.shared = shared, .has_timeout = settings->hang_timeout > 0};
    if (patterns_parse(&settings->scan, &watch->patterns) != TRAIN_OK)
        patterns_free(&watch->patterns);
}

static void take_line(void *data, const char *line)
{
    output_watch_t *watch = data;
    for (size_t i = 0; i < watch->patterns.count; i++) {
        match_t match;
        if (!pattern_match(&watch->patterns.all[i], line, &match))
            continue;
        watch->matches += watch->matches < STEADY_MATCHES;
        shared_status_note_progress(watch->shared);
        if (match.step >= 0)
            atomic_store(&watch->shared->step, match.step);
    }
}

static bool is_in_use(const output_watch_t *watch)
{
    return watch->shared && atomic_load(&watch->shared->phase) == PHASE_UNKNOWN;
}

void output_watch_take(output_watch_t *watch, channel_t channel, const char *bytes, size_t size)
{
    if (!is_in_use(watch))
        return;
    if (watch->patterns.count)
        line_cutter_take(&watch->lines, channel, bytes, size, take_line, watch);
    if (watch->matches || !watch->has_timeout)
        return;
    shared_status_note_progress(watch->shared);
    if (watch->bursts < STEADY_BURSTS && clock_now() > watch->last_burst + WRAPPER_TICK_S) {
        watch->bursts++;
        watch->last_burst = clock_now();
    }
}

bool output_watch_has_begun(const output_watch_t *watch)
{
    return is_in_use(watch) && (watch->matches || watch->bursts);
}

bool output_watch_is_steady(const output_watch_t *watch)
{
    return is_in_use(watch)
           && (watch->matches ? watch->matches == STEADY_MATCHES : watch->bursts == STEADY_BURSTS);
}

void output_watch_close(output_watch_t *watch)
{
    line_cutter_finish(&watch->lines, NULL, NULL);
    patterns_free(&watch->patterns);
}
