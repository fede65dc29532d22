#include "protocol/launch_variables.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "tools/memory.h"

#define PIECE_VARIABLE "TRAINRUN_PARCEL_%d"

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
    VERSION = 'r'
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
    char *assignment =
        or_die(string_format("%s%s%s", request, strchr(request, '=') ? "" : "=", value));
    add_item(out, VARIABLE, assignment);
    free(assignment);
    return true;
}

static train_status_t add_variables(buffer_t *out, const json_t *settings)
{
    static const char *const always[] = {"PATH", "LD_LIBRARY_PATH", "OMP_NUM_THREADS"};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        add_variable(out, always[i]);
    size_t index;
    const json_t *request;
    json_array_foreach (json_object_get(settings, "export"), index, request) {
        const char *text = json_string_value(request);
        if (*text == '=' || !add_variable(out, text))
            return FAIL(TRAIN_ERR_SETTING, "-x %s: there is no such variable", text);
    }
    return TRAIN_OK;
}

train_status_t parcel_pack(const json_t *settings, char *const *command, strings_t *variables)
{
    buffer_t parcel = {0};
    char *text = or_die(json_to_text(settings));
    train_status_t status = add_variables(&parcel, settings);
    if (strlen(text) > MAX_SETTINGS_BYTES)
        status =
            FAIL(TRAIN_ERR_LIMIT, "the settings, parameters and metadata come to over %d bytes",
                 MAX_SETTINGS_BYTES);
    add_item(&parcel, VERSION, TRAIN_VERSION);
    add_item(&parcel, SETTINGS, text);
    add_item(&parcel, WORKING_DIR, path_absolute(".").text);
    for (; *command; command++)
        add_item(&parcel, ARGUMENT, *command);
    free(text);

    size_t size = parcel.size;
    text = or_die(buffer_take(&parcel));
    for (size_t at = 0; at < size; at += PIECE_BYTES)
        words_add(variables, PIECE_VARIABLE "=%.*s", (int)(at / PIECE_BYTES), PIECE_BYTES,
                  text + at);
    free(text);
    return status;
}

static train_status_t take_item(parcel_t *parcel, char kind, char *text)
{
    char *equals = strchr(text, '=');
    if (kind == VERSION && !text_equals(text, TRAIN_VERSION))
        return FAIL(TRAIN_ERR_STATE, "this host has trainrun " TRAIN_VERSION ", not %s", text);
    if (kind == SETTINGS && !parcel->settings)
        return json_parse_object(text, strlen(text), "the settings", &parcel->settings);
    if (kind == WORKING_DIR && !parcel->working_dir)
        parcel->working_dir = or_die(string_copy(text));
    if (kind == ARGUMENT)
        words_add(&parcel->command, "%s", text);
    if (kind == VARIABLE && equals) {
        *equals = '\0';
        setenv(text, equals + 1, true);
    }
    return TRAIN_OK;
}

train_status_t parcel_unpack(parcel_t *parcel)
{
    buffer_t pieces = {0};
    *parcel = (parcel_t){0};
    for (int index = 0;; index++) {
        path_t name = path_format(PIECE_VARIABLE, index);
        const char *piece = getenv(name.text);
        if (!piece)
            break;
        buffer_append_text(&pieces, piece);
        unsetenv(name.text);
    }
    char *text = or_die(buffer_take(&pieces)), *rest = NULL;
    train_status_t status = TRAIN_OK;
    for (char *item = strtok_r(text, ",", &rest); item && status == TRAIN_OK;
         item = strtok_r(NULL, ",", &rest)) {
        text_percent_decode(item + 1);
        status = take_item(parcel, *item, item + 1);
    }
    free(text);
    if (status == TRAIN_OK && (!parcel->settings || !parcel->working_dir || !parcel->command.count))
        return FAIL(TRAIN_ERR_STATE, WRAPPER_FLAG " is only for trainrun's own use");
    return status;
}

void parcel_free(parcel_t *parcel)
{
    json_decref(parcel->settings);
    free(parcel->working_dir);
    strings_free(&parcel->command);
}
