/* Folders that other tools wrote. test_tensor_reader.c has our own checkpoints. */
#include "store/state/inventory.h"
#include "unit.h"

/* Some rows of a tensor of bytes, which has two columns. */
typedef struct part {
    const char *file, *name;
    int first, rows; /* with a first row of -1, the file does not say where they lie */
    const char *dtype;
} part_t;

static void put_part(const char *directory, const part_t *part)
{
    buffer_auto_t header = {0}, file = {0};
    buffer_append_char(&header, '{');
    if (part->first >= 0)
        buffer_printf(&header,
                      "\"__metadata__\":{\"DCP_SHARDING_INFO\":"
                      "\"{\\\"%s\\\":{\\\"saved_offsets\\\":[%d,0]}}\"},",
                      part->name, part->first);
    buffer_printf(&header, "\"%s\":{\"dtype\":\"%s\",\"shape\":[%d,2],\"data_offsets\":[0,%d]}}",
                  part->name, part->dtype ? part->dtype : "U8", part->rows, 2 * part->rows);
    buffer_append(&file, &(uint64_t){header.size}, HEADER_LENGTH_BYTES);
    buffer_printf(&file, "%s%*s", buffer_text(&header), 2 * part->rows, "");
    path_t path = path_format("%s/%s" SAFETENSORS_SUFFIX, directory, part->file);
    assert_ok(file_store(path.text, O_TRUNC, file.data, file.size, false));
}

#define PUT(...) put_part(*state, &(part_t){.file = __VA_ARGS__})
#define PUT_INDEX(map) put_file(*state, "model.safetensors.index.json", "{\"weight_map\":" map "}")

static void assert_refused(const char *path, const char *message)
{
    inventory_auto_t inventory = {0};
    assert_int_equal(inventory_load(path, NULL, &inventory), TRAIN_ERR_FORMAT);
    if (!strstr(train_last_error(), message) || !strstr(train_last_error(), path))
        fail_msg("\"%s\" is not in: %s", message, train_last_error());
}

static void assert_holds(const char *path, const char *expected)
{
    inventory_auto_t loaded = {0}, sent = {0};
    assert_ok(inventory_load(path, NULL, &loaded));
    buffer_append(&sent.packed, loaded.packed.data, loaded.packed.size);
    inventory_free(&loaded);
    inventory_unpack(&sent);
    buffer_auto_t text = {0};
    for (size_t i = 0; i < sent.count.tensors; i++) {
        const stored_tensor_t *tensor = &sent.tensors[i];
        const char *name = inventory_text(&sent, tensor->name);
        assert_ptr_equal(inventory_find(&sent, name), tensor);
        buffer_printf(&text, "%s%s%s in %zu", i ? ", " : "", name,
                      box_shape_text(&tensor->whole).text, tensor->piece_count);
    }
    assert_null(inventory_find(&sent, "absent"));
    assert_string_equal(buffer_text(&text), expected);
}

TEST(a_shape_is_inferred_without_replicas_and_empty_shards)
{
    PUT("a", "w", 0, 1);
    PUT("b", "w", 1, 3);
    PUT("c", "w", 1, 3);
    PUT("d", "w", 1, 0);
    PUT("e", "w", 9, 0);
    PUT("f", "empty", 0, 0);
    PUT("g", "odd", -1, 1, "F8_E8M0");
    assert_holds(*state, "empty[0, 2] in 0, odd[2] in 1, w[4, 2] in 2");
}

TEST(hidden_files_and_other_files_are_passed_over)
{
    assert_holds(*state, "");
    PUT("model", "w", -1, 2);
    put_file(*state, "._model.safetensors", "junk");
    put_file(*state, "config.json", "{}");
    put_file(*state, "sharded/a.safetensors", "junk");
    assert_holds(*state, "w[2, 2] in 1");
    assert_holds(path_join(*state, "model.safetensors").text, "w[2, 2] in 1");
}

TEST(files_that_contradict_each_other_are_both_named)
{
    PUT("a", "w", 0, 2);
    PUT("b", "w", 1, 2);
    assert_refused(*state, "b.safetensors overlap");
    PUT("b", "w", 2, 2, "I8");
    assert_refused(*state, "b.safetensors differ in the type or the shape of \"w\"");
    PUT("b", "w", -1, 2);
    assert_refused(*state, "b.safetensors, with nothing to say which counts");
    assert_contains(train_last_error(), "a.safetensors and");
}

