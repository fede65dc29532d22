"""Bounds and patience for --guard, leaving out the data that has caused a spike, and trainctl rewind."""
from pathlib import Path

import pytest
from harness import TRAINCTL, TRAINRUN, run, start, trainrun, wait_until
from snapshot_jobs import EACH_STEP, starts
from state_files import next_steps, said
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

SKIPPING = "--guard", "loss>3x", "--skip-steps", 5, "--checkpoint-every", "4steps", "--keep", 1


def learning(loss_and_data="", mishaps="", steps=40):
    return (f"tensor w U8 99; restore; for {steps}; learn {loss_and_data}; evolve; state_save_if_due; {mishaps} end;"
            "state_save step")


def data_of(trial):
    return [int(value) for _, value in trial.curve("data")]


def without(*ranges, steps=40):
    return [step for step in range(99) if not any(step in skipped for skipped in ranges)][:steps]


@pytest.mark.parametrize("rule, loss, message", [
    ("loss>10", 11, "loss is 11, over 10, first in step 20"), ("loss >= 11", 11, "loss is 11, at 11"),
    ("loss<0.5", 0.25, "loss is 0.25, under 0.5"), ("loss>3X", 4, "loss is 4, over 3.375 (3 times its recent median)")])
def test_a_finite_value_beyond_a_bound_is_a_spike(rule, loss, message):
    assert message in trainrun(2, learning(f"{loss} 20"), "--guard", rule, status=65).err
    assert [only_trial().record["failure"][key] for key in ("kind", "step")] == ["spike", 20]


@pytest.mark.parametrize("rule, script", [
    ("loss>10", learning("10 20")), ("loss>3x", learning("99 2")), ("loss>3x", "for 20; log loss -1; end; log loss 5"),
    ("en->de", "log en->de 1")], ids=["at the bound", "before there is a median", "negative median", "sign in a name"])
def test_these_are_none(rule, script):
    assert "no effect" not in trainrun(1, script, "--guard", rule).err


@pytest.mark.parametrize("rule", ["loss>", "loss>3y", ">3", "loss>-2x", "loss<1e999", ""])
def test_a_bad_rule_is_refused(rule):
    assert "--guard: expected NAME, NAME>10" in run(TRAINRUN, "--guard", rule, "true", status=2).err


def test_with_patience_an_overflow_passes_and_the_first_of_a_run_is_the_divergence():
    flags = "--guard", "loss", "--guard-patience", 3, "--checkpoint-every", "1steps", "--keep", 1
    job = trainrun(2, learning("inf 5 6 9 20 21 22"), *flags, status=65)
    assert "first in step 20, and was bad 3 times in a row" in job.err and next_steps(only_trial())[-1] == 19


@pytest.mark.parametrize("saving", [EACH_STEP, ("--checkpoint-every", "1steps")])
def test_a_kill_costs_the_guard_neither_its_median_nor_its_count(saving):
    script = learning("9 20 21 22", "#21 state_wait; #21 once a raise 9;")
    trainrun(1, script, "--guard", "loss>3x", "--guard-patience", 3, "--max-restarts", 1, *saving, status=65)
    assert starts(only_trial())[1][0] >= 20 and only_trial().record["failure"]["step"] == 20


def test_bad_data_is_left_out_unattended_and_a_kill_afterwards_changes_nothing():
    flags = *SKIPPING, *EACH_STEP, "--resume-same"
    job = trainrun(2, learning("50 18 33"), *flags, "--max-restarts", 2, "--storage", "unkilled")
    unkilled = only_trial("unkilled")
    assert "the data of steps 14 to 18 is left out from now on" in job.err
    assert data_of(unkilled) == without(range(14, 19), range(29, 34)) and max(dict(unkilled.curve("loss")).values()) < 2
    assert starts(unkilled) == [(0, "no snapshot"), (12, "no snapshot"), (24, "no snapshot")] and next_steps(unkilled) == [40]
    assert "5 data steps, from 29 on" in run(TRAINCTL, "show", unkilled.path).out

    script = learning("50 18 33", "#38 @1 once c await never;")
    job = start(2, script, *flags, "--max-restarts", 2)
    wait_until(lambda: Path("once-c-1").exists() and len(only_trial().record["attempts"]) == 3)
    job.kill_all()
    trainrun(3, script, *flags)
    only_trial().check_whole("data", unkilled.curve("data"))


def test_with_no_checkpoint_from_before_it_starts_over_and_each_trip_uses_a_restart():
    trainrun(1, learning("nan 2 9 20"), "--guard", "loss", "--skip-steps", 5, "--max-restarts", 1, status=65)
    trial = only_trial()
    assert [attempt["failure"]["step"] for attempt in trial.record["attempts"]] == [2, 6]
    assert trial.record["skips"] == [{"first": 0, "count": 3}, {"first": 5, "count": 5}]


def test_a_program_that_never_asks_is_told_so_and_does_not_loop():
    script = "tensor w U8 9; restore; for 30; log loss 1; #20 log loss 99; state_save_if_due; end"
    job = trainrun(2, script, *SKIPPING, "--max-restarts", 9, status=65)
    assert len(only_trial().record["attempts"]) == 2 and "skips" not in only_trial().record
    assert said(job, "no data can be left out, as the program does not call train_data_step")
    assert said(job, "--skip-steps can leave no data out")


@pytest.mark.parametrize("flag, data", [
    ("--from-checkpoint", without(range(14, 19), steps=45)[40:]), ("--init-from", list(range(45)))])
def test_only_a_trial_that_goes_on_from_a_checkpoint_inherits_the_skips(flag, data):
    trainrun(1, learning("50 18"), *SKIPPING, "--max-restarts", 1)
    trainrun(1, learning(steps=45), flag, only_trial().path, "--storage", "child")
    assert data_of(only_trial("child")) == data


def test_rewind_sets_aside_all_that_came_later_and_a_resume_goes_on_from_there():
    flags = "--checkpoint-every", "10steps", "--resume-same"
    trainrun(2, learning("50 25"), *flags)
    trial = only_trial()
    assert "it has 40, 30, 20, 10" in run(TRAINCTL, "rewind", f"{trial.record['id']}@22", status=1).err
    assert "goes on from step 20" in run(TRAINCTL, "rewind", f"{trial.record['id']}@20", "--skip-steps", 8).err
    assert next_steps(trial) == [10, 20] and next_steps(trial, "rewound_") == [30, 40] and trial.record["status"] == "stopped"
    trial.check_whole("data", [(step, step) for step in range(20)])
    assert [row["step"] for row in trial.lines("superseded.json") if "data" in row] == list(range(20, 40))
    trainrun(2, learning("50 25"), *flags)
    assert data_of(trial) == without(range(20, 28)) and next_steps(trial, "rewound_") == [30, 40]
    run(TRAINCTL, "verify", trial.path)
    run(TRAINCTL, "rewind", f"{trial.path}@0")
    assert not trial.checkpoints and not trial.lines()


def test_rewind_leaves_a_live_trial_alone_and_needs_a_step():
    job = start(1, learning(mishaps="#30 state_wait; #30 touch ready; #30 await go;"), "--checkpoint-every", "10steps")
    wait_until(Path("ready").exists)
    run(TRAINCTL, "rewind", f"{only_trial().path}@10", status=1)
    assert "TRIAL@1000" in run(TRAINCTL, "rewind", only_trial().path, status=2).err
    Path("go").touch()
    job.wait()
    assert next_steps(only_trial()) == [10, 20, 30, 40]
