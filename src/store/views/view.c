#include "store/views/view.h"

#include "formats/crc32c.h"

static bool checksum_before(file_t *file, uint64_t offset, uint32_t *checksum)
{
    char tail[4096];
    size_t wanted = (size_t)MIN(offset, sizeof tail), got;
    if (file_read_at(file, offset - wanted, tail, wanted, &got) != TRAIN_OK || got != wanted)
        return false;
    *checksum = crc32c(0, tail, got);
    return true;
}

json_t *view_mark_file(file_t *file)
{
    uint64_t size;
    uint32_t checksum;
    if (file_sync(file) != TRAIN_OK || file_size(file, &size) != TRAIN_OK
        || !checksum_before(file, size, &checksum))
        return NULL;
    return json_pack("{sI sI}", "size", (json_int_t)size, "tail_crc32c", (json_int_t)checksum);
}

bool view_return_to_mark(file_t *file, const char *path, const json_t *mark)
{
    uint64_t size = (uint64_t)json_get_int(mark, "size", 0);
    uint32_t checksum;
    if (file_open(file, path, O_RDWR | O_APPEND) == TRAIN_OK
        && checksum_before(file, size, &checksum)
        && checksum == json_get_int(mark, "tail_crc32c", -1)
        && file_truncate(file, size) == TRAIN_OK)
        return true;
    file_close(file, TRAIN_ERR_IO);
    return false;
}

train_status_t view_write(file_t *file, buffer_t *pending)
{
    train_status_t status =
        pending->failed ? FAIL_MEMORY() : file_append(file, pending->data, pending->size);
    buffer_clear(pending);
    return status;
}
