/* Publishing, keeping and deleting checkpoints, with no context and no MPI. */
#include "one_fault.h"
#include "store/file_names.h"
#include "store/publish/publisher.h"
#include "store/record/trial.h"
#include "unit.h"

static path_t trial_dir;
static atomic_bool is_stopping;

static bool ask_if_stopping(void *unused)
{
    (void)unused;
    return atomic_load(&is_stopping);
}

static void take_over(publisher_t *publisher, int64_t keep)
{
    *publisher = (publisher_t){.store.trash.is_paused = ask_if_stopping};
    publisher_init(publisher, trial_dir.text, (retention_t){.keep = keep});
    assert_ok(store_take_over(&publisher->store));
}

static void begin(publisher_t *publisher, const char *directory, int64_t keep)
{
    trial_t *trial;
    trial_dir = path_join(directory, "trial");
    assert_ok(path_remove(trial_dir.text));
    assert_ok(trial_create(trial_dir.text, "00000000", "trial", "tests", "job", &trial));
    assert_ok(trial_save(trial));
    trial_close(trial);
    take_over(publisher, keep);
}

static void end(publisher_t *publisher)
{
    trash_await(&publisher->store.trash);
    store_close(&publisher->store);
    manifest_clear(&publisher->previous);
}

static train_status_t save(publisher_t *publisher, int64_t step)
{
    manifest_auto_t manifest = {.step = step, .next_step = step + 1};
    path_t staging = store_staging_path(&publisher->store, hex_id_random().text);
    file_t file;
    TRY(checkpoint_create_file(&file, path_join(staging.text, "weights").text));
    TRY(file_close(&file, TRAIN_OK));
    TRY(checkpoint_find_files(staging.text, &manifest));
    return publisher_publish(publisher,
                             &(publication_t){staging.text, store_take_number(&publisher->store),
                                              .manifest = &manifest});
}

static void save_steps(publisher_t *publisher, int64_t first, int64_t end)
{
    for (int64_t step = first; step < end; step++)
        assert_ok(save(publisher, step));
}

/* The steps of the checkpoints, each of which must be whole. */
static path_t kept(void)
{
    strings_auto_t names = {0};
    path_t steps = {""};
    assert_ok(checkpoint_list(trial_dir.text, &names));
    for (size_t i = 0; i < names.count; i++) {
        manifest_auto_t manifest = {0};
        path_t path = path_join(trial_dir.text, names.all[i]);
        assert_ok(manifest_load(path.text, &manifest));
        assert_ok(checkpoint_read_share(path.text, &manifest, (file_share_t){0, 1, false}, NULL));
        steps = path_format("%s%s%d", steps.text, i ? " " : "", (int)manifest.step);
    }
    return steps;
}

static size_t count_of(const char *prefix)
{
    strings_auto_t names = {0};
    assert_ok(directory_list(trial_dir.text, prefix, &names));
    return names.count;
}

static path_t path_of(int64_t number)
{
    return path_join(trial_dir.text, checkpoint_name(number).text);
}

TEST(nothing_is_deleted_in_a_grace_period_and_the_next_job_catches_up)
{
    publisher_t publisher;
    begin(&publisher, *state, 2);
    save_steps(&publisher, 0, 3);
    trash_await(&publisher.store.trash);
    atomic_store(&is_stopping, true);
    save_steps(&publisher, 3, 5);
    assert_ok(publisher_finish(&publisher));
    end(&publisher);
    assert_string_equal(kept().text, "3 4");
    assert_int_equal(count_of(TRASH_PREFIX), 2);

    atomic_store(&is_stopping, false);
    take_over(&publisher, 2);
    save_steps(&publisher, 5, 6);
    end(&publisher);
    assert_true(path_exists(path_of(5).text) && !count_of(SCRATCH_PREFIX));
}

