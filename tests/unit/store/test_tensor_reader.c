/* Reading our own checkpoints, mostly through the public calls. */
#include "api/reader/tensors.h"
#include "random_boxes.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/state/block_reader.h"
#include "store/state/state_file.h"
#include "unit.h"

enum {
    FLOATS_IN_BLOCK = CHECKED_BLOCK_BYTES / sizeof(float)
};

/* Each element is its number in the whole, within what a float holds exactly. */
static float value_at(const box_t *whole, const box_t *box, int64_t element)
{
    return (float)(number_in(whole, box, element) % 16777213);
}

static void put_shard(const char *path, const box_t *whole, const box_t *box, file_seal_t *seal)
{
    tensor_entry_t entry = {.name = "w", .dtype = TRAIN_F32, .box = *box, .whole = *whole};
    buffer_auto_t header = {0};
    safetensors_arrange(&entry, 1, sizeof entry);
    assert_ok(safetensors_format(&header, &entry, 1, sizeof entry, true, NULL));
    state_file_t file;
    assert_ok(state_file_create(&file, path, &header));
    float some[10007];
    for (int64_t done = 0, count; (count = MIN(box_volume(box) - done, (int64_t)COUNT_OF(some)));
         done += count) {
        for (int64_t i = 0; i < count; i++)
            some[i] = value_at(whole, box, done + i);
        assert_ok(state_file_append(&file, (char *)some, (size_t)count * sizeof *some));
    }
    assert_ok(state_file_finish(&file, TRAIN_OK, seal));
}

/* It has one tensor, "w", with a file for each box. */
static void put_checkpoint(const char *directory, const box_t *whole, const box_t *boxes,
                           size_t count)
{
    manifest_auto_t manifest = {.world_size = (int)count};
    assert_ok(path_remove(directory));
    assert_ok(directory_create(directory, true));
    for (size_t rank = 0; rank < count; rank++) {
        path_t name = path_format(STATE_FILE_FORMAT, (int)rank, (int)count);
        file_seal_t seal;
        put_shard(path_join(directory, name.text).text, whole, &boxes[rank], &seal);
        assert_ok(
            manifest_add_file(&manifest, &(manifest_file_t){NULL, name.text, seal.size, seal.crc32c,
                                                            seal.header_crc32c}));
    }
    assert_ok(manifest_store(directory, &manifest));
}

/* Six rows of a block each, in two files. */
static const box_t six_rows = {2, {0}, {6, FLOATS_IN_BLOCK}};

static path_t put_six_rows(const char *directory)
{
    const box_t halves[] = {{2, {0}, {3, FLOATS_IN_BLOCK}}, {2, {3}, {3, FLOATS_IN_BLOCK}}};
    put_checkpoint(directory, &six_rows, halves, 2);
    return path_format("%s/" STATE_FILE_FORMAT, directory, 1, 2);
}

/* If it can be read, it must be right. */
static train_status_t read_box(train_tensors_t *tensors, const box_t *whole, const box_t *box)
{
    size_t size = (size_t)box_volume(box) * sizeof(float);
    AUTO_FREE float *values = memory_resize(NULL, size);
    TRY(train_tensors_read(tensors, "w", box->offset, box->extent, TRAIN_F32, values, size));
    for (int64_t i = 0; i < box_volume(box); i++)
        assert_true(values[i] == value_at(whole, box, i));
    return TRAIN_OK;
}

static train_status_t read_row(train_tensors_t *tensors, int64_t row)
{
    return read_box(tensors, &six_rows, &(box_t){2, {row, 5}, {1, 10}});
}

