/* trainctl: reads and manages trials, and talks to those that are running. */
#include "cli/cli.h"
#include "tools/memory.h"

static const command_t *const commands[] = {
    &ls_command,      &show_command,   &logs_command,  &plot_command,        &compare_command,
    &export_command,  &report_command, &sync_command,  &tag_command,         &note_command,
    &rerun_command,   &rewind_command, &rm_command,    &checkpoints_command, &pin_command,
    &unpin_command,   &score_command,  &merge_command, &verify_command,      &repair_command,
    &monitor_command, &stacks_command, &trace_command, &stop_command,        &checkpoint_command};

enum {
    HELP_COLUMN = 26,
    MOST_FLAGS = 16
};

/* The command's own, then those that all have. */
static flag_t flags[MOST_FLAGS];
static const command_t *command;

train_status_t flag_count(const command_line_t *given, const char *flag, int64_t least,
                          int64_t most, int64_t *count)
{
    const char *text = flag_text(given, flag, NULL);
    if (text && (!text_to_int(text, count) || *count < least || *count > most))
        return FAIL(TRAIN_ERR_SETTING,
                    "--%s: expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'", flag,
                    least, most, text);
    return TRAIN_OK;
}

static int print_help(void)
{
    if (command) {
        printf("Usage: trainctl %s [FLAG]... %s\n\n%s.\n\n", command->name, command->targets,
               command->summary);
        for (const flag_t *flag = flags; flag->name; flag++)
            flag_print_help(flag, HELP_COLUMN);
    } else {
        puts("Usage: trainctl COMMAND [FLAG]... [TRIAL]...\n");
        for (size_t i = 0; i < COUNT_OF(commands); i++)
            printf("  %-13s%s\n", commands[i]->name, commands[i]->summary);
        puts("\ntrainctl COMMAND --help lists a command's flags.");
    }
    puts("\nA TRIAL is a path, an id or a name; an experiment's name or directory stands for\n"
         "its trials. Where one trial is wanted, the newest is taken.\n"
         "A CHECKPOINT is TRIAL@STEP, TRIAL@best, TRIAL@latest or the path of one. To read\n"
         "tensors, it may also be a .safetensors file, or a folder of those.\n"
         "Exit status: 0 good, 1 a bad trial or a failed request, 2 bad usage.");
    return 0;
}

static void refuse(flag_parser_t *parser, const char *spelling, const flag_t *nearest)
{
    (void)parser;
    error_format(
        "%s has no flag %s; did you mean --%s?%s", command->name, spelling, nearest->name,
        strstr(command->targets, "[TEXT]") ? " If it is part of the text, put -- before that" : "");
}

static train_status_t take(flag_parser_t *parser, int index, const char *spelling,
                           const char *value)
{
    const command_line_t *given = parser->data;
    if (index >= 0 && value && !flags[index].value_name)
        return FAIL(TRAIN_ERR_SETTING, "%s takes no value", spelling);
    if (index >= 0 && !flag_values(given, flags[index].name))
        json_object_set_new(given->flags, flags[index].name, json_array());
    json_array_append_new(index < 0 ? given->targets : flag_values(given, flags[index].name),
                          json_text(value ? value : ""));
    return TRAIN_OK;
}

static train_status_t parse(char **argv, command_line_t *given)
{
    flag_parser_t parser = {flags, .take = take, .refuse = refuse, .data = given};
    TRY(flags_parse(&parser, argv));
    /* The text of the usage says what a command takes. */
    bool passes_on = strstr(command->targets, "[-- ");
    for (; !passes_on && *parser.rest; parser.rest++)
        take(&parser, -1, *parser.rest, *parser.rest);
    given->passed_on = parser.rest;
    if (json_array_size(given->targets) > 1 && (passes_on || !strstr(command->targets, "...")))
        return FAIL(TRAIN_ERR_SETTING, "%s takes one trial", command->name);
    return TRAIN_OK;
}

static bool asks_for_help(const char *word)
{
    return text_equals(word, "--help") || text_equals(word, "-h");
}

int main(int argc, char **argv)
{
    say_as("trainctl");
    secrets_note_variables();
    if (argc < 2) {
        say("no command was given; see trainctl --help");
        return EXIT_USAGE;
    }
    if (asks_for_help(argv[1]) || text_equals(argv[1], "help"))
        return print_help();
    if (text_equals(argv[1], "--version"))
        return puts("trainctl " TRAIN_VERSION) < 0;
    command = commands[0];
    for (size_t i = 1; i < COUNT_OF(commands); i++)
        if (text_distance(argv[1], commands[i]->name) < text_distance(argv[1], command->name))
            command = commands[i];
    if (!text_equals(argv[1], command->name)) {
        say("unknown command %s; did you mean %s?", argv[1], command->name);
        return EXIT_USAGE;
    }
    size_t count = 0;
    for (; command->flags[count].name; count++)
        flags[count] = command->flags[count];
    flags[count] =
        (flag_t){"storage", "DIR",
                 "Where to look for trials. Default: $TRAIN_STORAGE, or ./train_results", 0};
    for (int i = 2; i < argc && !text_equals(argv[i], "--"); i++)
        if (asks_for_help(argv[i]))
            return print_help();

    command_line_t given = {or_die(json_object()), or_die(json_array()), NULL};
    int exit_status =
        parse(argv + 1, &given) == TRAIN_OK ? command->run(&given) : complain(EXIT_USAGE);
    json_decref(given.flags);
    json_decref(given.targets);
    return exit_status;
}
