/* Each function gets the start of a value, and returns its end or NULL. It builds the value only
 * if `out` is not NULL. The zero that ends the text is valid nowhere, and so stops every loop. */
#include "formats/json_pick.h"

#include <endian.h>

enum {
    DEEPEST = 64,
    LONGEST_KEY = 1023,
    /* A number with no exponent and no more digits is within the range of its type. */
    SAFE_DIGITS = 18
};

typedef struct place {
    const json_pick_t *wanted;
    buffer_t *column;
    int depth;
} place_t;

typedef struct member_key {
    const char *text;
    size_t size;
    json_t *decoded; /* if it had to be */
} member_key_t;

/* Each skip below makes a word that is zero in the bytes that it passes over, and not in the first
 * other one. A borrow or carry can only spoil the bytes after that. */
#define EACH_BYTE(byte) (0x0101010101010101U * (uint64_t)(byte))

static ALWAYS_INLINE uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static ALWAYS_INLINE const char *first_marked(const char *at, uint64_t marks)
{
    return at + (unsigned)__builtin_ctzll(marks) / 8;
}

static ALWAYS_INLINE const char *skip_space(const char *at)
{
    while ((unsigned char)*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) {
        uint64_t others = load_word(++at) ^ EACH_BYTE(' ');
        at = others ? first_marked(at, others) : at + sizeof others;
    }
    return at;
}

/* Past printable ASCII that needs no escape. */
static ALWAYS_INLINE const char *skip_plain(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word = load_word(at);
        uint64_t others = (word | (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1))
                           | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)))
                          & EACH_BYTE(0x80);
        if (others)
            return first_marked(at, others);
    }
}

