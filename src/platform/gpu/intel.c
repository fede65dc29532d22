/* Intel's GPUs, as Level Zero numbers them. Their drivers give no readings in files. */
#include "platform/gpu/vendor.h"

#define DEVICES "/sys/bus/pci/devices"

static size_t count_entries(const char *directory, const char *prefix, path_t *first)
{
    strings_auto_t names = {0};
    directory_list(directory, prefix, &names);
    *first = path_format("%s", names.count ? names.all[0] : "none");
    return names.count;
}

/* The driver xe has a folder for each tile, and i915 one below the card's. */
static size_t tile_count(const char *name)
{
    path_t card, unused;
    count_entries(path_format(DEVICES "/%s/drm", name).text, "card", &card);
    size_t tiles = count_entries(path_format(DEVICES "/%s", name).text, "tile", &unused);
    if (!tiles)
        tiles = count_entries(path_format(DEVICES "/%s/drm/%s/gt", name, card.text).text, "gt",
                              &unused);
    return MAX(tiles, 1);
}

static bool is_accessible(const char *name)
{
    path_t node;
    count_entries(path_format(DEVICES "/%s/drm", name).text, "renderD", &node);
    return access(path_join("/dev/dri", node.text).text, R_OK | W_OK) == 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static pci_address_t address_of(const char *name)
{
    unsigned fields[4] = {0};
    for (size_t field = 0; *name && field < COUNT_OF(fields); name++)
        if (hex_value(*name) < 0)
            field++;
        else
            fields[field] = fields[field] * 16 + (unsigned)hex_value(*name);
    return (pci_address_t){fields[0], fields[1], fields[2], fields[3]};
}

/* A processor's own graphics, on bus 0, make no host one with GPUs. Beside others it has an index.
 */
static int list(pci_address_t devices[MAX_GPUS])
{
    if (!path_exists("/dev/dri"))
        return 0;
    strings_auto_t names = {0}, newer = {0};
    directory_list("/sys/bus/pci/drivers/i915", "0", &names);
    directory_list("/sys/bus/pci/drivers/xe", "0", &newer);
    if (newer.count)
        strings_add_all(&names, newer.all);
    ARRAY_SORT(names.all, names.count, compare_names);
    bool counts_tiles = !text_equals(getenv("ZE_FLAT_DEVICE_HIERARCHY"), "COMPOSITE");
    bool has_card = false;
    int count = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (!is_accessible(names.all[i]))
            continue;
        pci_address_t address = address_of(names.all[i]);
        has_card |= address.bus != 0;
        size_t indexes = counts_tiles && address.bus ? tile_count(names.all[i]) : 1;
        for (; indexes && count < MAX_GPUS; indexes--)
            devices[count++] = address;
    }
    return has_card ? count : 0;
}

static int device_count(void)
{
    pci_address_t devices[MAX_GPUS];
    return list(devices);
}

static bool is_entry(const char *text)
{
    return is_digit(*text);
}

const gpu_vendor_t intel_vendor = {
    "ZE_AFFINITY_MASK", .bus_order = {"ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"},
    .device_count = device_count, .is_entry = is_entry, .list = list};
