/* Numerical programs have a `deflate` of their own, and some a whole other zlib, which even this
 * one's own calls would reach. So it is loaded apart. It only compresses: the frames are ours. */
#include "formats/compression/deflate.h"

#include "base/libraries/private_library.h"

#include <zlib.h>

enum {
    RAW_WINDOW_BITS = -15,
    MEMORY_LEVEL = 8,
    BLOCK_BYTES = 16 << 10
};

struct deflater {
    z_stream stream;
};

static struct {
    __typeof__(deflateInit2_) *start;
    __typeof__(deflate) *compress;
    __typeof__(deflateEnd) *end;
    bool is_loaded;
} zlib;

static uint32_t crc_table[256];

static void load(void)
{
    static const library_function_t functions[] = {
        {"deflateInit2_", &zlib.start}, {"deflate", &zlib.compress}, {"deflateEnd", &zlib.end}};
    zlib.is_loaded = private_library_load_apart("libz.so.1", TRAIN_ZLIB_DIRECTORY, functions,
                                                COUNT_OF(functions));

    for (uint32_t byte = 0; byte < COUNT_OF(crc_table); byte++) {
        crc_table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            crc_table[byte] = crc_table[byte] >> 1 ^ (crc_table[byte] & 1 ? 0xedb88320 : 0);
    }
}

static void *allocate(void *unused, uInt count, uInt size)
{
    (void)unused;
    return memory_resize(NULL, (size_t)count * size);
}

static void release(void *unused, void *memory)
{
    (void)unused;
    free(memory);
}

train_status_t deflater_create(deflater_t **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!zlib.is_loaded)
        return FAIL(TRAIN_ERR_STATE, "zlib is needed, and cannot be loaded");
    deflater_t *deflater = memory_zeroed(1, sizeof *deflater);
    if (deflater)
        deflater->stream = (z_stream){.zalloc = allocate, .zfree = release};
    if (!deflater
        || zlib.start(&deflater->stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW_BITS, MEMORY_LEVEL,
                      Z_DEFAULT_STRATEGY, ZLIB_VERSION, (int)sizeof deflater->stream)
               != Z_OK) {
        free(deflater);
        return FAIL_MEMORY();
    }
    *out = deflater;
    return TRAIN_OK;
}

train_status_t deflater_add(deflater_t *deflater, const void *data, size_t size, bool is_last,
                            buffer_t *out)
{
    z_stream *stream = &deflater->stream;
    stream->next_in = (Bytef *)data;
    stream->avail_in = (uInt)size;
    do {
        if (!(stream->next_out = (Bytef *)buffer_room(out, BLOCK_BYTES)))
            return FAIL_MEMORY();
        stream->avail_out = BLOCK_BYTES;
        zlib.compress(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
        out->size += BLOCK_BYTES - stream->avail_out;
    } while (!stream->avail_out);
    return TRAIN_OK;
}

void deflater_destroy(deflater_t *deflater)
{
    if (deflater)
        zlib.end(&deflater->stream);
    free(deflater);
}

uint32_t deflate_crc32(uint32_t crc, const void *data, size_t size)
{
    crc = ~crc;
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ crc_table[(crc ^ ((const uint8_t *)data)[i]) & 0xff];
    return ~crc;
}
