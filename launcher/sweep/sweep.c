/* Runs a sweep's trials through its slots. Each is a trainrun of its own, so restarts, blame and
 * preemption work for it as for any trial. */

#include "sweep/sweep.h"
#include "config/param_tree.h"
#include "process/placeholders.h"
#include "process/spawn.h"
#include "store/checkpoint/holds.h"
#include "supervisor/hooks/hooks.h"
#include "supervisor/supervisor.h"
#include "sweep/trial_slots.h"
#include "tools/memory.h"
#include "ui/streams.h"
#include "ui/terminal.h"

#include <poll.h>
#include <sys/wait.h>

#define TRIAL_VARIABLE "TRAINRUN_TRIAL"
#define MLFLOW_VARIABLE "TRAINRUN_MLFLOW" /* the other one hides it */

enum {
    DRAW_INTERVAL_MS = 500
};

typedef struct driver {
    sweep_t sweep;
    settings_t *settings;
    strings_t command; /* with any macros */
    trial_slots_t slots;
    size_t busy;
    int64_t next;
    double time_limit, last_start;
    bool stopping, quiet;
    int exit_status;
} driver_t;

/* The sweep's values win over those of --params and --set. */
static void give_params(const sweep_t *sweep, int64_t index, settings_t *settings)
{
    json_auto_t *nested = sweep_trial_tree(sweep, index);
    json_auto_t *flat = or_die(sweep_trial_params(sweep, index));
    json_incref(settings->given_params);
    if (param_tree_overlay(&settings->given_params, nested) != TRAIN_OK)
        or_die(NULL);
    json_t *set = settings->set;
    settings->set = json_copy(set);
    FOR_EACH_MEMBER (flat, swept, value) {
        bool is_inside_set = false;
        FOR_EACH_MEMBER (set, name, unused) {
            is_inside_set |= param_is_below(swept, name);
            if (text_equals(name, swept) || (json_is_array(value) && param_is_below(name, swept)))
                json_object_del(settings->set, name);
        }
        /* Only --set wins over an item of a list that --set has given. */
        AUTO_FREE char *text = is_inside_set && !json_is_string(value) ? json_to_text(value) : NULL;
        if (is_inside_set && !json_is_null(value))
            json_object_set_new(settings->set, swept,
                                text ? json_string(text) : json_incref(value));
    }
}

static void take_params_back(settings_t *settings)
{
    json_decref(settings->given_params);
    json_decref(settings->set);
}

/* What the trial's own trainrun is given: its settings as text, and its program, after `command`.
 */
static train_status_t describe_trial(const driver_t *self, const trial_slot_t *slot, int64_t index,
                                     char **text, strings_t *command)
{
    const sweep_t *sweep = &self->sweep;
    path_t name = sweep_trial_name(sweep, index), directory = sweep->directory;
    AUTO(take_params_back) settings_t settings = *self->settings;
    settings.trial = name.text;
    settings.host = slot->hosts;
    settings.sweep = settings.hostfile = NULL;
    settings.resume = settings.quiet = true;
    settings.resume_same = false; /* the sweep has matched, and its trials go by their names */
    settings.show_ranks = settings.show_ranks ? settings.show_ranks : "none";
    settings.time_limit = isfinite(self->time_limit) ? self->time_limit - clock_now() : 0;
    give_params(sweep, index, &settings);

    const pruner_t *pruner = sweep->file.pruner;
    pruning_t pruning = {.directory = directory.text,
                         .metric = (char *)sweep->file.metric,
                         .mode = (char *)sweep->file.mode,
                         .trial = index / sweep->repeats,
                         .scores_best = sweep->file.scores_best,
                         .runs_to_end = sweep->file.is_of_wandb || settings.scan.count};
    launch_spec_t spec = slot->spec;
    if (pruner) {
        pruning.source = json_object_get(sweep->file.own, pruner->name);
        pruning.pruner = (char *)pruner->name;
        spec.pruning = &pruning;
    }
    json_auto_t *used = or_die(json_object());
    strings_auto_t words = {0};
    TRY(sweep_command_for(sweep, index, &settings, self->command.all, &words, used));
    spec.used_params = json_object_size(used) ? used : NULL;
    *text = or_die(launch_to_text(&settings, &spec));
    return strings_add_all(command, words.all) ? TRAIN_OK : FAIL_MEMORY();
}

