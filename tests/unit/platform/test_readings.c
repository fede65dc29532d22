/* System readings, from made-up /proc and /sys trees. */
#include "platform/memory_room.h"
#include "platform/readings.h"
#include "unit.h"

#include <math.h>

#define MEMINFO \
    "MemTotal:       8000000 kB\nMemFree:        1000000 kB\nMemAvailable:   6000000 kB\n"
#define MACHINE_GB 8.192
#define V1 "sys/fs/cgroup/memory/"
#define V2 "sys/fs/cgroup/"
#define V1_NO_LIMIT "9223372036854771712\n"

static readings_t take(const char *root)
{
    readings_t readings;
    readings_init(&readings, root,
                  READ_MEMORY | READ_CGROUP | READ_CPU | READ_TEMPERATURE | READ_PROCESS);
    readings_refresh(&readings);
    return readings;
}

#define assert_close(got, expected) assert_true(fabs((got) - (expected)) < 1e-9)

static void expect_cgroup(const char *root, double used_gb, double limit_gb)
{
    put_file(root, "proc/meminfo", MEMINFO);
    readings_t readings = take(root);
    assert_close(readings.values[READING_CGROUP_GB], used_gb);
    assert_close(readings.values[READING_LIMIT_GB], limit_gb);
}

TEST(missing_files_give_no_reading)
{
    readings_t readings = take(*state);
    for (int i = 0; i < READING_COUNT; i++)
        assert_true(isnan(readings.values[i]));
    put_file(*state, "proc/self/cgroup", "0::/job\n");
    put_file(*state, "proc/meminfo", "MemTotal: junk\n");
    readings = take(*state);
    assert_true(isnan(readings.values[READING_CGROUP_GB])
                && isnan(readings.values[READING_MEMORY_GB]));
}

TEST(used_memory_is_what_is_not_available)
{
    put_file(*state, "proc/meminfo", MEMINFO);
    assert_close(take(*state).values[READING_MEMORY_GB], 2.048);
    put_file(*state, "proc/meminfo",
             "MemTotal: 8000000 kB\nMemFree: 1000000 kB\nBuffers: 500000 kB\nSwapCached: 7 kB\n"
             "Cached: 2000000 kB\nShmem: 1000000 kB\nSReclaimable: 500000 kB\n");
    assert_close(take(*state).values[READING_MEMORY_GB], 5.12);
}

TEST(version_2_takes_the_tightest_limit_above)
{
    put_file(*state, "proc/self/cgroup", "0::/job/task\n");
    put_file(*state, V2 "job/task/memory.max", "max\n");
    put_file(*state, V2 "job/task/memory.current", "1500000000\n");
    put_file(*state, V2 "job/task/memory.stat",
             "anon 1\nactive_file 100000000\ninactive_file 500000000\n");
    expect_cgroup(*state, 1, MACHINE_GB);
    put_file(*state, V2 "job/task/memory.max", "3000000000\n");
    expect_cgroup(*state, 1, 3);
    assert_close(take(*state).values[READING_LIMIT_SHARE], 0.3);
    put_file(*state, V2 "job/memory.max", "2000000000\n");
    put_file(*state, V2 "job/memory.current", "1800000000\n");
    expect_cgroup(*state, 1.8, 2);
}

static void check_version_1(const char *root, const char *membership)
{
    put_file(root, "proc/self/cgroup", membership);
    put_file(root, V1 "job/task/memory.limit_in_bytes", V1_NO_LIMIT);
    put_file(root, V1 "job/task/memory.usage_in_bytes", "1500000000\n");
    put_file(root, V1 "job/task/memory.stat", "inactive_file 9\ntotal_inactive_file 500000000\n");
    expect_cgroup(root, 1, MACHINE_GB);
    put_file(root, V1 "job/task/memory.limit_in_bytes", "3000000000\n");
    expect_cgroup(root, 1, 3);
    put_file(root, V1 "job/memory.limit_in_bytes", "2000000000\n");
    put_file(root, V1 "job/memory.usage_in_bytes", "1800000000\n");
    expect_cgroup(root, 1.8, 2);
}

TEST(so_does_version_1)
{
    check_version_1(*state, "5:cpu,cpuacct:/other\n4:memory:/job/task\n");
}

TEST(a_hybrid_host_is_read_as_version_1)
{
    put_file(*state, V2 "job/task/memory.max", "1\n");
    check_version_1(*state, "0::/job/task\n4:hugetlb,memory:/job/task\n");
}

