#include "random_boxes.h"
#include "unit.h"

#define BOX2(top, left, rows, columns) (&(box_t){2, {top, left}, {rows, columns}})

TEST(a_box_whose_bytes_could_overflow_is_not_sane)
{
    assert_true(box_is_sane(&(box_t){0}) && box_is_sane(BOX2(9, 0, 0, 4)));
    assert_true(box_is_sane(BOX2(0, 0, 1LL << 29, 1LL << 29)));
    assert_false(box_is_sane(BOX2(-1, 0, 2, 2)) || box_is_sane(BOX2(0, 0, 2, -2)));
    assert_false(box_is_sane(BOX2(0, 0, 1LL << 30, 1LL << 30)));
    assert_false(box_is_sane(BOX2(0, 0, 1LL << 32, 1LL << 32)));
    assert_false(box_is_sane(BOX2(INT64_MAX, 0, 1, 1)) || box_is_sane(BOX2(0, 0, 0, INT64_MAX)));
}

TEST(boxes_that_only_touch_share_nothing)
{
    box_t shared;
    assert_true(box_intersect(BOX2(0, 0, 4, 4), BOX2(3, 1, 5, 2), &shared));
    assert_int_equal(box_compare(&shared, BOX2(3, 1, 1, 2)), 0);
    assert_false(box_intersect(BOX2(0, 0, 4, 4), BOX2(4, 0, 4, 4), &shared));
    assert_false(box_intersect(BOX2(0, 0, 4, 4), BOX2(1, 1, 0, 2), &shared));
    assert_true(box_intersect(&(box_t){0}, &(box_t){0}, &shared) && box_volume(&shared) == 1);
    assert_true(box_contains(BOX2(1, 1, 4, 4), BOX2(1, 2, 4, 3)));
    assert_false(box_contains(BOX2(1, 1, 4, 4), BOX2(0, 2, 4, 3)));
    assert_false(box_contains(BOX2(1, 1, 4, 4), BOX2(1, 2, 4, 4)));
    assert_false(box_contains(&(box_t){0}, BOX2(0, 0, 1, 1)));
}

TEST(a_walk_pairs_each_element_with_its_place_in_both_boxes)
{
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        box_t whole = random_shape(&seed), first = random_box_in(&seed, &whole);
        box_t second = random_box_in(&seed, &whole), shared;
        if (!box_intersect(&first, &second, &shared))
            continue;
        int64_t element = 0;
        for (box_walk_t walk = box_walk_start(&shared, &first, &second); walk.left;
             box_walk_next(&walk))
            for (int64_t i = 0; i < walk.length; i++, element++) {
                assert_int_equal(walk.from[0] + i, number_in(&first, &shared, element));
                assert_int_equal(walk.from[1] + i, number_in(&second, &shared, element));
            }
        assert_int_equal(element, box_volume(&shared));
    }
}

TEST(whole_rows_are_one_run)
{
    box_walk_t walk = box_walk_start(BOX2(2, 0, 3, 4), BOX2(0, 0, 6, 4), BOX2(1, 0, 4, 4));
    assert_true(walk.left == 1 && walk.length == 12 && walk.from[0] == 8 && walk.from[1] == 4);
}

TEST(stretches_follow_each_other_and_keep_to_their_limit)
{
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        box_t whole = random_shape(&seed);
        for (int64_t done = 0; done < box_volume(&whole);) {
            int64_t most = 1 + random_below(&seed, 200);
            box_t box = box_stretch(&whole, done, most);
            assert_in_range(box_volume(&box), 1, most);
            assert_true(box_contains(&whole, &box));
            for (int64_t i = 0; i < box_volume(&box); i++)
                assert_int_equal(number_in(&whole, &box, i), done++);
        }
    }
    box_t rows = box_stretch(BOX2(0, 0, 6, 4), 4, 15);
    assert_int_equal(box_compare(&rows, BOX2(1, 0, 3, 4)), 0);
}

TEST(a_tiling_is_told_from_a_gap_and_from_an_overlap)
{
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        box_t whole = random_shape(&seed), boxes[12], shared;
        size_t count = random_tiling(&seed, &whole, boxes, COUNT_OF(boxes));
        const box_t *list[COUNT_OF(boxes) + 1], *overlap[2] = {NULL, NULL};
        for (size_t i = 0; i < count; i++)
            list[i] = &boxes[i];
        assert_true(boxes_tile(&whole, list, count, overlap));
        assert_false(boxes_tile(&whole, list + 1, count - 1, overlap) || overlap[0]);
        box_t extra = random_box_in(&seed, &whole);
        if (!whole.ndim)
            continue;
        list[count] = &extra;
        assert_false(boxes_tile(&whole, list, count + 1, overlap));
        assert_true(overlap[0] == &extra || overlap[1] == &extra);
        assert_true(box_intersect(overlap[0], overlap[1], &shared));
    }
}

TEST(an_overlap_does_not_make_up_for_a_gap_of_its_size)
{
    const box_t *list[] = {BOX2(0, 0, 2, 4), BOX2(1, 0, 2, 4)}, *overlap[2] = {NULL, NULL};
    assert_false(boxes_tile(BOX2(0, 0, 4, 4), list, 2, overlap));
    assert_non_null(overlap[0]);
    assert_true(boxes_tile(BOX2(0, 0, 0, 4), list, 0, overlap));
}

TEST(any_box_has_a_text)
{
    assert_string_equal(box_shape_text(BOX2(1, 0, 3, 4)).text, "[3, 4]");
    assert_string_equal(box_range_text(BOX2(1, 0, 3, 4)).text, "[1:4, 0:4]");
    assert_string_equal(box_shape_text(&(box_t){0}).text, "[]");
    box_t worst = {.ndim = TRAIN_MAX_DIMS};
    for (int axis = 0; axis < TRAIN_MAX_DIMS; axis++)
        worst.offset[axis] = INT64_MIN;
    assert_int_equal(strlen(box_range_text(&worst).text), TRAIN_MAX_DIMS * 43);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_box_whose_bytes_could_overflow_is_not_sane),
        cmocka_unit_test(boxes_that_only_touch_share_nothing),
        cmocka_unit_test(a_walk_pairs_each_element_with_its_place_in_both_boxes),
        cmocka_unit_test(whole_rows_are_one_run),
        cmocka_unit_test(stretches_follow_each_other_and_keep_to_their_limit),
        cmocka_unit_test(a_tiling_is_told_from_a_gap_and_from_an_overlap),
        cmocka_unit_test(an_overlap_does_not_make_up_for_a_gap_of_its_size),
        cmocka_unit_test(any_box_has_a_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
