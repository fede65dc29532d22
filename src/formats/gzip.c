/* Numerical programs have a `deflate` of their own, and many programs a `crc32`, which even zlib's
 * own calls would reach. So zlib is called privately, and only compresses: the frame is made here.
 */
#include "formats/gzip.h"

#include "base/libraries/private_library.h"

#include <dlfcn.h>
#include <zlib.h>

enum {
    RAW_WINDOW_BITS = -15,
    MEMORY_LEVEL = 8,
    BLOCK_BYTES = 16 << 10
};

struct gzip {
    z_stream stream;
    uint32_t checksum, size;
    bool has_header;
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
    zlib.is_loaded =
        private_library_load("libz.so.1", TRAIN_ZLIB_DIRECTORY, functions, COUNT_OF(functions));
    /* A program with a whole zlib of its own gets zlib's inner calls, and two must not be mixed. */
    void *own = dlsym(RTLD_DEFAULT, "deflateReset");
    Dl_info first, next;
    bool is_whole = own && dladdr(own, &first);
    for (size_t i = 0; is_whole && i < COUNT_OF(functions); i++)
        is_whole = dladdr(dlsym(RTLD_DEFAULT, functions[i].name), &next)
                   && next.dli_fbase == first.dli_fbase;
    for (size_t i = 0; is_whole && i < COUNT_OF(functions); i++)
        memcpy(functions[i].pointer, &(void *){dlsym(RTLD_DEFAULT, functions[i].name)}, sizeof own);

    for (uint32_t byte = 0; byte < COUNT_OF(crc_table); byte++) {
        crc_table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            crc_table[byte] = crc_table[byte] >> 1 ^ (crc_table[byte] & 1 ? 0xedb88320 : 0);
    }
}

train_status_t gzip_create(gzip_t **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!zlib.is_loaded)
        return FAIL(TRAIN_ERR_STATE, "zlib is needed, and cannot be loaded");
    gzip_t *gzip = memory_zeroed(1, sizeof *gzip);
    if (!gzip
        || zlib.start(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW_BITS, MEMORY_LEVEL,
                      Z_DEFAULT_STRATEGY, ZLIB_VERSION, (int)sizeof gzip->stream)
               != Z_OK) {
        free(gzip);
        return FAIL_MEMORY();
    }
    *out = gzip;
    return TRAIN_OK;
}

static void append_little_endian(buffer_t *out, uint32_t value)
{
    for (int shift = 0; shift < 32; shift += 8)
        buffer_append_char(out, (char)(value >> shift));
}

train_status_t gzip_add(gzip_t *gzip, const buffer_t *data, bool is_last, buffer_t *out)
{
    /* Deflated, with no name or time, at the highest speed, on Unix. */
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 4, 3};
    if (data->failed)
        return FAIL_MEMORY();
    if (!gzip->has_header)
        buffer_append(out, header, sizeof header);
    gzip->has_header = true;

    uint32_t crc = ~gzip->checksum;
    for (size_t i = 0; i < data->size; i++)
        crc = crc >> 8 ^ crc_table[(crc ^ (unsigned char)data->data[i]) & 0xff];
    gzip->checksum = ~crc;
    gzip->size += (uint32_t)data->size;

    z_stream *stream = &gzip->stream;
    stream->next_in = (Bytef *)data->data;
    stream->avail_in = (uInt)data->size;
    do {
        if (!(stream->next_out = (Bytef *)buffer_room(out, BLOCK_BYTES)))
            return FAIL_MEMORY();
        stream->avail_out = BLOCK_BYTES;
        zlib.compress(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
        out->size += BLOCK_BYTES - stream->avail_out;
    } while (!stream->avail_out);
    if (is_last) {
        append_little_endian(out, gzip->checksum);
        append_little_endian(out, gzip->size);
    }
    return out->failed ? FAIL_MEMORY() : TRAIN_OK;
}

void gzip_destroy(gzip_t *gzip)
{
    if (gzip)
        zlib.end(&gzip->stream);
    free(gzip);
}