TEST(a_container_sees_only_its_part_of_the_tree)
{
    put_file(*state, "proc/self/cgroup", "4:memory:/docker/abc/inner\n");
    put_file(*state, "proc/self/mountinfo",
             "30 25 0:26 /docker/abc /groups rw - cgroup cgroup rw,memory\n"
             "31 25 0:27 / /cpu rw - cgroup cgroup rw,cpu\n");
    put_file(*state, "groups/inner/memory.limit_in_bytes", "2000000000\n");
    put_file(*state, "groups/inner/memory.usage_in_bytes", "1000000000\n");
    expect_cgroup(*state, 1, 2);
}

TEST(cpu_use_is_the_busy_share_between_two_readings)
{
    put_file(*state, "proc/stat", "cpu  100 0 100 700 100 0 0 0 50 0\ncpu0 1\n");
    put_file(*state, "sys/class/hwmon/hwmon0/name", "nvme\n");
    put_file(*state, "sys/class/hwmon/hwmon1/name", "k10temp\n");
    put_file(*state, "sys/class/hwmon/hwmon1/temp1_input", "61500\n");
    readings_t readings = take(*state);
    assert_true(isnan(readings.values[READING_CPU_PERCENT]));
    put_file(*state, "proc/stat", "cpu  120 0 105 750 125 0 0 0 70 0\n");
    readings_refresh(&readings);
    assert_close(readings.values[READING_CPU_PERCENT], 25);
    assert_close(readings.values[READING_CPU_TEMPERATURE_C], 61.5);
}

TEST(the_tightest_cpu_quota_above_counts)
{
    put_file(*state, "proc/self/cgroup", "0::/pod/job\n");
    put_file(*state, V2 "pod/job/cpu.max", "max 100000\n");
    assert_true(isinf(cgroup_cpu_quota(*state)));
    put_file(*state, V2 "pod/cpu.max", "250000 100000\n");
    assert_close(cgroup_cpu_quota(*state), 2.5);

    put_file(*state, "proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/pod/job\n");
    put_file(*state, V2 "cpu/cpu.cfs_quota_us", "-1\n");
    put_file(*state, V2 "cpu/cpu.cfs_period_us", "100000\n");
    put_file(*state, V2 "cpu/job/cpu.cfs_quota_us", "200000\n");
    put_file(*state, V2 "cpu/job/cpu.cfs_period_us", "50000\n");
    assert_close(cgroup_cpu_quota(*state), 4);
}

TEST(memory_is_read_past_any_number_of_groups)
{
    buffer_auto_t status = {0};
    buffer_append_text(&status, "Name:\tprog\nGroups:\t");
    for (int group = 0; group < 65536; group++)
        buffer_printf(&status, "%d ", 1000000000 + group);
    buffer_append_text(&status, "\nVmHWM:\t 2000000 kB\nVmRSS:\t 1000000 kB\n");
    put_file(*state, "proc/self/status", buffer_text(&status));
    assert_close(take(*state).values[READING_PROCESS_GB], 1.024);
}

TEST(the_room_is_a_share_of_the_tighter_limit_less_what_the_process_has_needed_before)
{
    put_file(*state, "proc/meminfo", MEMINFO);
    put_file(*state, "proc/self/cgroup", "0::/\n");
    cgroup_t cgroup = cgroup_find(*state);
    assert_int_equal(memory_room_find(*state, &cgroup, 2).bytes, 3000000 * UINT64_C(1024));
    put_file(*state, V2 "memory.max", "1600000\n");
    put_file(*state, V2 "memory.current", "1000000\n");
    put_file(*state, V2 "memory.stat", "inactive_file 200000\nactive_file 100000\n");
    assert_int_equal(memory_room_find(*state, &cgroup, 2).bytes, 400000);
    put_file(*state, "proc/self/status", "VmHWM:\t 300 kB\nVmRSS:\t 200 kB\n");
    assert_int_equal(memory_room_find(*state, &cgroup, 2).bytes, 400000 - 102400);
    assert_int_equal(memory_room_find(*state, &cgroup, 8).bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(missing_files_give_no_reading),
        test_in_directory(used_memory_is_what_is_not_available),
        test_in_directory(version_2_takes_the_tightest_limit_above),
        test_in_directory(so_does_version_1),
        test_in_directory(the_tightest_cpu_quota_above_counts),
        test_in_directory(memory_is_read_past_any_number_of_groups),
        test_in_directory(a_hybrid_host_is_read_as_version_1),
        test_in_directory(a_container_sees_only_its_part_of_the_tree),
        test_in_directory(
            the_room_is_a_share_of_the_tighter_limit_less_what_the_process_has_needed_before),
        test_in_directory(cpu_use_is_the_busy_share_between_two_readings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