static void flip_bit(const char *path, off_t offset)
{
    int descriptor = open(path, O_RDWR);
    char byte = 0;
    offset = lseek(descriptor, offset, offset < 0 ? SEEK_END : SEEK_SET);
    assert_int_equal(pread(descriptor, &byte, 1, offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(descriptor, &byte, 1, offset), 1);
    close(descriptor);
}

static void assert_failed(train_status_t status, train_status_t expected, const char *message)
{
    assert_int_equal(status, expected);
    if (!strstr(train_last_error(), message))
        fail_msg("\"%s\" is not in: %s", message, train_last_error());
}

TEST(any_box_is_read_from_any_tiling)
{
    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round;
        box_t whole = random_shape(&seed), boxes[7];
        if (whole.ndim && whole.ndim < 4) /* so that runs cross the edges of blocks */
            whole.extent[random_below(&seed, whole.ndim)] *= 3001;
        put_checkpoint(*state, &whole, boxes, random_tiling(&seed, &whole, boxes, COUNT_OF(boxes)));
        assert_ok(train_checkpoint_verify(*state));
        tensors_auto_t *tensors = NULL;
        assert_ok(train_tensors_open(*state, &tensors));
        const train_tensor_info_t *info = train_tensors_info(tensors, 0);
        assert_true(info == train_tensors_find(tensors, "w") && !train_tensors_info(tensors, 1));
        assert_true(info->ndim == whole.ndim && info->count == box_volume(&whole));
        assert_true(info->dtype == TRAIN_F32 && info->bytes == 4 * (uint64_t)info->count);
        assert_memory_equal(info->shape, whole.extent, sizeof info->shape);
        assert_ok(read_box(tensors, &whole, &whole));
        for (int i = 0; i < 5; i++) {
            box_t box = random_box_in(&seed, &whole);
            assert_ok(read_box(tensors, &whole, &box));
        }
    }
}

TEST(checksums_are_found_beyond_the_first_batch_of_them)
{
    box_t whole = {1, {0}, {(CHECKSUMS_AT_A_TIME + 1) * FLOATS_IN_BLOCK + 7}};
    box_t tail = {1, {whole.extent[0] - 3 * FLOATS_IN_BLOCK}, {3 * FLOATS_IN_BLOCK}};
    put_checkpoint(*state, &whole, &whole, 1);
    tensors_auto_t *tensors = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    assert_ok(read_box(tensors, &whole, &tail));
    flip_bit(path_format("%s/" STATE_FILE_FORMAT, (char *)*state, 0, 1).text, -1);
    assert_failed(read_box(tensors, &whole, &tail), TRAIN_ERR_FORMAT, "checksum");
}

/* The memory that it fills lies at an address that faults. */
static int copy_elsewhere(void *to, const void *from, size_t bytes, bool to_host, void *real)
{
    assert_false(to_host);
    if (real)
        memcpy((char *)real + ((uintptr_t)to - 16), from, bytes);
    return real ? 0 : 7;
}

TEST(a_long_run_is_converted_on_its_way_through_a_copy_function)
{
    box_t whole = {1, {0}, {BOUNCE_BYTES / 2 + 3}};
    put_checkpoint(*state, &whole, &whole, 1);
    tensors_auto_t *tensors = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    size_t count = (size_t)box_volume(&whole);
    AUTO_FREE float *wide = memory_zeroed(count, sizeof *wide);
    AUTO_FREE uint16_t *narrow = memory_zeroed(count, 2), *expected = memory_zeroed(count, 2);
    wanted_box_t wanted[] = {{tensors->inventory.tensors,
                              whole,
                              TRAIN_F32,
                              {(char *)16, copy_elsewhere, wide},
                              .overflows = NULL},
                             {tensors->inventory.tensors,
                              whole,
                              TRAIN_BF16,
                              {(char *)16, copy_elsewhere, narrow},
                              .overflows = NULL}};
    assert_ok(tensors_read(&tensors->inventory, wanted, 2, NULL));
    for (size_t i = 0; i < count; i++)
        assert_true(wide[i] == (float)i);
    dtype_convert(expected, TRAIN_BF16, wide, TRAIN_F32, count);
    assert_memory_equal(narrow, expected, 2 * count);
    assert_ok(train_tensors_read(tensors, "w", NULL, NULL, TRAIN_BF16, wide, 2 * count));
    assert_memory_equal(wide, expected, 2 * count);

    wanted->memory.user = NULL;
    assert_failed(tensors_read(&tensors->inventory, wanted, 1, NULL), TRAIN_ERR_IO,
                  "the copy function of \"w\" failed, with 7");
}

TEST(only_the_blocks_that_are_wanted_are_read_and_marked)
{
    put_six_rows(*state);
    tensors_auto_t *tensors = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    float column[2];
    uint8_t verified = 0;
    wanted_box_t wanted = {tensors->inventory.tensors,
                           {2, {2, 9}, {2, 1}},
                           TRAIN_F32,
                           {.data = (char *)column},
                           .overflows = NULL};
    assert_ok(tensors_read(&tensors->inventory, &wanted, 1, &verified));
    assert_true(tensors->inventory.count.blocks == 6 && verified == (1 << 2 | 1 << 3));
}

