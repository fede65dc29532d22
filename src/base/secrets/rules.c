#include "base/secrets/rules.h"

#include "base/base.h"

enum {
    WORD_BYTES = 24,
    LEAST_TOKEN_BYTES = 6,
    LEAST_MIXED_BYTES = 8, /* of letters and digits */
    LEAST_RANDOM_BYTES = 16,
    LEAST_ISSUED_BYTES = 24,
    MOST_JUDGED_BYTES = 256 /* or a long run with many names in it would be read once for each */
};

#define ENDS_VALUE " \t\r\n\"'`\\"

typedef struct word {
    char text[WORD_BYTES + 3]; /* in lower case, between spaces */
} word_t;

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static word_t word_of(const char *text, size_t size)
{
    word_t word = {" "};
    size_t length = MIN(size, (size_t)WORD_BYTES);
    for (size_t i = 0; i < length; i++) {
        char character = text[size - length + i];
        word.text[1 + i] = (char)(is_upper(character) ? character | 0x20 : character);
    }
    word.text[1 + length] = ' ';
    return word;
}

/* Takes the last word off a name such as a.b_c or hfToken. */
static word_t take_last_word(const char *name, size_t *size)
{
    size_t end = *size;
    while (end && !is_alphanumeric(name[end - 1]))
        end--;
    size_t start = end;
    while (start && is_alphanumeric(name[start - 1])
           && !(start < end && is_upper(name[start]) && name[start - 1] >= 'a'))
        start--;
    *size = start;
    return word_of(name + start, end - start);
}

static bool is_in(word_t word, const char *words)
{
    return strstr(words, word.text);
}

static bool ends_in(word_t word, const char *ending)
{
    return strstr(word.text, ending);
}

static hint_t hint_of_token(word_t before)
{
    if (is_in(before, " eos bos eot pad unk sep cls mask start end stop special image per "))
        return HINT_NONE;
    return is_in(before, "  hf hub huggingface auth access api bearer refresh session secret oauth "
                         "github gh gitlab wandb neptune comet slack bot tracking mlflow ")
               ? HINT_LIKELY
               : HINT_POSSIBLE;
}

static hint_t hint_of_ending(const char *name, size_t size)
{
    word_t last = take_last_word(name, &size), before = take_last_word(name, &size);
    if (is_in(last, " pass pwd pw ")
        && is_in(before, " db database sql mysql pg postgres redis mongo smtp mail ftp ssh proxy "
                         "admin root user login "))
        return HINT_CERTAIN;
    if (ends_in(last, "password ") || ends_in(last, "secret ") || ends_in(last, "apikey ")
        || is_in(last, " passwd passphrase authorization accesskey secretkey accountkey "))
        return HINT_CERTAIN;
    if (is_in(last, " key keys "))
        return is_in(before, " api access secret private auth account ") ? HINT_CERTAIN
                                                                         : HINT_FAINT;
    if (is_in(last, " token "))
        return hint_of_token(before);
    if (ends_in(last, "token ") || (is_in(last, " pass pwd pw ") && !is_in(before, "  ")))
        return HINT_POSSIBLE;
    return is_in(last, " auth credential credentials sig signature ") ? HINT_FAINT : HINT_NONE;
}

hint_t secret_hint_of_name(const char *name, size_t size)
{
    hint_t hint = hint_of_ending(name, size);
    word_t last = take_last_word(name, &size);
    /* password_db is one, and password_file is not. */
    bool is_qualified = !hint && size
                        && !is_in(last, " file files path dir url uri env var name id ids arn type "
                                        "len length hash regex pattern format field column ");
    return is_qualified && hint_of_ending(name, size) >= HINT_LIKELY
                   && !is_in(word_of(name, size - !is_alphanumeric(name[size - 1])), " token ")
               ? HINT_POSSIBLE
               : hint;
}

static size_t length_among(const char *text, const char *end, const char *others)
{
    const char *at = text;
    while (at < end && (is_alphanumeric(*at) || is_among(*at, others)))
        at++;
    return (size_t)(at - text);
}

size_t secret_name_length(const char *text, const char *end)
{
    return length_among(text, end, "_-.");
}

hint_t secret_hint_of_flag(const char *word, size_t size)
{
    if (!size || *word != '-' || secret_name_length(word, word + size) != size)
        return HINT_NONE;
    /* One such as --no-password takes no value. */
    const char *name = word + 1 + (size > 1 && word[1] == '-');
    bool is_switch = is_in(word_of(name, length_among(name, word + size, "")), " no use ask ");
    hint_t hint = secret_hint_of_name(word, size);
    return is_switch ? MIN(hint, HINT_FAINT) : hint;
}

static size_t count_digits(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += is_digit(text[i]);
    return count;
}

