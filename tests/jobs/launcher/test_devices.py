"""GPUs of other makers and limits on CPUs, on a host whose /sys and /dev are made up."""
import os
from pathlib import Path

import pytest
from harness import BUILD, MORE_CORES, SCRIPT, TRAINRUN, Job, cluster, lines_of, need, run, wait_until
from trial_files import only_trial

pytestmark = pytest.mark.about("memory")

# Puts the folders that the test has made in place of the real ones. /dev keeps what it had.
ENTER = """for place in class bus/pci; do [ ! -d "sys/$place" ] || mount --bind "sys/$place" "/sys/$place"; done
    old=$(mktemp -d "$PWD/dev.XXX") && mount --rbind /dev "$old" && mount -t tmpfs tmpfs /dev
    for entry in "$old"/*; do case $entry in */nvidia*|*/dri) ;; *) ln -s "$entry" /dev ;; esac; done
    cp -r "$0"/. /dev && exec "$@" """
# Two sockets of one CPU, each with a device on its bus.
SETS = 'cpuset="{0}" complete_cpuset="{0}" nodeset="0x1" complete_nodeset="0x1"'
SOCKET = (f'<object type="Package" {SETS}><object type="PU" os_index="{{1}}" {SETS}/>'
          '<object type="PCIDev" pci_busid="0000:{2}:00.0" pci_type="1200 [1002:74a1] [0000:0000] 00"/></object>')
TOPOLOGY = (f'<topology version="2.0"><object type="Machine" {SETS}><object type="NUMANode" os_index="0" {SETS}/>'.format("0x3")
            + SOCKET.format("0x1", 0, "41") + SOCKET.format("0x2", 1, "c1") + "</object></topology>")


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")


