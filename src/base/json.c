#include "base/json.h"

#include "base/files/file.h"
#include "base/number/number.h"
#include "base/text.h"

#include <math.h>
#include <sys/stat.h>

enum {
    MAX_DOCUMENT_BYTES = 64 << 20
};

static void append_escape(buffer_t *out, uint32_t code)
{
    char escape[] = "\\u0000";
    for (char *digit = escape + 5; code; code >>= 4)
        *digit-- = "0123456789abcdef"[code & 15];
    buffer_append(out, escape, sizeof escape - 1);
}

void buffer_append_json_string(buffer_t *out, const char *text, size_t size)
{
    buffer_append_char(out, '"');
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        if (!length)
            buffer_append_text(out, REPLACEMENT_CHARACTER);
        else if (code == '"' || code == '\\')
            buffer_printf(out, "\\%c", text[at]);
        else if (code == '\n')
            buffer_append_text(out, "\\n");
        else if (is_control_code(code) || code == 0x2028 || code == 0x2029)
            append_escape(out, code); /* some readers end a line at those two */
        else
            buffer_append(out, text + at, length);
        at += length ? length : 1;
    }
    buffer_append_char(out, '"');
}

void buffer_append_json_number(buffer_t *out, double value)
{
    buffer_append_text(out, isfinite(value) ? "" : "\"");
    buffer_append_number(out, value);
    buffer_append_text(out, isfinite(value) ? "" : "\"");
}

json_t *json_of_number(double value)
{
    return isfinite(value) ? json_real(value) : json_string(number_brief(value).text);
}

double json_as_number(const json_t *value)
{
    double number;
    if (json_is_number(value))
        return json_number_value(value);
    return json_is_string(value) && text_to_number(json_string_value(value), &number) ? number
                                                                                      : NAN;
}

/* A depth below zero keeps everything on one line. */
static void append_break(buffer_t *out, int depth)
{
    if (depth >= 0)
        buffer_printf(out, "\n%*s", 2 * depth, "");
}

