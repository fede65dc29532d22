/* The text of --help. */
#include "ui/help.h"

#include "base/text.h"
#include "config/table.h"

#include <stdio.h>

enum {
    HELP_COLUMN = 30,
    LINE_WIDTH = 79
};

static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

void help_print(void)
{
    puts("Usage: trainrun [FLAG]... PROGRAM [ARGUMENT]...\n"
         "       mpirun -n N trainrun [FLAG]... PROGRAM [ARGUMENT]...\n\n"
         "Runs PROGRAM on MPI ranks as one trial, and keeps its metrics, output and fate\n"
         "in the trial's directory.");
    const char *group = NULL;
    for (const setting_t *setting = setting_table; setting->key; setting++) {
        if (!text_equals(group, setting->group))
            printf("\n%s:\n", group = setting->group);
        int column = setting->letter ? printf("  -%c, ", setting->letter) : printf("  ");
        column += printf("%s", setting_flag(setting).text);
        if (setting->value_name)
            column += printf(" %s", setting->value_name);
        print_wrapped(setting->help, column);
    }
    puts("\n  -h, --help                  Print this text\n"
         "  --version                   Print the version\n\n"
         "A flag such as --max-restarts is also the variable TRAIN_MAX_RESTARTS and the\n"
         "config key max_restarts. They win in that order. TIME is 90, 90s, 5m or 2h.\n\n"
         "Exit status: 0, or that of the rank that failed first (128 + its signal);\n"
         "75 preempted; 124 hung; 126 or 127 the program cannot run; 2 bad usage.");
}