static void note_end(driver_t *self, int64_t index, int exit_status)
{
    bool died_of_our_signal =
        self->stopping && exit_status > EXIT_SIGNAL_BASE; /* before it was ready for it */
    bool failed = exit_status && exit_status != EXIT_PREEMPTED && !died_of_our_signal;
    if (exit_status || !sweep_refresh_trial(&self->sweep, index, TRIAL_UNKNOWN))
        sweep_refresh_trial(&self->sweep, index, failed ? TRIAL_FAILED : TRIAL_PREEMPTED);
    if (failed && !self->exit_status)
        self->exit_status = exit_status;
    if (!self->quiet && !terminal_is_interactive())
        sweep_view_trial_ended(&self->sweep, index);
    sweep_note_usage(&self->sweep, index);
}

static void start_trial(driver_t *self, trial_slot_t *slot, int64_t index)
{
    AUTO_FREE char *text = NULL;
    strings_auto_t command = {0}, variables = {0};
    words_add(&command, "%s", path_absolute("/proc/self/exe").text);
    words_add(&command, SWEEP_TRIAL_FLAG);
    if (sweep_choose(&self->sweep, index) != TRAIN_OK
        || describe_trial(self, slot, index, &text, &command) != TRAIN_OK) {
        terminal_say("cannot start trial %" PRId64 ": %s", index, train_last_error());
        note_end(self, index, EXIT_FAILURE);
        return;
    }
    words_add(&variables, TRIAL_VARIABLE "=%s", text);
    if (self->settings->mlflow)
        words_add(&variables, MLFLOW_VARIABLE "=%s", self->settings->mlflow);

    int ends[2] = {-1, -1}, nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? spawn(&(spawn_t){command.all,
                                                               variables.all,
                                                               {nothing, ends[1], ends[1]},
                                                               SPAWN_NEW_SESSION,
                                                               SIGKILL,
                                                               false})
                                            : -1;
    if (pid > 0) {
        slot->pid = pid;
        slot->trial = index;
        slot->output = ends[0];
        self->sweep.trials[index].status = TRIAL_RUNNING;
        self->sweep.trials[index].standing = standing_of(
            (size_t)index, (membership_t){index / self->sweep.repeats, self->sweep.repeats},
            TRIAL_RUNNING, NULL, &self->sweep.goal);
        self->busy++;
    } else {
        terminal_say("cannot start trial %" PRId64 ": %s", index, strerror(errno));
        note_end(self, index, EXIT_NOT_EXECUTABLE);
        close(ends[0]);
    }
    close(ends[1]);
    close(nothing);
}

static void fill_slots(driver_t *self)
{
    for (size_t i = 0; i < self->slots.count && !self->stopping && clock_now() < self->last_start;
         i++)
        for (; !self->slots.all[i].pid && self->next < self->sweep.count; self->next++)
            if (!sweep_trial_is_done(&self->sweep, self->next))
                start_trial(self, &self->slots.all[i], self->next);
}

/* The end of a trial's output is the end of the trial: nothing else holds that pipe. */
static void read_output(driver_t *self, trial_slot_t *slot)
{
    enum {
        BLOCK_BYTES = 16 << 10
    };
    ssize_t got = read(slot->output, or_die(buffer_room(&slot->partial, BLOCK_BYTES)), BLOCK_BYTES);
    slot->partial.size += got > 0 ? (size_t)got : 0;
    const char *newline = memrchr(slot->partial.data, '\n', slot->partial.size);
    size_t size = got <= 0 || slot->partial.size > 4 * BLOCK_BYTES ? slot->partial.size
                  : newline ? (size_t)(newline + 1 - slot->partial.data)
                            : 0;
    terminal_write(STDERR_FILENO, (int)slot->trial,
                   path_format("[trial %" PRId64 "] ", slot->trial).text, slot->partial.data, size);
    terminal_flush();
    buffer_drop_front(&slot->partial, size);
    if (got > 0)
        return;
    int status = 0;
    waitpid(slot->pid, &status, 0);
    close(slot->output);
    buffer_free(&slot->partial);
    slot->pid = 0;
    self->busy--;
    note_end(self, slot->trial, exit_status_of_child(status));
}