/* A long run of letters and digits. */
static bool has_random_run(const char *text, size_t size, bool needs_both)
{
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = length_among(text + at, text + size, "");
        size_t digits = count_digits(text + at, length);
        if (length >= LEAST_RANDOM_BYTES && (!needs_both || (digits && digits < length)))
            return true;
    }
    return false;
}

/* Such as $TOKEN, ${oc.env:TOKEN}, or what we have left in its place. */
static bool stands_for_secret(const char *value, size_t size)
{
    bool is_variable = *value == '$', is_starred = *value == '*';
    for (size_t i = 1; i < size; i++) {
        is_variable &= is_upper(value[i]) || value[i] == '_';
        is_starred &= value[i] == '*';
    }
    return is_variable || is_starred || (size > 1 && *value == '$' && is_among(value[1], "{("))
           || (size >= strlen(SECRET_MARK) - 1
               && !memcmp(value, SECRET_MARK, strlen(SECRET_MARK) - 1));
}

static bool is_number(const char *value, size_t size)
{
    size_t at = 0;
    while (at < size && is_among(value[at], "0123456789.eE+-"))
        at++;
    return at == size;
}

bool secret_is_distinct(const char *value, size_t size)
{
    return length_among(value, value + size, "_-./+=:~!@#%^&*$") == size
           && size >= (count_digits(value, size) ? LEAST_MIXED_BYTES : LEAST_RANDOM_BYTES)
           && !is_number(value, size) && !stands_for_secret(value, size);
}

/* Such as stage1_frozen or reserved_token_12: several short words, each perhaps with a number. */
static bool is_made_of_words(const char *value, size_t size)
{
    size_t words = 0;
    for (size_t at = 0; at < size; at++, words++) {
        size_t first = at += is_upper(value[at]);
        while (at < size && value[at] >= 'a' && value[at] <= 'z')
            at++;
        for (size_t digits = 0; at < size && is_digit(value[at]) && digits < 3; digits++)
            at++;
        if (at - first >= LEAST_RANDOM_BYTES || (at < size && !is_among(value[at], "_-")))
            return false;
    }
    return words > 1;
}

bool secret_fits_hint(hint_t hint, const char *value, size_t size)
{
    if (!hint || !size || stands_for_secret(value, size))
        return false;
    if (hint == HINT_CERTAIN)
        return !is_in(word_of(value, size), " true false none null yes no 0 1 ??? ");
    if (is_number(value, size))
        return false;
    if (hint == HINT_LIKELY)
        return size >= LEAST_TOKEN_BYTES && !is_among(*value, "<[");
    if (hint == HINT_POSSIBLE)
        return secret_is_distinct(value, size) && !is_made_of_words(value, size);
    return has_random_run(value, size, true);
}

static const char *find_any(const char *at, const char *end, const char *set)
{
    while (at < end && *at && !is_among(*at, set))
        at++;
    return at;
}

static const char *skip(const char *at, const char *end, const char *set)
{
    while (at < end && is_among(*at, set))
        at++;
    return at;
}

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

static const char *judged_end(const char *start, const char *end)
{
    return start + MIN(end - start, MOST_JUDGED_BYTES);
}

/* `user` follows the "://". A password may have an @ or a / that nobody has escaped. */
static const char *secret_of_url(const char *user, const char *end, const char **start)
{
    const char *path = find_any(user, end, ENDS_VALUE "/"), *colon = find_any(user, path, ":");
    const char *at_sign = memrchr(user, '@', (size_t)(path - user));
    if (at_sign && at_sign < colon)
        return has_random_run(*start = user, (size_t)(at_sign - user), false) ? at_sign : NULL;
    if (colon == path || *user == '[')
        return NULL;
    *start = colon + 1;
    if (!at_sign && count_digits(*start, (size_t)(path - *start)) < (size_t)(path - *start))
        at_sign = memchr(path, '@',
                         (size_t)(find_any(path, judged_end(path, end), ENDS_VALUE ",") - path));
    return at_sign && at_sign > *start && !starts_with(at_sign, end, "@sha256:")
                   && !stands_for_secret(*start, (size_t)(at_sign - *start))
               ? at_sign
               : NULL;
}

/* Unlike AutoModelForSequenceClassification, which is nearly all in lower case. */
static bool has_issued_run(const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = length_among(text + at, text + size, "");
        size_t others = 0;
        for (size_t i = 0; i < length; i++)
            others += text[at + i] < 'a';
        if (length >= LEAST_ISSUED_BYTES && 5 * others > length)
            return true;
    }
    return false;
}

static bool is_issued_token(const char *word, size_t size)
{
    static const char *const prefixes[] = {"ghp_",   "gho_",  "ghs_", "github_pat_",
                                           "glpat-", "xoxb-", "AKIA", "eyJ"};
    if (size <= LEAST_RANDOM_BYTES)
        return false;
    /* The names of models start so too. */
    if (starts_with(word, word + size, "hf_") || starts_with(word, word + size, "sk-"))
        return has_issued_run(word, size);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(word, word + size, prefixes[i]))
            return true;
    return false;
}