static void append_real(buffer_t *out, double value)
{
    char text[NUMBER_ROOM];
    *number_format(text, value) = '\0';
    buffer_printf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void append_value(buffer_t *out, const json_t *value, int depth);

static void append_container(buffer_t *out, const json_t *container, int depth)
{
    bool is_object = json_is_object(container);
    size_t count = is_object ? json_object_size(container) : json_array_size(container);
    void *member = json_object_iter((json_t *)container);
    int inner = depth < 0 ? depth : depth + 1;
    buffer_append_char(out, is_object ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_append_char(out, ',');
        append_break(out, inner);
        if (!is_object) {
            append_value(out, json_array_get(container, i), inner);
            continue;
        }
        const char *key = json_object_iter_key(member);
        buffer_append_json_string(out, key, strlen(key));
        buffer_append_text(out, depth < 0 ? ":" : ": ");
        append_value(out, json_object_iter_value(member), inner);
        member = json_object_iter_next((json_t *)container, member);
    }
    if (count)
        append_break(out, depth);
    buffer_append_char(out, is_object ? '}' : ']');
}

static void append_value(buffer_t *out, const json_t *value, int depth)
{
    if (json_is_object(value) || json_is_array(value))
        append_container(out, value, depth);
    else if (json_is_string(value))
        buffer_append_json_string(out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        buffer_printf(out, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        append_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        buffer_append_text(out, json_is_true(value) ? "true" : "false");
    else
        buffer_append_text(out, "null");
}

void buffer_append_json(buffer_t *out, const json_t *value, bool indented)
{
    append_value(out, value, indented ? 0 : -1);
}

char *json_to_text(const json_t *value)
{
    buffer_t text = {0};
    buffer_append_json(&text, value, false);
    return buffer_take(&text);
}

typedef struct feed {
    const char *at, *end;
    bool lacked_memory;
} feed_t;

/* jansson may go on with a garbled token after an allocation has failed, so errno is the only sign.
 * It clears that after each number, which is why a piece ends with one. With a plain json_loadb, a
 * resume that is short of memory sets good checkpoints aside as damaged (test_a_resume, in
 * tests/jobs/store/test_faults.py). */
static size_t feed_piece(void *piece, size_t room, void *data)
{
    feed_t *feed = data;
    if ((feed->lacked_memory |= errno == ENOMEM))
        return (size_t)-1;
    size_t most = MIN(room, (size_t)(feed->end - feed->at)), size = 0;
    for (bool in_digits = false; size < most; size++) {
        bool is_digit = feed->at[size] >= '0' && feed->at[size] <= '9';
        if (in_digits && !is_digit)
            break;
        in_digits = is_digit;
    }
    memcpy(piece, feed->at, size);
    feed->at += size;
    return size;
}

train_status_t json_read(const char *text, size_t size, size_t flags, json_error_t *error,
                         json_t **out)
{
    text = size ? text : "";
    feed_t feed = {text, text + size, false};
    errno = 0;
    *out = json_load_callback(feed_piece, &feed, flags | JSON_DECODE_ANY, error);
    if (!feed.lacked_memory && errno != ENOMEM)
        return *out ? TRAIN_OK : TRAIN_ERR_FORMAT;
    json_decref(*out);
    *out = NULL;
    return FAIL_MEMORY();
}

train_status_t json_parse_object(const char *text, size_t size, const char *origin, json_t **out)
{
    json_error_t error;
    json_t *value;
    if (json_read(text, size, 0, &error, &value) == TRAIN_ERR_MEMORY)
        return TRAIN_ERR_MEMORY;
    if (!value)
        return FAIL(TRAIN_ERR_FORMAT, "%s: line %d, column %d: %s", origin, error.line,
                    error.column, size ? error.text : "it is empty; expected a JSON object");
    if (!json_is_object(value)) {
        json_decref(value);
        return FAIL(TRAIN_ERR_FORMAT, "%s: line 1, column 1: expected a JSON object, in { }",
                    origin);
    }
    *out = value;
    return TRAIN_OK;
}

static train_status_t load_up_to(const char *path, size_t limit, json_t **out)
{
    buffer_auto_t text = {0};
    TRY(text_load(path, limit, &text));
    return json_parse_object(text.data, text.size, path, out);
}

train_status_t json_load_input(const char *path, json_t **out)
{
    return load_up_to(path, MAX_DOCUMENT_BYTES, out);
}

/* Some limit must stay, for a link to a device. The margin is for a file that is replaced
 * meanwhile. */
train_status_t json_load_object(const char *path, json_t **out)
{
    struct stat facts;
    return load_up_to(
        path, MAX_DOCUMENT_BYTES + (stat(path, &facts) == 0 ? (size_t)facts.st_size : 0), out);
}

train_status_t json_store(const char *path, const json_t *value, bool durable)
{
    buffer_auto_t text = {0};
    buffer_append_json(&text, value, true);
    buffer_append_char(&text, '\n');
    return text.failed || !value ? FAIL_MEMORY()
                                 : file_replace(path, text.data, text.size, durable);
}

train_status_t json_assign(json_t **member, json_t *value)
{
    if (!value)
        return FAIL_MEMORY();
    json_decref(*member);
    *member = value;
    return TRAIN_OK;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    if (utf8_is_valid(text, strlen(text)))
        return json_string(text);
    buffer_auto_t valid = {0};
    buffer_append_valid_utf8(&valid, text, strlen(text));
    return valid.failed ? NULL : json_string(buffer_text(&valid));
}

const char *json_get_text(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *member = json_object_get(object, key);
    return json_is_integer(member) ? json_integer_value(member) : fallback;
}

double json_get_number(const json_t *object, const char *key, double fallback)
{
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : fallback;
}

int json_depth(json_t *value)
{
    int deepest = 0;
    FOR_EACH_ITEM (value, index, member) {
        int depth = json_depth(member);
        deepest = MAX(deepest, depth);
    }
    FOR_EACH_MEMBER (value, key, member) {
        int depth = json_depth(member);
        deepest = MAX(deepest, depth);
    }
    return deepest + (json_is_array(value) || json_is_object(value));
}

bool json_same_value(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return json_number_value(a) == json_number_value(b);
    if (!json_is_array(a) || !json_is_array(b) || json_array_size(a) != json_array_size(b))
        return json_equal(a, b);
    FOR_EACH_ITEM (a, index, item)
        if (!json_same_value(item, json_array_get(b, index)))
            return false;
    return true;
}

brief_json_t json_brief(const json_t *value)
{
    enum {
        MOST_COLUMNS = 36
    };
    brief_json_t brief = {""};
    if (json_is_number(value)) {
        if (json_is_real(value))
            memcpy(brief.text, number_brief(json_real_value(value)).text, NUMBER_ROOM);
        else
            *number_format_int(brief.text, json_integer_value(value)) = '\0';
        return brief;
    }
    AUTO_FREE char *made = value && !json_is_string(value) ? json_to_text(value) : NULL;
    const char *text = json_is_string(value) ? json_string_value(value) : made ? made : "-";
    size_t size = strnlen(text, sizeof brief.text - 4), kept = text_fit(text, size, MOST_COLUMNS);
    stpcpy(mempcpy(brief.text, text, kept), text[kept] ? "..." : "");
    return brief;
}

/* In quotes, or bare as in YAML. */
static const char *find_key(const char *text, const char *key)
{
    for (const char *at = text; at && *key && (at = strstr(at, key)); at++) {
        const char *after = at + strlen(key);
        bool is_quoted = at > text && (at[-1] == '"' || at[-1] == '\'') && *after == at[-1];
        after += is_quoted;
        if (after[strspn(after, " \t\r\n")] == ':'
            && (is_quoted || at == text || strchr(" \r\n{,", at[-1])))
            return at - is_quoted;
    }
    return NULL;
}

/* jansson keeps no positions, so the key is looked for in the text. A pipe cannot be read again. */
train_status_t json_fail_at(train_status_t status, const char *path, const char *section,
                            const char *key)
{
    path_t cause = path_format("%s", train_last_error()), absolute = path_absolute(path);
    buffer_auto_t contents = {0};
    struct stat facts;
    if (stat(absolute.text, &facts) == 0 && S_ISREG(facts.st_mode))
        text_load(absolute.text, MAX_DOCUMENT_BYTES, &contents);
    const char *text = buffer_text(&contents), *within = section ? find_key(text, section) : text;
    const char *place = find_key(within ? within : text, key);
    int line = 1, column = 1;
    for (place = place ? place : within; place && text < place; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + ((*text & 0xc0) != 0x80);
    }
    return FAIL(status, "%s: line %d, column %d: %s", path, line, column, cause.text);
}
