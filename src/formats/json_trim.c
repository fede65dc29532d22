/* Each function gets the start of a value, and returns its end or NULL. */
#include "formats/json_trim.h"

enum {
    DEEPEST = 64
};

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

static const char *skip_scalar(const char *start)
{
    const char *at = start;
    if (*at != '"') {
        while (is_digit(*at) || (*at >= 'a' && *at <= 'z') || *at == '.' || *at == '-' || *at == '+'
               || *at == 'E')
            at++;
        return at > start ? at : NULL;
    }
    for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];)
        at += 2;
    return *at == '"' ? at + 1 : NULL;
}

static const json_wanted_t *find_wanted(const json_wanted_t *wanted, const char *key, size_t size)
{
    for (; wanted->key; wanted++)
        if (wanted->is_inverse ? !text_starts_with(key, wanted->key)
                               : *key == *wanted->key && strlen(wanted->key) == size
                                     && !memcmp(key, wanted->key, size))
            return wanted;
    return NULL;
}

static const char *walk(const char *at, const json_wanted_t *wanted, buffer_t *out, int depth);

/* With a NULL `wanted` it only skips. */
static const char *walk_container(const char *at, const json_wanted_t *wanted, buffer_t *out,
                                  int depth)
{
    char closer = *at == '{' ? '}' : ']';
    size_t kept = 0;
    at = skip_space(at + 1);
    for (bool has_more = *at != closer; has_more; at = skip_space(at + has_more)) {
        const char *start = at;
        const json_wanted_t *member = wanted ? &(json_wanted_t){.inside = wanted} : NULL;
        if (closer == '}') {
            const char *end = *start == '"' ? skip_scalar(start) : NULL;
            if (!end || *(at = skip_space(end)) != ':'
                || (wanted && memchr(start, '\\', (size_t)(end - start))))
                return NULL;
            member = wanted ? find_wanted(wanted, start + 1, (size_t)(end - start - 2)) : NULL;
            at = skip_space(at + 1);
        }
        if (out && member && !member->is_bare) {
            buffer_append(out, ",", kept++ > 0);
            buffer_append(out, start, (size_t)(at - start));
        }
        if (!(at = walk(at, member ? member->inside : NULL, member ? out : NULL, depth + 1)))
            return NULL;
        has_more = *(at = skip_space(at)) == ',';
    }
    return *at == closer ? at + 1 : NULL;
}

/* `out` is NULL for a value that is cut out. */
static const char *walk(const char *at, const json_wanted_t *wanted, buffer_t *out, int depth)
{
    bool is_container = (*at == '{' || *at == '[') && depth < DEEPEST;
    bool is_trimmed = is_container && wanted;
    bool is_kept = out && !(is_trimmed && wanted->is_bare);
    if (is_kept && is_trimmed)
        buffer_append_char(out, *at);
    const char *end = is_container ? walk_container(at, wanted, out, depth) : skip_scalar(at);
    const char *rest = end && is_trimmed ? end - 1 : at;
    if (is_kept && end)
        buffer_append(out, rest, (size_t)(end - rest));
    return end;
}

bool json_trim(const char *text, const json_wanted_t *wanted, buffer_t *out)
{
    const char *end = walk(skip_space(text), wanted, out, 0);
    return end && !*skip_space(end) && !out->failed;
}
