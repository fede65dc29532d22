#include "formats/compression/gzip.h"

#include "formats/compression/deflate.h"

struct gzip {
    deflater_t *deflater;
    uint32_t checksum, size;
    bool has_header;
};

train_status_t gzip_create(gzip_t **out)
{
    gzip_t *gzip = memory_zeroed(1, sizeof *gzip);
    train_status_t status = gzip ? deflater_create(&gzip->deflater) : FAIL_MEMORY();
    if (status == TRAIN_OK)
        *out = gzip;
    else
        free(gzip);
    return status;
}

static void append_little_endian(buffer_t *out, uint32_t value)
{
    for (int shift = 0; shift < 32; shift += 8)
        buffer_append_char(out, (char)(value >> shift));
}

train_status_t gzip_add(gzip_t *gzip, const buffer_t *data, bool is_last, buffer_t *out)
{
    /* Deflated, with no name or time, at the highest speed, on Unix. */
    static const unsigned char header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 3};
    if (data->failed)
        return FAIL_MEMORY();
    if (!gzip->has_header)
        buffer_append(out, header, sizeof header);
    gzip->has_header = true;

    gzip->checksum = deflate_crc32(gzip->checksum, data->data, data->size);
    gzip->size += (uint32_t)data->size;
    TRY(deflater_add(gzip->deflater, data->data, data->size, is_last, out));
    if (is_last) {
        append_little_endian(out, gzip->checksum);
        append_little_endian(out, gzip->size);
    }
    return out->failed ? FAIL_MEMORY() : TRAIN_OK;
}

void gzip_destroy(gzip_t *gzip)
{
    if (gzip)
        deflater_destroy(gzip->deflater);
    free(gzip);
}
