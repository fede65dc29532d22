#include "formats/crc32c.h"

/* tables[n][b]: the effect of byte b followed by n zero bytes. */
static uint32_t tables[8][256];

static void compute_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
            tables[n][byte] = crc;
        }
    }
}

uint32_t crc32c_portable(uint32_t crc, const void *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_tables);
    const unsigned char *bytes = data;
    crc = ~crc;
    for (; size >= 8; bytes += 8, size -= 8) {
        uint32_t next = 0;
        for (int i = 0; i < 8; i++)
            next ^= tables[7 - i][(bytes[i] ^ (i < 4 ? crc >> 8 * i : 0)) & 0xff];
        crc = next;
    }
    for (; size; bytes++, size--)
        crc = crc >> 8 ^ tables[0][(crc ^ *bytes) & 0xff];
    return ~crc;
}

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_INSTRUCTION __attribute__((target("sse4.2")))
#define HAS_INSTRUCTION() __builtin_cpu_supports("sse4.2")
#define ADD_WORD(crc, word) (uint32_t) _mm_crc32_u64(crc, word)
#define ADD_BYTE(crc, byte) _mm_crc32_u8(crc, byte)
#elif defined(__aarch64__) && defined(__AARCH64EL__) && !defined(__clang__)
#include <sys/auxv.h>
#define WITH_INSTRUCTION __attribute__((target("+crc")))
#define HAS_INSTRUCTION() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define ADD_WORD(crc, word) __builtin_aarch64_crc32cx(crc, word)
#define ADD_BYTE(crc, byte) __builtin_aarch64_crc32cb(crc, byte)
#endif

#ifdef WITH_INSTRUCTION
WITH_INSTRUCTION static uint32_t crc32c_hardware(uint32_t crc, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    crc = ~crc;
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        crc = ADD_WORD(crc, word);
    }
    for (; size; bytes++, size--)
        crc = ADD_BYTE(crc, *bytes);
    return ~crc;
}
#endif

uint32_t crc32c(uint32_t crc, const void *data, size_t size)
{
#ifdef WITH_INSTRUCTION
    if (HAS_INSTRUCTION())
        return crc32c_hardware(crc, data, size);
#endif
    return crc32c_portable(crc, data, size);
}
