#include "base/random.h"
#include "formats/crc32c.h"
#include "unit.h"

enum {
    ROUND_BYTES = 64 << 10 /* what the four lanes take at a time */
};

static unsigned char data[3 * ROUND_BYTES + 64];

static int fill(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)random_next(&seed);
    return 0;
}

static uint32_t bit_by_bit(uint32_t crc, const unsigned char *bytes, size_t size)
{
    crc = ~crc;
    for (size_t i = 0; i < size * 8; i++)
        crc = crc >> 1 ^ ((crc ^ bytes[i / 8] >> i % 8) & 1 ? 0x82f63b78 : 0);
    return ~crc;
}

TEST(the_lanes_agree_with_the_definition_at_any_size_and_alignment)
{
    assert_int_equal(bit_by_bit(0, (const unsigned char *)"123456789", 9), 0xe3069283);
    for (size_t rounds = 1; rounds <= 3; rounds++)
        for (size_t start = 0; start < 19; start++) {
            size_t size = rounds * ROUND_BYTES + start - 9;
            uint32_t before = (uint32_t)(start * 0x12345679),
                     expected = bit_by_bit(before, data + start, size);
            assert_int_equal(crc32c(before, data + start, size), expected);
            assert_int_equal(crc32c_portable(before, data + start, size), expected);
        }
}

TEST(two_checksums_combine_into_that_of_the_whole)
{
    const size_t splits[] = {0, 1, 7, 4096, ROUND_BYTES + 3, sizeof data - 1, sizeof data};
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        size_t rest = sizeof data - splits[i];
        assert_int_equal(
            crc32c_combine(crc32c(0, data, splits[i]), crc32c(0, data + splits[i], rest), rest),
            crc32c(0, data, sizeof data));
    }
}

/* Such runs are too long to sum, but two halves must shift a checksum as their whole does. */
TEST(combining_takes_sizes_beyond_32_bits)
{
    for (uint64_t half = 3; half < UINT64_MAX / 4; half *= 2)
        assert_int_equal(crc32c_combine(crc32c_combine(0xe3069283, 0, half), 0, half),
                         crc32c_combine(0xe3069283, 0, 2 * half));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lanes_agree_with_the_definition_at_any_size_and_alignment),
        cmocka_unit_test(two_checksums_combine_into_that_of_the_whole),
        cmocka_unit_test(combining_takes_sizes_beyond_32_bits),
    };
    return cmocka_run_group_tests(tests, fill, NULL);
}
