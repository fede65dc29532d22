#include "base/base.h"
#include "base/secrets/rules.h"

enum {
    MOST_KNOWN = 1000,
    LEAST_KNOWN_BYTES = 6, /* a shorter value, such as 1 or true, is all over any text */
    LEAST_CUT_BYTES = 10   /* of one that was cut off with its line */
};

/* A list that only grows, and takes no lock: a forked child or a dying rank may read it. */
typedef struct known {
    const struct known *next;
    size_t size;
    bool is_distinct; /* unlike "postgres", which a parameter may be by chance */
    char text[];
} known_t;

static const known_t *_Atomic newest;
static atomic_int known_count;
static atomic_bool starts_known[256];
static shared_secrets_t *_Atomic shared_copy;

static void share(const known_t *known)
{
    shared_secrets_t *shared = atomic_load(&shared_copy);
    size_t at = shared ? atomic_load(&shared->used) : SIZE_MAX;
    while (at < sizeof shared->text && known->size < sizeof shared->text - at)
        if (atomic_compare_exchange_weak(&shared->used, &at, at + known->size + 1)) {
            memcpy(shared->text + at, known->text, known->size);
            return;
        }
}

static void remember_as(const char *text, size_t size, bool is_distinct)
{
    const known_t *first = atomic_load(&newest);
    if (size < LEAST_KNOWN_BYTES || atomic_load(&known_count) >= MOST_KNOWN)
        return;
    for (const known_t *known = first; known; known = known->next)
        if (known->size == size && !memcmp(known->text, text, size)
            && known->is_distinct >= is_distinct)
            return;
    known_t *added = malloc(sizeof *added + size);
    if (!added)
        return;
    added->size = size;
    added->is_distinct = is_distinct;
    memcpy(added->text, text, size);
    do
        added->next = first;
    while (!atomic_compare_exchange_weak(&newest, &first, added));
    atomic_fetch_add(&known_count, 1);
    atomic_store(&starts_known[(uint8_t)*text], true);
    share(added);
}

static void remember(const char *text, size_t size)
{
    remember_as(text, size, secret_is_distinct(text, size));
}

void secrets_note_copied(const char *name, const char *value)
{
    if (secret_fits_hint(secret_hint_of_name(name, strlen(name)), value, strlen(value)))
        remember_as(value, strlen(value), true);
}

void secrets_share(shared_secrets_t *shared)
{
    atomic_store(&shared_copy, shared);
    for (const known_t *known = atomic_load(&newest); known; known = known->next)
        share(known);
}

void secrets_note_shared(const shared_secrets_t *shared)
{
    size_t used = atomic_load(&shared->used);
    used = MIN(used, sizeof shared->text);
    for (size_t at = 0, size; at < used; at += size + 1) {
        size = strnlen(shared->text + at, used - at);
        remember(shared->text + at, size);
    }
}

static size_t known_length_at(const char *at, const char *end, text_kind_t kind)
{
    size_t longest = 0;
    if (!atomic_load_explicit(&starts_known[(uint8_t)*at], memory_order_relaxed))
        return 0;
    for (const known_t *known = atomic_load(&newest); known; known = known->next) {
        size_t same = 0;
        while (same < known->size && at + same < end && at[same] == known->text[same])
            same++;
        bool is_cut = kind == TEXT_IS_PROSE && same >= LEAST_CUT_BYTES
                      && (at + same == end || at[same] == '\n');
        bool ends_word = at + same == end || !is_alphanumeric(at[same]);
        if ((same == known->size || is_cut)
            && (known->is_distinct || (kind != TEXT_IS_VALUE && ends_word)))
            longest = MAX(longest, same);
    }
    return longest;
}

/* Gives the end of the first secret from `at` on, and sets *start. NULL if there is none. */
static const char *find_secret(const char *at, const char *end, text_kind_t kind,
                               const char **start)
{
    for (const char *word_end = at; at < end; at++) {
        size_t length = known_length_at(at, end, kind);
        if (length)
            return (*start = at) + length;
        if (at < word_end || (word_end = at + secret_name_length(at, end)) == at)
            continue;
        const char *stop = secret_from_word(at, end, kind, start);
        if (!stop || stop == *start)
            continue;
        /* A known one may go on past a space. */
        stop = MAX(stop, *start + known_length_at(*start, end, TEXT_IS_CODE));
        if (kind == TEXT_IS_VALUE)
            remember(*start, (size_t)(stop - *start));
        return stop;
    }
    return NULL;
}

void secrets_append_hidden(buffer_t *out, const char *text, size_t size, text_kind_t kind)
{
    if (!size)
        return;
    const char *end = text + size, *start;
    for (const char *stop; (stop = find_secret(text, end, kind, &start)); text = stop) {
        buffer_append(out, text, (size_t)(start - text));
        buffer_append_text(out, SECRET_MARK);
    }
    buffer_append(out, text, (size_t)(end - text));
}

bool secrets_star_out(char *text, size_t size, text_kind_t kind)
{
    const char *start = NULL;
    bool has_any = false;
    for (const char *stop = text; size && (stop = find_secret(stop, text + size, kind, &start));
         has_any = true)
        for (char *at = text + (start - text); at < stop; at++)
            *at = *at == '\n' ? '\n' : '*';
    return has_any;
}

