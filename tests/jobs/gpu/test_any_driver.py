"""What must hold on a real GPU, and on the mock driver. `make test-gpu` runs this file."""
import struct

import pytest
from gpu_jobs import IS_REAL, gpu_count, run_on_gpu
from state_files import next_steps, read_state
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "threads")]


def state_at(next_step, columns=100000):
    rows = [max((step for step in range(next_step) if step % 12 == row), default=None) for row in range(12)]
    return {name: ("U32", [12, columns], b"".join(struct.pack("<I", 7 if step is None else 1000 * (step + 1) + at) * columns
                                                  for step in rows)) for at, name in enumerate("abcd")}


def check_checkpoints(trial):
    for name, next_step in zip(trial.checkpoints, next_steps(trial)):
        assert read_state(trial.path / name) == state_at(next_step)


def test_there_is_a_gpu():
    assert gpu_count(), "no GPU was found: CUDA's driver reports none"


@pytest.mark.parametrize("flags", ["", "--gpus-per-rank 1", "--gpus-per-rank 1 --gpu-visibility trial"])
def test_each_rank_gets_a_device_of_its_own(flags):
    ranks = gpu_count()
    printed = run_on_gpu(ranks, *flags.split(), steps=1, columns=10)
    assert len({*printed["device"]}) == ranks
    assert printed["index"] == ([0] * ranks if flags.endswith("1") else printed["rank"])


def test_the_gpu_s_readings_are_logged():
    run_on_gpu(1, "--sample-every", "100ms", steps=20, pause_ms=50)
    assert 0 < only_trial().curve("system/gpu_memory_gb")[-1][1] < 1000
    assert all(0 <= percent <= 100 for _, percent in only_trial().curve("system/gpu_percent"))


@pytest.mark.parametrize("params", [{}, dict(stream=True, fenced=True), dict(replicated=True, stream=True),
                                    dict(replicated=True, fenced=True)], ids=lambda params: "-".join(params) or "plain")
def test_a_save_follows_the_program_s_work_and_three_ranks_restore_it(params):
    run_on_gpu(2, "--checkpoint-every", "7steps", **params)
    trial = only_trial()
    assert next_steps(trial) == [7, 14, 20]
    check_checkpoints(trial)
    assert run_on_gpu(3, "--from-checkpoint", trial.path, steps=22)["first"] == [20] * 3


def test_a_killed_job_goes_on_from_a_snapshot():
    printed = run_on_gpu(2, "--max-restarts", 1, "--snapshot-every", "1steps", kill_at=15, stream=True, fenced=True)
    assert len(printed["first"]) == 2 and 13 <= printed["first"][0] <= 15
    check_checkpoints(only_trial())


@pytest.mark.parametrize("fenced, target", [(False, 1.25), (True, 0.1)])
def test_the_time_that_a_save_blocks_is_measured(fenced, target):
    """The mock's says nothing of any GPU."""
    printed = run_on_gpu(1, "--keep", 1, timed=True, stream=True, fenced=fenced, columns=5_600_000 if IS_REAL else 1000)
    (blocked_s,), (copy_s,) = printed["blocked_s"], printed["copy_s"]
    print(f"\nblocked{' with a fence' * fenced}: {blocked_s * 1e3:.2f} ms; a pinned copy: {copy_s * 1e3:.2f} ms; "
          f"ratio {blocked_s / copy_s:.3f}, target {target}")
    assert next_steps(only_trial()) == [5]
