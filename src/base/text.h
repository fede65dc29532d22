/* UTF-8, and making users' text safe for where it is going. The program's locale plays no part. */
#pragma once

#include "base/buffer.h"

/* Returns the length of the character at `text`, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);
size_t utf8_encode(char out[4], uint32_t code);
bool utf8_is_valid(const char *text, size_t size);

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* With that character in place of each byte that is not valid. */
void buffer_append_valid_utf8(buffer_t *out, const char *text, size_t size);

static inline bool is_control_code(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool is_alphanumeric(char character)
{
    return is_digit(character) || ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/* The value of a hex digit, or -1. */
int hex_value(char digit);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_equals(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* Copies as much as fits, with control characters and bad bytes as \xNN. Returns the length. */
size_t text_printable(char *out, size_t out_size, const char *text, size_t size);
void buffer_append_printable(buffer_t *out, const char *text, size_t size);
/* The same, but newlines stay, and the last line gets one. */
void buffer_append_printable_lines(buffer_t *out, const char *text);

/* As a command for a POSIX shell. A word is quoted only if it needs to be. */
void buffer_append_command(buffer_t *out, char *const *words);

/* Every byte but letters, digits and those in `plain` becomes %XX. The second undoes it, in place.
 */
void buffer_append_percent_encoded(buffer_t *out, const char *text, const char *plain);
void text_percent_decode(char *text);

/* Makes one harmless path component, cut at a character boundary to fit. */
void text_file_name(char *out, size_t out_size, const char *text);

/* Loads a file that a person wrote, as UTF-8. It may be UTF-16, if it has a byte-order mark. */
train_status_t text_load(const char *path, size_t limit, buffer_t *text);

/* Terminal columns that printable text takes, and how many of its bytes fit in `columns`. A
 * character that the C library does not know counts as wide. */
size_t text_width(const char *text, size_t size);
size_t text_fit(const char *text, size_t size, size_t columns);

/* Edits needed to turn one into the other; only their first 63 bytes count. */
size_t text_distance(const char *a, const char *b);
