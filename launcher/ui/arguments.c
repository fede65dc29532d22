#include "ui/arguments.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"

static const setting_t *find_flag(const char *flag)
{
    for (const setting_t *setting = setting_table; setting->key; setting++)
        if (text_equals(flag, setting_flag(setting).text)
            || (setting->letter && flag[1] == setting->letter && !flag[2]))
            return setting;
    return NULL;
}

static train_status_t unknown_flag(const char *flag)
{
    /* What other launchers call ours. */
    static const char *const habits[][2] = {
        {"--np", "-n"},     {"--nproc-per-node", "-n"}, {"--nproc_per_node", "-n"},
        {"--ntasks", "-n"}, {"--mca", "--mpi-arg"},     {"--bind-to", "--bind"},
        {"-H", "--host"}};
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (text_equals(flag, habits[i][0]))
            return FAIL(TRAIN_ERR_SETTING, "unknown flag %s; did you mean %s?", flag, habits[i][1]);

    setting_name_t nearest = {"--help"};
    size_t least = text_distance(flag, nearest.text);
    for (const setting_t *setting = setting_table; setting->key; setting++) {
        setting_name_t known = setting_flag(setting);
        bool begins_it = strlen(flag) > 3 && text_starts_with(known.text, flag);
        size_t distance = begins_it ? 1 : text_distance(flag, known.text);
        if (distance < least) {
            least = distance;
            nearest = known;
        }
    }
    return FAIL(TRAIN_ERR_SETTING, "unknown flag %s; did you mean %s?", flag, nearest.text);
}

/* Moves *next past the flag and its value. */
static train_status_t take_flag(char ***next, json_t *flags)
{
    const char *word = *(*next)++;
    if (text_equals(word, "-np"))
        word = "-n";
    /* The value may be attached: --flag=VALUE, -n=4 or -n4. */
    size_t length = word[1] != '-' && is_digit(word[2]) ? 2 : strcspn(word, "=");
    const char *value = word[length] ? word + length + (word[length] == '=') : NULL;
    path_t flag = path_format("%.*s", (int)length, word);
    const setting_t *setting = find_flag(flag.text);
    if (!setting)
        return unknown_flag(flag.text);
    if (!value && setting->type == TYPE_SWITCH)
        value = "true";
    /* A flag where the value should be is far more often a slip than a value. */
    if (!value && (!**next || (setting->type != TYPE_LIST && text_starts_with(**next, "--"))))
        return FAIL(TRAIN_ERR_SETTING, "%s needs a value: %s", flag.text, setting->value_name);
    return setting_put_text(flags, setting, value ? value : *(*next)++, flag.text);
}

train_status_t arguments_parse(char **argv, arguments_t *arguments)
{
    *arguments = (arguments_t){.flags = json_object()};
    char **next = argv + 1;
    while (*next && **next == '-' && (*next)[1] && !text_equals(*next, "--")) {
        arguments->help = text_equals(*next, "--help") || text_equals(*next, "-h");
        arguments->version = text_equals(*next, "--version");
        if (arguments->help || arguments->version)
            return TRAIN_OK;
        TRY(take_flag(&next, arguments->flags));
    }
    arguments->command = next + text_equals(*next, "--");
    if (!*arguments->command)
        return FAIL(TRAIN_ERR_SETTING, "no program was given; see trainrun --help");
    return TRAIN_OK;
}
