/* Gathering and scattering through the tree. */
#include "aggregate/tree.h"
#include "threaded_team.h"
#include "unit.h"

/* Some ranks have nothing, and so do some whole branches. */
static void append_bytes_of(buffer_t *bytes, int rank)
{
    for (int i = 0; i < rank % 3 * (rank % 40 < 20); i++)
        buffer_printf(bytes, "%d,", rank);
}

static train_status_t there_and_back(const team_t *team, void *failing_rank)
{
    buffer_auto_t own = {0}, all = {0}, expected = {0}, back = {0};
    append_bytes_of(&own, team->rank);
    own.failed = team->rank == *(int *)failing_rank;
    for (int rank = 0; team->rank == 0 && rank < team->size; rank++)
        append_bytes_of(&expected, rank);
    TRY(team_gather_bytes(team, &own, &all));
    TRY(team_scatter_bytes(team, &all, own.size, &back));
    bool is_right = text_equals(buffer_text(&all), buffer_text(&expected))
                    && text_equals(buffer_text(&back), buffer_text(&own));
    return team_agree(team, is_right ? TRAIN_OK : FAIL(TRAIN_ERR_STATE, "wrong bytes"));
}

TEST(bytes_keep_their_order_and_no_rank_talks_to_more_than_its_branch)
{
    static const int sizes[] = {1, 2, 17, 18, 33, 100, 274};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(run_team(sizes[i], there_and_back, &(int){-1}));
        for (int rank = 0; rank < sizes[i]; rank++) {
            int partners = 0;
            for (int other = 0; other < sizes[i]; other++)
                partners += threaded.ranks[rank].talks_to[other];
            assert_in_range(partners, sizes[i] > 1, TREE_FAN_IN + 1);
        }
    }
}

TEST(one_rank_without_memory_fails_all)
{
    assert_int_equal(run_team(40, there_and_back, &(int){38}), TRAIN_ERR_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_keep_their_order_and_no_rank_talks_to_more_than_its_branch),
        cmocka_unit_test(one_rank_without_memory_fails_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
