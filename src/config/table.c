#include "config/table.h"

#include "config/settings.h"

/* clang-format off */
#define KEY(member) {FIELD(settings_t, member)}
#define INTERVAL(member) \
    {.key = #member, .offset = offsetof(settings_t, member), .type = FIELD_REAL, .unset = -1}, \
    TYPE_INTERVAL
/* clang-format on */
#define OPTION(field) .option_offset = offsetof(train_options_t, field)
#define LAUNCHER .launcher_only = true
#define UNRECORDED .is_unrecorded = true

#define TRIAL "The trial"
#define WHERE "Where ranks run"
#define OUTPUT "Output"
#define SAVING "Checkpoints"
#define PROFILING "Profiling"
#define ENDING "Stopping and restarting"
#define BESIDE "Beside the job"

static const char *const visibilities[] = {"", "rank", "trial", NULL};
static const char *const bindings[] = {"", "cores", "none", NULL};

const setting_t setting_table[] = {
    {KEY(storage), TYPE_DIRECTORY, "DIR", TRIAL,
     "The directory that holds experiments. Default: ./train_results", OPTION(storage), UNRECORDED},
    {KEY(experiment), TYPE_TEXT, "NAME", TRIAL, "The experiment. Default: the program's file name",
     OPTION(experiment), UNRECORDED},
    {KEY(trial), TYPE_TEXT, "NAME", TRIAL, "The trial's name. Default: the start time",
     OPTION(trial), UNRECORDED},
    {KEY(set), TYPE_ASSIGNMENTS, "KEY=VALUE", TRIAL,
     "Give a parameter. Repeats, and wins over --params", .least = 0},
    {KEY(params), TYPE_FILES, "FILE", TRIAL,
     "Read parameters from a JSON or YAML file. Repeats, and later files win", OPTION(params),
     UNRECORDED},
    {KEY(metadata), TYPE_OBJECT, "JSON", TRIAL, "An object to store with the trial",
     OPTION(metadata), UNRECORDED},
    {KEY(config), TYPE_FILE, "FILE", TRIAL,
     "Read settings from a JSON or YAML file, which may be a DeepSpeed config", OPTION(config),
     UNRECORDED},

    {KEY(ranks), TYPE_COUNT, "N", WHERE,
     "How many ranks. Default: the slots of the host list or the allocation, else 1", .letter = 'n',
     .least = 1, .most = MOST_RANKS, LAUNCHER},
    {KEY(host), TYPE_TEXT, "LIST", WHERE, "Hosts and their slots, as node0:4,node1:2", LAUNCHER},
    {KEY(hostfile), TYPE_FILE, "FILE", WHERE, "Read hosts from a file, one a line", LAUNCHER},
    {KEY(spare_hosts), TYPE_COUNT, "N", WHERE,
     "Keep the last N hosts idle, to stand in for any that fail", LAUNCHER},
    {KEY(min_ranks), TYPE_COUNT, "N", WHERE,
     "With no spare left, go on without a lost host, while N ranks remain", .least = 1,
     .most = MOST_RANKS, LAUNCHER},
    {KEY(export), TYPE_LIST, "NAME[=VALUE]", WHERE,
     "Pass a variable to ranks on every host. Repeats", .letter = 'x', LAUNCHER},
    {KEY(cpus_per_rank), TYPE_COUNT, "N", WHERE,
     "Cores for each rank. Default: an even share of the node's", .least = 1, LAUNCHER},
    {KEY(gpus_per_rank), TYPE_COUNT, "N", WHERE,
     "Give each rank its nearest GPUs, of NVIDIA, AMD or Intel", .least = 1, LAUNCHER},
    {{FIELD(settings_t, gpu_visibility), .choices = visibilities},
     TYPE_CHOICE,
     "rank|trial",
     WHERE,
     "Whether a rank sees only its own GPUs, or all that the trial has on its host, with its own "
     "at LOCAL_RANK. Default: rank",
     LAUNCHER},
    {{FIELD(settings_t, bind), .choices = bindings},
     TYPE_CHOICE,
     "cores|none",
     WHERE,
     "Whether to pin ranks to their cores. Default: cores",
     LAUNCHER},
    {KEY(starter), TYPE_CHOICE, "auto|mpirun|srun", WHERE,
     "What starts the ranks. Default: srun in a Slurm allocation, if the MPI can use it", LAUNCHER},
    {KEY(mpirun), TYPE_FILE, "PATH", WHERE,
     "The mpirun or mpiexec to use, of Open MPI, MPICH or Intel MPI. Default: the one on PATH",
     LAUNCHER},
    {KEY(mpi_arg), TYPE_LIST, "ARG", WHERE, "Pass one argument to mpirun or srun. Repeats",
     LAUNCHER},
    {KEY(dry_run), TYPE_SWITCH, NULL, WHERE, "Print the command and the placement, and run nothing",
     LAUNCHER, UNRECORDED},
    {KEY(check), TYPE_SWITCH, NULL, WHERE,
     "Test each host's CPUs, GPUs, storage, clock and network, and run no trial", LAUNCHER,
     .flag_only = true, UNRECORDED},

    {{FIELD(settings_t, sample_every), .unset = 1},
     TYPE_DURATION,
     "TIME",
     OUTPUT,
     "How often memory, CPU and GPU readings are taken; 0 for never. Default: 1s",
     .least = 0},
    {KEY(scan), TYPE_PATTERNS, "PATTERN", OUTPUT,
     "Log numbers that the program prints, as in 'step {step}: loss {train/loss}'. Repeats",
     LAUNCHER},
    {KEY(show_ranks), TYPE_RANKS, "LIST", OUTPUT,
     "Whose output reaches the terminal: all, none, or ranks as 0,4-7. Default: all", LAUNCHER},
    {KEY(rank_prefix), TYPE_SWITCH, NULL, OUTPUT, "Start each line of output with its rank",
     LAUNCHER},
    {KEY(quiet), TYPE_SWITCH, NULL, OUTPUT, "Print only the program's output, warnings and errors",
     .letter = 'q', LAUNCHER},

    {KEY(resume_same), TYPE_SWITCH, NULL, SAVING,
     "Continue the newest trial with this command and these parameters, or start one", UNRECORDED},
    {KEY(resume), TYPE_SWITCH, NULL, SAVING,
     "The same, but if none has them, continue the newest trial with what has changed",
     OPTION(resume), UNRECORDED},
    {KEY(resume_from), TYPE_DIRECTORY, "TRIAL", SAVING,
     "Continue the trial with this id, name or path; with no program, as it was started",
     UNRECORDED},
    {KEY(from_checkpoint), TYPE_DIRECTORY, "SOURCE", SAVING,
     "Start a new trial from this checkpoint, TRIAL, TRIAL@best or TRIAL@STEP, with its parameters",
     OPTION(from_checkpoint), UNRECORDED},
    {KEY(init_from), TYPE_FILE, "SOURCE", SAVING,
     "Start a new trial at step 0, with such a checkpoint, or a folder or file, to load",
     UNRECORDED},
    {KEY(init_only), TYPE_LIST, "GLOB", SAVING,
     "Have --init-from load only tensors with such a name, as 'encoder.*'. Repeats", UNRECORDED},
    {KEY(init_skip), TYPE_LIST, "GLOB", SAVING,
     "Have --init-from leave out tensors with such a name, as 'head.*'. Repeats", UNRECORDED},
    {KEY(init_rename), TYPE_LIST, "OLD=NEW", SAVING,
     "Have --init-from load a tensor whose name starts with OLD into the one with NEW. Repeats",
     UNRECORDED},
    {INTERVAL(checkpoint_every), "INTERVAL|auto|never", SAVING,
     "How often a checkpoint is due, as 5m or 1000steps. Default: an interim save every 10m",
     OPTION(checkpoint_every_s), .may_be_auto = true},
    {INTERVAL(snapshot_every), "INTERVAL|auto|never", SAVING,
     "How often the state is kept in each host's memory. Default: auto, if the job may restart",
     .may_be_auto = true},
    {KEY(local_storage), TYPE_DIRECTORY, "DIR", SAVING,
     "Where each host keeps those snapshots. Default: " DEFAULT_LOCAL_STORAGE, .least = 0},
    {{FIELD(settings_t, checkpoint_memory), .unset = -1},
     TYPE_SIZE,
     "SIZE",
     SAVING,
     "The most memory that a rank may hold for a background save. Default: all of its share",
     .least = 0},
    {KEY(keep), TYPE_COUNT, "N", SAVING, "How many checkpoints to keep. Default: all", .least = 1,
     OPTION(keep)},
    {KEY(keep_by), TYPE_RANKING, "NAME[:min|max]", SAVING,
     "Keep the best by this metric, and the latest. Default: keep the newest", OPTION(keep_by)},
    {KEY(keep_last), TYPE_COUNT, "N", SAVING, "Keep the newest N, beside the best of --keep-by",
     .least = 1},
    {INTERVAL(keep_every), "INTERVAL", SAVING,
     "Save a milestone this often, as 10000steps or 6h, and keep it for good", .least = 0},

    {KEY(profile_steps), TYPE_STEPS, "A:B", PROFILING, "Trace steps A to B, on every rank",
     .least = 0},
    {KEY(listen), TYPE_ADDRESS, "[HOST:]PORT", PROFILING,
     "Serve TensorFlow's profiler protocol, to anyone who can reach it. Default host: 127.0.0.1",
     .least = 0},
    {KEY(no_mpi_spans), TYPE_SWITCH, NULL, PROFILING,
     "Do not preload the library that turns MPI calls into spans", LAUNCHER},

    {KEY(sweep), TYPE_FILE, "FILE", "Sweeps",
     "Run a trial for each point of the search space in this JSON or YAML file", LAUNCHER,
     UNRECORDED},
    {KEY(max_concurrent), TYPE_COUNT, "N", "Sweeps",
     "The most trials at a time. Default: as many as fit", .least = 1, LAUNCHER, UNRECORDED},

    {KEY(max_restarts), TYPE_COUNT, "N", ENDING,
     "Start again from the last snapshot or checkpoint after a failure or a hang. Default: 0",
     LAUNCHER},
    {KEY(time_limit), TYPE_DURATION, "TIME", ENDING,
     "Ask the job to stop in time to have saved by then", OPTION(time_limit_s)},
    {{FIELD(settings_t, grace), .unset = NAN},
     TYPE_DURATION,
     "TIME",
     ENDING,
     "How long a job that is asked to stop may take. Default: 30s",
     .least = 0},
    {KEY(hang_timeout), TYPE_DURATION, "TIME", ENDING,
     "End the job, with every rank's stack, when nothing advances for this long", LAUNCHER},
    {KEY(guard), TYPE_GUARDS, "NAME[>BOUND]", ENDING,
     "Fail if this metric is not finite, or as in 'loss>10', 'acc<0.1' or 'loss>3x'. Repeats",
     .least = 0},
    {KEY(guard_patience), TYPE_COUNT, "N", ENDING,
     "Have a guard trip only after N bad values in a row. Default: 1", .least = 1},
    {KEY(skip_steps), TYPE_COUNT, "N", ENDING,
     "When a guard trips, go back and leave out the data of the N steps up to the bad one",
     .least = 0},
    {KEY(no_signal_handlers), TYPE_SWITCH, NULL, ENDING,
     "Have the library install no signal handlers in the program", .least = 0},

    {KEY(on_checkpoint), TYPE_COMMAND, "COMMAND", BESIDE,
     "Run this shell command for each checkpoint, whose path is in $TRAIN_HOOK_CHECKPOINT_DIR",
     LAUNCHER},
    {KEY(on_end), TYPE_COMMAND, "COMMAND", BESIDE,
     "Run this shell command when the trial has ended, with $TRAIN_HOOK_STATUS", LAUNCHER},
    {{FIELD(settings_t, hook_timeout), .unset = 3600},
     TYPE_DURATION,
     "TIME",
     BESIDE,
     "End either command when it has run for this long; 0 for never. Default: 1h",
     LAUNCHER},
    {KEY(mlflow), TYPE_URL, "URL", BESIDE,
     "Send the trial to this MLflow server while it runs, with trainctl sync", LAUNCHER,
     UNRECORDED},
    {.help = NULL},
};

setting_name_t setting_flag(const setting_t *setting)
{
    setting_name_t name;
    snprintf(name.text, sizeof name.text, "--%s", setting->field.key);
    for (char *at = name.text; (at = strchr(at, '_'));)
        *at = '-';
    return name;
}

setting_name_t setting_variable(const setting_t *setting)
{
    setting_name_t name;
    snprintf(name.text, sizeof name.text, "TRAIN_%s", setting->field.key);
    for (char *at = name.text; *at; at++)
        if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    return name;
}

const setting_t *setting_find(const char *key)
{
    for (const setting_t *setting = setting_table; setting->field.key; setting++)
        if (text_equals(setting->field.key, key))
            return setting;
    return NULL;
}
