"""Trials that released versions wrote. Add one for each release, and never change one."""
import json
import shutil
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TRAINCTL, alone, run, trainrun
from state_files import checks, pattern
from trial_files import Trial, metrics_of

pytestmark = pytest.mark.about("memory")

LOSS = [(step, step) for step in range(8)]


def stored(name):
    return Trial(Path(shutil.copytree(SOURCE / "tests/fixtures" / name, f"train_results/script/{name}")))


@pytest.fixture
def trial():
    return stored("format-1_771a50d1")


@pytest.fixture
def with_state():
    """Three ranks saved a state in it, and were restarted once."""
    return stored("release-0.2.0_3372417d")


def test_format_1_is_read_whole(trial):
    run(TRAINCTL, "verify")
    (listed,) = json.loads(run(TRAINCTL, "ls", "--json").out)
    assert (listed["name"], listed["status"], listed["params"]) == ("format-1", "finished", {"lr": 0.25, "optimizer": "adam"})
    values = [json.loads(line) for line in run(TRAINCTL, "export", "--json").out.splitlines()]
    assert [(row["step"], metrics_of(row)) for row in values] == [
        *((step, {"items": 20, "loss": step, "rank": 2.5, **({"odd": "NaN"} if step == 1 else {})}) for step in range(8)),
        (100, {"epoch/score": 0.5})]
    assert run(BUILD / "bin/read_trial", trial.path, "rank").out.splitlines()[2:] == [
        *(f"step {step}: 2.5, from 1 to 4" for step in range(8)),
        "a checkpoint for step 3: whole", "a checkpoint for step 6: whole"]


def test_the_views_of_format_1_can_be_rebuilt(trial):
    table = trial.table()
    for view in trial.path / "progress.csv", trial.path / "overview.json", *trial.path.glob("*tfevents*"):
        view.unlink()
    run(TRAINCTL, "repair")
    trial.check_views("loss", LOSS)
    events = b"".join(path.read_bytes() for path in trial.path.glob("*tfevents*"))
    assert trial.table() == table and b"hello" in events and b"weights" in events


@pytest.mark.parametrize("ranks", [1, 2])
def test_format_1_is_resumed(trial, ranks):
    job = trainrun(ranks, "load; for 12; log loss step; save_every 3; end", "--resume")
    assert job.out == "start 6, loaded next step 6\n" * ranks and "damaged" not in job.err
    trial.check_whole("loss", [(step, step) for step in range(12)])
    assert len(trial.record["attempts"]) == 3 and len(trial.checkpoints) == 4 and trial.curve("epoch/score") == [(100, 0.5)]
    run(TRAINCTL, "verify")


def test_release_0_2_is_read_whole(with_state):
    run(TRAINCTL, "verify")
    (listed,) = json.loads(run(TRAINCTL, "ls", "--json").out)
    assert (listed["status"], listed["params"], listed["tags"]) == ("finished", {"lr": 0.25, "betas": [0.9, 0.95]}, ["kept"])
    shown = run(TRAINCTL, "show").out
    assert all(text in shown for text in ("Stored for the tests", "hello", "uncommitted_", "checkpoint_000001"))
    assert [metrics_of(json.loads(line)) for line in run(TRAINCTL, "export", "--json").out.splitlines()] == [
        {"loss": step, "rank": 3} for step in range(6)]
    assert [line.split()[:6] for line in alone(f"summaries {with_state.path}").out.splitlines()] == [
        "1 note text hello".split(), "1 weights histogram 12 0 3".split(), "2 picture image 3 2 3".split()]
    run(TRAINCTL, "merge", "release-0.2.0@latest", "-o", "whole.safetensors", "--tensor", "rows")
    assert Path("whole.safetensors").read_bytes().endswith(pattern("rows", 5, 7 * 4 * 4))


@pytest.mark.parametrize("ranks, own", [(3, "right"), (2, "own=untouched")])
def test_release_0_2_is_resumed_with_its_state(with_state, ranks, own):
    job = trainrun(ranks, "tensor rows F32 7x4 columns; tensor whole BF16 5; tensor own I64 2 own optional; restore; check 5;"
                          "for 8; log loss step; state_save_every 2; end", "--resume")
    assert checks(job) == [own] * ranks
    with_state.check_whole("loss", LOSS)
    assert len(with_state.record["attempts"]) == len(with_state.checkpoints) == 3
    run(TRAINCTL, "verify")


@pytest.fixture
def with_scores():
    """Three ranks, of which the last has a replica of its own. It began from a trial that is gone, and was restarted once."""
    return stored("release-0.3.0_d658a8f0")


def test_release_0_3_is_read_whole(with_scores):
    run(TRAINCTL, "verify")
    listed = json.loads(run(TRAINCTL, "checkpoints", "--json").out)
    assert [(one["next_step"], one["score"], one["best"], one["notes"]) for one in listed] == [
        (2, 0.5, True, []), (4, 0.75, False, ["milestone", "kept: the last before NaNs in rows"]),
        (6, None, False, ["pinned", "has no score yet", "has NaNs in rows"])]
    assert run(TRAINCTL, "score", "release-0.3.0@2").out.split()[1::3] == ["eval/loss", "bleu"]
    run(TRAINCTL, "merge", "release-0.3.0@best", "-o", "whole.safetensors", "--tensor", "rows")
    assert Path("whole.safetensors").read_bytes().endswith(pattern("rows", 1, 7 * 4 * 4))
    assert with_scores.curve("loss") == LOSS[:6] and with_scores.record["parent"]["rules"] == {"init_skip": ["old"]}


@pytest.mark.parametrize("ranks, own", [(3, ["drift=WRONG", "right", "right"]), (2, ["right", "right"])])
def test_release_0_3_is_resumed_with_its_state(with_scores, ranks, own):
    job = trainrun(ranks, "tensor rows F32 7x4 columns; tensor whole BF16 5; tensor drift I64 2; restore; check 5;"
                          "for 8; log loss step; state_save_every 2; end", "--resume-from", with_scores.path)
    assert sorted(checks(job)) == own
    with_scores.check_whole("loss", LOSS)
    run(TRAINCTL, "verify")
