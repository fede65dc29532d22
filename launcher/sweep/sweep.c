/* Runs a sweep's trials through its lanes. Each is a trainrun of its own, so restarts, blame and
 * preemption work for it as for any trial. */
#include "sweep/sweep.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "config/settings.h"
#include "process/exit_status.h"
#include "process/spawn.h"
#include "starters/slurm.h"
#include "supervisor/check_launch.h"
#include "supervisor/supervisor.h"
#include "sweep/sweep_file.h"
#include "sweep/sweep_view.h"
#include "sweep/trial_slots.h"
#include "tools/memory.h"
#include "ui/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRIAL_VARIABLE "TRAINRUN_TRIAL"

enum {
    DRAW_INTERVAL_MS = 500
};

typedef struct lane {
    pid_t pid; /* 0 while it is free */
    int64_t trial;
    int output;
    buffer_t partial;
} lane_t;

typedef struct driver {
    sweep_t sweep;
    json_t *settings, *lane_settings;
    char **command;
    lane_t *lanes;
    size_t lane_count, busy;
    int64_t next;
    double time_limit, last_start;
    bool stopping, quiet;
    int exit_status;
} driver_t;

static json_t *trial_settings(const driver_t *self, size_t lane, int64_t index)
{
    const sweep_t *sweep = &self->sweep;
    json_t *settings = or_die(json_deep_copy(self->settings));
    json_t *params = sweep_trial_params(sweep->file, sweep->seed, index), *value;
    const char *name;
    json_object_foreach (params, name, value)
        json_object_del(json_object_get(settings, "set"), name);
    json_object_update_missing(params, json_object_get(settings, "given_params"));
    json_t *own = json_pack("{ss so sb sb ss}", "trial", sweep_trial_name(sweep, index).text,
                            "given_params", params, "resume", true, "quiet", true, "show_ranks",
                            json_get_text(settings, "show_ranks", "none"));
    json_object_del(settings, "sweep");
    json_object_del(settings, "hostfile");
    json_object_update(settings, own);
    json_object_update(settings, json_array_get(self->lane_settings, lane));
    if (isfinite(self->time_limit))
        json_object_set_new(settings, "time_limit", json_real(self->time_limit - clock_now()));
    json_decref(own);

    json_t *rule = json_pack("{ss sI sO? sO?}", "directory", sweep->directory.text, "trial",
                             (json_int_t)index, "metric", json_object_get(sweep->file, "metric"),
                             "mode", json_object_get(sweep->file, "mode"));
    if (json_object_update(rule, json_object_get(sweep->file, "asha")) == 0)
        json_object_set(settings, "asha", rule);
    json_decref(rule);
    return settings;
}

static void note_end(driver_t *self, int64_t index, int exit_status)
{
    sweep_trial_t *trial = &self->sweep.trials[index];
    bool died_of_our_signal =
        self->stopping && exit_status > EXIT_SIGNAL_BASE; /* before it was ready for it */
    bool failed = exit_status && exit_status != EXIT_PREEMPTED && !died_of_our_signal;
    if (!sweep_refresh_trial(&self->sweep, index) || exit_status)
        trial->status = failed ? "failed" : "preempted";
    if (failed && !self->exit_status)
        self->exit_status = exit_status;
    if (!self->quiet && !terminal_is_interactive())
        sweep_view_trial_ended(&self->sweep, index);
}

static void start_trial(driver_t *self, size_t lane_index, int64_t index)
{
    json_t *settings = trial_settings(self, lane_index, index);
    char *text = or_die(json_to_text(settings));
    strings_t command = {0}, variables = {0};
    words_add(&variables, TRIAL_VARIABLE "=%s", text);
    words_add(&command, "%s", path_absolute("/proc/self/exe").text);
    words_add(&command, SWEEP_TRIAL_FLAG);
    for (char **word = self->command; *word; word++)
        words_add(&command, "%s", *word);

    int ends[2] = {-1, -1}, nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t pid =
        pipe2(ends, O_CLOEXEC) == 0 ? spawn(&(spawn_t){
            command.all, variables.all, {nothing, ends[1], ends[1]}, SPAWN_NEW_SESSION, SIGKILL})
                                    : -1;
    if (pid > 0) {
        self->lanes[lane_index] = (lane_t){.pid = pid, .trial = index, .output = ends[0]};
        self->sweep.trials[index].status = "running";
        self->busy++;
    } else {
        terminal_say("cannot start trial %" PRId64 ": %s", index, strerror(errno));
        note_end(self, index, EXIT_NOT_EXECUTABLE);
        close(ends[0]);
    }
    close(ends[1]);
    close(nothing);
    strings_free(&command);
    strings_free(&variables);
    free(text);
    json_decref(settings);
}

