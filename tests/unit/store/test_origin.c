/* Choosing where a run starts and restoring from it, with threads for ranks. */
#include "one_fault.h"
#include "random_boxes.h"
#include "store/file_names.h"
#include "store/origin/restore.h"
#include "store/publish/count.h"
#include "store/state/capture.h"
#include "threaded_team.h"
#include "unit.h"

enum {
    MOST_RANKS = 12,
    TENSORS = 3,
    ROWS = 1200, /* of the last, so that the plan cuts its replicas into slices */
    COLUMNS = 1000
};

/* Each tensor is cut into boxes, which the ranks take in turn. So most boxes have several holders.
 */
typedef struct layout_of_state {
    int ranks;
    box_t wholes[TENSORS], boxes[TENSORS][MOST_RANKS];
    size_t box_counts[TENSORS];
} state_layout_t;

typedef struct run {
    const char *trial_dir;
    trial_record_t record;
    state_layout_t layout;
    bool is_settled;
    int64_t first_step;
    atomic_int moves;
} run_t;

static state_layout_t random_layout(uint64_t *seed, const state_layout_t *like, bool is_large)
{
    state_layout_t layout = {.ranks = 1 + (int)random_below(seed, MOST_RANKS)};
    for (int i = 0; i < TENSORS; i++) {
        layout.wholes[i] = like ? like->wholes[i]
                           : is_large && i == TENSORS - 1
                               ? box_of(2, NULL, (int64_t[]){ROWS, COLUMNS})
                               : random_shape(seed);
        layout.box_counts[i] = random_tiling(seed, &layout.wholes[i], layout.boxes[i],
                                             1 + (size_t)random_below(seed, layout.ranks) / 2);
    }
    return layout;
}

static int copy_as_for_a_device(void *to, const void *from, size_t bytes, bool to_host, void *user)
{
    (void)to_host, (void)user;
    memcpy(to, from, bytes);
    return 0;
}

static int32_t value_of(const tensor_entry_t *entry, int64_t element, int64_t step)
{
    return (int32_t)(number_in(&entry->whole, &entry->box, element) * 8 + step);
}

static void free_tensors(registry_t *registry)
{
    for (size_t i = 0; i < registry->tensors.count; i++)
        free(registry->tensors.all[i].memory.data);
    registry_free(registry);
}

static train_status_t add_tensors(registry_t *registry, const state_layout_t *layout, int rank)
{
    for (int turn = 0; turn < TENSORS; turn++) {
        int i = (turn + rank) % TENSORS;
        const box_t *box = &layout->boxes[i][(size_t)rank % layout->box_counts[i]];
        train_tensor_t tensor = {TRAIN_TENSOR_HEAD,
                                 .name = (char[]){(char)('a' + i), '\0'},
                                 .data = calloc((size_t)box_volume(box), sizeof(int32_t)),
                                 .dtype = TRAIN_I32,
                                 .layout = TRAIN_SHARDED,
                                 .ndim = (int)box->ndim,
                                 .copy = rank % 3 == 1 ? copy_as_for_a_device : NULL};
        memcpy(tensor.shape, layout->wholes[i].extent, sizeof tensor.shape);
        memcpy(tensor.offset, box->offset, sizeof tensor.offset);
        memcpy(tensor.extent, box->extent, sizeof tensor.extent);
        train_status_t status = registry_add(registry, &tensor, rank, true, &(bool){false});
        if (status != TRAIN_OK) {
            free(tensor.data);
            return status;
        }
    }
    return TRAIN_OK;
}

static train_status_t go_on(void *unused)
{
    (void)unused;
    return TRAIN_OK;
}

static void make_no_room(void *unused, bool is_full)
{
    (void)unused, (void)is_full;
}

static void write_file(const registry_t *registry, const portion_t *portions, int rank,
                       const char *staging, manifest_t *manifest)
{
    AUTO(share_free) share_t share = {0};
    for (size_t i = 0; i < TENSORS; i++) {
        const added_tensor_t *added = &registry->tensors.all[i];
        for (int64_t at = 0, end = box_volume(&added->entry.box); at < end; at++)
            ((int32_t *)added->memory.data)[at] = value_of(&added->entry, at, manifest->next_step);
    }
    assert_ok(share_make(&registry->tensors, portions, NULL, rank, &share));
    capture_t capture = {&share, .path = state_file_path(staging, rank, manifest->world_size),
                         .go_on = go_on, .make_room = make_no_room};
    file_seal_t seal;
    assert_ok(capture_copy_early(&capture));
    assert_ok(capture_finish(&capture, capture_write_unstaged(&capture), &seal));
    assert_ok(manifest_add_file(manifest,
                                &(manifest_file_t){NULL, (char *)path_base_name(capture.path.text),
                                                   seal.size, seal.crc32c, seal.header_crc32c}));
}

