#include "process/placeholders.h"

#include "config/documents/document.h"
#include "config/param_tree.h"
#include "config/param_values.h"
#include "config/references.h"
#include "tools/memory.h"

#define PARAM_START "{param:"
#define TRIAL_DIR "{trial:dir}"

/* Of the parameter whose placeholder starts there; else 0. */
static size_t name_length_at(const char *at)
{
    const char *name = text_starts_with(at, PARAM_START) ? at + strlen(PARAM_START) : "";
    return strchr(name, '}') ? strcspn(name, "}") : 0;
}

void placeholders_list(const char *word, strings_t *names)
{
    for (; *word; word++)
        if (name_length_at(word))
            words_add(names, "%.*s", (int)name_length_at(word), word + strlen(PARAM_START));
}

bool placeholders_are_in(char *const *command)
{
    strings_auto_t names = {0};
    for (; *command && !strstr(*command, TRIAL_DIR); command++)
        placeholders_list(*command, &names);
    return *command || names.count;
}

void placeholders_drop_flag(const char *word, strings_t *words)
{
    const char *last = words->count > 1 ? words->all[words->count - 1] : "";
    if (name_length_at(word) && *last == '-' && !strchr(last, '='))
        free(strings_take_last(words));
}

typedef struct filling {
    resolved_t params;
    json_t *typed, *used;
    bool has_null;
} filling_t;

/* What came from --set is passed on as it was typed. */
static train_status_t append_param(filling_t *self, const char *name, buffer_t *out)
{
    const json_t *holder = NULL;
    json_t *value = param_tree_find(self->typed, name, &holder);
    json_t *written = param_tree_find(self->params.given, name, NULL);
    const char *text = json_get_text(self->params.set, name, json_string_value(value));
    if (!json_object_get(self->params.set, name) && document_find_unevaluated(written))
        return param_refuse(name, PARAM_STRING, false, written);
    if (!value)
        return FAIL(TRAIN_ERR_SETTING,
                    "the command has " PARAM_START
                    "%.200s}, but no such parameter is given. Give it with --set or --params",
                    name);
    self->has_null |= json_is_null(value);
    if (text)
        buffer_append_text(out, text);
    else
        buffer_append_json(out, value, false);
    json_object_set(self->used, name, value);
    return TRAIN_OK;
}

train_status_t placeholders_fill(char *const *command, const settings_t *settings,
                                 const char *trial_dir, strings_t *words, json_t *used)
{
    resolved_auto_t params;
    TRY(references_resolve(settings->set, settings->given_params, &params));
    json_auto_t *typed = or_die(settings_given_params(settings));
    json_object_update(used, params.used);
    for (; *command; command++) {
        filling_t self = {params, typed, used, false};
        buffer_auto_t word = {0};
        for (const char *at = *command; *at; at++) {
            size_t length = name_length_at(at);
            if (length) {
                TRY(append_param(
                    &self, path_format("%.*s", (int)length, at + strlen(PARAM_START)).text, &word));
                at += strlen(PARAM_START) + length;
            } else if (text_starts_with(at, TRIAL_DIR)) {
                buffer_append_text(&word, trial_dir);
                at += strlen(TRIAL_DIR) - 1;
            } else {
                buffer_append_char(&word, *at);
            }
        }
        if (self.has_null && words->count)
            placeholders_drop_flag(*command, words);
        else
            words_add(words, "%s", buffer_text(&word));
    }
    return TRAIN_OK;
}
