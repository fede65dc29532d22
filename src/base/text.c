#include "base/text.h"

#include "base/memory.h"

#include <stdio.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *code = value;
    bool surrogate = value >= 0xd800 && value < 0xe000;
    return value < least[length] || value > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_encode(char out[4], uint32_t code)
{
    if (code < 0x80) {
        out[0] = (char)code;
        return 1;
    }
    size_t length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)((0xff00U >> length) | code);
    return length;
}

bool utf8_is_valid(const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        if (!length)
            return false;
        at += length;
    }
    return true;
}

int hex_value(char digit)
{
    if (is_digit(digit))
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

size_t text_printable(char *out, size_t out_size, const char *text, size_t size)
{
    size_t written = 0;
    for (size_t at = 0; at < size && written + 4 < out_size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        if (length && (!is_control_code(code) || code == '\t')) {
            memcpy(out + written, text + at, length);
            written += length;
            at += length;
        } else {
            written += (size_t)snprintf(out + written, 5, "\\x%02x", (unsigned char)text[at++]);
        }
    }
    out[written] = '\0';
    return written;
}

void buffer_append_printable(buffer_t *out, const char *text, size_t size)
{
    char *room = buffer_room(out, 4 * size + 5);
    if (room)
        out->size += text_printable(room, 4 * size + 5, text, size);
}

void buffer_append_printable_lines(buffer_t *out, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        buffer_append_printable(out, text, size);
        buffer_append_char(out, '\n');
        text += size + (text[size] == '\n');
    }
}

void buffer_append_shell_word(buffer_t *out, const char *word)
{
    bool plain = *word != '\0';
    for (const char *at = word; *at; at++)
        plain = plain && (is_alphanumeric(*at) || strchr("_-+=/.,:@%", *at));
    if (plain) {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_char(out, '\'');
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append_char(out, *at);
    }
    buffer_append_char(out, '\'');
}

void buffer_append_percent_encoded(buffer_t *out, const char *text, const char *plain)
{
    for (; *text; text++) {
        if (is_alphanumeric(*text) || strchr(plain, *text))
            buffer_append_char(out, *text);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

void text_percent_decode(char *text)
{
    char *out = text;
    for (; *text; text++) {
        if (*text == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0) {
            *out++ = (char)(hex_value(text[1]) * 16 + hex_value(text[2]));
            text += 2;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

void text_file_name(char *out, size_t out_size, const char *text)
{
    size_t size = strlen(text), written = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        /* A leading dot hides a name or climbs out; the others read as an option or a formula. */
        bool kept = length > 1 ? !is_control_code(code)
                               : is_alphanumeric(text[at]) || (at && strchr("-.+=,", text[at]));
        size_t needed = kept ? length : 1;
        if (written + needed >= out_size)
            break;
        memcpy(out + written, kept ? text + at : "_", needed);
        written += needed;
        at += length ? length : 1;
    }
    if (!written)
        out[written++] = '_';
    out[written] = '\0';
}

static uint32_t utf16_unit(const buffer_t *text, size_t at, bool big_endian)
{
    const unsigned char *bytes = (const unsigned char *)text->data + at;
    return (uint32_t)bytes[big_endian ? 0 : 1] << 8 | bytes[big_endian ? 1 : 0];
}

static void convert_utf16(buffer_t *text, bool big_endian)
{
    buffer_t converted = {0};
    for (size_t at = 0; at + 1 < text->size; at += 2) {
        uint32_t code = utf16_unit(text, at, big_endian);
        uint32_t next = at + 3 < text->size ? utf16_unit(text, at + 2, big_endian) : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        char bytes[4];
        buffer_append(&converted, bytes, utf8_encode(bytes, code));
    }
    buffer_free(text);
    *text = converted;
}

void text_normalize_encoding(buffer_t *text)
{
    if (text->size >= 2) {
        /* Without a mark, the zero half of a first ASCII character gives UTF-16 away. */
        uint32_t first = utf16_unit(text, 0, true);
        if (first == 0xfeff || (first > 0 && first < 0x80))
            convert_utf16(text, true);
        else if (first == 0xfffe || (first > 0 && (first & 0x80ff) == 0))
            convert_utf16(text, false);
    }
    if (text->size >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0)
        buffer_drop_front(text, 3);
}

static size_t code_width(uint32_t code)
{
    if (code >= 0x300 && code < 0x370)
        return 0;
    bool is_wide =
        (code >= 0x1100 && code < 0x1160) || (code >= 0x231a && code < 0x2400) || code >= 0x25fd;
    return is_wide ? 2 : 1;
}

static size_t measure(const char *text, size_t size, size_t columns, size_t *width)
{
    size_t at = 0;
    for (*width = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        if (*width + code_width(code) > columns)
            break;
        *width += code_width(code);
        at += length ? length : 1;
    }
    return at;
}

size_t text_width(const char *text, size_t size)
{
    size_t width;
    measure(text, size, SIZE_MAX, &width);
    return width;
}

size_t text_fit(const char *text, size_t size, size_t columns)
{
    size_t width;
    return measure(text, size, columns, &width);
}

size_t text_distance(const char *a, const char *b)
{
    size_t costs[64];
    size_t a_length = strnlen(a, 63), b_length = strnlen(b, 63);
    for (size_t j = 0; j < COUNT_OF(costs); j++)
        costs[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = costs[0];
        costs[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (a[i - 1] != b[j - 1]);
            size_t inserted = MIN(costs[j], costs[j - 1]) + 1;
            diagonal = costs[j];
            costs[j] = MIN(replaced, inserted);
        }
    }
    return costs[b_length];
}
