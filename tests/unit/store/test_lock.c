/* Holders on another host of a file system without flock: all that we see of them is a file. */
#include "fake_clock.h"
#include "store/file_names.h"
#include "store/record/lock.h"
#include "unit.h"

#include <pthread.h>
#include <sys/stat.h>

#define REMOTE_LOCK LOCK_PREFIX "000000aa-0-2a-1-faraway"

static path_t leave_remote_lock(const char *directory, time_t age_s)
{
    path_t path = path_join(directory, REMOTE_LOCK);
    struct timespec then = {(time_t)clock_unix() - age_s, 0};
    put_file(directory, REMOTE_LOCK, "");
    utimensat(AT_FDCWD, path.text, (struct timespec[]){then, then}, 0);
    return path;
}

TEST(a_silent_holder_is_taken_for_dead)
{
    static const time_t ages_s[] = {3600, 9};
    for (size_t i = 0; i < COUNT_OF(ages_s); i++) {
        lock_t *lock;
        fake_clock_start();
        path_t path = leave_remote_lock(*state, ages_s[i]);
        assert_ok(lock_acquire(*state, "000000bb", &lock));
        assert_true(lock_is_held(*state) && !path_exists(path.text));
        lock_release(lock);
        assert_false(lock_is_held(*state));
    }
}

static path_t beating;

static void beat_after_a_while(void)
{
    if (fake_clock_passed_s() >= 2 * LOCK_HEARTBEAT_S)
        utimensat(AT_FDCWD, beating.text, NULL, 0);
}

TEST(a_holder_that_beats_is_alive_though_its_clock_is_behind)
{
    lock_t *lock;
    fake_clock_start();
    beating = leave_remote_lock(*state, 60);
    fake_clock.on_wait = beat_after_a_while;
    assert_int_equal(lock_acquire(*state, "000000bb", &lock), TRAIN_ERR_BUSY);
    assert_contains(train_last_error(), "process 42 on faraway");
    assert_ok(lock_acquire(*state, "000000aa", &lock));
    lock_release(lock);
}

TEST(a_holder_that_has_just_beaten_gets_the_whole_wait)
{
    lock_t *lock;
    fake_clock_start();
    leave_remote_lock(*state, 0);
    assert_ok(lock_acquire(*state, "000000bb", &lock));
    assert_in_range(fake_clock_passed_s(), LOCK_SILENT_UNTIL_DEAD_S, LOCK_SILENT_UNTIL_DEAD_S + 1);
    lock_release(lock);
}

TEST(a_holder_learns_that_it_was_taken_for_dead)
{
    lock_t *lock;
    strings_t files;
    clock_hooks = NULL;
    assert_ok(lock_acquire(*state, "000000aa", &lock));
    assert_false(lock_was_lost(lock));
    assert_ok(directory_list(*state, LOCK_PREFIX, &files));
    assert_ok(path_remove(path_join(*state, files.all[0]).text));
    for (int tries = 0; tries < 1000 && !lock_was_lost(lock); tries++)
        clock_sleep(0.01);
    assert_true(lock_was_lost(lock));
    lock_release(lock);
    strings_free(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(a_silent_holder_is_taken_for_dead),
        test_in_directory(a_holder_that_beats_is_alive_though_its_clock_is_behind),
        test_in_directory(a_holder_that_has_just_beaten_gets_the_whole_wait),
        test_in_directory(a_holder_learns_that_it_was_taken_for_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