TEST(a_checkpoint_stays_until_its_last_owner_has_let_go)
{
    publisher_t publisher;
    path_t one = path_join(*state, "one"), other = path_join(*state, "other");
    begin(&publisher, *state, 1);
    save_steps(&publisher, 0, 1);
    assert_ok(directory_create(one.text, true) || directory_create(other.text, true));
    assert_ok(hold_place(path_of(0).text, one.text) || hold_place(path_of(0).text, other.text));
    hold_release(path_of(0).text, one.text);
    save_steps(&publisher, 1, 3);
    assert_string_equal(kept().text, "0 2");
    assert_ok(path_remove(other.text));
    save_steps(&publisher, 3, 4);
    assert_string_equal(kept().text, "3");
    end(&publisher);
}

TEST(one_that_waits_for_its_hook_is_deleted_by_whoever_comes_second)
{
    publisher_t publisher;
    begin(&publisher, *state, 1);
    publisher.queues_for_hook = publisher.has_seen_trainrun = true;
    save_steps(&publisher, 0, 2);
    assert_ok(hook_queue_release(trial_dir.text, checkpoint_name(1).text, &publisher.store.trash));
    assert_string_equal(kept().text, "0 1");
    save_steps(&publisher, 2, 3);
    assert_string_equal(kept().text, "0 2");
    assert_ok(hook_queue_release(trial_dir.text, checkpoint_name(0).text, &publisher.store.trash));
    assert_string_equal(kept().text, "2");
    end(&publisher);
}

TEST(what_the_user_removes_or_copies_in_meanwhile_costs_no_checkpoint)
{
    publisher_t publisher;
    begin(&publisher, *state, 40);
    save_steps(&publisher, 0, 40);
    for (int64_t number = 3; number < 38; number++)
        assert_ok(path_remove(path_of(number).text));
    save_steps(&publisher, 40, 41);
    assert_ok(path_rename(path_of(2).text, path_of(41).text));
    save_steps(&publisher, 41, 42);
    assert_string_equal(kept().text, "0 1 38 39 40 2 41");
    end(&publisher);
}

TEST(a_divergence_sets_later_ones_aside_and_refuses_more)
{
    publisher_t publisher;
    begin(&publisher, *state, 0);
    save_steps(&publisher, 0, 4);
    assert_ok(
        publisher_note_divergence(&publisher, (divergence_t){2, -1, INT64_MAX, "loss is NaN"}));
    assert_int_equal(save(&publisher, 4), TRAIN_ERR_STATE);
    assert_string_equal(train_last_error(), "loss is NaN");
    assert_string_equal(kept().text, "0 1");
    assert_int_equal(count_of(DIVERGED_PREFIX), 2);
    end(&publisher);
}

TEST(any_fault_leaves_a_whole_checkpoint_and_the_outcome_says_which)
{
    for (long call = 1;; call++) {
        publisher_t publisher;
        begin(&publisher, *state, 1);
        save_steps(&publisher, 0, 1);
        fault_at(call);
        train_status_t status = save(&publisher, 1);
        trash_await(&publisher.store.trash);
        bool has_fired = fault_has_fired();
        path_t steps = kept();
        assert_true(status == TRAIN_OK ? text_equals(steps.text, "1")
                                             || (has_fired && text_equals(steps.text, "0 1"))
                                       : has_fired && text_equals(steps.text, "0"));
        save_steps(&publisher, 2, 3);
        assert_string_equal(kept().text, "2");
        end(&publisher);
        if (!has_fired)
            break;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(nothing_is_deleted_in_a_grace_period_and_the_next_job_catches_up),
        test_in_directory(a_checkpoint_stays_until_its_last_owner_has_let_go),
        test_in_directory(one_that_waits_for_its_hook_is_deleted_by_whoever_comes_second),
        test_in_directory(what_the_user_removes_or_copies_in_meanwhile_costs_no_checkpoint),
        test_in_directory(a_divergence_sets_later_ones_aside_and_refuses_more),
        test_in_directory(any_fault_leaves_a_whole_checkpoint_and_the_outcome_says_which),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
