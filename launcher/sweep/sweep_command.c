/* The command of a sweep's trials, with the macros of Weights & Biases. */
#include "config/documents/document.h"
#include "config/param_tree.h"
#include "platform/programs.h"
#include "process/placeholders.h"
#include "scan/patterns.h"
#include "sweep/sweep.h"
#include "tools/memory.h"

#define VARIABLE_MACRO "${envvar:"

static const struct args_macro {
    const char *name;
    enum {
        AS_FLAGS,
        AS_SWITCHES, /* but a bool is a bare flag, or is left out */
        AS_ASSIGNMENTS,
        AS_PAIRS,
        AS_JSON,
        AS_JSON_FILE
    } form;
} args_macros[] = {{"${args}", AS_FLAGS},
                   {"${args_no_boolean_flags}", AS_SWITCHES},
                   {"${args_no_hyphens}", AS_ASSIGNMENTS},
                   {"${args_no_equals}", AS_PAIRS},
                   {"${args_json}", AS_JSON},
                   {"${args_json_file}", AS_JSON_FILE}};

static const struct args_macro *args_macro_named(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(args_macros); i++)
        if (text_equals(word, args_macros[i].name))
            return &args_macros[i];
    return NULL;
}

static void append_value(buffer_t *out, json_t *value)
{
    const char *text =
        document_unevaluated(value) ? document_unevaluated(value) : json_string_value(value);
    if (text)
        buffer_append_text(out, text);
    else
        buffer_append_python(out, value);
}

static train_status_t add_file_s_word(const char *path, const char *word, const char *program,
                                      strings_t *words)
{
    if (text_starts_with(word, VARIABLE_MACRO) && word[strlen(word) - 1] == '}') {
        path_t name = path_format("%.*s", (int)(strlen(word) - strlen(VARIABLE_MACRO) - 1),
                                  word + strlen(VARIABLE_MACRO));
        if (!(word = getenv(name.text)))
            return SWEEP_REFUSE(NULL, "command", "the variable %s is not set", name.text);
    } else if (text_equals(word, "${program}")) {
        if (!(word = program))
            return SWEEP_REFUSE(NULL, "command", "${program} needs a \"program\"");
    } else if (text_equals(word, "${interpreter}")) {
        word = ACTIVE_PYTHON;
    } else if (text_equals(word, "${env}")) {
        return TRAIN_OK;
    } else if (text_starts_with(word, "${") && !args_macro_named(word)) {
        return SWEEP_REFUSE(NULL, "command", "the macro %.100s is not known", word);
    }
    if (!words->count && strchr(word, '='))
        words_add(words, "env");
    words_add(words, "%s", word);
    return TRAIN_OK;
}

/* A program that the user has typed takes the place of the file's, but not of its arguments. */
static size_t count_replaced(const strings_t *listed, const char *program)
{
    for (size_t i = 0; i < listed->count; i++)
        if (text_equals(listed->all[i], "${program}") || text_equals(listed->all[i], program))
            return i + 1;
    size_t count = 0;
    while (count < listed->count && !args_macro_named(listed->all[count]))
        count++;
    return count;
}

train_status_t sweep_command_make(const sweep_file_t *file, const char *path, char *const *typed,
                                  strings_t *words)
{
    const json_t *source = file->is_of_wandb ? file->source : NULL;
    const char *program = json_get_text(source, "program", NULL);
    json_auto_t *usual = or_die(json_pack("[sss]", "${interpreter}", "${program}", "${args}"));
    const json_t *command = json_object_get(source, "command");
    if (command && !json_array_size(command))
        return SWEEP_REFUSE(NULL, "command", "\"command\" must be a list of words");
    strings_auto_t listed = {0};
    FOR_EACH_ITEM (command || *typed || !program ? command : usual, index, item) {
        buffer_auto_t word = {0};
        append_value(&word, item);
        words_add(&listed, "%s", buffer_text(&word));
    }
    for (char *const *word = typed; *word; word++)
        words_add(words, "%s", *word);
    for (size_t i = *typed ? count_replaced(&listed, program) : 0; i < listed.count; i++)
        TRY(add_file_s_word(path, listed.all[i], program, words));
    return words->count ? TRAIN_OK
                        : FAIL(TRAIN_ERR_SETTING, "no program was given, and %s names none", path);
}

/* A plain value stays a placeholder, so that a rerun of the trial can change it. */
static void add_argument(const struct args_macro *macro, const char *name, json_t *value,
                         strings_t *words)
{
    buffer_auto_t text = {0};
    if (json_is_number(value) || json_is_string(value) || document_unevaluated(value))
        buffer_printf(&text, "{param:%s}", name);
    else
        append_value(&text, value);
    bool is_switch = macro->form == AS_SWITCHES && json_is_boolean(value);
    if (macro->form == AS_PAIRS || (is_switch && json_is_true(value)))
        words_add(words, "--%s", name);
    if (macro->form == AS_PAIRS)
        words_add(words, "%s", buffer_text(&text));
    else if (!is_switch)
        words_add(words, "%s%s=%s", macro->form == AS_ASSIGNMENTS ? "" : "--", name,
                  buffer_text(&text));
}

