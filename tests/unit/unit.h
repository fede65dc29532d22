/* cmocka, with the headers that it needs first. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/files/file.h"
#include "base/memory.h"

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define assert_ok(call) assert_int_equal(call, TRAIN_OK)
#define assert_contains(text, part) assert_non_null(strstr(text, part))

/* As set-up and tear-down: *state is the path of a new directory. */
static inline int make_scratch_directory(void **state)
{
    static path_t path;
    path = path_format("%s/libtrain-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return (*state = mkdtemp(path.text)) ? 0 : 1;
}

static inline int remove_scratch_directory(void **state)
{
    return (int)path_remove(*state);
}

#define test_in_directory(name) \
    cmocka_unit_test_setup_teardown(name, make_scratch_directory, remove_scratch_directory)

static inline void put_file(const char *directory, const char *name, const char *text)
{
    path_t path = path_join(directory, name);
    assert_ok(directory_create(path_parent(path.text).text, false));
    assert_ok(file_store(path.text, O_TRUNC, text, strlen(text), false));
}

#endif
