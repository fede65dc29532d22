"""The transformer example, on the real text. Its gradient is checked in unit/examples."""
import math
import os
import random
import re
import signal
import time
from array import array
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, TEST_PACKAGES, TRAINRUN, Job, need, wait_until
from mishaps import TEXT, TRANSFORMER
from state_files import read_state
from trial_files import only_trial, running_trial

# Neither the batch nor the 30,976 weights divide evenly among 3 or 5 ranks.
SMALL = {"layers": 2, "width": 32, "context": 8, "batch": 4, "lr": 0.01, "text": "short.txt", "evaluate_every": 20}


@pytest.fixture(autouse=True)
def short_text(workspace):
    """It has 100 windows, of which 95 are for training."""
    need(TEXT.exists(), "fortunes", TEST_PACKAGES)
    Path("short.txt").write_bytes(TEXT.read_bytes()[:801])


def start(ranks, *flags, defaults=SMALL, program=TRANSFORMER, **parameters):
    settings = [word for name, value in {**defaults, **parameters}.items() for word in ("--set", f"{name}={value}")]
    return Job(TRAINRUN, "-n", ranks, *flags, *settings, program)


def last_state(trial):
    return {name: data for name, (_, _, data) in read_state(trial.path / trial.checkpoints[-1]).items()}


def values(trial, name):
    return [value for _, value in trial.curve(name)]


@pytest.mark.slow
def test_it_learns_more_than_the_frequencies_of_characters_and_logs_what_it_writes():
    job = start(2, program=BUILD / "bin/transformer", defaults={}, layers=1, width=32, context=16, steps=400, decay_steps=400,
                evaluate_every=200).wait(timeout=200)
    trial, text = only_trial(), TEXT.read_bytes()
    entropy = -sum(count / len(text) * math.log(count / len(text)) for count in Counter(text).values())
    halfway, final = values(trial, "test/loss")
    assert 1 < final < halfway and final < entropy - 0.6

    sample = re.search(f"after 400 steps: test loss {final:.3f}\n(.{{160}})\n", job.out, re.DOTALL)[1]
    assert sum(character.islower() for character in sample) > 80  # at random it would be 43
    assert any(sample.encode() in path.read_bytes() for path in trial.path.glob("*tfevents*"))


@pytest.mark.slow
def test_killed_at_random_instants_it_ends_bit_for_bit_the_same():
    flags = ["--resume", "--checkpoint-every", "10ms", "--keep", 2]
    chance = random.Random(1)
    for attempt, victim in enumerate([1, 0, "all", 2, "all"]):
        job = start(3, *flags, steps=10**9)  # it cannot end before the kill, whatever the machine's speed
        trial = running_trial(rows=0)
        wait_until(lambda: len(trial.record["attempts"]) > attempt and "first_step" in trial.record["attempts"][-1])
        earlier = trial.checkpoints
        wait_until(lambda: set(trial.checkpoints) - set(earlier))
        time.sleep(chance.uniform(0, 0.05))
        if victim == "all":
            job.kill_all()
        else:
            os.kill(trial.pid(victim), signal.SIGKILL)
            job.wait(137)
    steps = trial.text("result.json").count("\n") + 30
    start(3, *flags, steps=steps).wait()
    start(3, "--storage", "untouched", steps=steps).wait()

    untouched = only_trial("untouched")
    first_steps = [attempt["first_step"] for attempt in trial.record["attempts"]]
    assert len(first_steps) == 6 and first_steps == sorted(set(first_steps))
    assert last_state(trial) == last_state(untouched)
    assert array("q", last_state(trial)["adam.updates"])[0] == steps
    for name in "train/loss", "test/loss":
        trial.check_whole(name, untouched.curve(name))


def test_resumed_on_other_numbers_of_ranks_it_sees_the_same_samples_and_agrees_to_rounding():
    start(1, "--storage", "untouched", steps=60).wait()
    for ranks, steps in (3, 20), (5, 40), (2, 60):  # one of the five ranks has no share of a batch
        start(ranks, "--resume", steps=steps).wait()

    trial, untouched = only_trial(), only_trial("untouched")
    assert [attempt["first_step"] for attempt in trial.record["attempts"]] == [0, 20, 40]
    assert values(trial, "train/mean_window") == pytest.approx(values(untouched, "train/mean_window"), rel=1e-12)
    assert len(set(values(trial, "train/mean_window"))) > 30
    for name in "train/loss", "test/loss":
        assert values(trial, name) == pytest.approx(values(untouched, name), rel=1e-5)
    resumed, expected = last_state(trial), last_state(untouched)
    assert resumed.pop("adam.updates") == expected.pop("adam.updates") and len(resumed) == len(expected) == 13
    for name in expected:
        got, want = array("f", resumed[name]), array("f", expected[name])
        assert math.dist(got, want) < 1e-4 * math.hypot(*want), name


def test_an_epoch_has_every_training_window_once_and_the_next_has_another_order():
    start(2, batch=1, steps=190).wait()
    windows = values(only_trial(), "train/mean_window")
    assert sorted(windows[:95]) == sorted(windows[95:]) == list(range(95)) and windows[:95] != windows[95:]


def test_a_stop_saves_the_step_that_it_has_reached():
    job = start(2, steps=10**9)
    trial = running_trial()
    job.signal(signal.SIGTERM)
    job.wait(75)
    assert len(trial.checkpoints) == 1
    assert array("q", last_state(trial)["adam.updates"])[0] == len(trial.curve("train/loss"))


def test_a_checkpoint_of_another_model_is_refused():
    start(1, steps=1).wait()
    job = start(1, "--resume", steps=2, layers=1).wait(1)
    assert "adam.mean" in job.err and len(only_trial().curve("train/loss")) == 1


@pytest.mark.parametrize("parameters, message", [
    ({"text": "absent"}, "cannot read absent: No such file or directory\nInstall the package fortunes"),
    ({"text": "."}, "cannot read .: it is not a regular file"),
    ({"context": 41}, "short.txt is too short: it has 801 characters, and needs 821"),
    ({"width": 40}, "width must be a multiple of 16"),
    ({"layers": 33}, "layers must be from 1 to 32, not 33"),
    ({"lr": -1}, "lr must be from 0 to 1, not -1"),
])
def test_bad_input_gets_a_clear_error(parameters, message):
    assert message in start(1, **parameters).wait(1).err