TEST(a_flipped_bit_fails_the_reads_of_its_block_and_names_the_file)
{
    path_t file = put_six_rows(*state);
    flip_bit(file.text, -CHECKED_BLOCK_BYTES - 1);
    tensors_auto_t *tensors = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    assert_failed(read_box(tensors, &six_rows, &six_rows), TRAIN_ERR_FORMAT, file.text);
    assert_failed(read_row(tensors, 4), TRAIN_ERR_FORMAT, "does not match its checksum");
    assert_ok(read_row(tensors, 3));
    assert_ok(read_row(tensors, 5));
}

TEST(a_file_that_is_named_alone_is_verified_if_its_manifest_can_be_read)
{
    const box_t whole = {1, {0}, {4}}, start = {1, {0}, {2}};
    put_checkpoint(*state, &whole, &whole, 1);
    path_t file = path_format("%s/" STATE_FILE_FORMAT, (char *)*state, 0, 1);
    flip_bit(file.text, -1);
    tensors_auto_t *checked = NULL, *unchecked = NULL;
    assert_ok(train_tensors_open(file.text, &checked));
    assert_failed(read_box(checked, &whole, &start), TRAIN_ERR_FORMAT, file.text);
    put_file(*state, MANIFEST_FILE, "torn");
    assert_ok(train_tensors_open(file.text, &unchecked));
    assert_ok(read_box(unchecked, &whole, &start));
}

TEST(a_flipped_bit_anywhere_in_a_header_names_the_file)
{
    path_t file = put_six_rows(*state);
    for (off_t offset = 0; offset < 4096; offset += offset < 300 ? 1 : 345) {
        train_tensors_t *tensors;
        flip_bit(file.text, offset);
        assert_failed(train_tensors_open(*state, &tensors), TRAIN_ERR_FORMAT, file.text);
        assert_null(tensors);
        flip_bit(file.text, offset);
    }
}

TEST(a_file_that_is_cut_or_missing_is_named_before_and_after_opening)
{
    path_t file = put_six_rows(*state);
    tensors_auto_t *tensors = NULL, *later = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    assert_int_equal(truncate(file.text, 2 * CHECKED_BLOCK_BYTES), 0);
    for (int round = 0; round < 2; round++) {
        assert_failed(read_row(tensors, 5), TRAIN_ERR_FORMAT, file.text);
        assert_contains(train_last_error(), "is cut short"); /* it is still open once it has gone */
        assert_failed(train_tensors_open(*state, &later), TRAIN_ERR_FORMAT, file.text);
        assert_ok(read_row(tensors, 0));
        assert_ok(path_remove(file.text));
    }
}

TEST(a_trial_stands_for_its_newest_checkpoint_even_if_that_is_damaged)
{
    tensors_auto_t *tensors = NULL, *other = NULL;
    assert_failed(train_tensors_open(*state, &other), TRAIN_ERR_ARGUMENT, "has no .safetensors");
    put_file(*state, TRIAL_FILE, "{}");
    assert_failed(train_tensors_open(*state, &other), TRAIN_ERR_ARGUMENT, "has no checkpoint");
    path_t newest = path_join(*state, "checkpoint_1000000");
    put_six_rows(path_join(*state, "checkpoint_999999").text);
    put_checkpoint(newest.text, &(box_t){0}, &(box_t){0}, 1);
    assert_ok(train_tensors_open(*state, &tensors));
    assert_int_equal(train_tensors_find(tensors, "w")->count, 1);
    assert_ok(path_remove(path_join(newest.text, MANIFEST_FILE).text));
    assert_failed(train_tensors_open(*state, &other), TRAIN_ERR_FORMAT,
                  "checkpoint_1000000/" MANIFEST_FILE " is missing");
}

TEST(files_that_a_program_wrote_itself_are_verified_by_the_manifest)
{
    path_t file = put_six_rows(*state);
    manifest_auto_t manifest = {0};
    assert_ok(manifest_load(*state, &manifest));
    for (size_t i = 0; i < manifest.files.count; i++)
        manifest.files.all[i].header_crc32c = -1;
    assert_ok(manifest_store(*state, &manifest));
    tensors_auto_t *tensors = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    flip_bit(file.text, -1);
    assert_failed(read_row(tensors, 0), TRAIN_ERR_FORMAT, file.text);
    flip_bit(file.text, -1);
    assert_ok(read_row(tensors, 5));
}