def on_made_up_host(*command, env=None):
    need({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1", MORE_CORES)
    put({"topology.xml": TOPOLOGY})
    return run(*cluster(1), "sh", "-ec", ENTER, "devices", *command,
               env={"HWLOC_XMLFILE": Path("topology.xml").resolve(), "HWLOC_THISSYSTEM": 1, **(env or {})})


def gpus_by_rank(ranks, variables, env=None):
    job = on_made_up_host(TRAINRUN, "-n", ranks, "--gpus-per-rank", 1, "sh", "-c", f"echo $RANK {variables}", env=env)
    return [line.split(" ", 1)[1] for line in sorted(job.out.splitlines())]


def make_amd_gpus():
    """ROCm's order is not that of the bus, and the first GPU is another job's."""
    put({"sys/class/kfd/kfd/topology/nodes/0/properties": "cpu_cores_count 2\nsimd_count 0\nlocation_id 0"})
    for node, bus in enumerate([0x11, 0xc1, 0x41], 1):
        device = f"sys/bus/pci/devices/0000:{bus:02x}:00.0"
        put({f"sys/class/kfd/kfd/topology/nodes/{node}/properties":
             f"simd_count 440\nmax_waves_per_simd 8\nlocation_id {bus << 8}\ndomain 0\ndrm_render_minor {127 + node}",
             f"{device}/unique_id": f"{bus:016x}", f"{device}/mem_info_vram_used": node * 10**9,
             f"{device}/mem_info_vram_total": 64 * 10**9, f"{device}/gpu_busy_percent": 10 * node,
             f"{device}/hwmon/hwmon{node}/power1_{'average' if node == 2 else 'input'}": node * 10**8,
             f"{device}/hwmon/hwmon{node}/temp{node - 1}_input": 40000 + 1000 * node})
    put({"devices/dri/renderD129": "", "devices/dri/renderD130": ""})


@pytest.mark.parametrize("env, expected", [
    ({}, ["1", "0"]),
    ({"ROCR_VISIBLE_DEVICES": "0,1", "CUDA_VISIBLE_DEVICES": "0,1", "GPU_DEVICE_ORDINAL": "0,1"}, ["1", "0"]),
    ({"ROCR_VISIBLE_DEVICES": "GPU-00000000000000c1,GPU-0000000000000041"}, ["GPU-0000000000000041", "GPU-00000000000000c1"]),
    ({"ROCR_VISIBLE_DEVICES": "1,0", "HIP_VISIBLE_DEVICES": "1"}, ["0"]),
])
def test_ranks_get_the_nearest_amd_gpus_through_one_variable(env, expected):
    make_amd_gpus()
    assert gpus_by_rank(len(expected), "$ROCR_VISIBLE_DEVICES $HIP_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES $GPU_DEVICE_ORDINAL",
                        env) == expected


SAMPLED = lines_of("for 12; log a 1; sleep 0.1; barrier; end")


def readers(row):
    return row.get("spread", {}).get("system/gpu_memory_gb", {"ranks": only_trial().record["world_size"]})["ranks"]


def fullest_row():
    return max((row for row in only_trial().lines() if "system/gpu_memory_gb" in row), key=readers)


def test_amd_gpus_are_read_from_sysfs():
    make_amd_gpus()
    on_made_up_host(TRAINRUN, "-n", 1, "--sample-every", "200ms", SCRIPT, *SAMPLED)
    row = fullest_row()
    assert [row[f"system/gpu_{name}"] for name in ("percent", "memory_gb", "power_w", "temperature_c")] == [25, 2.5, 250, 42.5]
    assert only_trial().record["ranks"][0]["gpus"] == "0,1"


@pytest.mark.parametrize("driver, tile, hierarchy, expected", [
    ("i915", "drm/card1/gt/gt", "FLAT", ["0 1", "2 1"]), ("xe", "tile", "FLAT", ["0 1", "2 1"]),
    ("xe", "tile", "COMPOSITE", ["0 1", "1 1"])])
def test_ranks_get_the_nearest_intel_gpus_or_their_tiles(driver, tile, hierarchy, expected):
    for number, name in enumerate(["0000:41:00.0", "0000:c1:00.0"]):
        put({f"sys/bus/pci/drivers/{driver}/{name}": "", f"sys/bus/pci/devices/{name}/drm/renderD{128 + number}": "",
             f"devices/dri/renderD{128 + number}": "", **{f"sys/bus/pci/devices/{name}/{tile}{index}": "" for index in (0, 1)}})
    variables = {"ZE_FLAT_DEVICE_HIERARCHY": hierarchy}
    assert gpus_by_rank(2, "$ZE_AFFINITY_MASK $ZE_ENABLE_PCI_ID_DEVICE_ORDER", variables) == expected


def test_a_processors_own_graphics_are_no_gpu():
    put({"sys/bus/pci/drivers/i915/0000:00:02.0": "", "sys/bus/pci/devices/0000:00:02.0/drm/renderD128": "",
         "devices/dri/renderD128": ""})
    assert on_made_up_host(SCRIPT, "describe").objects()[0]["gpus"] == ""


def test_ranks_that_each_see_another_gpu_as_their_first_all_read_theirs():
    """As under Slurm's ConstrainDevices."""
    put({"rank0/nvidia0": "", "rank1/nvidia1": ""})
    Path("confine").write_text(f"#!/bin/sh\nexec unshare --mount sh -ec '{ENTER}' rank$RANK \"$@\"\n")
    Path("confine").chmod(0o755)
    run(*cluster(1), TRAINRUN, "-n", 2, "--sample-every", "200ms", "./confine", SCRIPT, *SAMPLED,
        env={"CUDA_VISIBLE_DEVICES": 0, "LD_LIBRARY_PATH": BUILD / "tests/nvml"})
    assert readers(fullest_row()) == 2


def test_a_cpu_quota_bounds_the_threads():
    need(len(os.sched_getaffinity(0)) >= 2, "two cores", MORE_CORES)
    put({"cgroup/cpu.max": "150000 100000", "cgroup/cpu/cpu.cfs_quota_us": 150000, "cgroup/cpu/cpu.cfs_period_us": 100000})
    Path("cgroup/cpu,cpuacct").symlink_to("cpu")
    job = run(*cluster(1), "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh", TRAINRUN, "sh", "-c",
              "echo $OMP_NUM_THREADS")
    assert job.out == "1\n"


def test_two_jobs_that_each_take_one_core_take_different_ones():
    need(len(os.sched_getaffinity(0)) >= 2, "two cores", MORE_CORES)
    one = f"{TRAINRUN} --cpus-per-rank 1 sh -c 'grep Cpus_allowed_list /proc/self/status; sleep 100' &"
    job = Job(*cluster(1), "sh", "-c", f"{one} {one} wait")
    wait_until(lambda: job.out.count("\n") == 2)
    assert len(set(job.out.splitlines())) == 2
