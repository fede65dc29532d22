#include "placement/placement.h"
#include "unit.h"

enum {
    MOST_RANKS = 40
};

/* Two sockets, each with two caches of four cores, each of two threads: CPUs 0 to 31. */
#define SERVER "package:2 [numa] l3:2 core:4 pu:2"

typedef struct machine {
    hwloc_topology_t topology;
    hwloc_cpuset_t shares[MOST_RANKS];
} machine_t;

static hwloc_cpuset_t cpus(const char *list)
{
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(set, list);
    return set;
}

static train_status_t split(machine_t *machine, const char *description, const char *allowed_list,
                            int ranks, int each)
{
    hwloc_topology_init(&machine->topology);
    assert_int_equal(hwloc_topology_set_synthetic(machine->topology, description), 0);
    hwloc_topology_load(machine->topology);
    for (int rank = 0; rank < MOST_RANKS; rank++)
        machine->shares[rank] = hwloc_bitmap_alloc();
    hwloc_cpuset_t allowed = cpus(allowed_list);
    train_status_t status =
        placement_split_cpus(machine->topology, allowed, ranks, each, machine->shares);
    hwloc_bitmap_free(allowed);
    return status;
}

static void free_machine(machine_t *machine)
{
    for (int rank = 0; rank < MOST_RANKS; rank++)
        hwloc_bitmap_free(machine->shares[rank]);
    hwloc_topology_destroy(machine->topology);
}

static void expect_shares(const char *allowed, int ranks, int each, const char *expected)
{
    machine_t machine;
    buffer_t got = {0};
    assert_ok(split(&machine, SERVER, allowed, ranks, each));
    for (int rank = 0; rank < ranks; rank++) {
        char list[128];
        hwloc_bitmap_list_snprintf(list, sizeof list, machine.shares[rank]);
        buffer_printf(&got, "%s%s", rank ? " " : "", list);
    }
    assert_string_equal(buffer_text(&got), expected);
    buffer_free(&got);
    free_machine(&machine);
}

TEST(shares_follow_sockets_and_caches)
{
    expect_shares("0-31", 1, 0, "0-31");
    expect_shares("0-31", 2, 0, "0-15 16-31");
    expect_shares("0-31", 4, 0, "0-7 8-15 16-23 24-31");
    expect_shares("0-31", 6, 0, "0-3 4-7 8-15 16-19 20-23 24-31");
    expect_shares("0-31", 4, 3, "0-5 8-13 16-21 24-29");
    expect_shares("0-31", 2, 1, "0-1 16-17");
}

TEST(no_rank_is_starved_for_the_sake_of_a_boundary)
{
    expect_shares("0-31", 3, 0, "0-11 12-21 22-31");
    expect_shares("0-31", 3, 5, "0-9 10-19 20-29");
}

TEST(only_allowed_cpus_are_given)
{
    expect_shares("2,4,6,20-25", 2, 0, "2,4,6 20-25");
    expect_shares("4-7", 3, 0, "4-7 4-7 4-7");
    machine_t machine;
    assert_int_equal(split(&machine, SERVER, "0-7", 2, 3), TRAIN_ERR_SETTING);
    assert_contains(train_last_error(), "of the 4 allowed cores");
    free_machine(&machine);
}

TEST(any_number_of_ranks_gets_disjoint_shares_that_use_every_core)
{
    for (int ranks = 1; ranks <= 30; ranks++) {
        machine_t machine;
        assert_ok(
            split(&machine, "package:3 [numa] l3:2 l2:3 core:2 pu:1", "1-17,20-32", ranks, 0));
        hwloc_cpuset_t used = hwloc_bitmap_alloc();
        for (int rank = 0; rank < ranks; rank++) {
            assert_true(hwloc_bitmap_weight(machine.shares[rank]) >= 30 / ranks);
            assert_false(hwloc_bitmap_intersects(used, machine.shares[rank]));
            hwloc_bitmap_or(used, used, machine.shares[rank]);
        }
        assert_int_equal(hwloc_bitmap_weight(used), 30);
        hwloc_bitmap_free(used);
        free_machine(&machine);
    }
}

TEST(ranks_get_their_nearest_gpus)
{
    machine_t machine;
    hwloc_cpuset_t first = cpus("0-15"), second = cpus("16-31");
    assert_ok(split(&machine, SERVER, "0-31", 4, 0));
    gpu_t crossed[] = {
        {.nearby = second}, {.nearby = second}, {.nearby = first}, {.nearby = first}};
    assert_ok(placement_assign_gpus(crossed, 4, machine.shares, 4, 1));
    assert_true(crossed[0].rank == 2 && crossed[1].rank == 3 && crossed[2].rank == 0
                && crossed[3].rank == 1);

    gpu_t lopsided[] = {
        {.nearby = second}, {.nearby = second}, {.nearby = second}, {.nearby = first}};
    assert_ok(placement_assign_gpus(lopsided, 4, machine.shares, 4, 1));
    assert_true(lopsided[0].rank == 2 && lopsided[1].rank == 3 && lopsided[2].rank == 1
                && lopsided[3].rank == 0);
    assert_int_equal(placement_assign_gpus(lopsided, 4, machine.shares, 4, 2), TRAIN_ERR_SETTING);
    hwloc_bitmap_free(first);
    hwloc_bitmap_free(second);
    free_machine(&machine);
}

#define SETS(mask) \
    "cpuset=\"" mask "\" complete_cpuset=\"" mask "\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
#define SOCKET(cpu, mask, bus, vendor) \
    "<object type=\"Package\" " SETS(mask) "><object type=\"PU\" os_index=\"" cpu "\" " SETS( \
        mask) "/>" \
              "<object type=\"PCIDev\" pci_busid=\"0000:" bus ":00.0\" pci_type=\"0302 [" vendor \
              ":20b0] [0000:0000] 00\"/></object>"

TEST(gpus_are_found_in_bus_order_beside_their_sockets)
{
    static const char xml[] = "<topology version=\"2.0\"><object type=\"Machine\" " SETS(
        "0x7") ">"
               "<object type=\"NUMANode\" os_index=\"0\" " SETS("0x7") "/>" SOCKET(
                   "0", "0x1", "81", "10de") SOCKET("1", "0x2", "01", "1a03")
                   SOCKET("2", "0x4", "41", "10de") "</object></topology>";
    if (path_exists("/proc/driver/nvidia/gpus"))
        skip(); /* the real driver would deny that these made-up devices exist */
    hwloc_topology_t topology;
    gpu_t gpus[MAX_GPUS];
    hwloc_topology_init(&topology);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    assert_int_equal(hwloc_topology_set_xmlbuffer(topology, xml, sizeof xml), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    assert_int_equal(gpus_find(topology, NULL, gpus), 2);
    assert_true(hwloc_bitmap_first(gpus[0].nearby) == 2 && hwloc_bitmap_first(gpus[1].nearby) == 0);
    assert_int_equal(gpus_find(topology, "1,-1,0", gpus), 1);
    assert_true(!strcmp(gpus[0].name, "1") && hwloc_bitmap_first(gpus[0].nearby) == 0);
    hwloc_topology_destroy(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_follow_sockets_and_caches),
        cmocka_unit_test(no_rank_is_starved_for_the_sake_of_a_boundary),
        cmocka_unit_test(only_allowed_cpus_are_given),
        cmocka_unit_test(any_number_of_ranks_gets_disjoint_shares_that_use_every_core),
        cmocka_unit_test(ranks_get_their_nearest_gpus),
        cmocka_unit_test(gpus_are_found_in_bus_order_beside_their_sockets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
