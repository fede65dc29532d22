/* A folder of safetensors files, read as it is and then as a checkpoint whose manifest agrees with
 * their sizes and headers.
 *
 * In the input a form feed parts the files. Each has its name on a line, its header on the next,
 * and then its data. One with no third line, such as an index, is stored as it is. */
#include "api/reader/tensors.h"
#include "formats/crc32c.h"
#include "support.h"

static void put(const char *directory, const char *text, const char *end, manifest_t *manifest)
{
    const char *header = memchr(text, '\n', (size_t)(end - text));
    char name[80];
    if (!header)
        return;
    text_file_name(name, sizeof name, path_format("%.*s", (int)(header++ - text), text).text);
    const char *data = memchr(header, '\n', (size_t)(end - header));
    buffer_auto_t file = {0};
    if (data) {
        buffer_append(&file, &(uint64_t){(uint64_t)(data - header)}, HEADER_LENGTH_BYTES);
        buffer_append(&file, header, (size_t)(data++ - header));
    }
    int64_t header_checksum = data ? (int64_t)crc32c(0, file.data, file.size) : -1;
    data = data ? data : header;
    buffer_append(&file, data, (size_t)(end - data));
    fuzz_put(directory, name, file.data, file.size);
    if (utf8_is_valid(name, strlen(name)))
        REQUIRE(!manifest_add_file(manifest, &(manifest_file_t){NULL, name, (int64_t)file.size,
                                                                crc32c(0, file.data, file.size),
                                                                header_checksum}));
}

/* Every byte of it must come from a file, and be the same when it is read in pieces. */
static void read_tensor(train_tensors_t *tensors, const train_tensor_info_t *info)
{
    size_t size = info->bytes, item = dtype_size(info->dtype);
    AUTO_FREE char *whole = memory_zeroed(size, 1), *again = memory_zeroed(size + 1, sizeof(float));
    train_status_t status = train_tensors_read(tensors, info->name, NULL, NULL,
                                               dtype_or_byte(info->dtype), whole, size);
    if (status != TRAIN_OK) {
        REQUIRE(info->dtype || info->foreign
                    ? tensors->is_checkpoint && status == TRAIN_ERR_FORMAT
                    : status == TRAIN_ERR_TYPE || status == TRAIN_ERR_FORMAT);
        REQUIRE(strstr(train_last_error(), tensors->source.text));
        return;
    }
    memset(again, 1, size);
    box_t shape = box_of(info->ndim, NULL, info->shape), box;
    for (int64_t done = 0; done < info->count; done += box_volume(&box)) {
        box = box_stretch(&shape, done, 3 + done);
        REQUIRE(!train_tensors_read(tensors, info->name, box.offset, box.extent, info->dtype,
                                    again + (size_t)done * item, (size_t)box_volume(&box) * item));
    }
    REQUIRE(info->foreign || memcmp(whole, again, size) == 0);
    if (dtype_converts(info->dtype, TRAIN_F32))
        REQUIRE(!train_tensors_read(tensors, info->name, NULL, NULL, TRAIN_F32, again,
                                    (size_t)info->count * sizeof(float)));
}

static void read_all(const char *directory)
{
    tensors_auto_t *tensors = NULL;
    if (train_tensors_open(directory, &tensors) != TRAIN_OK) {
        REQUIRE(strstr(train_last_error(), path_base_name(directory)));
        return;
    }
    const train_tensor_info_t *info;
    for (size_t i = 0; (info = train_tensors_info(tensors, i)); i++) {
        REQUIRE(train_tensors_find(tensors, info->name) == info);
        read_tensor(tensors, info);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *directory = fuzz_directory(), *text = (const char *)data;
    manifest_auto_t manifest = {0};
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *end = memchr(text + at, '\f', size - at);
        length = end ? (size_t)(end - text) - at : size - at;
        put(directory, text + at, text + at + length, &manifest);
    }
    read_all(directory);
    REQUIRE(!manifest_store(directory, &manifest));
    read_all(directory);
    return 0;
}