static train_status_t add_arguments(const sweep_t *sweep, int64_t index,
                                    const struct args_macro *macro, strings_t *words)
{
    json_auto_t *nested = or_die(sweep_trial_tree(sweep, index));
    if (macro->form == AS_JSON) {
        AUTO_FREE char *text = or_die(json_to_text(nested));
        words_add(words, "%s", text);
    } else if (macro->form == AS_JSON_FILE) {
        json_auto_t *hidden = or_die(secrets_hidden_copy(nested));
        path_t path = path_format("%s/args_%05" PRId64 ".json", sweep->directory.text, index);
        if (!json_equal(hidden, nested))
            return FAIL(TRAIN_ERR_SETTING, "%s would store a secret. Use ${args_json}",
                        macro->name);
        TRY(*sweep->directory.text ? json_store(path.text, nested, false) : TRAIN_OK);
        words_add(words, "%s", path.text);
    } else {
        FOR_EACH_MEMBER (nested, name, value)
            add_argument(macro, name, value, words);
    }
    return TRAIN_OK;
}

static bool has_name(json_t *tree, const char *name)
{
    json_auto_t *flat = NULL;
    return param_tree_overlay(&flat, tree) == TRAIN_OK && param_tree_find(flat, name, NULL);
}

/* Is it one that only some choices bring, and this trial's have not? */
static bool is_absent(const sweep_t *sweep, const char *name, const json_t *params)
{
    const space_t *space = &sweep->file.space;
    for (size_t d = 0; d < space->count && !param_tree_find(params, name, NULL); d++) {
        FOR_EACH_ITEM (domain_is_list(&space->all[d]) ? space->all[d].values : NULL, index, item) {
            json_auto_t *tree = or_die(json_pack("{sO}", space->all[d].name, item));
            if (text_equals(space->all[d].name, name) || has_name(tree, name))
                return true;
        }
        if (space->all[d].parent && text_equals(space->all[d].name, name))
            return true;
    }
    return false;
}

train_status_t sweep_command_for(const sweep_t *sweep, int64_t index, const settings_t *settings,
                                 char *const *command, strings_t *words, json_t *used)
{
    json_auto_t *params = or_die(settings_given_params(settings)),
                *swept = or_die(sweep_trial_params(sweep, index));
    for (; *command; command++) {
        const struct args_macro *macro =
            sweep->file.is_of_wandb ? args_macro_named(*command) : NULL;
        strings_auto_t names = {0};
        bool is_left_out = false;
        placeholders_list(*command, &names);
        for (size_t i = 0; i < names.count; i++)
            is_left_out |= words->count && is_absent(sweep, names.all[i], params);
        if (macro) {
            TRY(add_arguments(sweep, index, macro, words));
            json_object_update(used, swept);
        } else if (is_left_out) {
            placeholders_drop_flag(*command, words);
        } else {
            words_add(words, "%s", *command);
        }
    }
    return TRAIN_OK;
}

static bool is_used(json_t *used, const char *domain)
{
    FOR_EACH_MEMBER (used, name, unused)
        if (text_equals(name, domain) || param_is_below(name, domain)
            || param_is_below(domain, name))
            return true;
    return false;
}

train_status_t sweep_command_check_scanned(const sweep_t *sweep, const settings_t *settings,
                                           json_t *used)
{
    const sweep_file_t *file = &sweep->file;
    patterns_auto_t patterns = {0};
    strings_auto_t unused = {0};
    if (!settings->scan.count)
        return TRAIN_OK;
    TRY(patterns_parse(&settings->scan, &patterns));
    if (file->metric && !patterns_give(&patterns, file->metric))
        return FAIL(TRAIN_ERR_SETTING, "the sweep goes by \"%s\", but no --scan has {%s}",
                    file->metric, file->metric);
    for (size_t d = 0; d < file->space.count; d++)
        if (!file->space.all[d].parent && !is_used(used, file->space.all[d].name))
            words_add(&unused, "%s", file->space.all[d].name);
    FOR_EACH_MEMBER (json_array_get(file->repeats, 0), name, value)
        if (!is_used(used, name))
            words_add(&unused, "%s", name);
    return unused.count ? FAIL(TRAIN_ERR_SETTING,
                               "the program would never get these parameters: %s. Put each in its "
                               "arguments, as {param:%.100s}",
                               strings_brief(&unused).text, unused.all[0])
                        : TRAIN_OK;
}
