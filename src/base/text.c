#include "base/text.h"

#include "base/files/file.h"

#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <wchar.h>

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

void buffer_append_valid_utf8(buffer_t *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        buffer_append(out, length ? text + at : REPLACEMENT_CHARACTER,
                      length ? length : strlen(REPLACEMENT_CHARACTER));
        at += length ? length : 1;
    }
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

static void append_shell_word(buffer_t *out, const char *word)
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

void buffer_append_command(buffer_t *out, char *const *words)
{
    for (char *const *word = words; word && *word; word++) {
        buffer_append_text(out, word == words ? "" : " ");
        append_shell_word(out, *word);
    }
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

static train_status_t convert_utf16(const char *path, buffer_t *text)
{
    buffer_t converted = {0};
    size_t left = text->size, room = 2 * text->size;
    char *from = text->data, *to = buffer_room(&converted, room);
    if (!to)
        return FAIL_MEMORY();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool is_whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    converted.size = (size_t)(to - converted.data);
    buffer_free(text);
    *text = converted;
    return is_whole ? TRAIN_OK : FAIL(TRAIN_ERR_FORMAT, "%s is not valid UTF-16", path);
}

train_status_t text_load(const char *path, size_t limit, buffer_t *text)
{
    TRY(file_load(path, limit, text));
    const char *start = buffer_text(text);
    if (text_starts_with(start, "\xff\xfe") || text_starts_with(start, "\xfe\xff"))
        return convert_utf16(path, text);
    if (text_starts_with(start, "\xef\xbb\xbf"))
        buffer_drop_front(text, 3);
    if (strlen(buffer_text(text)) < text->size)
        return FAIL(TRAIN_ERR_FORMAT,
                    "%s is not a text file: it has a zero byte. If it is UTF-16 with no byte-order "
                    "mark, save it as UTF-8",
                    path);
    return TRAIN_OK;
}

static locale_t utf8_locale;

static void open_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static size_t code_width(uint32_t code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (code < 0x80)
        return 1;
    pthread_once(&once, open_utf8_locale);
    locale_t programs = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)code);
    uselocale(programs);
    return width < 0 ? 2 : (size_t)width;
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