/* Where the secret starts that takes up all the rest of this word, or NULL. */
static const char *find_whole_secret(const char *word, hint_t hint)
{
    size_t size = strlen(word), name = secret_name_length(word, word + size);
    if (secret_fits_hint(hint, word, size))
        return word;
    /* A=1 ./prog is a line for a shell. */
    bool is_one_value = word[name] == '=' && (*word == '-' || !strchr(word, ' '));
    return is_one_value
                   && secret_fits_hint(secret_hint_of_name(word, name), word + name + 1,
                                       size - name - 1)
               ? word + name + 1
               : NULL;
}

/* Leaves `out` empty if the word has no secret. */
static void hide_word(const char *word, hint_t hint, text_kind_t kind, buffer_t *out)
{
    const char *start = kind == TEXT_IS_VALUE ? find_whole_secret(word, hint) : NULL;
    if (start) {
        remember(start, strlen(start));
        buffer_append(out, word, (size_t)(start - word));
        buffer_append_text(out, SECRET_MARK);
    } else if (find_secret(word, word + strlen(word), kind, &start)) {
        secrets_append_hidden(out, word, strlen(word), kind);
    }
}

static hint_t hint_between(const char *previous, const char *word)
{
    return previous && word && !text_starts_with(word, "--")
               ? secret_hint_of_flag(previous, strlen(previous))
               : HINT_NONE;
}

void secrets_note_variables(void)
{
    for (char **variable = environ; variable && *variable; variable++) {
        size_t name = strcspn(*variable, "=");
        const char *value = *variable + name + ((*variable)[name] == '=');
        size_t size = strcspn(value, "\r\n");
        hint_t hint = secret_hint_of_name(*variable, name);
        buffer_auto_t unused = {0};
        if (hint > HINT_FAINT ? secret_fits_hint(MAX(hint, HINT_LIKELY), value, size)
                              : *value != '/' && secret_fits_hint(hint, value, size))
            remember(value, size);
        else if (strchr(value, '@'))
            hide_word(value, HINT_NONE, TEXT_IS_VALUE, &unused);
    }
}

typedef struct walk {
    text_kind_t kind;
    bool hides, is_whole;
} walk_t;

/* Gives what is to take the value's place, or NULL. */
static json_t *visit(walk_t *walk, json_t *value, hint_t hint)
{
    FOR_EACH_MEMBER (value, key, member) {
        /* As a sweep's file has them. */
        bool is_wrapped = text_equals(key, "value") || text_equals(key, "values")
                          || text_equals(key, "grid") || text_equals(key, "choice");
        json_t *hidden =
            visit(walk, member, is_wrapped ? hint : secret_hint_of_name(key, strlen(key)));
        walk->is_whole &= !hidden || json_object_set_new(value, key, hidden) == 0;
    }
    FOR_EACH_ITEM (value, index, item) {
        hint_t of_flag = hint_between(json_string_value(json_array_get(value, index - 1)),
                                      json_string_value(item));
        json_t *hidden = visit(walk, item, MAX(hint, of_flag));
        walk->is_whole &= !hidden || json_array_set_new(value, index, hidden) == 0;
    }
    char digits[NUMBER_ROOM] = "";
    if (hint && json_is_integer(value))
        *number_format_int(digits, json_integer_value(value)) = '\0';
    buffer_auto_t text = {0};
    hide_word(json_is_string(value) ? json_string_value(value) : digits, hint, walk->kind, &text);
    if (!walk->hides || (!text.size && !text.failed))
        return NULL;
    json_t *hidden = text.failed ? NULL : json_text(buffer_text(&text));
    walk->is_whole &= hidden != NULL;
    return hidden;
}

void secrets_note_json(const json_t *value)
{
    visit(&(walk_t){TEXT_IS_VALUE, false, true}, (json_t *)value, HINT_NONE);
}

bool secrets_hide_inside(json_t *value, text_kind_t kind)
{
    walk_t walk = {kind, true, true};
    json_decref(visit(&walk, value, HINT_NONE));
    return walk.is_whole;
}

json_t *secrets_hidden_copy(const json_t *value)
{
    json_auto_t *copy = json_deep_copy(value);
    secrets_note_json(copy);
    return secrets_hide_inside(copy, TEXT_IS_VALUE) ? json_incref(copy) : NULL;
}

train_status_t secrets_hidden_command(char *const *command, strings_t *hidden)
{
    for (char *const *word = command; word && *word; word++) {
        buffer_auto_t text = {0};
        hide_word(*word, hint_between(word > command ? word[-1] : NULL, *word), TEXT_IS_VALUE,
                  &text);
        if (text.failed || !strings_add(hidden, "%s", text.size ? buffer_text(&text) : *word))
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

void secrets_note_command(char *const *command)
{
    strings_auto_t unused = {0};
    secrets_hidden_command(command, &unused);
}

bool secrets_were_hidden_in(const json_t *value)
{
    FOR_EACH_MEMBER ((json_t *)value, key, member)
        if (secrets_were_hidden_in(member))
            return true;
    FOR_EACH_ITEM (value, index, item)
        if (secrets_were_hidden_in(item))
            return true;
    return json_is_string(value) && strstr(json_string_value(value), SECRET_MARK);
}
