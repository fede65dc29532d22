/* A record of an event file, as it is and with its checksum made right. */
#include "formats/crc32c.h"
#include "formats/events.h"
#include "support.h"

static void touch_tag(void *sum, const char *tag, size_t length, int64_t step, float value)
{
    (void)step, (void)value;
    *(uint32_t *)sum = crc32c(*(uint32_t *)sum, tag, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t sum = 0, crc = crc32c(0, data, size), masked = (crc >> 15 | crc << 17) + 0xa282ead8U;
    if (size >= EVENTS_RECORD_HEAD_BYTES)
        events_record_size((const char *)data);
    events_read_scalars((const char *)data, size, touch_tag, &sum);

    char *sealed = malloc(size + sizeof masked);
    REQUIRE(sealed);
    memcpy(mempcpy(sealed, data, size), &masked, sizeof masked);
    events_read_scalars(sealed, size + sizeof masked, touch_tag, &sum);
    free(sealed);
    return 0;
}
