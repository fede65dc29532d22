"""Trials that released versions wrote. Add one for each new format, and never change one."""
import json
import shutil
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TRAINCTL, run, trainrun
from trial_files import Trial, metrics_of

LOSS = [(step, step) for step in range(8)]


@pytest.fixture
def trial():
    name = "format-1_771a50d1"
    return Trial(Path(shutil.copytree(SOURCE / "tests/fixtures" / name, f"train_results/script/{name}")))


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