TEST(a_gap_among_torch_s_shards_names_the_file_that_its_numbers_skip)
{
    PUT("shard-00001-model-00001-of-00002", "w", 0, 1);
    PUT("shard-00001-model-00002-of-00002", "v", 0, 1);
    PUT("shard-00003-model-00001-of-00002", "w", 2, 1);
    assert_refused(*state, "\"w\", of shape [3, 2]: shard-00002-model-00001-of-00002.safetensors");
    PUT("shard-00002-model-00001-of-00002", "w", 1, 1);
    assert_holds(*state, "v[1, 2] in 1, w[3, 2] in 3");
    assert_refused(path_join(*state, "shard-00002-model-00001-of-00002.safetensors").text,
                   "is missing");
}

TEST(a_numbered_set_must_be_whole_whatever_lies_beside_it)
{
    PUT("best-model-of-3", "a", -1, 1);
    PUT("model-00002-of-00003", "c", -1, 1);
    assert_refused(*state, "model-00001-of-00003.safetensors is missing");
    PUT("model-00001-of-00003", "b", -1, 1);
    assert_refused(*state, "model-00003-of-00003.safetensors is missing");
    PUT("model-00003-of-00003", "d", -1, 1);
    PUT("state-00001-of-00002", "f", -1, 1);
    assert_refused(*state, "state-00000-of-00002.safetensors is missing");
    PUT("state-00000-of-00002", "e", -1, 1);
    PUT("zero-00000-of-00001", "g", -1, 0);
    assert_holds(*state, "a[1, 2] in 1, b[1, 2] in 1, c[1, 2] in 1, d[1, 2] in 1, e[1, 2] in 1, "
                         "f[1, 2] in 1, g[0, 2] in 0");
}

TEST(an_index_says_which_files_count)
{
    PUT("one", "w", -1, 1);
    PUT("two", "v", -1, 2);
    PUT("stray", "w", -1, 3);
    PUT_INDEX("{\"w\":\"one.safetensors\",\"v\":\"two.safetensors\"}");
    assert_holds(*state, "v[2, 2] in 1, w[1, 2] in 1");
    PUT_INDEX("{\"w\":\"one.safetensors\",\"v\":\"gone.safetensors\"}");
    assert_refused(*state, "gone.safetensors is missing");
    PUT_INDEX("{\"w\":\"one.safetensors\",\"v\":\"stray.safetensors\"}");
    assert_holds(*state, "v[] in 0, w[1, 2] in 1");
    PUT_INDEX("{\"w\":\"../one.safetensors\"}");
    assert_refused(*state, "in a file of its own folder");
    PUT_INDEX("[]");
    assert_refused(*state, "has no weight_map");
    put_file(*state, "other.safetensors.index.json", "{}");
    assert_refused(*state, "two indexes");
}

TEST(a_file_cut_anywhere_is_refused)
{
    PUT("model", "w", 0, 2);
    path_t path = path_join(*state, "model.safetensors");
    struct stat facts;
    assert_int_equal(stat(path.text, &facts), 0);
    for (off_t size = facts.st_size; size-- > 0;) {
        assert_int_equal(truncate(path.text, size), 0);
        assert_refused(path.text, size < facts.st_size - 4 ? "is cut short" : "header says 4");
    }
}

TEST(what_is_no_safetensors_file_is_refused_without_waiting)
{
    path_t path = path_join(*state, "model.safetensors");
    assert_refused(path.text, "is missing");
    assert_int_equal(mkfifo(path.text, 0600), 0);
    assert_refused(*state, "model.safetensors is not a plain file");
    assert_ok(path_remove(path.text));
    put_file(*state, "model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    assert_refused(*state, "is a Git LFS pointer");
    put_file(*state, "model.safetensors", "<html>Not found</html>\n");
    assert_refused(*state, "is no safetensors file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(a_shape_is_inferred_without_replicas_and_empty_shards),
        test_in_directory(hidden_files_and_other_files_are_passed_over),
        test_in_directory(files_that_contradict_each_other_are_both_named),
        test_in_directory(a_gap_among_torch_s_shards_names_the_file_that_its_numbers_skip),
        test_in_directory(a_numbered_set_must_be_whole_whatever_lies_beside_it),
        test_in_directory(an_index_says_which_files_count),
        test_in_directory(a_file_cut_anywhere_is_refused),
        test_in_directory(what_is_no_safetensors_file_is_refused_without_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