static void take_turn(driver_t *self, int signals, struct pollfd *sources)
{
    for (size_t i = 0; i < self->slots.count; i++)
        sources[i] =
            (struct pollfd){self->slots.all[i].pid ? self->slots.all[i].output : -1, POLLIN, 0};
    sources[self->slots.count] = (struct pollfd){signals, POLLIN, 0};
    poll(sources, self->slots.count + 1, DRAW_INTERVAL_MS);
    for (int signal_number; (signal_number = signals_next(signals));) {
        if (signal_number == SIGTSTP)
            terminal_suspend(true);
        if (!signal_asks_for_stop(signal_number))
            continue;
        self->stopping = true;
        streams_hurry();
        for (size_t i = 0; i < self->slots.count; i++)
            if (self->slots.all[i].pid)
                kill(self->slots.all[i].pid, signal_number);
    }
    for (size_t i = 0; i < self->slots.count; i++)
        if (sources[i].revents)
            read_output(self, &self->slots.all[i]);
}

static void draw(driver_t *self)
{
    for (size_t i = 0; i < self->slots.count; i++)
        if (self->slots.all[i].pid)
            sweep_refresh_trial(&self->sweep, self->slots.all[i].trial, TRIAL_RUNNING);
    sweep_view_draw(&self->sweep);
}

/* Any trial's sync also brings the sweep's own run up to date. */
static void send_best(driver_t *self, int signals)
{
    int64_t best = self->settings->mlflow && !self->stopping ? sweep_best_trial(&self->sweep) : -1;
    if (best >= 0)
        hooks_sync_again(self->settings, signals, self->time_limit,
                         self->sweep.trials[best].directory);
}

static int drive(driver_t *self, int signals)
{
    struct pollfd *sources = or_die(memory_zeroed(self->slots.count + 1, sizeof *sources));
    if (!self->quiet)
        terminal_say("%" PRId64 " trials, %zu at a time, with seed %" PRId64 ": %s",
                     self->sweep.count, self->slots.count, self->sweep.seed,
                     self->sweep.directory.text);
    double next_draw = 0;
    for (fill_slots(self); self->busy; fill_slots(self)) {
        if (!self->quiet && terminal_is_interactive() && clock_now() >= next_draw) {
            draw(self);
            next_draw = clock_now() + DRAW_INTERVAL_MS / 1000.0;
        }
        take_turn(self, signals, sources);
    }
    free(sources);
    terminal_set_status("");
    if (!self->quiet)
        sweep_view_table(&self->sweep);
    bool is_over = true;
    for (int64_t index = 0; index < self->sweep.count; index++)
        is_over &= sweep_trial_is_done(&self->sweep, index)
                   || self->sweep.trials[index].status == TRIAL_FAILED;
    if (is_over && self->sweep.parent)
        hold_release(self->sweep.parent->checkpoint, self->sweep.directory.text);
    bool is_sound = sweep_check_usage(&self->sweep);
    if (is_sound) {
        sweep_conclude(&self->sweep, self->quiet);
        send_best(self, signals);
    }
    if (!is_over)
        terminal_say("preempted; --resume-same continues the sweep");
    return !is_over                        ? EXIT_PREEMPTED
           : self->exit_status || is_sound ? self->exit_status
                                           : EXIT_FAILURE;
}

static void print_plan(driver_t *self)
{
    sweep_t *sweep = &self->sweep;
    const sweep_file_t *file = &sweep->file;
    printf("%zu at a time%s\n", self->slots.count,
           file->has_seed ? "" : "; with no seed, each run draws anew");
    sweep_imagine(sweep,
                  file->searcher->draw ? file->point_count : MIN(file->point_count, FIRST_TRIALS));
    for (int64_t index = 0; index < sweep->count && sweep_choose(sweep, index) == TRAIN_OK;
         index++) {
        json_auto_t *params = sweep_trial_params(sweep, index);
        AUTO_FREE char *text = or_die(json_to_text(params));
        printf("trial %" PRId64 ": %s\n", index, text);
    }
    if (sweep->count < file->point_count * sweep->repeats)
        printf("and %" PRId64 " more, which depend on the results\n",
               file->point_count * sweep->repeats - sweep->count);
}

