#include "unit.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

enum {
    LINE_BYTES = 300007, /* so that writes end anywhere in a piece */
    LINES = 64,
    FILE_BYTES = LINES * LINE_BYTES
};

static size_t cached_bytes(const file_t *file)
{
    static unsigned char is_cached[FILE_BYTES / 4096 + 1];
    void *mapped = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, file->descriptor, 0);
    assert_int_equal(mincore(mapped, FILE_BYTES, is_cached), 0);
    munmap(mapped, FILE_BYTES);
    size_t pages = 0;
    for (size_t i = 0; i < COUNT_OF(is_cached); i++)
        pages += is_cached[i] & 1;
    return pages * (size_t)getpagesize();
}

TEST(a_log_keeps_its_bytes_but_only_its_end_in_the_cache)
{
    static char line[LINE_BYTES], found[LINE_BYTES];
    struct statfs facts;
    assert_int_equal(statfs(*state, &facts), 0);
    if (facts.f_type == TMPFS_MAGIC)
        skip(); /* the cache is all that it has */
    file_t file;
    assert_ok(file_open(&file, path_join(*state, "log").text, O_RDWR | O_CREAT | O_APPEND));
    for (int i = 0; i < LINES; i++) {
        assert_ok(file_append(&file, memset(line, i, sizeof line), sizeof line));
        assert_ok(file_sync(&file)); /* in place of the time between two writes */
    }
    assert_in_range(cached_bytes(&file), 0, FILE_BYTES / 3);
    for (int i = 0; i < LINES; i++) {
        size_t got = 0;
        assert_ok(file_read_at(&file, (uint64_t)i * LINE_BYTES, found, sizeof found, &got));
        assert_int_equal(got, sizeof found);
        assert_memory_equal(found, memset(line, i, sizeof line), sizeof line);
    }
    assert_ok(file_close(&file, TRAIN_OK));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(a_log_keeps_its_bytes_but_only_its_end_in_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