/* Its number is its next step. */
static void save(const char *trial_dir, const state_layout_t *layout, int64_t next_step)
{
    registry_t registries[MOST_RANKS] = {0};
    buffer_auto_t claims = {0}, portions = {0};
    AUTO(odd_replicas_free) odd_replicas_t odd = {0};
    manifest_auto_t manifest = {
        .next_step = next_step, .world_size = layout->ranks, .restore_verifies = true};
    path_t staging = path_join(trial_dir, "staging");
    assert_ok(directory_create(trial_dir, false));
    for (int rank = 0; rank < layout->ranks; rank++) {
        assert_ok(add_tensors(&registries[rank], layout, rank));
        claims_append(&claims, &registries[rank].tensors, rank, false);
    }
    assert_ok(plan_portions(&claims, layout->ranks, &portions, &odd));
    for (int rank = 0; rank < layout->ranks; rank++) {
        write_file(&registries[rank], (const portion_t *)portions.data + (size_t)rank * TENSORS,
                   rank, staging.text, &manifest);
        free_tensors(&registries[rank]);
    }
    assert_ok(checkpoint_publish(staging.text, &manifest,
                                 path_join(trial_dir, checkpoint_name(next_step).text).text));
}

typedef struct rank_of_run {
    run_t *run;
    int rank;
} rank_of_run_t;

static bool may_move(void *self)
{
    return !((rank_of_run_t *)self)->run->is_settled;
}

static bool may_set_aside(void *self)
{
    return ((rank_of_run_t *)self)->rank == 0;
}

static train_status_t count_move(void *self)
{
    atomic_fetch_add(&((rank_of_run_t *)self)->run->moves, may_set_aside(self));
    return TRAIN_OK;
}

static train_status_t check_values(const registry_t *registry, int64_t step)
{
    for (size_t i = 0; i < registry->tensors.count; i++) {
        const added_tensor_t *added = &registry->tensors.all[i];
        for (int64_t at = 0, end = box_volume(&added->entry.box); at < end; at++)
            if (((int32_t *)added->memory.data)[at]
                != (step ? value_of(&added->entry, at, step) : 0))
                return FAIL(TRAIN_ERR_REJECTED, "%s is wrong", added->entry.name);
    }
    return TRAIN_OK;
}

static train_status_t resume(const team_t *team, void *data)
{
    run_t *run = data;
    rank_of_run_t self = {run, team->rank};
    AUTO(origin_clear) origin_t origin = {.hooks = {may_move, may_set_aside, count_move, &self}};
    AUTO(free_tensors) registry_t registry = {0};
    TRY(team_agree(team, add_tensors(&registry, &run->layout, team->rank)));
    TRY(team_agree(team, team->rank
                             ? TRAIN_OK
                             : candidates_list(&origin.candidates, run->trial_dir, &run->record)));
    TRY(origin_choose(&origin, team, true));
    TRY(restore_tensors(&origin, team, &registry));
    if (team->rank == 0)
        run->first_step = origin.first_step;
    return team_agree(team, origin_is(&origin, ORIGIN_VERIFIED)
                                ? check_values(&registry, origin.first_step)
                                : FAIL(TRAIN_ERR_REJECTED, "not verified"));
}

static atomic_int opens[MOST_RANKS];

static int count_opens(const char *operation, const char *path)
{
    const char *name = strstr(path, "/state-");
    if (name && text_equals(operation, "open"))
        atomic_fetch_add(&opens[strtol(name + strlen("/state-"), NULL, 10)], 1);
    return 0;
}

