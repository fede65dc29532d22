"""Scores, and the checkpoints that they keep."""
import json
import shutil
from pathlib import Path

import pytest
from harness import FAULTY, SANITIZERS, TRAINCTL, alone, run, start, trainrun, wait_until
from intruders import preload
from state_files import next_steps, with_script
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


EPOCHS = "for 8; log loss 1; save; {}#0 log val 5; #1 log val 4; #3 log val 3; #4 log val 6; #6 log val 7; end"


@pytest.mark.parametrize("kill, kept", [
    ("#2 raise 9;", [3, 4, 8]), ("#3 raise 9;", [2, 4, 8]), ("#2 step 3; #3 log a 1; #3 flush; #3 raise 9;", [4, 8]),
], ids=["in an evaluation", "in the best one's", "after it"])
def test_a_checkpoint_whose_evaluation_was_killed_is_kept(kill, kept):
    with_script(1, EPOCHS.format(kill), *BEST_BY_VAL, status=137)
    with_script(1, EPOCHS.format(""), *BEST_BY_VAL, "--resume")
    assert next_steps(only_trial()) == kept
    assert ("kept: the job ended before it had scored it" in run(TRAINCTL, "show").out) == (len(kept) == 3)


@pytest.mark.parametrize("init, again, kept", [
    ("", ["--keep", 1], [20, 60]), ("", [], [20, 60]), ("", ["--keep", 2], [20, 40, 60]), ("init keep 5;", [], [20, 60])])
def test_a_continued_trial_keeps_its_keep_settings(init, again, kept):
    script = init + training(60, "first #35 flush; first #35 exit 1;")
    trainrun(1, script, *BEST_BY_VAL, status=1)
    trainrun(1, script, "--resume-same", *again)
    assert next_steps(only_trial()) == kept


def test_but_the_program_s_own_default_may_change():
    with_script(1, "init keep 1; for 2; save; end; exit 1", status=1)
    with_script(1, "for 4; save; end", "--resume")
    assert next_steps(only_trial()) == [2, 3, 4]
    alone("for 6; save; end", env={"TRAIN_RESUME_FROM": only_trial().path, "TRAIN_KEEP": 1})
    alone("for 6; save; end; save 1 7", env={"TRAIN_RESUME_FROM": only_trial().path})
    assert only_trial().record["attempts"][-1]["settings"]["keep"] == 1


@pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers")
@pytest.mark.parametrize("unreadable", ["once", ""], ids=["once", "for a while"])
def test_a_supervisor_that_cannot_read_the_record_does_not_save_an_older_one(unreadable):
    script = "param int x; for 6; log a 1; save; #1 exit 1; #3 touch ready; #3 await go; #3 exit 1; end"
    trainrun(1, script, "--keep", 1, "--set", "x=1", status=1)
    job = start(1, script, "--resume", "--set", "x=2", "--max-restarts", 1, "-q",
                env={**preload("spotty_storage"), "SPOTTY_FILE": "trial.json"})
    wait_until(Path("ready").exists)
    Path("unreadable").write_text(unreadable)
    Path("go").touch()
    job.wait()
    assert only_trial().record["protected_checkpoints"] == 2 and next_steps(only_trial()) == [2, 6]


@pytest.mark.parametrize("cause, script, env", [
    ("voted against", "for 4; save 1,0; end", {}),
    ("cannot create", "for 4; save; end", {"FAULT_ON": "mkdir", "FAULT_PATH": ".scratch-", "FAULT_MODE": "always"})])
def test_every_failed_checkpoint_is_reported_and_counted(cause, script, env):
    job = trainrun(2, script, env=env, program=FAULTY)
    assert job.err.count(cause) == only_trial().record["failed_checkpoints"] == 4
    assert "4 checkpoints failed" in run(TRAINCTL, "show").out


def test_a_next_step_that_is_saved_after_each_of_several_steps_does_not_replace_the_best():
    scores = "".join(f"#{step} log val {value}; " for step, value in enumerate([5, 1, 7, 9]))
    trainrun(2, f"tensor w F32 9; restore; for 4; {scores} evolve; state_save 1; end", "--keep", 1, "--keep-by", "val:min")
    assert only_trial().checkpoints == ["checkpoint_000001", "checkpoint_000003"]
