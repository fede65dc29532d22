"""The last checkpoint from before NaNs, in a tensor or in a loss, is never deleted."""
import pytest
from harness import TRAINCTL, run, start, trainrun, wait_until
from state_files import manifest_of, next_steps, said, with_script
from trial_files import only_trial

KEEP = "--keep", 1


def from_step(first, line, end=12):
    return "".join(f"#{step} {line}; " for step in range(first, end))


def shown():
    return [line.strip() for line in run(TRAINCTL, "show").out.splitlines() if line.startswith("  checkpoint_")]


@pytest.mark.parametrize("tensor, flags", [
    ("F32 9", []), ("F64 400000", []), ("BF16 7x3 rows fenced", []), ("F16 5 own device", []), ("F8_E4M3 3", []),
    ("F32 300000 rows", ["--checkpoint-memory", "100001"])])
def test_nans_in_a_tensor_that_had_none(tensor, flags):
    job = trainrun(2, f"tensor a F32 9; tensor w {tensor}; tensor z I32 4; restore; poison z; "
                      "for 9; fence; #4 @1 poison w; evolve; state_save; end", *KEEP, *flags)
    (line,) = said(job, "NaNs")
    assert "checkpoint_000004 has NaNs in tensors that had none: w." in line or "fenced" in tensor
    assert next_steps(only_trial()) == [4, 9]
    assert shown()[0].endswith("; kept: the last before NaNs in w") and shown()[1].endswith("; has NaNs in w")


def test_the_names_of_thousands_reach_rank_0():
    poisoning = "".join(f"@1 poison layer.{index}; " for index in range(1, 1500, 2))
    with_script(2, f"mpi single; tensors 1500; restore; evolve; {poisoning} state_save; finalize; mpi_finalize")
    assert len(manifest_of(only_trial().path / "checkpoint_000000")["nan_tensors"]) == 750


def test_nans_that_were_always_there_or_have_gone_again_spare_nothing():
    job = trainrun(2, "tensor best F32 1; tensor w F32 9; restore; poison best; for 9; #3 poison w; #5 poison w off; evolve; "
                      "state_save; end", *KEEP)
    assert next_steps(only_trial()) == [9] and "the trial's first, has NaNs in: best" in said(job, "NaNs")[0]


def test_the_mark_outlives_a_resume():
    script = "tensor w F32 9; restore; for {}; evolve; " + from_step(2, "poison w") + "state_save; end; state_wait; exit 1"
    with_script(2, script.format(4), *KEEP, status=1)
    assert not said(with_script(3, script.format(8), "--resume", status=1), "NaNs")
    assert next_steps(only_trial()) == [2, 8]


@pytest.mark.parametrize("save", ["save", "state_save"])
def test_a_loss_that_stays_not_finite(save):
    script = "tensor w F32 9; restore; for {}; evolve; log other nan; log train/loss 1; " + \
             from_step(4, "@1 log train/loss inf") + f"{save}; end; state_wait; exit 1"
    (line,) = said(with_script(2, script.format(8), *KEEP, status=1), "finite")
    assert "train/loss has not been finite since step 4" in line and next_steps(only_trial()) == [4, 8]
    with_script(2, script.format(12), "--resume", status=1)
    assert next_steps(only_trial()) == [4, 12]
    assert shown()[0].endswith("kept: the last before train/loss stopped being finite, in step 4")


def test_one_overflow_is_no_news():
    job = trainrun(2, "for 9; log loss 1; #4 log loss inf; save; end", *KEEP)
    assert not said(job, "finite") and next_steps(only_trial()) == [9]


@pytest.mark.parametrize("going_bad", ["first #3 poison w;", from_step(3, "first log train/loss nan")], ids=["tensor", "loss"])
def test_a_guard_that_trips_later_restarts_from_before_them(going_bad):
    script = f"tensor w F32 9; restore; for 12; {going_bad} evolve; log val 1; first #8 log val nan; state_save; state_wait; end"
    job = trainrun(2, script, *KEEP, "--guard", "val", "--max-restarts", 1)
    trial = only_trial()
    assert trial.record["attempts"][1]["first_step"] == 3
    assert said(job, "a restart goes back at least to checkpoint_000002, the last before")
    assert "nan_tensors" not in manifest_of(trial.path / trial.checkpoints[-1]) and min(next_steps(trial, "diverged_")) > 3
    trial.check_whole("val", [(step, 1) for step in range(12)])


def test_show_marks_the_last_before_a_guard_s_trip():
    trainrun(1, "for 9; log val 1; #5 log val nan; save; end", "--guard", "val", status=65)
    assert "next step 4" in shown()[-1] and "kept: the last good one before val is NaN" in shown()[-1]


@pytest.mark.parametrize("guard, steps, hint", [("los", "", "; did you mean train/los?"), ("train/lss", "", "train/los?"),
                                                ("objective", "save;", "that name")])
def test_a_misspelt_guard_is_reported_while_the_job_runs(guard, steps, hint):
    job = start(2, f"for 4; log train/los 1; {steps} end; await go", "--guard", guard)
    (line,) = wait_until(lambda: said(job, f"--guard {guard} has no effect so far"))
    assert line.endswith(hint)
