/* trainctl: reads trials, and talks to those that are running. */
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "tools/memory.h"

#include <stdio.h>

static const command_t *const commands[] = {&ls_command,     &show_command,      &compare_command,
                                            &export_command, &report_command,    &verify_command,
                                            &repair_command, &monitor_command,   &trace_command,
                                            &stop_command,   &checkpoint_command};

static const flag_t storage_flag = {
    "storage", "DIR", "Where to look for trials. Default: $TRAIN_STORAGE, or ./train_results"};

static void print_flag(const flag_t *flag)
{
    int width = printf("  --%s %s", flag->name, flag->value_name ? flag->value_name : "");
    printf("%*s%s\n", MAX(26 - width, 1), "", flag->help);
}

static int print_help(const command_t *command)
{
    if (command) {
        printf("Usage: trainctl %s [FLAG]... %s\n\n%s.\n\n", command->name, command->targets,
               command->summary);
        for (const flag_t *flag = command->flags; flag->name; flag++)
            print_flag(flag);
        print_flag(&storage_flag);
    } else {
        puts("Usage: trainctl COMMAND [FLAG]... [TRIAL]...\n");
        for (size_t i = 0; i < COUNT_OF(commands); i++)
            printf("  %-12s%s\n", commands[i]->name, commands[i]->summary);
        puts("\ntrainctl COMMAND --help lists a command's flags.");
    }
    puts("\nA TRIAL is a path, an id or a name; an experiment's name or directory stands for\n"
         "its trials. Where one trial is wanted, the newest is taken.\n"
         "Exit status: 0 good, 1 a bad trial or a failed request, 2 bad usage.");
    return 0;
}

static train_status_t find_flag(const command_t *command, const char *word, const flag_t **found)
{
    *found = &storage_flag;
    if (text_equals(word, "-o"))
        word = "--output";
    const char *name = word + strspn(word, "-");
    for (const flag_t *flag = command->flags; flag->name; flag++)
        if (text_distance(name, flag->name) < text_distance(name, (*found)->name))
            *found = flag;
    if (!text_starts_with(word, "--") || !text_equals(word + 2, (*found)->name))
        return FAIL(TRAIN_ERR_SETTING, "%s has no flag %s; did you mean --%s?", command->name, word,
                    (*found)->name);
    return TRAIN_OK;
}

static train_status_t parse(const command_t *command, char **words, command_line_t *given)
{
    for (bool only_targets = false; *words; words++) {
        if (only_targets || **words != '-') {
            json_array_append_new(given->targets, json_text(*words));
            continue;
        }
        if ((only_targets = text_equals(*words, "--")))
            continue;
        const char *value = strchr(*words, '=');
        const flag_t *flag;
        TRY(find_flag(command, path_format("%.*s", (int)strcspn(*words, "="), *words).text, &flag));
        if (flag->value_name ? !value && !words[1] : value != NULL)
            return FAIL(TRAIN_ERR_SETTING, "--%s %s", flag->name,
                        value ? "takes no value" : "needs a value");
        value = value ? value + 1 : flag->value_name ? *++words : "";
        if (!flag_values(given, flag->name))
            json_object_set_new(given->flags, flag->name, json_array());
        json_array_append_new(flag_values(given, flag->name), json_text(value));
    }
    if (json_array_size(given->targets) > 1 && !strstr(command->targets, "..."))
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
    if (argc < 2) {
        say("no command was given; see trainctl --help");
        return EXIT_USAGE;
    }
    if (asks_for_help(argv[1]) || text_equals(argv[1], "help"))
        return print_help(NULL);
    if (text_equals(argv[1], "--version"))
        return puts("trainctl " TRAIN_VERSION) < 0;
    const command_t *command = commands[0];
    for (size_t i = 1; i < COUNT_OF(commands); i++)
        if (text_distance(argv[1], commands[i]->name) < text_distance(argv[1], command->name))
            command = commands[i];
    if (!text_equals(argv[1], command->name)) {
        say("unknown command %s; did you mean %s?", argv[1], command->name);
        return EXIT_USAGE;
    }
    for (int i = 2; i < argc && !text_equals(argv[i], "--"); i++)
        if (asks_for_help(argv[i]))
            return print_help(command);

    command_line_t given = {or_die(json_object()), or_die(json_array())};
    int exit_status =
        parse(command, argv + 2, &given) == TRAIN_OK ? command->run(&given) : complain(EXIT_USAGE);
    json_decref(given.flags);
    json_decref(given.targets);
    return exit_status;
}
