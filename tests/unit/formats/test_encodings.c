#include "base/memory.h"
#include "base/random.h"
#include "formats/crc32c.h"
#include "formats/events.h"
#include "formats/row.h"
#include "unit.h"

#include <math.h>

TEST(both_checksums_match_the_standard_and_each_other)
{
    unsigned char data[300];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)random_next(&seed);
    assert_int_equal(crc32c(0, "123456789", 9), 0xe3069283);
    assert_int_equal(crc32c_portable(0, "123456789", 9), 0xe3069283);
    for (size_t split = 0; split < sizeof data; split++)
        assert_int_equal(crc32c(crc32c_portable(0, data, split), data + split, sizeof data - split),
                         crc32c(0, data, sizeof data));
}

static void assert_hex(buffer_t *bytes, const char *expected)
{
    buffer_t hex = {0};
    for (size_t i = 0; i < bytes->size; i++)
        buffer_printf(&hex, "%02x", (unsigned char)bytes->data[i]);
    assert_string_equal(buffer_text(&hex), expected);
    buffer_free(&hex);
    buffer_free(bytes);
}

TEST(event_records_match_known_bytes)
{
    buffer_t out = {0};
    events_append_version(&out, 1700000000);
    assert_hex(&out,
               "1800000000000000a37f4b220900000040fc54d9411a0d627261696e2e4576656e743a32eced8f9d");
    event_t event = event_begin(&out, 1700000001, 1);
    event_add_scalar(&event, "loss", 4, SERIES_VALUE, 0.5);
    event_end(&event);
    assert_hex(
        &out,
        "1a00000000000000129bd82d0900004040fc54d94110012a0d0a0b0a046c6f7373150000003f97d67404");
}

static const char full_line[] =
    "{\"step\":7,\"timestamp\":1798184821.25,\"time_total_s\":0.41,\"training_iteration\":8,"
    "\"at_step\":9,\"late\":true,\"checkpoint_dir_name\":\"checkpoint_000001\",\"a\\\"\\u2028\":"
    "\"NaN\","
    "\"lr\":0.01,\"n\":5,\"spread\":{\"a\\\"\\u2028\":{\"ranks\":4,\"weight\":4.5,\"min\":\"-"
    "Infinity\","
    "\"min_rank\":0,\"max\":4,\"max_rank\":3,\"std\":\"NaN\",\"nan_rank\":2},\"n\":{\"ranks\":1,"
    "\"weight\":1,\"min\":5,\"min_rank\":2,\"max\":5,\"max_rank\":2,\"std\":0,\"reduce\":\"last\","
    "\"last_rank\":2}}}\n";

TEST(a_row_reads_back_and_no_part_of_one_does)
{
    names_t *names = names_create();
    row_t row = {0};
    buffer_t out = {0};
    size_t size = strlen(full_line) - 1;
    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(row_parse(&row, full_line, cut, names, 4), TRAIN_ERR_FORMAT);
    assert_ok(row_parse(&row, full_line, size, names, 4));
    assert_true(isnan(row.values[0].value) && row.values[1].ranks == 4 && row.head.at_step == 9);
    row_format(&out, &row, 4);
    assert_string_equal(buffer_text(&out), full_line);
    buffer_free(&out);
    row_free(&row);
    names_destroy(names);
}

TEST(a_mangled_row_is_refused_or_read_but_never_overrun)
{
    names_t *names = names_create();
    row_t row = {0};
    uint64_t seed = 3;
    int refused = 0;
    for (int i = 0; i < 50000; i++) {
        size_t size = strlen(full_line) - 1;
        char *line = memcpy(memory_resize(NULL, size), full_line, size);
        size_t place = random_next(&seed) % size;
        line[place] = (char)random_next(&seed);
        train_status_t status = row_parse(&row, line, size, names, 4);
        assert_true(status == TRAIN_OK || status == TRAIN_ERR_FORMAT);
        refused += status != TRAIN_OK;
        free(line);
    }
    assert_in_range(refused, 40000, 49999);
    row_free(&row);
    names_destroy(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_checksums_match_the_standard_and_each_other),
        cmocka_unit_test(event_records_match_known_bytes),
        cmocka_unit_test(a_row_reads_back_and_no_part_of_one_does),
        cmocka_unit_test(a_mangled_row_is_refused_or_read_but_never_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
