#include "cli/commands/rm/question.h"

static bool is_confirmed(const char *question)
{
    char answer[16] = "";
    fprintf(stderr, "%s [y/N] ", question);
    if (!fgets(answer, sizeof answer, stdin))
        fputc('\n', stderr);
    answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

int rm_ask(const command_line_t *given, const strings_t *lines, const char *question)
{
    for (size_t i = 0; i < lines->count; i++)
        say("%s", lines->all[i]);
    if (flag_values(given, "yes"))
        return 0;
    if (!isatty(STDIN_FILENO)) {
        say("there is no terminal to ask on; give --yes to delete without a question");
        return EXIT_USAGE;
    }
    if (is_confirmed(question))
        return 0;
    say("nothing was deleted");
    return EXIT_BAD_TRIAL;
}

int rm_refuse(train_status_t status)
{
    say("%s. Nothing was deleted", train_last_error());
    return status == TRAIN_ERR_SETTING ? EXIT_USAGE : EXIT_BAD_TRIAL;
}
