/* Turns a trial's record back into a command line of trainrun's, and becomes that. */
#include "cli/catalog.h"
#include "cli/commands/rerun/code.h"
#include "config/table.h"
#include "store/record/attempts.h"
#include "tools/memory.h"

#include <sys/mman.h>

static void add_flag(strings_t *words, const setting_t *setting, const json_t *value)
{
    if (json_is_array(value)) {
        FOR_EACH_ITEM (value, index, item)
            add_flag(words, setting, item);
    } else if (json_is_object(value) && setting->type == TYPE_ASSIGNMENTS) {
        FOR_EACH_MEMBER ((json_t *)value, name, text)
            words_add(words, "%s=%s=%s", setting_flag(setting).text, name,
                      json_is_string(text) ? json_string_value(text) : "");
    } else if (value && !json_is_null(value)) {
        AUTO_FREE char *text = or_die(json_to_text(value));
        words_add(words, "%s=%s", setting_flag(setting).text,
                  json_is_string(value) ? json_string_value(value) : text);
    }
}

static bool passes_on(const command_line_t *given, const char *flag)
{
    for (char **word = given->passed_on; *word; word++)
        if (text_starts_with(*word, flag))
            return true;
    return false;
}

static void add_settings(strings_t *words, const command_line_t *given, const train_trial_t *trial,
                         const attempt_record_t *attempt)
{
    forget_settings_of_sweep(trial->info.directory, &trial->record, attempt->settings);
    words_add(words, "--ranks=%d", MAX(attempt->world_size, 1));
    FOR_EACH_MEMBER (attempt->settings, key, value) {
        const setting_t *setting = setting_find(key);
        if (setting && !(text_starts_with(key, "host") && passes_on(given, "--host")))
            add_flag(words, setting, value);
        else if (!setting && !text_equals(key, "given_params") && !strstr(key, "_is_default"))
            say("leaving out the recorded setting %s, which this version lacks", key);
    }
    FOR_EACH_ITEM (json_object_get(attempt->settings, "export"), index, name)
        if (json_is_string(name) && !getenv(json_string_value(name)))
            say("the trial was given -x %s, whose value is not recorded and is not set here",
                json_string_value(name));
}

/* The files may have changed since, so trainrun reads their recorded contents, from a descriptor
 * that it inherits. */
static train_status_t add_recorded_params(strings_t *words, const trial_record_t *record,
                                          const attempt_record_t *attempt)
{
    /* Up to release 0.2.0 a trial took none from its parent, so its defaults must stand above
     * those. */
    const json_t *params = record->from_checkpoint && !record->parent
                               ? attempt->params
                               : json_object_get(attempt->settings, "given_params");
    AUTO_FREE char *text = or_die(params ? json_to_text(params) : string_copy("{}"));
    int descriptor = memfd_create("params", 0);
    if (descriptor < 0 || dprintf(descriptor, "%s", text) < 0)
        return FAIL(TRAIN_ERR_IO, "cannot pass on the parameters: %s", strerror(errno));
    words_add(words, "--params=/proc/self/fd/%d", descriptor);
    return TRAIN_OK;
}

static void add_identity(strings_t *words, const command_line_t *given, const train_trial_t *trial)
{
    const trial_record_t *record = &trial->record;
    words_add(words, "--storage=%s", storage_of(given, trial->info.directory, record).text);
    if (*trial->info.experiment)
        words_add(words, "--experiment=%s", trial->info.experiment);
    if (json_object_size(record->metadata))
        add_flag(words, setting_find("metadata"), record->metadata);
    if (record_parent_checkpoint(record))
        words_add(words, "--%s=%s", record->init_from ? "init-from" : "from-checkpoint",
                  record_parent_checkpoint(record));
    FOR_EACH_MEMBER (record->parent ? record->parent->rules : NULL, key, rules)
        if (setting_find(key))
            add_flag(words, setting_find(key), rules);
    /* The program's own options may ask for a resume, which would continue the original. */
    words_add(words, "--resume=false");
}

