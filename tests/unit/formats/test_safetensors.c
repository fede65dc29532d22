#include "formats/tensors/safetensors.h"
#include "unit.h"

/* In these, ' stands for a quote and ` for an escaped one. */
#define W_OF(shape, range) "'w':{'dtype':'F32','shape':" shape ",'data_offsets':" range "}"
#define PLACED(place) "{'__metadata__':{'DCP_SHARDING_INFO':'" place "'}," W_OF("[2]", "[0,8]") "}"

static train_status_t parse(safetensors_t *file, const char *header, uint64_t data_bytes)
{
    buffer_auto_t text = {0};
    for (; *header; header++)
        if (*header == '\'' || *header == '`')
            buffer_append_text(&text, *header == '`' ? "\\\"" : "\"");
        else
            buffer_append_char(&text, *header);
    return safetensors_parse(file, buffer_text(&text), text.size, data_bytes, "the/file");
}

TEST(a_plain_header_has_the_bytes_that_the_format_asks_for)
{
    tensor_entry_t entry = {.name = "w", .dtype = TRAIN_F32, .box = {1, {0}, {1}}};
    buffer_auto_t header = {0};
    assert_int_equal(safetensors_arrange(&entry, 1, sizeof entry), 4);
    assert_ok(safetensors_format(&header, &entry, 1, sizeof entry, false, NULL));
    const char expected[] = "\xf8\x0f\0\0\0\0\0\0{\"__metadata__\":{\"format\":\"pt\"},"
                            "\"w\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]}}";
    assert_int_equal(header.size, 4096);
    assert_memory_equal(header.data, expected, sizeof expected - 1);
    assert_int_equal(strspn(buffer_text(&header) + sizeof expected - 1, " "),
                     header.size - sizeof expected + 1);
}

TEST(a_shard_s_header_reads_back_with_every_tensor_aligned)
{
    tensor_entry_t entries[] = {
        {.name = "bytes", .dtype = TRAIN_U8, .box = {1, {2}, {3}}, .whole = {1, {0}, {5}}},
        {.name = "\"\\\xc3\xa9\xe2\x80\xa8", .dtype = TRAIN_I64, .is_per_rank = true},
        {.name = "none", .dtype = TRAIN_F16, .box = {2, {0}, {0, 4}}, .whole = {2, {0}, {0, 4}}},
        {.name = "big",
         .dtype = TRAIN_F32,
         .box = {2, {7, 1}, {1 << 20, 1 << 11}},
         .whole = {2, {0}, {1 << 21, 1 << 12}}}};
    buffer_auto_t header = {0};
    uint64_t bytes = safetensors_arrange(entries, COUNT_OF(entries), sizeof *entries);
    assert_int_equal(bytes, (UINT64_C(8) << 30) + 11);
    assert_ok(safetensors_format(&header, entries, COUNT_OF(entries), sizeof *entries, true, NULL));
    assert_int_equal(header.size % 4096, 0);
    assert_int_equal(strspn(header.data + CHECKSUMS_OFFSET, " "), (32768 + 1) * CHECKSUM_DIGITS);

    AUTO(safetensors_free) safetensors_t file = {0};
    assert_ok(safetensors_parse(&file, header.data + HEADER_LENGTH_BYTES,
                                header.size - HEADER_LENGTH_BYTES, bytes, "it"));
    assert_true(file.has_checksums && file.entries.count == COUNT_OF(entries));
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const tensor_entry_t *read = &file.entries.all[i], *given = &entries[i];
        assert_string_equal(read->name, given->name);
        assert_true(read->dtype == given->dtype && read->is_per_rank == given->is_per_rank);
        assert_true(read->at == given->at && read->at % dtype_size(read->dtype) == 0);
        assert_false(box_compare(&read->box, &given->box)
                     || box_compare(&read->whole, &given->whole));
    }
}

