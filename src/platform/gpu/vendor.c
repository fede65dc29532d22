#include "platform/gpu/vendor.h"

static const gpu_vendor_t *const vendors[] = {&nvidia_vendor};

const gpu_vendor_t *gpu_vendor(void)
{
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (vendors[i]->device_count())
            return vendors[i];
    return vendors[0];
}

int gpu_list_visible(const gpu_vendor_t *vendor, const char *visible, int device_count,
                     buffer_t *list)
{
    int count = 0;
    for (; !visible && count < device_count; count++)
        buffer_printf(list, "%s%d", count ? "," : "", count);
    while (visible && vendor->is_entry(visible)) {
        int length = (int)strcspn(visible, ",");
        buffer_printf(list, "%s%.*s", count++ ? "," : "", length, visible);
        visible += length + (visible[length] == ',');
    }
    return count;
}