/* With the values of a first trial, so that a slip in it costs no trials. */
static train_status_t try_command(const driver_t *self)
{
    sweep_t sweep = {.file = self->sweep.file};
    sweep_imagine(&sweep, 1);
    train_status_t status = sweep_choose(&sweep, 0);
    if (status == TRAIN_OK) {
        AUTO(take_params_back) settings_t settings = *self->settings;
        strings_auto_t words = {0}, filled = {0};
        json_auto_t *used = or_die(json_object());
        give_params(&sweep, 0, &settings);
        status = sweep_command_for(&sweep, 0, &settings, self->command.all, &words, used);
        /* A parent may hand down more parameters. */
        if (status == TRAIN_OK && !settings.from_checkpoint)
            status = placeholders_fill(words.all, &settings, "", &filled, used);
        if (status == TRAIN_OK && !settings.from_checkpoint)
            status = sweep_command_check_scanned(&sweep, &settings, used);
    }
    sweep.file = (sweep_file_t){0};
    sweep_close(&sweep);
    return status;
}

/* Returns an exit status, with the error text set, if the sweep cannot begin. */
static int prepare(driver_t *self, char *const *typed)
{
    settings_t *settings = self->settings;
    /* Fixed here, so that a program's own options cannot move its trials out of the sweep. */
    string_assign(&settings->storage, settings_storage(settings).text);
    settings->ranks = MAX(settings->ranks, 1);
    if (settings->spare_hosts || settings->min_ranks) {
        error_format("%s is for one trial, not for a sweep",
                     settings->spare_hosts ? "--spare-hosts" : "--min-ranks");
        return EXIT_USAGE;
    }
    buffer_auto_t notes = {0};
    const sweep_file_t *file = &self->sweep.file;
    if (sweep_file_load(settings->sweep, &self->sweep.file, &notes) != TRAIN_OK
        || sweep_command_make(file, settings->sweep, typed, &self->command) != TRAIN_OK
        || try_command(self) != TRAIN_OK)
        return EXIT_USAGE;
    if (!settings->experiment)
        settings->experiment = or_die(string_copy(path_base_name(
            *typed ? *typed : json_get_text(file->source, "program", *self->command.all))));
    string_assign(&settings->warning, buffer_text(&notes));
    settings_warn(settings);

    starter_t starter;
    int exit_status = check_launch(settings, &(launch_spec_t){0}, self->command.all, &starter);
    bool uses_srun = starter.kind == &srun_starter;
    starter_free(&starter);
    if (!exit_status
        && trial_slots_plan(settings, uses_srun,
                            file->point_count * (int64_t)json_array_size(file->repeats),
                            &self->slots)
               != TRAIN_OK)
        return EXIT_USAGE;
    if (exit_status || settings->dry_run)
        return exit_status;
    train_status_t status = sweep_open(&self->sweep, settings, self->command.all);
    return status == TRAIN_OK ? 0 : status == TRAIN_ERR_SETTING ? EXIT_USAGE : EXIT_FAILURE;
}

int run_sweep(settings_t *settings, char **command)
{
    double limit_s = settings->time_limit > 0 ? settings->time_limit : INFINITY, now = clock_now();
    driver_t self = {
        .settings = settings,
        .time_limit = now + limit_s,
        .last_start = now + settings_stop_after(settings, fmin(limit_s, allocation_seconds_left())),
        .quiet = settings->quiet};
    int exit_status = prepare(&self, command);
    if (exit_status)
        say("%s", train_last_error());
    else if (settings->dry_run)
        print_plan(&self);
    else
        exit_status = drive(&self, signals_open_for_supervising());
    sweep_close(&self.sweep);
    strings_free(&self.command);
    trial_slots_free(&self.slots);
    return exit_status;
}

int run_sweep_trial(char **command)
{
    const char *text = getenv(TRIAL_VARIABLE);
    settings_t settings = {0};
    launch_spec_t spec = {0};
    if (!text || launch_from_text(text, &settings, &spec) != TRAIN_OK) {
        say(SWEEP_TRIAL_FLAG " is only for trainrun's own use");
        return EXIT_USAGE;
    }
    string_assign(&settings.mlflow, getenv(MLFLOW_VARIABLE));
    unsetenv(TRIAL_VARIABLE);
    unsetenv(MLFLOW_VARIABLE);
    int exit_status = run_supervisor(&settings, &spec, command);
    launch_clear(&settings, &spec);
    return exit_status;
}