TEST(data_whose_checksums_outgrow_a_header_is_refused)
{
    tensor_entry_t entry = {.name = "w", .dtype = TRAIN_U8, .box = {1, {0}, {1LL << 45}}};
    buffer_auto_t header = {0};
    safetensors_arrange(&entry, 1, sizeof entry);
    assert_int_equal(safetensors_format(&header, &entry, 1, sizeof entry, true, NULL),
                     TRAIN_ERR_LIMIT);
}

TEST(what_other_writers_may_do_is_accepted)
{
    AUTO(safetensors_free) safetensors_t file = {0}, empty = {0};
    assert_ok(parse(&file,
                    "{'last':{'data_offsets':[9,10],'shape':[1,1,1,1,1,1,1,1,1],'dtype':'U8'},"
                    "'odd':{'dtype':'F4','shape':[2],'data_offsets':[8,9],'more':{}},"
                    "'none':{'dtype':'I8','shape':[3,0],'data_offsets':[8,8]},"
                    "'__metadata__':null," W_OF("[2]", "[0,8]") "}  ",
                    10));
    const tensor_entry_t *all = file.entries.all;
    assert_true(file.entries.count == 4 && !file.has_checksums && !all[0].is_placed);
    assert_true(all[0].dtype == TRAIN_F32 && all[1].dtype == TRAIN_I8);
    assert_true(!all[2].dtype && !all[3].dtype && text_equals(all[3].name, "last"));
    assert_ok(parse(&empty, "{}", 0));
}

TEST(a_header_that_lies_gets_an_error_that_names_the_file)
{
    static const char *const cases[][2] = {
        {"", "is not a JSON object"},
        {"[]", "is not a JSON object"},
        {"{" W_OF("[2]", "[0,8]"), "is not a JSON object"},
        {"{" W_OF("[2]", "[0,8]") "," W_OF("[2]", "[0,8]") "}", "duplicate"},
        {"{'w':1}", "\"w\" has no valid data_offsets"},
        {"{" W_OF("[2]", "[8,0]") "}", "no valid data_offsets"},
        {"{" W_OF("[2]", "[-8,0]") "}", "no valid data_offsets"},
        {"{" W_OF("[2]", "[0,8.0]") "}", "no valid data_offsets"},
        {"{" W_OF("2", "[0,8]") "}", "no valid shape"},
        {"{" W_OF("[-1,-2]", "[0,8]") "}", "no valid shape"},
        {"{" W_OF("[4611686018427387906]", "[0,8]") "}", "no valid shape"},
        {"{" W_OF("[3]", "[0,8]") "}", "do not match its data_offsets"},
        {"{" W_OF("[3]", "[0,12]") "}", "has 8 bytes of data, but its header says 12"},
        {"{" W_OF("[1]", "[0,4]") "}", "has 8 bytes of data, but its header says 4"},
        {"{" W_OF("[1]", "[4,8]") "}", "leaves a gap"},
        {"{" W_OF("[2]", "[0,8]") ",'v':{'dtype':'U8','shape':[1],'data_offsets':[7,8]}}",
         "\"v\" overlaps"},
        {PLACED("["), "DCP_SHARDING_INFO is not a JSON object"},
        {PLACED("{}"), "no valid saved_offsets"},
        {PLACED("{`w`:{`saved_offsets`:[0,0]}}"), "no valid saved_offsets"},
        {PLACED("{`w`:{`saved_offsets`:[9223372036854775807]}}"), "no valid saved_offsets"},
        {PLACED("{`w`:{`saved_offsets`:[3],`global_shape`:[4]}}"), "within its global_shape"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(safetensors_free) safetensors_t file = {0};
        assert_int_equal(parse(&file, cases[i][0], 8), TRAIN_ERR_FORMAT);
        if (!text_starts_with(train_last_error(), "the/file")
            || !strstr(train_last_error(), cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], train_last_error());
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_header_has_the_bytes_that_the_format_asks_for),
        cmocka_unit_test(a_shard_s_header_reads_back_with_every_tensor_aligned),
        cmocka_unit_test(data_whose_checksums_outgrow_a_header_is_refused),
        cmocka_unit_test(what_other_writers_may_do_is_accepted),
        cmocka_unit_test(a_header_that_lies_gets_an_error_that_names_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
