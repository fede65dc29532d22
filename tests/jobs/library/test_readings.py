"""Metric objects across ranks, automatic sampling, histograms and text."""
import json
import math
import os
import random
import re
import signal
import struct
from pathlib import Path

import pytest
from harness import BUILD, SCRIPT, alone, cluster, lines_of, run, start, trainrun, wait_until
from trial_files import all_trials, float32, metrics_of, only_trial, running_trial

NVML = {"LD_LIBRARY_PATH": BUILD / "tests/nvml"}
CPU_MEMORY, GPU_USAGE, GPU_MEMORY = 6, 13, 14


def sampled(ranks, *flags, script="log a 1", until="system/memory_gb", **options):
    """Runs until several lines have carried that reading, and returns those."""
    job = start(ranks, f"for 1000000; {script}; sleep 0.02; poll 0; end", "--sample-every", "200ms", *flags, **options)
    trial = running_trial()
    wait_until(lambda: trial.text("result.json").count(f'"{until}"') >= 8)
    os.kill(next(pid for pid in job.processes() if Path(f"/proc/{pid}/comm").read_text() == "script\n"), signal.SIGUSR1)
    job.wait(75)
    return job, [row for row in trial.lines() if until in row]


def contributors(row, name, size):
    return row.get("spread", {}).get(name, {"ranks": size})["ranks"]


def test_classification_on_uneven_shards_gives_the_one_process_answer():
    chance = random.Random(5)
    items = [(chance.randrange(-1, 5), [float32(chance.gauss(0, 2)) for _ in range(5)]) for _ in range(997)]
    Path("items").write_bytes(b"".join(struct.pack("=i5f", label, *scores) for label, scores in items))
    trainrun(4, "classify items 0,3,3,700 3,3,700,997")
    real = [(label, scores) for label, scores in items if label >= 0]
    places = [sorted(scores, reverse=True).index(scores[label]) for label, scores in real]
    surprise = math.fsum(math.log(math.fsum(map(math.exp, scores))) - scores[label] for label, scores in real)
    (row,) = only_trial().lines()
    assert (row["Accuracy"], row["Top-2 Accuracy"]) == (places.count(0) / len(real), sum(p < 2 for p in places) / len(real))
    assert math.isclose(row["Perplexity"], math.exp(surprise / len(real)), rel_tol=1e-12)
    assert only_trial().record["metrics"]["Perplexity"]["higher_is_better"] is False


def test_machine_memory_agrees_with_the_kernel_and_with_free():
    def kernel_used():
        kilobytes = {line.split()[0]: int(line.split()[1]) for line in open("/proc/meminfo")}
        return (kilobytes["MemTotal:"] - kilobytes["MemAvailable:"]) * 1024 / 1e9

    def agrees():
        """Other tests move the figure about, so it may take a few tries."""
        used, total = map(float, re.fullmatch(r"RAM Used: (\d+\.\d\d) / (\d+\.\d\d) Gb\n",
                                              alone(f"display {CPU_MEMORY}").out).groups())
        free = [int(word) / 1e9 for word in run("free", "--bytes", env={"LC_ALL": "C"}).out.splitlines()[1].split()[1:]]
        return abs(total - free[0]) < 0.006 and abs(used - (free[0] - free[-1])) < 0.03 and abs(used - kernel_used()) < 0.03
    wait_until(agrees)


def test_each_node_is_counted_once():
    _, rows = sampled(6, "--host", "node0:3,node1:1,node2:2", on=cluster(3))
    counts = [(contributors(row, "system/memory_gb", 6), contributors(row, "system/process_memory_gb", 6)) for row in rows]
    assert max(counts) == (3, 6) and all(nodes <= 3 for nodes, _ in counts)
    trial = only_trial()
    assert [metrics_of(row) for row in trial.lines()] == [{"a": 1}] * len(trial.table())
    assert not any("late" in row for row in trial.lines())
    trial.check_views("system/memory_gb", trial.curve("system/memory_gb"))
    assert 0.005 < rows[-1]["system/process_memory_gb"] <= rows[-1]["system/process_peak_memory_gb"]


def test_sampling_is_on_by_default_and_can_be_off():
    jobs = [start(1, "for 20; log a 1; sleep 0.1; end", *flags)
            for flags in (["--trial", "on"], ["--trial", "quiet", "--sample-every", 0])]
    for job in jobs:
        job.wait()
    assert [bool(trial.curve("system/memory_gb")) for trial in all_trials()] == [True, False]