/* They would turn it into another trial, or into the same one again. */
static void hide_variables(void)
{
    static const char *const keys[] = {"trial",     "set",         "config",      "metadata",
                                       "sweep",     "resume_same", "resume_from", "from_checkpoint",
                                       "init_from", "init_only",   "init_skip",   "init_rename"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        unsetenv(setting_variable(setting_find(keys[i])).text);
}

static bool sets_anew(const command_line_t *given, const char *name)
{
    FOR_EACH_ITEM (flag_values(given, "set"), index, assignment)
        if (text_starts_with(json_string_value(assignment), path_format("%s=", name).text))
            return true;
    return false;
}

/* Takes what has only the mark of a secret out of the record, if it is given anew. */
static train_status_t ask_for_secrets(const command_line_t *given, trial_record_t *record,
                                      attempt_record_t *attempt)
{
    strings_auto_t replaced = {0};
    TRY(command_check_whole(attempt->command.all, "Start it with trainrun"));
    FOR_EACH_MEMBER (record->given_params, name, value)
        if (secrets_were_hidden_in(value) && !sets_anew(given, name))
            return FAIL(TRAIN_ERR_SETTING,
                        "the parameter \"%s\" had a secret, which was not recorded. Give it again, "
                        "with --set",
                        name);
    if (secrets_were_hidden_in(record->metadata) && !passes_on(given, "--metadata"))
        return FAIL(TRAIN_ERR_SETTING,
                    "--metadata had a secret, which was not recorded. Give it again, after --");
    FOR_EACH_MEMBER (attempt->settings, key, value) {
        const setting_t *setting = setting_find(key);
        if (!setting || text_equals(key, "set") || !secrets_were_hidden_in(value))
            continue;
        if (!passes_on(given, setting_flag(setting).text))
            return FAIL(TRAIN_ERR_SETTING,
                        "%s had a secret, which was not recorded. Give it again, after --",
                        setting_flag(setting).text);
        words_add(&replaced, "%s", key);
    }
    for (size_t i = 0; i < replaced.count; i++)
        json_object_del(attempt->settings, replaced.all[i]);
    return TRAIN_OK;
}

static path_t find_trainrun(void)
{
    path_t beside = path_join(path_parent(path_absolute("/proc/self/exe").text).text, "trainrun");
    return path_exists(beside.text) ? beside : path_format("trainrun");
}

static train_status_t prepare(const command_line_t *given, train_trial_t *trial, strings_t *words)
{
    TRY(attempts_complete(&trial->record, trial->info.directory));
    attempt_record_t *own = attempts_own(&trial->record, trial->record.attempts.count);
    if (!own || !own->command.count)
        return FAIL(TRAIN_ERR_FORMAT, "%.800s has recorded no command", trial->info.directory);
    TRY(ask_for_secrets(given, &trial->record, own));
    words_add(words, "%s", find_trainrun().text);
    add_identity(words, given, trial);
    add_settings(words, given, trial, own);
    TRY(add_recorded_params(words, &trial->record, own));
    add_flag(words, setting_find("set"), flag_values(given, "set"));
    add_flag(words, setting_find("trial"), flag_values(given, "trial"));
    if (!strings_add_all(words, given->passed_on) || !strings_add(words, "--")
        || !strings_add_all(words, own->command.all))
        return FAIL_MEMORY();
    if (own->working_dir && chdir(own->working_dir) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot enter the trial's working directory, %.800s: %s",
                    own->working_dir, strerror(errno));

    buffer_auto_t command = {0};
    buffer_append_command(&command, own->command.all);
    say("running %s again, in %s: %s", trial->info.id, path_absolute(".").text,
        buffer_text(&command));
    rerun_say_how_code_differs(trial, own);
    return TRAIN_OK;
}

static int run(const command_line_t *given)
{
    if (*given->passed_on && **given->passed_on != '-') {
        say("only flags of trainrun's may follow --, not '%s'", *given->passed_on);
        return EXIT_USAGE;
    }
    catalog_auto_t catalog = catalog_open(given, true);
    strings_auto_t words = {0};
    if (!catalog.count)
        return EXIT_BAD_TRIAL;
    if (prepare(given, catalog.entries[0].trial, &words) != TRAIN_OK)
        return complain(EXIT_BAD_TRIAL);
    hide_variables();
    execvp(words.all[0], words.all);
    say("cannot run %s: %s", words.all[0], strerror(errno));
    return EXIT_BAD_TRIAL;
}

static const flag_t flags[] = {
    {"set", "KEY=VALUE", "Give a parameter, on top of the recorded ones. Repeats", 0},
    {"trial", "NAME", "The new trial's name. Default: the start time", 0},
    {0},
};

const command_t rerun_command = {"rerun", "[TRIAL] [-- TRAINRUN_FLAG...]",
                                 "Start a new trial as a recorded one was started", flags, run};
