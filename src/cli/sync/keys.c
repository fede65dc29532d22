#include "cli/sync/keys.h"

#include "base/random.h"
#include "tools/memory.h"

enum {
    MOST_KEY_CHARACTERS = 250,
    HASH_DIGITS = 12
};

/* MLflow takes what its Python calls a letter, which varies with the version. These always were. */
static const struct {
    uint32_t first, last;
} letters[] = {
    {0xb5, 0xb5},     {0xc0, 0xd6},     {0xd8, 0xf6},     {0xf8, 0x24f},    /* Latin */
    {0x1e00, 0x1eff}, {0x386, 0x386},   {0x388, 0x38a},   {0x38c, 0x38c},   /* and Greek */
    {0x38e, 0x3a1},   {0x3a3, 0x3f5},   {0x400, 0x481},   {0x48a, 0x527},   /* and Cyrillic */
    {0x5d0, 0x5ea},   {0x620, 0x64a},   {0x3041, 0x3096}, {0x30a1, 0x30fa}, /* Hebrew to kana */
    {0x30fc, 0x30ff}, {0x4e00, 0x9fcc}, {0xac00, 0xd7a3},                   /* Han and Hangul */
};

static bool is_allowed(uint32_t code)
{
    if (code < 0x80)
        return is_alphanumeric((char)code) || strchr(" _-.:/", (int)code);
    for (size_t i = 0; i < COUNT_OF(letters); i++)
        if (code >= letters[i].first && code <= letters[i].last)
            return true;
    return false;
}

/* A key may become a file's path on the server, and must be the only way to write that path. */
static bool is_plain_path(const char *name)
{
    if (text_starts_with(name, ".."))
        return false;
    for (const char *part = name;; part++) {
        size_t size = strcspn(part, "/");
        if (size <= 2 && strspn(part, ".") == size)
            return false;
        part += size;
        if (!*part)
            return true;
    }
}

static bool ends_like_hash(const char *name)
{
    const char *dash = strrchr(name, '-');
    return dash && strlen(dash + 1) == HASH_DIGITS
           && strspn(dash + 1, "0123456789abcdef") == HASH_DIGITS;
}

uint64_t key_hash(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++) {
        uint64_t state = hash ^ (unsigned char)*text;
        hash = random_next(&state);
    }
    return hash;
}

char *key_for_name(const char *name)
{
    buffer_auto_t key = {0};
    bool is_path = is_plain_path(name), is_kept = is_path && !ends_like_hash(name);
    size_t characters = 0, fitting_bytes = 0;
    for (size_t at = 0, length = strlen(name); at < length;) {
        uint32_t code = 0;
        size_t size = utf8_decode(name + at, length - at, &code);
        bool stays = size && is_allowed(code) && (is_path || (code != '/' && (at || code != '.')));
        buffer_append(&key, stays ? name + at : "_", stays ? size : 1);
        is_kept &= stays;
        at += MAX(size, 1);
        if (++characters <= MOST_KEY_CHARACTERS - 1 - HASH_DIGITS)
            fitting_bytes = key.size;
    }
    if (!is_kept || characters > MOST_KEY_CHARACTERS) {
        key.size = fitting_bytes;
        buffer_printf(&key, "-%0*" PRIx64, HASH_DIGITS, key_hash(name) >> (64 - 4 * HASH_DIGITS));
    }
    return or_die(buffer_take(&key));
}
