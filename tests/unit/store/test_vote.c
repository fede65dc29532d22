/* The vote on a checkpoint, over a tree of three levels whose links are often busy. */
#include "base/random.h"
#include "one_fault.h"
#include "store/publish/count.h"
#include "unit.h"

enum {
    RANKS = 70,
    RANKS_PER_NODE = 3,
    MESSAGE_BYTES = 100
};

static layout_t layouts[RANKS];
static vote_t votes[RANKS];
static uint64_t seed;

static bool deliver(void *unused, int rank, vote_message_t kind, const void *bytes, size_t size)
{
    (void)unused;
    assert_true(kind >= VOTE_BALLOT || size <= MESSAGE_BYTES);
    if (random_next(&seed) % 3)
        return false;
    vote_take_message(&votes[rank], kind, bytes, size);
    return true;
}

static void cast(int rank, bool fails)
{
    char names[32];
    int size = snprintf(names, sizeof names, "w%cn%02d", '\0', rank % 20) + 1;
    saved_error_t outcome = error_save(fails ? FAIL(TRAIN_ERR_IO, "disk %d", rank) : TRAIN_OK);
    vote_add_outcome(&votes[rank], rank, &outcome);
    vote_cast(&votes[rank], (uint64_t)rank, &(file_seal_t){.size = 1000 + rank},
              &(buffer_t){.data = names, .size = (size_t)size});
}

/* The ranks take turns at random. Gives the verdict, which all must have had. */
static train_status_t hold_vote(int failing, int also_failing, manifest_t *manifest)
{
    enum {
        WRITING,
        CAST,
        OVER
    } stages[RANKS] = {0};
    saved_error_t verdict = {0}, heard;
    for (int left = RANKS; left;) {
        int rank = (int)(random_next(&seed) % RANKS);
        vote_pass_on(&votes[rank]);
        if (stages[rank] == WRITING && vote_has_heard_children(&votes[rank])) {
            cast(rank, rank == failing || rank == also_failing);
            stages[rank] = CAST;
            if (rank)
                continue;
            train_status_t status = vote_outcome(votes);
            assert_true(votes->ballot.tally == RANKS * (RANKS - 1) / 2);
            verdict = error_save(status ? status : count_into_manifest(votes, manifest));
            vote_decide(votes, &verdict);
        } else if (stages[rank] == CAST && vote_take_verdict(&votes[rank], &heard)) {
            assert_true(heard.status == verdict.status && text_equals(heard.text, verdict.text));
            stages[rank] = OVER;
            left--;
        }
    }
    return error_restore(&verdict);
}

static void assert_whole(const manifest_t *manifest)
{
    assert_int_equal(manifest->files.count, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        assert_int_equal(manifest->files.all[rank].size, 1000 + rank);
        assert_string_equal(manifest->files.all[rank].path,
                            path_format("state-%05d-of-00070.safetensors", rank).text);
    }
    assert_int_equal(manifest->nan_tensors.count, 21);
    assert_string_equal(manifest->nan_tensors.all[20], "w");
}

TEST(the_lowest_failure_is_the_verdict_and_the_next_vote_starts_clean)
{
    manifest_auto_t manifest = {0};
    assert_int_equal(hold_vote(68, 52, &manifest), TRAIN_ERR_IO);
    assert_string_equal(train_last_error(), "rank 52: disk 52");
    assert_int_equal(hold_vote(0, 52, &manifest), TRAIN_ERR_IO);
    assert_string_equal(train_last_error(), "disk 0");
    assert_ok(hold_vote(-1, -1, &manifest));
    assert_whole(&manifest);
}

TEST(a_lack_of_memory_anywhere_fails_the_vote_or_does_no_harm)
{
    for (long call = 1;; call += 3) {
        manifest_auto_t manifest = {0};
        fault_at(call);
        train_status_t status = hold_vote(-1, -1, &manifest);
        bool has_fired = fault_has_fired();
        if (status == TRAIN_OK)
            assert_whole(&manifest);
        else
            assert_true(has_fired && status == TRAIN_ERR_MEMORY);
        if (!has_fired)
            break;
    }
}

int main(void)
{
    int leaders[RANKS];
    for (int rank = 0; rank < RANKS; rank++)
        leaders[rank] = rank - rank % RANKS_PER_NODE;
    for (int rank = 0; rank < RANKS; rank++) {
        layouts[rank] = layout_compute(leaders, RANKS, rank);
        votes[rank] = (vote_t){&layouts[rank], deliver, .message_bytes = MESSAGE_BYTES};
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_failure_is_the_verdict_and_the_next_vote_starts_clean),
        cmocka_unit_test(a_lack_of_memory_anywhere_fails_the_vote_or_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
