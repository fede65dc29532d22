
#include "cli/catalog.h"
#include "config/values.h"
#include "tools/memory.h"

atomic_bool live_interrupted;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    atomic_store(&live_interrupted, true);
}

bool live_begin(const command_line_t *given, path_t *trial_dir)
{
    catalog_auto_t catalog = catalog_open(given, true);
    bool found = catalog.count;
    if (found)
        *trial_dir = path_format("%s", catalog.entries[0].trial->info.directory);
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return found;
}

bool live_put_duration(const command_line_t *given, const char *flag, json_t *question,
                       const char *key)
{
    const char *text = flag_text(given, flag, NULL);
    double seconds;
    if (text && (!duration_parse(text, &seconds) || seconds == 0)) {
        say("--%s: expected a time such as 500ms, 2s or 1m, not '%s'", flag, text);
        return false;
    }
    return !text || json_object_set_new(question, key, or_die(json_real(seconds))) == 0;
}

bool live_put_count(const command_line_t *given, const char *flag, int64_t least, int64_t most,
                    json_t *question, const char *key)
{
    int64_t count = 0;
    if (flag_count(given, flag, least, most, &count) != TRAIN_OK) {
        complain(EXIT_USAGE);
        return false;
    }
    return !flag_values(given, flag)
           || json_object_set_new(question, key, or_die(json_integer(count))) == 0;
}
