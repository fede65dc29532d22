#include "base/random.h"
#include "cli/cli.h"
#include "formats/crc32c.h"
#include "formats/events.h"
#include "store/file_names.h"
#include "tools/memory.h"

enum {
    MOST_RECORD_BYTES = 256 << 20
};

void fingerprint_add(fingerprint_t *fingerprint, const char *tag, size_t length, int64_t step,
                     float value)
{
    uint32_t bits = 0;
    if (length >= strlen(EVENTS_BAND_PREFIX)
        && !memcmp(tag, EVENTS_BAND_PREFIX, strlen(EVENTS_BAND_PREFIX)))
        return;
    if (!isnan(value))
        memcpy(&bits, &value, sizeof bits);
    uint64_t state = (uint64_t)crc32c(0, tag, length) << 32 | bits;
    state = random_next(&state) + (uint64_t)step;
    fingerprint->sum += random_next(&state);
    fingerprint->count++;
}

static void take_scalar(void *fingerprint, const char *tag, size_t length, int64_t step,
                        float value)
{
    fingerprint_add(fingerprint, tag, length, step, value);
}

static train_status_t read_records(FILE *file, const char *path, buffer_t *record,
                                   fingerprint_t *fingerprint)
{
    char head[EVENTS_RECORD_HEAD_BYTES];
    for (size_t got; (got = fread(head, 1, sizeof head, file));) {
        uint64_t size = got == sizeof head ? events_record_size(head) : 0;
        if (!size || size > MOST_RECORD_BYTES
            || fread(or_die(buffer_room(record, size)), 1, size, file) != size
            || !events_read_scalars(record->data, size, take_scalar, fingerprint))
            return FAIL(TRAIN_ERR_FORMAT, "%s has a torn or damaged record", path_base_name(path));
    }
    return TRAIN_OK;
}

train_status_t event_files_fingerprint(const char *directory, fingerprint_t *fingerprint)
{
    strings_auto_t files = {0};
    buffer_auto_t record = {0};
    train_status_t status = directory_list(directory, EVENTS_PREFIX, &files);
    for (size_t i = 0; status == TRAIN_OK && i < files.count; i++) {
        path_t path = path_join(directory, files.all[i]);
        FILE *file = fopen(path.text, "rb");
        status = file ? read_records(file, path.text, &record, fingerprint)
                      : FAIL(TRAIN_ERR_IO, "cannot open %s: %s", path.text, strerror(errno));
        if (file)
            fclose(file);
    }
    return status;
}
