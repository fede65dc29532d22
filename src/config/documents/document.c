#include "config/documents/document.h"

#include <strings.h>

enum {
    MOST_FILE_BYTES = 64 << 20
};

static bool has_extension(const char *path, const char *wanted)
{
    const char *extension = strrchr(path_base_name(path), '.');
    return extension && strcasecmp(extension, wanted) == 0;
}

static void drop_hydra_defaults(json_t *object, const char *path, buffer_t *notes)
{
    const json_t *first = json_array_get(json_object_get(object, "defaults"), 0);
    if (!json_is_string(first) && !json_is_object(first))
        return;
    buffer_printf(notes,
                  "%s: its \"defaults\" list is not followed; give those files first, each with "
                  "--params\n",
                  path);
    json_object_del(object, "defaults");
}

train_status_t document_load(const char *path, json_t **object, buffer_t *notes)
{
    path_t absolute = path_absolute(path);
    buffer_auto_t text = {0};
    TRY(text_load(absolute.text, MOST_FILE_BYTES, &text));
    const char *start = buffer_text(&text);
    /* By the name that was given, since a link may lead to a file with another. */
    if (has_extension(path, ".toml"))
        return FAIL(TRAIN_ERR_FORMAT, "%s is TOML, which is not read. Give it as JSON or YAML",
                    absolute.text);
    if (has_extension(path, ".yaml") || has_extension(path, ".yml")) {
        TRY(yaml_parse(start, text.size, absolute.text, object));
        drop_hydra_defaults(*object, path, notes);
        return TRAIN_OK;
    }
    train_status_t status = loose_json_parse(start, text.size, absolute.text, object);
    if (status == TRAIN_ERR_FORMAT && strchr(start, ':')
        && !strchr("{[/", start[strspn(start, " \t\r\n")]))
        return FAIL(status, "%s. If this is YAML, its name must end in .yaml or .yml",
                    train_last_error());
    return status;
}

const char *document_find_unevaluated(json_t *value)
{
    const char *text = document_unevaluated(value);
    FOR_EACH_ITEM (value, index, item)
        text = text ? text : document_find_unevaluated(item);
    FOR_EACH_MEMBER (value, key, member)
        text = text ? text : document_find_unevaluated(member);
    return text;
}

json_t *document_as_written(json_t *value)
{
    if (document_unevaluated(value))
        return json_string(document_unevaluated(value));
    json_auto_t *copy = json_is_array(value)    ? json_array()
                        : json_is_object(value) ? json_object()
                                                : json_deep_copy(value);
    FOR_EACH_ITEM (value, index, item)
        if (json_array_append_new(copy, document_as_written(item)) != 0)
            return NULL;
    FOR_EACH_MEMBER (value, key, member)
        if (json_object_set_new(copy, key, document_as_written(member)) != 0)
            return NULL;
    return json_incref(copy);
}

void buffer_append_python(buffer_t *out, json_t *value)
{
    size_t count = 0;
    if (json_is_boolean(value) || json_is_null(value)) {
        buffer_append_text(out, json_is_null(value)   ? "None"
                                : json_is_true(value) ? "True"
                                                      : "False");
    } else if (!json_is_array(value) && !json_is_object(value)) {
        buffer_append_json(out, value, false);
    } else {
        buffer_append_char(out, json_is_array(value) ? '[' : '{');
        FOR_EACH_ITEM (value, index, item) {
            buffer_append_text(out, index ? ", " : "");
            buffer_append_python(out, item);
        }
        FOR_EACH_MEMBER (value, key, member) {
            buffer_append_text(out, count++ ? ", " : "");
            buffer_append_json_string(out, key, strlen(key));
            buffer_append_text(out, ": ");
            buffer_append_python(out, member);
        }
        buffer_append_char(out, json_is_array(value) ? ']' : '}');
    }
}
