#include "ui/arguments.h"

#include "config/values.h"
#include "tools/flags.h"
#include "tools/memory.h"

enum {
    HELP_COLUMN = 30,
    MOST_SETTINGS = 96
};

/* One for each setting, in the table's order; then --help and --version. */
static flag_t flags[MOST_SETTINGS];
static int setting_count;

static void print_help(void)
{
    puts("Usage: trainrun [FLAG]... PROGRAM [ARGUMENT]...\n"
         "       trainrun --resume-from TRIAL [FLAG]...\n"
         "       trainrun --sweep FILE [FLAG]... [PROGRAM [ARGUMENT]...]\n"
         "       trainrun --check [FLAG]... [PROGRAM]\n"
         "       mpirun -n N trainrun [FLAG]... PROGRAM [ARGUMENT]...\n\n"
         "Runs PROGRAM on MPI ranks as one trial, and keeps its metrics, output and fate\n"
         "in the trial's directory. In an ARGUMENT, {param:NAME} stands for that\n"
         "parameter's value, and {trial:dir} for the directory.");
    for (int i = 0; i < setting_count; i++) {
        if (!i || !text_equals(setting_table[i - 1].group, setting_table[i].group))
            printf("\n%s:\n", setting_table[i].group);
        flag_print_help(&flags[i], HELP_COLUMN);
    }
    putchar('\n');
    flag_print_help(&flags[setting_count], HELP_COLUMN);
    flag_print_help(&flags[setting_count + 1], HELP_COLUMN);
    puts("\nA flag such as --max-restarts is also the variable TRAIN_MAX_RESTARTS and the\n"
         "config key max_restarts. They win in that order. TIME is 90, 90s, 5m or 2h.\n\n"
         "Exit status: that of the rank that failed first, or else\n"
         "  0         finished, or stopped by trainctl\n"
         "  1         failed, with no status from a rank\n"
         "  2         bad usage\n"
         "  65        a guarded metric was not finite, or beyond its bound\n"
         "  69        a host was lost, or mpirun or srun failed; see error.txt\n"
         "  75        preempted, or to be requeued; continue with --resume-same\n"
         "  124       hung, or stalled on the storage\n"
         "  126, 127  the program cannot be run, or was not found\n"
         "  128 + N   a rank was killed by signal N: 134 SIGABRT, 137 SIGKILL, 139 SIGSEGV,\n"
         "            140 SIGUSR2, with which some schedulers warn of the time limit");
}

static void refuse(flag_parser_t *parser, const char *spelling, const flag_t *nearest)
{
    (void)parser;
    /* What other launchers call ours. */
    static const char *const habits[][2] = {
        {"--np", "-n"},     {"--nproc-per-node", "-n"}, {"--nproc_per_node", "-n"},
        {"--ntasks", "-n"}, {"--mca", "--mpi-arg"},     {"--bind-to", "--bind"},
        {"-H", "--host"}};
    error_format("unknown flag %s; did you mean --%s?", spelling, nearest->name);
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (text_equals(spelling, habits[i][0]))
            error_format("unknown flag %s; did you mean %s?", spelling, habits[i][1]);
}

static train_status_t take(flag_parser_t *parser, int index, const char *spelling,
                           const char *value)
{
    arguments_t *arguments = parser->data;
    if (index == setting_count)
        print_help();
    if (index > setting_count)
        puts("trainrun " TRAIN_VERSION);
    if ((arguments->is_answered = parser->is_done = index >= setting_count))
        return TRAIN_OK;
    const setting_t *setting = &setting_table[index];
    /* A flag where the value should be is far more often a slip than a value. */
    if (value && value == parser->rest[-1] && setting->type != TYPE_LIST
        && setting->type != TYPE_PATTERNS && text_starts_with(value, "--"))
        return FAIL(TRAIN_ERR_SETTING, "%s needs a value: %s", spelling, setting->value_name);
    return setting_put_text(arguments->flags.source, setting, value ? value : "true", spelling);
}

train_status_t arguments_parse(char **argv, arguments_t *arguments)
{
    static setting_name_t names[MOST_SETTINGS];
    for (const setting_t *setting = setting_table; setting->field.key; setting++, setting_count++) {
        names[setting_count] = setting_flag(setting);
        flags[setting_count] = (flag_t){names[setting_count].text + 2, setting->value_name,
                                        setting->help, setting->letter};
    }
    flags[setting_count] = (flag_t){"help", NULL, "Print this text", 'h'};
    flags[setting_count + 1] = (flag_t){"version", NULL, "Print the version", 0};

    *arguments = (arguments_t){.flags.source = or_die(json_object())};
    flag_parser_t parser = {flags, true, {"-np", "-n"}, take, refuse, .data = arguments};
    TRY(flags_parse(&parser, argv));
    json_auto_t *layer = arguments->flags.source;
    train_status_t status = settings_from_json(&arguments->flags, layer);
    TRY(status);
    arguments->command = parser.rest;
    if (!*arguments->command && !arguments->is_answered && !arguments->flags.resume_from
        && !arguments->flags.check && !arguments->flags.sweep)
        return FAIL(TRAIN_ERR_SETTING, "no program was given; see trainrun --help");
    return TRAIN_OK;
}