/* As curl takes it: -u NAME:PASSWORD. */
static const char *password_of_user(const char *at, const char *end, const char **start)
{
    at = skip(at, end, " \"'");
    const char *stop = find_any(at, judged_end(at, end), ENDS_VALUE),
               *colon = find_any(at, stop, ":/");
    *start = colon + 1;
    return colon < stop && *colon == ':' && !memchr(colon, '/', (size_t)(stop - colon))
                   && secret_fits_hint(HINT_POSSIBLE, *start, (size_t)(stop - *start))
               ? stop
               : NULL;
}

/* Without the backslash of a closing quote that is escaped, or the last quote of a list. */
static size_t trimmed_size(const char *start, const char *stop, bool is_quoted)
{
    while (is_quoted && stop > start && is_among(stop[-1], "\\\"'"))
        stop--;
    return (size_t)(stop - start);
}

/* What follows a name: =VALUE, ": VALUE", or after a flag a space, each perhaps with quotes. */
static const char *value_after(const char *word, size_t length, const char *end, text_kind_t kind,
                               const char **start)
{
    const char *at = skip(skip(word + length, end, "\"'\\]"), end, " ");
    /* Python shows a command as ['--token', 'abc']. */
    at += *word == '-' && at > word + length && at < end && *at == ',';
    bool is_colon = at < end && *at == ':', is_assigned = is_colon || (at < end && *at == '=');
    if (!is_assigned && (*word != '-' || at == word + length))
        return NULL;
    hint_t hint = (is_assigned ? secret_hint_of_name : secret_hint_of_flag)(word, length);
    at = skip(at + is_assigned, end, " ");
    word_t name = word_of(word, length);
    bool has_scheme = starts_with(at, end, "Bearer ") || starts_with(at, end, "Basic ")
                      || starts_with(at, end, "token ") || starts_with(at, end, "Token ");
    /* "next token: banana" */
    if (is_colon && !has_scheme && is_in(name, " token secret authorization ")
        && kind != TEXT_IS_VALUE)
        hint = HINT_POSSIBLE;
    /* ODBC's, and not the shell's. */
    if (is_assigned && !is_colon && is_in(name, " pwd ") && at < end && !is_among(*at, "/."))
        hint = HINT_CERTAIN;
    if (!hint || at == end || is_among(*at, is_assigned ? "=:" : "-"))
        return NULL;
    const char *quote = skip(at + (*at == '['), end, "\\");
    bool is_quoted = quote < end && is_among(*quote, "\"'");
    bool is_header = has_scheme || memchr(word, '-', length);
    if (!is_quoted && (kind == TEXT_IS_CODE || (kind == TEXT_IS_VALUE && is_colon && !is_header)))
        return NULL;
    *start = is_quoted ? quote + 1 : has_scheme ? skip(find_any(at, end, " "), end, " ") : at;
    /* Of a list, all of it. */
    const char *ends = !is_quoted      ? ENDS_VALUE "&;,)"
                       : *at == '['    ? "]\r\n"
                       : *quote == '"' ? "\"\r\n"
                                       : "'\r\n";
    const char *judged = find_any(*start, judged_end(*start, end), ends);
    /* token = tokenizer.decode(x) */
    bool is_call = !is_quoted && kind == TEXT_IS_PROSE && at[-1] == ' '
                   && starts_with(*start + secret_name_length(*start, judged), judged, "(");
    if (is_call || !secret_fits_hint(hint, *start, trimmed_size(*start, judged, is_quoted)))
        return NULL;
    return *start + trimmed_size(*start, find_any(judged, end, ends), is_quoted);
}

const char *secret_from_word(const char *word, const char *end, text_kind_t kind,
                             const char **start)
{
    size_t length = secret_name_length(word, end);
    const char *after = word + length;
    if (starts_with(after, end, "://"))
        return secret_of_url(after + strlen("://"), end, start);
    if (is_issued_token(*start = word, length))
        return after;
    if (starts_with(word, end, "-u ") || starts_with(word, end, "--user "))
        return password_of_user(after, end, start);
    if (starts_with(word, end, "Bearer ")) {
        const char *stop = find_any(*start = after + 1, end, ENDS_VALUE);
        return secret_is_distinct(*start, (size_t)(stop - *start)) ? stop : NULL;
    }
    if (starts_with(word, end, "PRIVATE KEY-----\n")) {
        *start = word + strlen("PRIVATE KEY-----\n");
        const char *stop = memmem(*start, (size_t)(end - *start), "-----END", strlen("-----END"));
        const char *line_end = stop ? memrchr(*start, '\n', (size_t)(stop - *start)) : NULL;
        return line_end && !memmem(*start, (size_t)(stop - *start), "-----", 5) ? line_end : NULL;
    }
    return value_after(word, length, end, kind, start);
}