static void fill_lanes(driver_t *self)
{
    for (size_t lane = 0;
         lane < self->lane_count && !self->stopping && clock_now() < self->last_start; lane++)
        for (; !self->lanes[lane].pid && self->next < self->sweep.count; self->next++)
            if (!sweep_trial_is_done(&self->sweep.trials[self->next]))
                start_trial(self, lane, self->next);
}

/* The end of a trial's output is the end of the trial: nothing else holds that pipe. */
static void read_lane(driver_t *self, lane_t *lane)
{
    enum {
        BLOCK_BYTES = 16 << 10
    };
    ssize_t got = read(lane->output, or_die(buffer_room(&lane->partial, BLOCK_BYTES)), BLOCK_BYTES);
    lane->partial.size += got > 0 ? (size_t)got : 0;
    const char *newline = memrchr(lane->partial.data, '\n', lane->partial.size);
    size_t size = got <= 0 || lane->partial.size > 4 * BLOCK_BYTES ? lane->partial.size
                  : newline ? (size_t)(newline + 1 - lane->partial.data)
                            : 0;
    terminal_write(STDERR_FILENO, (int)lane->trial,
                   path_format("[trial %" PRId64 "] ", lane->trial).text, lane->partial.data, size);
    terminal_flush();
    buffer_drop_front(&lane->partial, size);
    if (got > 0)
        return;
    int status = 0;
    waitpid(lane->pid, &status, 0);
    close(lane->output);
    buffer_free(&lane->partial);
    lane->pid = 0;
    self->busy--;
    note_end(self, lane->trial, exit_status_of_child(status));
}

static void take_turn(driver_t *self, int signals, struct pollfd *sources)
{
    for (size_t i = 0; i < self->lane_count; i++)
        sources[i] = (struct pollfd){self->lanes[i].pid ? self->lanes[i].output : -1, POLLIN, 0};
    sources[self->lane_count] = (struct pollfd){signals, POLLIN, 0};
    poll(sources, self->lane_count + 1, DRAW_INTERVAL_MS);
    for (int signal_number; (signal_number = signals_next(signals));) {
        self->stopping = true;
        for (size_t i = 0; i < self->lane_count; i++)
            if (self->lanes[i].pid)
                kill(self->lanes[i].pid, signal_number);
    }
    for (size_t i = 0; i < self->lane_count; i++)
        if (sources[i].revents)
            read_lane(self, &self->lanes[i]);
}

static void draw(driver_t *self)
{
    for (size_t i = 0; i < self->lane_count; i++) {
        if (!self->lanes[i].pid)
            continue;
        sweep_refresh_trial(&self->sweep, self->lanes[i].trial);
        self->sweep.trials[self->lanes[i].trial].status = "running";
    }
    sweep_view_draw(&self->sweep);
}

