#include "formats/crc32c.h"

/* Polynomials have x^0 in their top bit. */
#define POLYNOMIAL 0x82f63b78U

/* tables[n][b]: the effect of byte b followed by n zero bytes. */
static uint32_t tables[8][256];
/* shifts[n]: the factor that stands for 2^n zero bytes. */
static uint32_t shifts[64];

static uint32_t times_x(uint32_t value)
{
    return value >> 1 ^ (POLYNOMIAL & -(value & 1));
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a; a <<= 1, b = times_x(b))
        product ^= b & -(a >> 31);
    return product;
}

static void compute_shifts(void)
{
    shifts[0] = 1U << (31 - 8);
    for (size_t n = 1; n < COUNT_OF(shifts); n++)
        shifts[n] = multiply(shifts[n - 1], shifts[n - 1]);
}

uint32_t crc32c_combine(uint32_t first, uint32_t second, uint64_t second_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_shifts);
    for (; second_size; second_size &= second_size - 1)
        first = multiply(first, shifts[__builtin_ctzll(second_size)]);
    return first ^ second;
}

static void compute_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = times_x(crc);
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
enum {
    LANE_BYTES = 16 << 10
};

static uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The instruction takes three cycles, but one can start in each. */
WITH_INSTRUCTION static uint32_t add_four_lanes(uint32_t crc, const unsigned char *bytes)
{
    uint32_t a = crc, b = 0, c = 0, d = 0;
    for (const unsigned char *end = bytes + LANE_BYTES; bytes < end; bytes += 8) {
        a = ADD_WORD(a, word_at(bytes));
        b = ADD_WORD(b, word_at(bytes + LANE_BYTES));
        c = ADD_WORD(c, word_at(bytes + 2 * LANE_BYTES));
        d = ADD_WORD(d, word_at(bytes + 3 * LANE_BYTES));
    }
    return crc32c_combine(crc32c_combine(a, b, LANE_BYTES), crc32c_combine(c, d, LANE_BYTES),
                          2 * LANE_BYTES);
}

WITH_INSTRUCTION static uint32_t crc32c_hardware(uint32_t crc, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    crc = ~crc;
    for (; size >= 4 * LANE_BYTES; bytes += 4 * LANE_BYTES, size -= 4 * LANE_BYTES)
        crc = add_four_lanes(crc, bytes);
    for (; size >= 8; bytes += 8, size -= 8)
        crc = ADD_WORD(crc, word_at(bytes));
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
