#include "formats/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(buffer_t *out, const void *data, size_t size)
{
    for (size_t at = 0; at < size; at += 3) {
        uint8_t bytes[3] = {0};
        size_t count = MIN(size - at, sizeof bytes);
        memcpy(bytes, (const uint8_t *)data + at, count);
        uint32_t group = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
        char text[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++)
            text[i] = digits[group >> (18 - 6 * i) & 63];
        buffer_append(out, text, sizeof text);
    }
}

bool base64_decode(buffer_t *out, const char *text, size_t length)
{
    if (length % 4)
        return false;
    for (int padding = 0; padding < 2 && length && text[length - 1] == '='; padding++)
        length--;
    uint8_t places[UINT8_MAX + 1] = {0}; /* counted from 1 */
    for (uint8_t i = 0; digits[i]; i++)
        places[(uint8_t)digits[i]] = i + 1;
    uint32_t bits = 0;
    for (size_t at = 0; at < length; at++) {
        uint32_t place = places[(uint8_t)text[at]];
        if (!place)
            return false;
        bits = bits << 6 | (place - 1);
        if (at % 4)
            buffer_append_char(out, (char)(bits >> (6 - 2 * (at % 4))));
    }
    return !out->failed;
}
