#include "protocol/launch_variables.h"

#include "process/spawn.h"
#include "tools/memory.h"

#define PIECE_VARIABLE "TRAINRUN_LAUNCH_%d"

/* Linux refuses a variable of over 128 KiB. */
enum {
    PIECE_BYTES = 100000,
    MAX_SETTINGS_BYTES = 120000
};

/* Each item is one of these letters, its text with odd bytes as %XX, and a comma. */
enum {
    SETTINGS = 's',
    WORKING_DIR = 'd',
    ARGUMENT = 'a',
    VARIABLE = 'v',
    VERSION = 'r',
    STARTER = 'k',
    IGNORES_INTERRUPT = 'i'
};

static void add_item(buffer_t *out, char kind, const char *text)
{
    buffer_append_char(out, kind);
    buffer_append_percent_encoded(out, text, "/._-");
    buffer_append_char(out, ',');
}

/* `request` is NAME=VALUE, or a NAME whose value is ours. False if we have none. */
static bool add_variable(buffer_t *out, const char *request)
{
    const char *value = strchr(request, '=') ? "" : getenv(request);
    if (!value)
        return false;
    AUTO_FREE char *assignment =
        or_die(string_format("%s%s%s", request, strchr(request, '=') ? "" : "=", value));
    add_item(out, VARIABLE, assignment);
    return true;
}

static train_status_t add_variables(buffer_t *out, const settings_t *settings)
{
    static const char *const always[] = {"PATH", "LD_LIBRARY_PATH", "OMP_NUM_THREADS",
                                         "MASTER_ADDR", "MASTER_PORT"};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        add_variable(out, always[i]);
    for (size_t i = 0; i < settings->export.count; i++) {
        const char *text = settings->export.all[i];
        if (*text == '=' || !add_variable(out, text))
            return FAIL(TRAIN_ERR_SETTING, "-x %s: there is no such variable", text);
    }
    return TRAIN_OK;
}

train_status_t launch_variables_make(const settings_t *settings, const launch_spec_t *spec,
                                     const char *starter, char *const *command,
                                     strings_t *variables)
{
    buffer_auto_t items = {0};
    AUTO_FREE char *text = or_die(launch_to_text(settings, spec));
    TRY(add_variables(&items, settings));
    TRY(settings_check_size(text, MAX_SETTINGS_BYTES));
    add_item(&items, VERSION, TRAIN_VERSION);
    add_item(&items, STARTER, starter);
    if (signal_is_ignored(SIGINT))
        add_item(&items, IGNORES_INTERRUPT, "");
    add_item(&items, SETTINGS, text);
    add_item(&items, WORKING_DIR, path_absolute(".").text);
    for (; *command; command++)
        add_item(&items, ARGUMENT, *command);
    for (size_t at = 0; at < items.size; at += PIECE_BYTES)
        words_add(variables, PIECE_VARIABLE "=%.*s", (int)(at / PIECE_BYTES), PIECE_BYTES,
                  buffer_text(&items) + at);
    return items.failed ? FAIL_MEMORY() : TRAIN_OK;
}

static train_status_t take_item(wrapper_input_t *input, char kind, char *text)
{
    char *equals = strchr(text, '=');
    if (kind == VERSION && !text_equals(text, TRAIN_VERSION))
        return FAIL(TRAIN_ERR_STATE, "this host has trainrun " TRAIN_VERSION ", not %s", text);
    if (kind == SETTINGS && !input->settings.source)
        return launch_from_text(text, &input->settings, &input->spec);
    if (kind == WORKING_DIR || kind == STARTER)
        return string_assign(kind == STARTER ? &input->starter : &input->working_dir, text);
    input->ignores_interrupt |= kind == IGNORES_INTERRUPT;
    if (kind == ARGUMENT)
        words_add(&input->command, "%s", text);
    if (kind == VARIABLE && equals) {
        *equals = '\0';
        setenv(text, equals + 1, true);
    }
    return TRAIN_OK;
}

train_status_t launch_variables_take(wrapper_input_t *input)
{
    buffer_t pieces = {0};
    *input = (wrapper_input_t){0};
    const char *piece;
    for (int index = 0; (piece = getenv(path_format(PIECE_VARIABLE, index).text)); index++) {
        buffer_append_text(&pieces, piece);
        unsetenv(path_format(PIECE_VARIABLE, index).text);
    }
    AUTO_FREE char *text = or_die(buffer_take(&pieces));
    for (char *rest = text, *item; (item = strtok_r(rest, ",", &rest));) {
        text_percent_decode(item + 1);
        TRY(take_item(input, *item, item + 1));
    }
    if (!input->settings.source || !input->starter || !input->working_dir || !input->command.count)
        return FAIL(TRAIN_ERR_STATE, WRAPPER_FLAG " is only for trainrun's own use");
    return TRAIN_OK;
}

void wrapper_input_free(wrapper_input_t *input)
{
    launch_clear(&input->settings, &input->spec);
    free(input->starter);
    free(input->working_dir);
    strings_free(&input->command);
}
