/* A build tool: prints the table of settings as part of a man page or of a completion script. */
#include "config/table.h"

static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_man(const setting_t *setting, bool starts_group)
{
    if (starts_group)
        printf(".SS %s\n", setting->group);
    printf(".TP\n\\fB");
    if (setting->letter)
        printf("\\-%c\\fR, \\fB", setting->letter);
    print_escaped(setting_flag(setting).text, "-");
    printf("\\fR \\fI%s\\fR\n", setting->value_name ? setting->value_name : "");
    print_escaped(setting->help, "-");
    printf(setting->flag_only ? ".\n" : ".\nVariable: \\fB%s\\fR.\n",
           setting_variable(setting).text);
}

static void print_choices(const setting_t *setting)
{
    for (const char *at = setting->value_name; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
}

/* A member of an associative array: what kind of value the flag takes, or its choices. */
static void print_bash_entry(const char *flag, const setting_t *setting)
{
    printf("        [%s]='", flag);
    if (setting->type == TYPE_CHOICE)
        print_choices(setting);
    else
        fputs(setting->type == TYPE_SWITCH                                ? "NONE"
              : setting->type == TYPE_FILE || setting->type == TYPE_FILES ? "FILE"
              : setting->type == TYPE_DIRECTORY                           ? "DIRECTORY"
                                                                          : "TEXT",
              stdout);
    puts("'");
}

static void print_bash(const setting_t *setting)
{
    print_bash_entry(setting_flag(setting).text, setting);
    if (setting->letter)
        print_bash_entry((char[]){'-', setting->letter, '\0'}, setting);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("Usage: describe man|bash TEMPLATE\n", stderr);
        return 2;
    }
    FILE *template = fopen(argv[2], "r");
    if (!template) {
        perror(argv[2]);
        return 1;
    }
    for (char line[1024]; fgets(line, sizeof line, template);) {
        if (!strstr(line, "@SETTINGS@")) {
            fputs(line, stdout);
            continue;
        }
        for (const setting_t *setting = setting_table; setting->field.key; setting++) {
            if (text_equals(argv[1], "man"))
                print_man(setting, setting == setting_table
                                       || !text_equals(setting[-1].group, setting->group));
            else
                print_bash(setting);
        }
    }
    fclose(template);
    return 0;
}
