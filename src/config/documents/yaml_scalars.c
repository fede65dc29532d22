#include "config/documents/document.h"

#define DIGITS "0123456789"

/* `words` has a space on both sides of each. */
static bool is_among(const char *text, const char *words)
{
    return strlen(text) <= strlen("FALSE") && !strchr(text, ' ')
           && strstr(words, path_format(" %s ", text).text);
}

static bool is_all(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static bool is_decimal(const char *text)
{
    size_t whole = strspn(text, DIGITS), point = text[whole] == '.';
    size_t fraction = strspn(text + whole + point, DIGITS);
    const char *rest = text + whole + point + fraction;
    if (!whole && !fraction)
        return false;
    return !*rest
           || ((*rest == 'e' || *rest == 'E')
               && is_all(rest + 1 + (rest[1] == '+' || rest[1] == '-'), DIGITS));
}

static train_status_t resolve_integer(const char *text, const char *digits, int base,
                                      json_t **value)
{
    errno = 0;
    long long number = strtoll(digits, NULL, base);
    if (errno == ERANGE)
        return FAIL(TRAIN_ERR_FORMAT, "%.40s is too big for a whole number; put it in quotes",
                    text);
    *value = json_integer(number);
    return TRAIN_OK;
}

static train_status_t resolve_real(const char *text, json_t **value)
{
    double number;
    if (!text_to_number(text + (*text == '+'), &number) || !isfinite(number))
        return FAIL(TRAIN_ERR_FORMAT, "%.40s is too big for a number; put it in quotes", text);
    *value = json_real(number);
    return TRAIN_OK;
}

train_status_t yaml_resolve_plain(const char *text, json_t **value)
{
    const char *magnitude = text + (*text == '+' || *text == '-');
    if (is_all(magnitude, DIGITS))
        return resolve_integer(text, text, 10, value);
    if (text_starts_with(text, "0x") && is_all(text + 2, DIGITS "abcdefABCDEF"))
        return resolve_integer(text, text + 2, 16, value);
    if (text_starts_with(text, "0o") && is_all(text + 2, "01234567"))
        return resolve_integer(text, text + 2, 8, value);
    if (is_decimal(magnitude))
        return resolve_real(text, value);
    *value = !*text || is_among(text, " ~ null Null NULL ") ? json_null()
             : is_among(text, " true True TRUE ")           ? json_true()
             : is_among(text, " false False FALSE ")        ? json_false()
             : is_among(text, " .nan .NaN .NAN ")           ? json_string("NaN")
             : is_among(magnitude, " .inf .Inf .INF ")
                 ? json_string(*text == '-' ? "-Infinity" : "Infinity")
                 : json_string(text);
    return TRAIN_OK;
}
