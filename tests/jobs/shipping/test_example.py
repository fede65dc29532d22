"""The Fashion-MNIST example, on the real data."""
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import EXAMPLE, SOURCE, TEST_PACKAGES, TRAINRUN, Job, need, run, trainrun, wait_until
from state_files import read_state
from trial_files import all_trials, only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

DATA = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(autouse=True)
def data():
    need(DATA.exists(), "dataset-fashion-mnist", TEST_PACKAGES)


def test_it_reaches_86_percent():
    job = run(TRAINRUN, "-n", 2, EXAMPLE, timeout=400)
    accuracy = only_trial().curve("test/accuracy")[-1][1]
    assert 0.86 <= accuracy <= 1 and f"test accuracy {100 * accuracy:.2f}%" in job.out


@pytest.mark.parametrize("damage, message", [("remove", "No such file"), ("cut", "cut off"), ("cut checksum", "cut off")])
def test_bad_data_gets_a_clear_error(damage, message):
    shutil.copytree(DATA, "data")
    path = Path("data/t10k-images-idx3-ubyte.gz")
    contents = path.read_bytes()
    path.unlink()
    if damage != "remove":
        path.write_bytes(contents[:100000 if damage == "cut" else -4])
    job = run(TRAINRUN, "-n", 2, "--set", "data=data", EXAMPLE, status=1)
    assert f"cannot read {path}" in job.err and message in job.err


def test_killed_at_random_instants_it_ends_bit_for_bit_the_same():
    command = [TRAINRUN, "-n", 3, "--resume", "--set", "epochs=3", "--set", "samples=9000", "--checkpoint-every", "40ms",
               "--keep", 2, EXAMPLE]
    run(command[0], "--storage", "untouched", *command[1:])
    chance = random.Random(1)
    for attempt, victim in enumerate([1, 0, "all"] * 2):
        job = Job(*command)
        # By the step reached, not by the clock, so that every kill lands whatever the machine's speed.
        trial = running_trial(rows=0)
        wait_until(lambda: len(trial.record["attempts"]) > attempt and "first_step" in trial.record["attempts"][-1])
        running_trial(rows=chance.randrange(1, 20) + 20 * attempt)
        time.sleep(chance.uniform(0, 0.03))
        if victim == "all":
            job.kill_all()
        else:
            os.kill(trial.pid(victim), signal.SIGKILL)
            job.wait(137)
    run(*command)

    untouched = only_trial("untouched")
    states = [read_state(t.path / t.checkpoints[-1]) for t in (untouched, trial)]
    assert states[0] == states[1] and set(states[0]) == {"weights", "velocity"}
    assert len(trial.record["attempts"]) == 7
    assert [step for step, _ in untouched.curve("train/loss")] == list(range(210))
    for name in "train/loss", "test/accuracy":
        trial.check_whole(name, untouched.curve(name))


@pytest.mark.parametrize("flag", ["--resume-from", "--from-checkpoint", "--init-from"])
def test_a_checkpoint_of_a_program_s_own_files_is_refused_and_kept(flag):
    trainrun(2, "for 3; log train/loss 1; end; save")
    earlier = only_trial()
    job = run(TRAINRUN, "-n", 2, flag, earlier.path, EXAMPLE, status=1)
    assert "checkpoint_000000" in job.err and "tensor" in job.err
    assert earlier.checkpoints == ["checkpoint_000000"]
    assert [point for trial in all_trials() for point in trial.curve("train/loss")] == [(0, 1), (1, 1), (2, 1)]


def test_its_sweep_finds_a_good_trial():
    job = run(TRAINRUN, "--sweep", SOURCE / "examples/fashion_mnist/sweep.json", "--set", "samples=2000", EXAMPLE, timeout=300)
    scores = [trial.curve("test/accuracy")[-1][1] for trial in all_trials()]
    assert len(scores) == 8 and max(scores) > 0.7 and f"with test/accuracy {max(scores)}\n" in job.err
    assert {trial.record["status"] for trial in all_trials()} == {"finished", "stopped"}


def test_a_tpe_sweep_that_is_killed_repeats_no_finished_trial_and_names_the_best():
    file = SOURCE / "examples/fashion_mnist/search.yaml"
    command = [TRAINRUN, "--sweep", file, "--set", "samples=1000", "--resume-same", EXAMPLE]
    job = Job(*command)
    wait_until(lambda: len(all_trials()) >= 13, timeout=200)
    job.kill_all()
    ended = {trial.path: trial.record for trial in all_trials() if trial.record["status"] in ("finished", "stopped")}
    job = run(*command, timeout=300)
    trials = all_trials()
    assert len(trials) == 16 and len(ended) >= 10 and all(trial.record == ended.get(trial.path, trial.record) for trial in trials)
    scores = [trial.curve("test/accuracy")[-1][1] for trial in trials]
    assert max(scores) > 0.6 and f"best: trial {scores.index(max(scores))}, with test/accuracy {max(scores)}\n" in job.err