static int drive(driver_t *self, int signals)
{
    self->lane_count = json_array_size(self->lane_settings);
    self->lanes = or_die(memory_zeroed(self->lane_count, sizeof *self->lanes));
    struct pollfd *sources = or_die(memory_zeroed(self->lane_count + 1, sizeof *sources));
    if (!self->quiet)
        terminal_say("%" PRId64 " trials, %zu at a time, with seed %" PRId64 ": %s",
                     self->sweep.count, self->lane_count, self->sweep.seed,
                     self->sweep.directory.text);
    double next_draw = 0;
    for (fill_lanes(self); self->busy; fill_lanes(self)) {
        if (!self->quiet && terminal_is_interactive() && clock_now() >= next_draw) {
            draw(self);
            next_draw = clock_now() + DRAW_INTERVAL_MS / 1000.0;
        }
        take_turn(self, signals, sources);
    }
    free(sources);
    free(self->lanes);
    terminal_set_status("");
    if (!self->quiet)
        sweep_view_conclude(&self->sweep);
    for (int64_t index = 0; index < self->sweep.count; index++) {
        if (!sweep_trial_is_done(&self->sweep.trials[index])
            && !text_equals(self->sweep.trials[index].status, "failed")) {
            terminal_say("preempted; --resume continues the sweep");
            return EXIT_PREEMPTED;
        }
    }
    return self->exit_status;
}

static void print_plan(const driver_t *self)
{
    const json_t *file = self->sweep.file;
    printf("%zu at a time%s\n", json_array_size(self->lane_settings),
           json_object_get(file, "seed") ? "" : "; with no seed, each run draws anew");
    for (int64_t index = 0; index < sweep_trial_count(file); index++) {
        json_t *params = sweep_trial_params(file, json_get_int(file, "seed", 0), index);
        char *text = or_die(json_to_text(params));
        printf("trial %" PRId64 ": %s\n", index, text);
        free(text);
        json_decref(params);
    }
}

/* Returns an exit status, with the error text set, if the sweep cannot begin. */
static int prepare(driver_t *self)
{
    json_t *settings = self->settings;
    /* Fixed here, so that a program's own options cannot move its trials out of the sweep. */
    json_object_set_new(
        settings, "storage",
        json_text(path_absolute(json_get_text(settings, "storage", DEFAULT_STORAGE)).text));
    json_object_set_new(
        settings, "experiment",
        json_text(json_get_text(settings, "experiment", path_base_name(self->command[0]))));
    int ranks = (int)json_get_int(settings, "ranks", 1);
    json_object_set_new(settings, "ranks", json_integer(ranks));
    if (sweep_file_load(json_get_text(settings, "sweep", ""), &self->sweep.file) != TRAIN_OK)
        return EXIT_USAGE;
    starter_t starter;
    int exit_status = check_launch(settings, self->command, &starter);
    starter_free(&starter);
    if (!exit_status
        && lanes_plan(settings, ranks, sweep_trial_count(self->sweep.file), &self->lane_settings)
               != TRAIN_OK)
        return EXIT_USAGE;
    if (exit_status || json_get_bool(settings, "dry_run"))
        return exit_status;
    train_status_t status = sweep_open(&self->sweep, settings);
    return status == TRAIN_OK ? 0 : status == TRAIN_ERR_SETTING ? EXIT_USAGE : EXIT_FAILURE;
}

int run_sweep(json_t *settings, char **command)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1};
    double limit_s = json_get_number(settings, "time_limit", 0), now = clock_now();
    limit_s = limit_s > 0 ? limit_s : INFINITY;
    driver_t self = {.settings = settings,
                     .command = command,
                     .time_limit = now + limit_s,
                     .last_start =
                         now + settings_stop_after(settings, fmin(limit_s, slurm_seconds_left())),
                     .quiet = json_get_bool(settings, "quiet")};
    int exit_status = prepare(&self);
    if (exit_status)
        say("%s", train_last_error());
    else if (json_get_bool(settings, "dry_run"))
        print_plan(&self);
    else
        exit_status = drive(&self, signals_open(numbers, COUNT_OF(numbers)));
    sweep_close(&self.sweep);
    json_decref(self.lane_settings);
    return exit_status;
}

int run_sweep_trial(char **command)
{
    const char *text = getenv(TRIAL_VARIABLE);
    json_t *settings = text ? json_loads(text, 0, NULL) : NULL;
    if (!settings) {
        say(SWEEP_TRIAL_FLAG " is only for trainrun's own use");
        return EXIT_USAGE;
    }
    unsetenv(TRIAL_VARIABLE);
    int exit_status = run_supervisor(settings, command);
    json_decref(settings);
    return exit_status;
}
