"""Trials that are large in unusual ways."""
import json
from pathlib import Path

import pytest
from harness import SANITIZERS, TRAINCTL, TRAINRUN, run, trainrun
from intruders import program
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

LIMIT = 64 << 20


@pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers, to parse it in time")
def test_a_manifest_of_any_size_is_read_back():
    command = [TRAINRUN, "-n", 1, "--resume", program("long_manifest")]
    run(*command, status=3)
    assert (only_trial().path / "checkpoint_000000/.manifest.json").stat().st_size > LIMIT
    assert run(*command).out == "resumed\n"


def test_a_record_of_any_size_is_read_back_but_a_user_s_file_has_a_limit():
    trainrun(1, "log loss 1")
    trial = only_trial()
    (trial.path / "trial.json").write_text(" " * LIMIT + json.dumps(trial.record))
    Path("params.json").write_text(" " * LIMIT + "{}")
    run(TRAINCTL, "repair", trial.path)
    assert f"larger than {LIMIT} bytes" in trainrun(1, "context", "--params", "params.json", status=2).err


def test_a_new_name_in_each_step_does_not_widen_the_csv_for_ever():
    job = run(TRAINRUN, "-n", 1, program("new_names"), 6000)
    trial = only_trial()
    header, *rows = trial.text("progress.csv").splitlines()
    assert len(rows) == 6000 and 2000 <= header.count(",") < 2100 and job.err.count("new metric names keep coming") == 1
    assert trial.curve("n5999") == trial.events()["n5999"] == [(5999, 1)]
    run(TRAINCTL, "verify", trial.path)
    run(TRAINCTL, "repair", trial.path)
    run(TRAINCTL, "verify", trial.path)


def test_many_names_that_are_logged_together_all_get_columns():
    trainrun(1, "for 2; log loss 1; #1 log_many 5000; end")
    assert only_trial().column("m4999")[0][0] == 1
