"""Scores, and the checkpoints that they keep."""
import json
import shutil

import pytest
from harness import FAULTY, TRAINCTL, run, trainrun
from trial_files import only_trial

BEST_BY_VAL = "--keep", 1, "--keep-by", "val:min"
# A score in every seventh step. The checkpoints of steps 9, 19, 29 and so on get 5, 1, 4, 3, 6 and 7.
SCORES = "".join(f"#{step} log val {value};" for step, value in {6: 5, 13: 1, 20: 0, 27: 4, 34: 3, 41: 9, 48: 6, 55: 7}.items())


def training(steps, extra=""):
    return f"for {steps}; log loss step; {extra} {SCORES} save_every 10; end"


def shown():
    entries = json.loads(run(TRAINCTL, "show", "--json").out)["checkpoints"]
    return [(entry["next_step"], entry["score"], entry["best"]) for entry in entries]


@pytest.mark.parametrize("extra", ["", "log_many 400;"])
def test_a_checkpoint_has_the_latest_score_since_the_one_before(extra):
    job = trainrun(2, training(60, extra), *BEST_BY_VAL)
    assert only_trial().checkpoints == ["checkpoint_000001", "checkpoint_000005"] and "--keep-by" not in job.err
    assert shown() == [(20, 1, True), (60, 7, False)]
    assert "  checkpoint_000001: next step 20, 0.000026 MB, val 1 (best)\n" in run(TRAINCTL, "show").out


def test_scores_are_found_in_a_long_history():
    trainrun(1, "for 9000; log_many 20; #1500 log val 3; #3000 log val 1; #3001 log val 8; #7000 log val 2; save_every 1000; end")
    job = trainrun(1, "for 9001; save; end", "--resume-from", only_trial().path, "--keep-by", "val:min")
    assert [score for _, score, _ in shown()] == [None, 3, None, 8, None, None, None, 2, None, None], job.err


def test_a_score_is_not_passed_on_to_later_checkpoints_when_its_own_is_deleted():
    trainrun(1, "for 50; #5 log val 2; #15 log val 3; save_every 10; end", *BEST_BY_VAL)
    assert shown() == [(10, 2, True), (50, None, False)]


def test_none_is_deleted_is_said_only_when_that_is_so():
    job = trainrun(1, "for 11; log a 1; #10 log val 1; save; end", *BEST_BY_VAL)
    assert only_trial().checkpoints == ["checkpoint_000010"]
    assert "all are kept until that changes" in job.err and "none is deleted" not in job.err


def test_nothing_is_deleted_before_its_step_has_closed():
    trainrun(1, "log val 5; save; step 1; log val 6; save; step 2; save; save; save; flush; raise 9", *BEST_BY_VAL, status=137)
    trial = only_trial()
    assert trial.checkpoints == [f"checkpoint_00000{number}" for number in (0, 2, 3, 4)]
    assert [path.parent.name for path in trial.path.glob("*/.score.json")] == ["checkpoint_000000"]


def test_a_step_that_is_done_again_gets_its_new_score():
    script = "for 9; #0 log val 2; #0 save; #3 save 1 3; first #3 log val 9; first #3 finalize; first #3 exit 1; #3 log val 1;" \
             "#6 log val 5; #6 save; end"
    trainrun(1, script, *BEST_BY_VAL, "--max-restarts", 1)
    assert shown() == [(3, 1, True), (7, 5, False)]


@pytest.mark.parametrize("stored", [True, False])
def test_the_best_survives_a_repair_that_moves_every_row(stored):
    script = training(60, "first #35 flush; first #35 exit 1;")
    trainrun(1, script, *BEST_BY_VAL, status=1)
    trial = only_trial()
    (trial.path / "result.json").write_text("not a row\n" + trial.text("result.json").replace('"loss":0', '"loss":?', 1))
    run(TRAINCTL, "repair")
    for path in [] if stored else trial.path.glob("*/.score.json"):
        path.unlink()
    trainrun(1, script, *BEST_BY_VAL, "--resume-same")
    assert trial.checkpoints == ["checkpoint_000001", "checkpoint_000005"]
    run(TRAINCTL, "verify")


def test_a_stored_score_outlives_the_rows():
    trainrun(1, training(60), *BEST_BY_VAL)
    (only_trial().path / "result.json").write_text("")
    assert shown() == [(20, 1, True), (60, 7, False)]
    shutil.rmtree(only_trial().path / "checkpoint_000001")
    assert shown() == [(60, 7, True)]


@pytest.mark.parametrize("cause, script, env", [
    ("voted against", "for 4; save 1,0; end", {}),
    ("cannot create", "for 4; save; end", {"FAULT_ON": "mkdir", "FAULT_PATH": ".scratch-", "FAULT_MODE": "always"})])
def test_every_failed_checkpoint_is_reported_and_counted(cause, script, env):
    job = trainrun(2, script, env=env, program=FAULTY)
    assert job.err.count(cause) == only_trial().record["failed_checkpoints"] == 4
    assert "4 checkpoints failed" in run(TRAINCTL, "show").out
