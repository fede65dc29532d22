#include "formats/compression/png.h"

#include "formats/compression/deflate.h"

#include <arpa/inet.h>

/* The signature, then the length and type of the first chunk. */
#define PNG_START "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"

enum {
    SIGNATURE_BYTES = 8,
    HEADER_BYTES = 13,
    BITS_PER_CHANNEL = 8,
    FILTER_SUBTRACT_LEFT = 1,
    ADLER_MODULUS = 65521
};

typedef struct header {
    uint32_t width, height; /* big-endian */
    uint8_t bits, colour_type, compression, filtering, interlacing;
} header_t;

static const uint8_t colour_types[] = {[1] = 0, [3] = 2, [4] = 6};

static void append_big_endian(buffer_t *out, uint32_t value)
{
    buffer_append(out, &(uint32_t){htonl(value)}, sizeof value);
}

static void append_chunk(buffer_t *out, const char *type, const void *data, size_t size)
{
    append_big_endian(out, (uint32_t)size);
    buffer_append_text(out, type);
    buffer_append(out, data, size);
    append_big_endian(out, deflate_crc32(deflate_crc32(0, type, strlen(type)), data, size));
}

/* Appends a zlib stream of the rows. Differences from the pixel before compress far better. */
static train_status_t compress_rows(deflater_t *deflater, const uint8_t *pixels,
                                    image_shape_t shape, buffer_t *out)
{
    size_t channels = (size_t)shape.channels, row_bytes = (size_t)shape.width * channels;
    buffer_auto_t scratch = {0};
    uint8_t *row = (uint8_t *)buffer_room(&scratch, row_bytes + 1);
    if (!row)
        return FAIL_MEMORY();
    buffer_append_text(out, "\x78\x01");
    uint64_t sum = 1, sum_of_sums = 0;
    for (int y = 1; y <= shape.height; y++, pixels += row_bytes) {
        row[0] = FILTER_SUBTRACT_LEFT;
        for (size_t i = 0; i < row_bytes; i++)
            row[i + 1] = (uint8_t)(pixels[i] - (i < channels ? 0 : pixels[i - channels]));
        for (size_t i = 0; i <= row_bytes; i++) {
            sum += row[i];
            sum_of_sums += sum;
        }
        sum %= ADLER_MODULUS;
        sum_of_sums %= ADLER_MODULUS;
        TRY(deflater_add(deflater, row, row_bytes + 1, y == shape.height, out));
    }
    append_big_endian(out, (uint32_t)(sum_of_sums << 16 | sum));
    return out->failed ? FAIL_MEMORY() : TRAIN_OK;
}

train_status_t png_encode(buffer_t *out, const uint8_t *pixels, image_shape_t shape)
{
    deflater_t *deflater;
    buffer_auto_t rows = {0};
    TRY(deflater_create(&deflater));
    train_status_t status = compress_rows(deflater, pixels, shape, &rows);
    deflater_destroy(deflater);
    TRY(status);
    header_t header = {.width = htonl((uint32_t)shape.width),
                       .height = htonl((uint32_t)shape.height),
                       .bits = BITS_PER_CHANNEL,
                       .colour_type = colour_types[shape.channels]};
    buffer_append(out, PNG_START, SIGNATURE_BYTES);
    append_chunk(out, "IHDR", &header, HEADER_BYTES);
    append_chunk(out, "IDAT", rows.data, rows.size);
    append_chunk(out, "IEND", "", 0);
    return out->failed ? FAIL_MEMORY() : TRAIN_OK;
}

image_shape_t png_shape(const buffer_t *png)
{
    header_t header;
    size_t start = sizeof PNG_START - 1;
    if (png->size < start + sizeof header || memcmp(png->data, PNG_START, start) != 0)
        return (image_shape_t){0};
    memcpy(&header, png->data + start, sizeof header);
    uint32_t width = ntohl(header.width), height = ntohl(header.height);
    const uint8_t *type = memchr(colour_types + 1, header.colour_type, sizeof colour_types - 1);
    if (!type || !width || !height || MAX(width, height) > INT32_MAX)
        return (image_shape_t){0};
    return (image_shape_t){(int)width, (int)height, (int)(type - colour_types)};
}