TEST(a_bad_request_says_what_is_wrong)
{
    put_six_rows(*state);
    tensors_auto_t *tensors = NULL, *other = NULL;
    assert_ok(train_tensors_open(*state, &tensors));
    const int64_t corner[] = {5, 0}, two[] = {2, 1}, none[] = {0, 1}, huge[] = {INT64_MAX, 1};
    float data[2];
    assert_failed(train_tensors_read(tensors, "v", NULL, NULL, TRAIN_F32, data, 8),
                  TRAIN_ERR_ARGUMENT, "has no tensor \"v\"");
    assert_failed(train_tensors_read(tensors, "w", none, two, TRAIN_I32, data, 8), TRAIN_ERR_TYPE,
                  "\"w\" is stored as F32, and cannot be read as I32");
    assert_failed(train_tensors_read(tensors, "w", none, two, 0, data, 8), TRAIN_ERR_TYPE,
                  "an unknown type");
    assert_failed(train_tensors_read(tensors, "w", corner, two, TRAIN_F32, data, 8),
                  TRAIN_ERR_ARGUMENT, "[5:7, 0:1] does not lie within \"w\", of shape [6, 65536]");
    assert_failed(train_tensors_read(tensors, "w", huge, huge, TRAIN_F32, data, 8),
                  TRAIN_ERR_ARGUMENT, "does not lie within");
    assert_failed(train_tensors_read(tensors, "w", none, two, TRAIN_F16, data, 8),
                  TRAIN_ERR_ARGUMENT, "takes 4 bytes as F16, not 8");
    assert_failed(train_tensors_read(tensors, "w", NULL, two, TRAIN_F32, data, 8),
                  TRAIN_ERR_ARGUMENT, "or neither");
    assert_failed(train_tensors_read(tensors, "w", none, two, TRAIN_F32, NULL, 8),
                  TRAIN_ERR_ARGUMENT, "NULL");
    assert_ok(train_tensors_read(tensors, "w", corner, none, TRAIN_F32, NULL, 0));
    assert_failed(train_tensors_open(NULL, &other), TRAIN_ERR_ARGUMENT, "NULL");
    assert_failed(train_tensors_open("s3://bucket/w", &other), TRAIN_ERR_SETTING, "is a URL");
    assert_false(train_tensors_info(NULL, 0) || train_tensors_find(tensors, NULL));
}

static int faults_to_come;

static int fail_one(const char *operation, const char *path)
{
    (void)path;
    return faults_to_come-- ? 0 : text_equals(operation, "alloc") ? ENOMEM : EIO;
}

/* TRAIN_ERR_FORMAT would get a good checkpoint set aside. */
TEST(no_failed_allocation_or_read_is_taken_for_damage)
{
    put_six_rows(*state);
    for (int point = 0; point == 0 || faults_to_come < 0; point++) {
        tensors_auto_t *tensors = NULL;
        uint16_t data[2];
        faults_to_come = point;
        fault_hook = fail_one;
        train_status_t status = train_tensors_open(*state, &tensors);
        if (status == TRAIN_OK)
            status = train_tensors_read(tensors, "w", (int64_t[]){2, 0}, (int64_t[]){2, 1},
                                        TRAIN_F16, data, sizeof data);
        fault_hook = NULL;
        if (faults_to_come < 0)
            assert_true(status == TRAIN_ERR_MEMORY || status == TRAIN_ERR_IO);
        else
            assert_true(status == TRAIN_OK && point > 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(any_box_is_read_from_any_tiling),
        test_in_directory(checksums_are_found_beyond_the_first_batch_of_them),
        test_in_directory(a_long_run_is_converted_on_its_way_through_a_copy_function),
        test_in_directory(only_the_blocks_that_are_wanted_are_read_and_marked),
        test_in_directory(a_flipped_bit_fails_the_reads_of_its_block_and_names_the_file),
        test_in_directory(a_file_that_is_named_alone_is_verified_if_its_manifest_can_be_read),
        test_in_directory(a_flipped_bit_anywhere_in_a_header_names_the_file),
        test_in_directory(a_file_that_is_cut_or_missing_is_named_before_and_after_opening),
        test_in_directory(a_trial_stands_for_its_newest_checkpoint_even_if_that_is_damaged),
        test_in_directory(files_that_a_program_wrote_itself_are_verified_by_the_manifest),
        test_in_directory(a_bad_request_says_what_is_wrong),
        test_in_directory(no_failed_allocation_or_read_is_taken_for_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