TEST(any_layout_is_restored_from_any_other_and_its_own_opens_each_file_twice)
{
    for (uint64_t round = 0, seed = 1; round < 40; round++) {
        path_t trial_dir = path_format("%s/%d", (char *)*state, (int)round);
        state_layout_t saved = random_layout(&seed, NULL, round % 10 == 0);
        save(trial_dir.text, &saved, 1);
        run_t other = {trial_dir.text, .layout = random_layout(&seed, &saved, false)},
              same = {trial_dir.text, .layout = saved};
        assert_ok(run_team(other.layout.ranks, resume, &other));
        fault_hook = count_opens;
        assert_ok(run_team(saved.ranks, resume, &same));
        fault_hook = NULL;
        assert_true(other.first_step == 1 && same.first_step == 1);
        for (int rank = 0; rank < saved.ranks; rank++)
            assert_in_range(atomic_exchange(&opens[rank], 0), 1, 2);
    }
}

static run_t run_of_three(const char *trial_dir)
{
    run_t run = {trial_dir, .layout = {.ranks = 3}};
    for (int i = 0; i < TENSORS; i++) {
        run.layout.wholes[i] = run.layout.boxes[i][0] = box_of(1, NULL, (int64_t[]){100});
        run.layout.box_counts[i] = 1;
    }
    return run;
}

/* In the header, or else in the data. */
static void damage(const char *trial_dir, int64_t number, bool is_in_header)
{
    file_t file;
    uint64_t size;
    path_t checkpoint = path_join(trial_dir, checkpoint_name(number).text);
    assert_ok(file_open(&file, state_file_path(checkpoint.text, 2, 3).text, O_WRONLY));
    assert_ok(file_size(&file, &size));
    assert_ok(file_close(&file, file_write_at(&file, is_in_header ? 20 : size - 1, "?", 1)));
}

static bool is_set_aside(const char *trial_dir, int64_t number)
{
    return path_exists(
        path_format("%s/" DAMAGED_PREFIX "%s", trial_dir, checkpoint_name(number).text).text);
}

TEST(damage_at_the_start_and_in_the_restore_leads_on_to_the_parent)
{
    path_t own = path_join(*state, "own"), donor = path_join(*state, "donor"),
           source = path_join(donor.text, checkpoint_name(1).text);
    run_t run = run_of_three(own.text);
    run.record.parent = &(parent_t){.checkpoint = source.text, .next_step = 1};
    run.record.from_checkpoint = source.text;
    save(donor.text, &run.layout, 1);
    for (int64_t number = 2; number <= 5; number++) {
        save(own.text, &run.layout, number);
        damage(own.text, number, number % 2);
    }
    assert_ok(run_team(3, resume, &run));
    assert_true(run.first_step == 1 && run.moves == 2);
    for (int64_t number = 2; number <= 5; number++)
        assert_true(is_set_aside(own.text, number));

    damage(donor.text, 1, true);
    assert_int_equal(run_team(3, resume, &run), TRAIN_ERR_SETTING);
    assert_contains(train_last_error(), "holds no whole checkpoint");
    assert_true(path_exists(source.text));
}

TEST(a_restore_fails_if_the_run_may_not_move_or_nothing_is_left)
{
    run_t run = run_of_three(*state);
    for (int64_t number = 1; number <= 2; number++) {
        save(*state, &run.layout, number);
        damage(*state, number, false);
    }
    for (int64_t number = 2; number >= 1; number--) {
        run.is_settled = number == 2;
        assert_int_equal(run_team(3, resume, &run), TRAIN_ERR_FORMAT);
        assert_true(is_set_aside(*state, number) && !is_set_aside(*state, number - 1)
                    && !run.moves);
    }
    assert_ok(run_team(3, resume, &run));
    assert_int_equal(run.first_step, 0);
}

TEST(no_passing_fault_is_taken_for_damage_or_splits_the_ranks)
{
    run_t run = run_of_three(*state);
    save(*state, &run.layout, 1);
    save(*state, &run.layout, 2);
    for (long call = 1;; call++) {
        fault_at(call);
        train_status_t status = run_team(3, resume, &run);
        bool has_fired = fault_has_fired();
        assert_true(status == TRAIN_OK
                        ? run.first_step == 2
                        : has_fired && (status == TRAIN_ERR_IO || status == TRAIN_ERR_MEMORY));
        assert_false(is_set_aside(*state, 2));
        if (!has_fired)
            break;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(any_layout_is_restored_from_any_other_and_its_own_opens_each_file_twice),
        test_in_directory(damage_at_the_start_and_in_the_restore_leads_on_to_the_parent),
        test_in_directory(a_restore_fails_if_the_run_may_not_move_or_nothing_is_left),
        test_in_directory(no_passing_fault_is_taken_for_damage_or_splits_the_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
