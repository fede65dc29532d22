"""--guard: a metric that is not finite fails the attempt, and the good checkpoints stay."""
from pathlib import Path

import pytest
from harness import MIN, TRAINRUN, alone, mpirun, start_in, trainrun, wait_in
from state_files import next_steps
from trial_files import all_trials, only_trial

GUARD = "--guard", "loss"


def check_failure(rank, step):
    record = only_trial().record
    assert record["status"] == "failed" and record["failure"] == record["attempts"][-1]["failure"]
    assert [record["failure"][key] for key in ("kind", "rank", "step")] == ["nan", rank, step]
    assert rank is None or record["failure"]["host"] == record["ranks"][rank]["host"]


@pytest.mark.parametrize("way", ["trainrun", "wrapped", "mpirun"])
@pytest.mark.parametrize("level", ["", "mpi funneled;"])
def test_a_run_that_diverges_is_ended(way, level):
    script = f"{level} for 1000000; log loss 1; #7 @2 log loss nan; #8 @1 log loss nan; sleep 0.01; barrier; end"
    job = wait_in(way, start_in(way, 3, script, env={"TRAIN_GUARD": "other loss"}), 65)
    assert job.err.count("loss is NaN on rank 2, first in step 7") == 1
    check_failure(2, 7)
    assert only_trial().curve("loss")[:7] == [(step, 1) for step in range(7)]


def test_a_program_on_its_own_keeps_its_output():
    job = alone("print hello; for 1000000; log loss inf; sleep 0.01; end", env={"TRAIN_GUARD": "loss"}, status=65)
    assert job.out == "hello\n" and "loss is infinite on rank 0, first in step 0" in job.err


@pytest.mark.parametrize("script, rank, said", [
    ("log loss 1,-inf", 1, "infinite on rank 1"), (f"reduce loss {MIN}; log loss 1,inf", 1, "infinite on rank 1"),
    ("reduce loss 1; log loss 1e308", None, "infinite, first")])
def test_no_reduction_hides_a_value_and_the_last_step_counts(script, rank, said):
    job = trainrun(2, f"step 3; {script}; finalize; status", *GUARD, status=65)
    assert f"loss is {said}" in job.err and "the trial has failed: loss is" in job.out
    check_failure(rank, 3)


def test_the_guard_is_the_cause_when_the_program_notices_first():
    trainrun(2, "for 9; log loss 1; #4 @1 log loss nan; #4 @1 exit 3; barrier; end", *GUARD, status=65)
    check_failure(1, 4)


@pytest.mark.parametrize("save", ["save", "state_save"])
@pytest.mark.parametrize("saves_first", [False, True])
def test_the_good_checkpoints_stay_and_a_restart_goes_on_from_them(save, saves_first):
    log = "log loss step; " + "".join(f"first #{step} log loss nan; " for step in range(6, 12))
    body = f"{save}; state_wait; {log}" if saves_first else f"{log} {save};"
    script = f"tensor w F32 4; restore; for 12; {body} end"
    trainrun(2, script, *GUARD, "--keep", 2, status=65)
    trial = only_trial()
    assert next_steps(trial)[-1] == 5 and len(trial.checkpoints) <= 2
    assert all(step > 5 for step in next_steps(trial, "diverged_")) and (next_steps(trial, "diverged_") or not saves_first)

    trainrun(2, script, *GUARD, "--keep", 2, "--resume")
    assert trial.record["attempts"][1]["first_step"] == 5 and next_steps(trial) == [11, 12]
    trial.check_whole("loss", [(step, step) for step in range(12)])


def test_with_a_metric_that_is_seldom_logged_the_last_checkpoint_known_to_be_good_stays():
    trainrun(2, "for 12; #3 log loss 1; #11 log loss nan; save; end", *GUARD, "--keep", 1, status=65)
    assert next_steps(only_trial()) == [3] and next_steps(only_trial(), "diverged_")[:2] == [10, 11]


def test_if_none_is_known_to_be_good_those_from_before_the_bad_value_stay():
    trainrun(2, "for 12; #11 log loss nan; save_every 5; end", *GUARD, status=65)
    assert next_steps(only_trial()) == [5, 10]


def test_a_nan_that_repeats_uses_up_no_more_restarts():
    job = trainrun(2, "for 9; log loss 1; #5 log loss nan; save_every 2; end", *GUARD, "--max-restarts", 5, status=65)
    assert [attempt["failure"]["step"] for attempt in only_trial().record["attempts"]] == [5, 5]
    assert "failed in that step too, so a restart cannot help" in job.err


def test_a_nan_that_does_not_repeat_is_got_over():
    trainrun(2, "for 9; log loss step; first #5 @1 log loss nan; save_every 2; end", *GUARD, "--max-restarts", 1)
    only_trial().check_whole("loss", [(step, step) for step in range(9)])


def test_a_name_that_is_never_logged_is_reported_and_other_metrics_may_be_nan():
    job = trainrun(2, "for 5; log loss nan; save; end", "--guard", "los", "--keep", 1)
    assert "--guard los had no effect" in job.err and next_steps(only_trial()) == [5]


def test_a_sweep_goes_on_past_a_trial_that_diverges():
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2]}}}')
    trainrun(1, "log loss nan", *GUARD, "--sweep", "sweep.json", status=None)
    assert [trial.record["failure"]["kind"] for trial in all_trials()] == ["nan", "nan"]


@pytest.mark.parametrize("script, attempts", [
    ("param double lr; exit 1", 1),  ("param double lr; for 3; barrier; #2 exit 1; end", 3)])
def test_a_bad_parameter_uses_up_no_restarts_unless_the_program_trains_in_spite_of_it(script, attempts):
    job = trainrun(2, script, "--set", "lr=fast", "--max-restarts", 2, status=1)
    assert len(only_trial().record["attempts"]) == attempts and "must be a number" in job.err


def test_a_bad_name_is_refused_at_the_start():
    assert "--guard: " in mpirun(1, "log a 1", TRAINRUN, "--guard", "step", status=None).err