def test_a_name_of_the_program_s_own_is_never_overwritten():
    sampled(1, script="log system/cpu_percent -5", until="system/process_memory_gb")
    assert {value for _, value in only_trial().curve("system/cpu_percent")} == {-5}


@pytest.mark.parametrize("flags, visible, ranks, percent, memory", [
    ([], {}, 1, 15, 2), (["--gpus-per-rank", 1], {"CUDA_VISIBLE_DEVICES": "GPU-b,2"}, 2, 20, 2.5)])
def test_each_gpu_is_counted_once(flags, visible, ranks, percent, memory):
    _, rows = sampled(2, *flags, until="system/gpu_memory_gb", env={**NVML, **visible})
    row = max(rows, key=lambda row: contributors(row, "system/gpu_memory_gb", 2))
    assert contributors(row, "system/gpu_memory_gb", 2) == ranks
    assert [row[f"system/gpu_{name}"] for name in ("percent", "memory_gb", "power_w", "temperature_c")] == [
        percent, memory, 100.5 * memory, 40 + memory]


def test_gpu_metrics_work_alone_and_are_absent_without_fuss():
    assert alone(f"display {GPU_MEMORY}", env=NVML).out == "GPU Memory Used: 2.00 / 80.00 Gb\n"
    job = alone(f"display {GPU_USAGE}", env={**NVML, "MOCK_NVML": "broken"})
    assert (job.out, job.err) == ("GPU Usage: unavailable\n", "")


def test_a_driver_that_hangs_holds_up_neither_rows_nor_the_end():
    job = alone("for 5; log a 1; sleep 0.1; flush; end; lines", env={**NVML, "MOCK_NVML": "stuck", "TRAIN_SAMPLE_EVERY": "200ms"})
    assert job.out == "lines 5\n"


def test_memory_near_the_limit_gets_one_warning(memory_limit):
    script = "context; eat 870; for 10; log a 1; sleep 0.1; end"
    job = run(*memory_limit(10**9), SCRIPT, *lines_of(script), env={"TRAIN_SAMPLE_EVERY": "200ms"})
    assert job.err.count("of the limit at which the kernel would kill the job, 1 Gb") == 1
    assert 0.9 < only_trial().curve("system/cgroup_memory_gb")[-1][1] < 1


def test_a_described_direction_ranks_checkpoints_and_the_summary():
    job = trainrun(2, "@1 describe_metric lag ms 1; for 4; log lag 5; #1 log lag 1; log odd step; save; end",
                   "--keep", 1, "--keep-by", "lag")
    assert only_trial().checkpoints == ["checkpoint_000001", "checkpoint_000003"]
    assert re.search(r"lag \(ms\) +5 +3 +3 +1\n +odd +3 +3 +0 to 3\n", job.err)
    job = trainrun(1, "for 3; log lag 1; save; end", "--keep", 1, "--keep-by", "lag", "--storage", "other")
    assert "cannot be ranked" in job.err and len(only_trial("other").checkpoints) == 3


def test_histograms_and_text_merge_across_ranks_and_survive_a_resume():
    trainrun(3, "for 9; histogram w 0,10,0 10,30,0; text note same; @2 #0 text note other; first #4 flush; first #4 barrier;"
                "first #4 exit 1; save_every 3; end", "--max-restarts", 1)
    lines = only_trial().lines("summaries.json")
    histograms = [line for line in lines if line["name"] == "w"]
    assert [line["step"] for line in histograms] == list(range(9))
    assert {key: histograms[8]["histogram"][key] for key in ("count", "min", "max", "sum")} == {
        "count": 30, "min": 0, "max": 29, "sum": 435}
    assert [line["text"] for line in lines if line["name"] == "note"] == ["same\n\nother"] + ["same"] * 8
    assert [line["step"] for line in only_trial().lines("superseded.json")] == [3, 3, 4, 4]


def test_the_overview_is_right_after_a_resume_and_split_steps():
    trainrun(1, "for 9; log a step; #2 flush; #2 log a 100; first #4 log a 500; first #4 exit 1; save_every 4; end",
             "--max-restarts", 1)
    overview = json.loads(only_trial().text("overview.json"))
    assert (overview["steps"], overview["metrics"]["a"]) == (
        9, {"last": 8, "last_step": 8, "min": 0, "min_step": 0, "max": 51, "max_step": 2})