/* NULL if there is none. */
static ALWAYS_INLINE const char *skip_digits(const char *start)
{
    for (const char *at = start;; at += sizeof(uint64_t)) {
        uint64_t values = load_word(at) ^ EACH_BYTE('0');
        uint64_t others = (values | (values + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
        if (others)
            return first_marked(at, others) > start ? first_marked(at, others) : NULL;
    }
}

/* jansson decides all that is rare: escapes, other scripts, and numbers that may overflow. */
static COLD const char *leave_to_jansson(const char *at, const char *end, json_t **out)
{
    json_t *value;
    if (json_read(at, (size_t)(end - at), 0, NULL, &value) != TRAIN_OK)
        return NULL;
    if (out)
        *out = value;
    else
        json_decref(value);
    return end;
}

static ALWAYS_INLINE const char *read_string(const char *at, json_t **out)
{
    const char *end = skip_plain(at + 1);
    if (*end == '"')
        return !out || (*out = json_stringn(at + 1, (size_t)(end - at - 1))) ? end + 1 : NULL;
    while (*end && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    return *end ? leave_to_jansson(at, end + 1, out) : NULL;
}

static ALWAYS_INLINE const char *read_number(const char *at, json_t **out)
{
    const char *digits = at + (*at == '-'), *whole = skip_digits(digits);
    const char *end = whole && *whole == '.' ? skip_digits(whole + 1) : whole;
    if (!end || (*digits == '0' && whole > digits + 1))
        return NULL;
    bool may_overflow = whole - digits > SAFE_DIGITS;
    if ((*end | 0x20) == 'e') {
        may_overflow |= end[1] != '-';
        if (!(end = skip_digits(end + 1 + (end[1] == '-' || end[1] == '+'))))
            return NULL;
    }
    if (!out && !may_overflow)
        return end;
    int64_t integer = 0;
    double real = 0;
    if (may_overflow
        || (end == whole ? number_parse_int(at, end, &integer) : number_parse(at, end, &real))
               != end)
        return leave_to_jansson(at, end, out);
    return (*out = end == whole ? json_integer(integer) : json_real(real)) ? end : NULL;
}

static const char *read_word(const char *at, json_t **out)
{
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    if (!text_starts_with(at, word))
        return NULL;
    if (out)
        *out = *at == 'n' ? json_null() : json_boolean(*at == 't');
    return at + strlen(word);
}

/* From the end of a key to the start of its value. */
static ALWAYS_INLINE const char *skip_colon(const char *at)
{
    return at && *(at = skip_space(at)) == ':' ? skip_space(at + 1) : NULL;
}

/* From the start of an array or object, or from the end of one of its values, to the start of the
 * next. At its end it gives NULL, and moves *at past it; after an error, *at is NULL too. */
static ALWAYS_INLINE const char *next_inside(const char **at, bool is_first, char closer)
{
    const char *next = *at ? skip_space(*at + is_first) : NULL;
    if (next && *next != closer && (is_first || *next == ','))
        return is_first ? next : skip_space(next + 1);
    *at = next && *next == closer ? next + 1 : NULL;
    return NULL;
}

#define FOR_EACH_INSIDE(start, at, closer) \
    for (const char *(start) = next_inside(&(at), true, closer); (start); \
         (start) = next_inside(&(at), false, closer))

static const char *skip_container(const char *at, int depth);

static ALWAYS_INLINE const char *read_scalar(const char *at, json_t **out)
{
    if (*at == '"')
        return read_string(at, out);
    return is_digit(*at) || *at == '-' ? read_number(at, out) : read_word(at, out);
}

static ALWAYS_INLINE const char *skip_value(const char *at, int depth)
{
    if (!at)
        return NULL;
    return *at == '{' || *at == '[' ? skip_container(at, depth) : read_scalar(at, NULL);
}

static const char *skip_container(const char *at, int depth)
{
    bool is_object = *at == '{';
    if (depth >= DEEPEST)
        return NULL;
    FOR_EACH_INSIDE (start, at, is_object ? '}' : ']') {
        if (is_object)
            start = *start == '"' ? skip_colon(read_string(start, NULL)) : NULL;
        at = skip_value(start, depth + 1);
    }
    return at;
}

/* Returns the start of the member's value. */
static ALWAYS_INLINE const char *read_key(const char *at, member_key_t *key)
{
    if (*at != '"')
        return NULL;
    const char *end = skip_plain(at + 1);
    *key = (member_key_t){at + 1, (size_t)(end - at - 1), NULL};
    if (*end == '"')
        return skip_colon(end + 1);
    json_t *decoded = NULL;
    if (!(end = read_string(at, &decoded)))
        return NULL;
    *key = (member_key_t){json_string_value(decoded), json_string_length(decoded), decoded};
    return skip_colon(end);
}

static ALWAYS_INLINE void key_free(member_key_t *key)
{
    json_decref(key->decoded);
}

static ALWAYS_INLINE bool key_is(const member_key_t *key, const char *name, size_t size)
{
    return key->size == size && memcmp(key->text, name, size) == 0;
}

static const char *read_column_cell(const char *at, const member_key_t *owner, const char *name,
                                    place_t place)
{
    if (!at || *at != '{')
        return skip_value(at, place.depth);
    size_t name_size = strlen(name);
    FOR_EACH_INSIDE (start, at, '}') {
        AUTO(key_free) member_key_t key = {0};
        const char *value = read_key(start, &key);
        if ((at = skip_value(value, place.depth + 1)) && key_is(&key, name, name_size)
            && owner->size) {
            buffer_append(place.column, owner->text, owner->size);
            buffer_append_char(place.column, '\0');
            buffer_append(place.column, value, (size_t)(at - value));
            buffer_append_char(place.column, '\0');
        }
    }
    return at;
}

static const char *read_column(const char *at, const char *name, place_t place)
{
    if (*at != '{')
        return skip_value(at, place.depth);
    place.depth++;
    FOR_EACH_INSIDE (start, at, '}') {
        AUTO(key_free) member_key_t key = {0};
        at = read_column_cell(read_key(start, &key), &key, name, place);
    }
    return place.column->failed ? NULL : at;
}

static const json_pick_t *find_pick(const json_pick_t *wanted, const member_key_t *key)
{
    static const json_pick_t whole = {0};
    if (!wanted)
        return &whole;
    while (wanted->key
           && (*wanted->key != *key->text || !key_is(key, wanted->key, strlen(wanted->key))))
        wanted++;
    return wanted->key ? wanted : NULL;
}

static const char *read_value(const char *at, place_t place, json_t **out);

static const char *read_member(const char *at, place_t place, json_t *object)
{
    AUTO(key_free) member_key_t key = {0};
    const json_pick_t *pick = (at = read_key(at, &key)) ? find_pick(place.wanted, &key) : NULL;
    if (!pick)
        return skip_value(at, place.depth);
    if (pick->column)
        return read_column(at, pick->column, place);

    char room[LONGEST_KEY + 1];
    if (key.size > LONGEST_KEY)
        return NULL;
    *(char *)mempcpy(room, key.text, key.size) = '\0';
    json_t *value = NULL;
    place.wanted = pick->inside;
    at = read_value(at, place, &value);
    return json_object_set_new_nocheck(object, room, value) == 0 ? at : NULL;
}

/* After a failure too, *out is the caller's to free. */
static const char *read_value(const char *at, place_t place, json_t **out)
{
    bool is_object = *at == '{';
    if (!is_object && *at != '[')
        return read_scalar(at, out);
    if (place.depth++ >= DEEPEST || !(*out = is_object ? json_object() : json_array()))
        return NULL;
    FOR_EACH_INSIDE (start, at, is_object ? '}' : ']') {
        json_t *item = NULL;
        at = is_object ? read_member(start, place, *out) : read_value(start, place, &item);
        if (!is_object && json_array_append_new(*out, item) != 0)
            return NULL;
    }
    return at;
}

json_t *json_pick(const char *text, size_t size, const json_pick_t *wanted, buffer_t *column)
{
    json_auto_t *value = NULL;
    const char *end = read_value(skip_space(text), (place_t){wanted, column, 0}, &value);
    return end && skip_space(end) == text + size ? json_incref(value) : NULL;
}
