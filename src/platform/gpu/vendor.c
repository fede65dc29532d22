#include "platform/gpu/vendor.h"

#include "formats/crc32c.h"

static const gpu_vendor_t *const vendors[] = {&nvidia_vendor, &amd_vendor, &intel_vendor};
static const gpu_vendor_t *found;

path_t pci_name(pci_address_t device)
{
    return path_format("%04x:%02x:%02x.%x", device.domain, device.bus, device.device,
                       device.function);
}

static void find_vendor(void)
{
    for (size_t i = 0; i < COUNT_OF(vendors) && !found; i++)
        found = vendors[i]->device_count() ? vendors[i] : NULL;
}

const gpu_vendor_t *gpu_vendor(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_vendor);
    return found ? found : vendors[0];
}

static const char *entry_at(const char *list, int64_t index)
{
    for (; index > 0 && list; index--)
        list = (list = strchr(list, ',')) ? list + 1 : NULL;
    return list && *list ? list : NULL;
}

const char *gpu_visible_list(buffer_t *room)
{
    const gpu_vendor_t *vendor = gpu_vendor();
    const char *outer = getenv(vendor->visible_variable), *inner = NULL;
    for (size_t i = 0; i < COUNT_OF(vendor->inner_variables) && !inner; i++)
        inner = vendor->inner_variables[i] ? getenv(vendor->inner_variables[i]) : NULL;
    /* Slurm gives them all the same list. */
    if (!outer || !inner || text_equals(outer, inner))
        return outer ? outer : inner;
    for (int64_t index; inner && is_digit(*inner); inner = entry_at(inner, 1)) {
        const char *entry =
            number_parse_int(inner, inner + strlen(inner), &index) ? entry_at(outer, index) : NULL;
        if (!entry)
            break;
        buffer_printf(room, "%s%.*s", room->size ? "," : "", (int)strcspn(entry, ","), entry);
    }
    return buffer_text(room);
}

void gpu_make_visible(const char *list)
{
    const gpu_vendor_t *vendor = gpu_vendor();
    /* The vendor's own order differs where models are mixed. */
    if (vendor->bus_order[0] && !getenv(vendor->visible_variable))
        setenv(vendor->bus_order[0], vendor->bus_order[1], true);
    setenv(vendor->visible_variable, list, true);
    for (size_t i = 0; i < COUNT_OF(vendor->inner_variables) && vendor->inner_variables[i]; i++)
        unsetenv(vendor->inner_variables[i]);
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

int gpu_list_own(buffer_t *list)
{
    buffer_auto_t room = {0};
    return gpu_list_visible(gpu_vendor(), gpu_visible_list(&room), gpu_vendor()->device_count(),
                            list);
}

int gpu_find_named(const char *name, const pci_address_t *devices, int count)
{
    int64_t index;
    /* A part of a device, such as "0.1", is where the device is. */
    if (is_digit(*name) && number_parse_int(name, name + strlen(name), &index))
        return index < count ? (int)index : -1;
    for (int i = 0; i < count && gpu_vendor()->has_name; i++)
        if (gpu_vendor()->has_name(devices[i], name))
            return i;
    return -1;
}

/* A cgroup's limits on devices count in `access`, which does not wake a GPU as opening it would. */
static uint32_t add_accessible(uint32_t id, const char *directory, const char *prefix)
{
    strings_auto_t names = {0};
    directory_list(directory, prefix, &names);
    for (size_t i = 0; i < names.count; i++)
        if (access(path_join(directory, names.all[i]).text, R_OK) == 0)
            id = crc32c(id, names.all[i], strlen(names.all[i]));
    return id;
}

uint32_t gpu_view_id(void)
{
    buffer_auto_t room = {0};
    const char *visible = gpu_visible_list(&room);
    uint32_t id = visible ? crc32c(1, visible, strlen(visible)) : 0;
    if (!found)
        return id;
    return add_accessible(add_accessible(id, "/dev", "nvidia"), "/dev/dri", "renderD");
}
