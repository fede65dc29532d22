"""Programs that are wrong about their own state. None of them looks at a status."""
import json
from pathlib import Path

import pytest
from harness import TRAINCTL, alone, run, start, trainrun, wait_until
from state_files import STATE, checks, next_steps, outcomes, pattern, read_state, said, with_script
from trial_files import only_trial

KEEP = "--keep", 1
LOOP = "for {}; {}; log loss 1; evolve; state_save; end"


def begin(ranks=2, tensors="tensor w F32 9; tensor m F32 9"):
    """Leaves an unfinished trial, with one checkpoint, for step 3."""
    job = with_script(ranks, f"{tensors}; restore; {LOOP.format(3, 'barrier')}; state_wait; exit 1", *KEEP, status=1)
    assert not said(job, "libtrain")
    return only_trial()


def notes():
    return [(entry["next_step"], *entry["notes"]) for entry in json.loads(run(TRAINCTL, "show", "--json").out)["checkpoints"]]


@pytest.mark.parametrize("script, names", [
    ("tensor w F32 9; restore; " + LOOP.format(9, "#3 tensor m F32 9"), "m"),
    ("tensor w F32 9; restore; " + LOOP.format(9, "#3 @1 tensor m F32 9"), "m"),
    ("tensor w F32 9; tensor m F32 9; " + LOOP.format(9, "barrier"), "w, m"),
    ("tensor w F32 9; tensor m F32 9; for 1000000; sleep 0.01; barrier; end", "w, m"),
    ("tensor w F32 9; restore; tensor m F32 9; save", "m"),
    ("tensor w F32 9; log accuracy 0.1", "w"),
], ids=["lazy", "lazy on one rank", "never restores", "nor saves", "own files", "evaluates"])
def test_a_tensor_that_no_restore_fills_fails_the_attempt_and_uses_up_no_restart(script, names):
    trial = begin()
    job = with_script(2, script, "--resume", "--max-restarts", 3, status=1)
    assert f"would go on without them: {names}." in trial.record["failure"]["message"] and f": {names}." in job.err
    assert next_steps(trial) == [3] and len(trial.record["attempts"]) == 2


def test_with_no_trainrun_the_exit_status_says_so():
    alone("tensor w F32 9; restore; state_save")
    job = alone("tensor w F32 9", env={"TRAIN_RESUME": 1}, status=1)
    assert said(job, "the trial has failed: checkpoint_000000 holds tensors") and only_trial().record["status"] == "failed"


def test_a_second_restore_or_a_replacement_is_right():
    begin()
    job = with_script(2, "tensor w F32 9; restore; step 3; tensor m F32 9; restore; tensor w F32 9; " + LOOP.format(6, "barrier"),
                      "--resume")
    assert not said(job, "tensors") and next_steps(only_trial()) == [6]


LAZY = "tensor w F32 9; restore; for 6; {before}#{step} tensor m F32 9; #{step} restore; {after}state_save_every 3; end"


def test_a_restore_within_the_first_step_is_right_before_its_update():
    begin()
    job = with_script(2, LAZY.format(step=3, before="", after="evolve; ") + "; dump w resumed", "--resume")
    assert not said(job, "tensors")
    job = with_script(2, LAZY.format(step=0, before="", after="evolve; ") + "; dump w whole", "--storage", "unbroken")
    assert not said(job, "would fail") and Path("resumed.1").read_bytes() == Path("whole.1").read_bytes()


@pytest.mark.parametrize("step, script", [
    (3, LAZY.format(step=3, before="evolve; ", after="")),
    (4, "tensor w F32 9; restore; step 3; fill 3; step 4; tensor m F32 9; restore; fill 4; state_save 5")])
def test_one_that_undoes_an_update_fails_the_attempt(step, script):
    trial = begin()
    with_script(2, script, "--resume", status=1)
    assert f"the restore in step {step} has undone the run's changes to these tensors: w." in trial.record["failure"]["message"]
    assert next_steps(trial) == [3]


def test_a_new_trial_warns_of_that():
    assert len(said(with_script(2, LAZY.format(step=0, before="evolve; ", after="")), "a resume would fail")) == 1


@pytest.mark.parametrize("adding", ["#4 tensor m F32 9", "#3 tensor m F32 9 optional", "#4 @1 tensor m F32 9"])
def test_one_that_comes_later_or_is_optional_is_named_and_its_checkpoint_is_spared(adding):
    begin()
    job = with_script(2, "tensor w F32 9; restore; " + LOOP.format(9, adding), "--resume")
    (line,) = said(job, "start afresh")
    assert "holds them: m. That checkpoint is kept" in line
    assert notes() == [(3, "kept: a later run did not restore m from it"), (9,)]


def test_after_init_from_it_is_only_named():
    trial = begin()
    job = trainrun(2, "tensor w F32 9; restore; " + LOOP.format(2, "#0 tensor m F32 9"),
                   "--init-from", trial.path, "--storage", "new")
    assert said(job, "start afresh")[0].endswith("holds them: m")


def test_a_new_trial_warns_of_what_a_resume_would_fail_on():
    job = trainrun(2, "tensor w F32 9; restore; " + LOOP.format(4, "#0 tensor m F32 9; #0 @1 tensor v F32 9; #0 tensor o F32 9 "
                                                                   "optional; #2 tensor late F32 9"))
    (line,) = said(job, "libtrain")
    assert "a resume would fail" in line and ": m, v." in line


def test_a_resume_with_fewer_layers_names_them_and_their_checkpoint_outlives_later_resumes():
    trial = begin()
    job = with_script(2, f"tensor w F32 9; restore; {LOOP.format(6, 'barrier')}; state_wait; exit 1", "--resume", status=1)
    (line,) = said(job, "has not restored")
    assert line.endswith(": m. That checkpoint is kept")
    assert not said(with_script(2, "tensor w F32 9; restore; " + LOOP.format(9, "barrier"), "--resume"), "restored")
    assert next_steps(trial) == [3, 9] and "m" in read_state(trial.path / trial.checkpoints[0])


def test_a_per_rank_tensor_survives_attempts_on_other_rank_counts_until_a_newer_checkpoint_has_it():
    own = "tensor w F32 9; tensor r U8 4 own optional"
    trial = begin(2, own)
    (first,) = trial.checkpoints
    for ranks in 3, 1:
        job = with_script(ranks, f"{own}; restore; state_save 3; state_wait; exit 1", "--resume", status=1)
        assert ": r." in said(job, "only the same number of ranks")[0] and first in trial.checkpoints
    with_script(1, f"{own}; restore; {LOOP.format(5, 'barrier')}; state_wait; exit 1", "--resume", status=1)
    with_script(2, f"{own}; restore; {LOOP.format(7, 'barrier')}", "--resume")
    assert next_steps(trial) == [5, 7]


@pytest.mark.parametrize("earlier", ["", "fence; state_save 1; fence; state_save 1;"])
def test_without_a_fence_since_the_save_before_fenced_tensors_are_copied_in_the_call(earlier):
    Path("copy-may-go").touch()
    job = start(2, f"tensor w F32 50x50 rows fenced slow; restore; {earlier} state_wait; touch ready; await go; fill 1; "
                   "touch saving; state_save 2; print returned; fill 2")
    wait_until(Path("ready").exists)
    Path("copy-may-go").unlink()
    Path("go").touch()
    wait_until(Path("saving").exists)
    run("sleep", 0.3)
    Path("copy-may-go").touch()
    job.wait()
    trial = only_trial()
    assert read_state(trial.path / trial.checkpoints[-1])["w"][2] == pattern("w", 1, 10000)


@pytest.mark.parametrize("then", ["for 1000000; sleep 0.01; barrier; end", "restore", "state_save 1; state_save 2", "save"])
@pytest.mark.parametrize("adding", ["tensor w none 4", "tensor w F32 4; @1 tensor w F32 4 extent=2"])
def test_a_failed_add_fails_the_attempt(adding, then):
    trainrun(2, f"{adding}; {then}", status=1)
    trial = only_trial()
    assert 'train_state_add has failed: the tensor "w"' in trial.record["failure"]["message"] and not trial.checkpoints


def test_unless_the_name_has_been_added_rightly_by_then():
    trainrun(2, "tensor w none 4; tensor w F32 4; restore; for 2; fill 1; state_save; end")
    assert next_steps(only_trial()) == [1, 2]


def test_a_program_that_trains_on_after_a_failed_restore_is_ended():
    trial = begin()
    with_script(2, "tensor w F32 8; restore; for 1000000; sleep 0.01; barrier; end", "--resume", status=1)
    assert "failed to restore" in trial.record["failure"]["message"] and next_steps(trial) == [3]


@pytest.mark.parametrize("resumes", [False, True])
def test_a_restore_after_the_run_s_own_save_is_refused_and_changes_nothing(resumes):
    if resumes:
        begin()
    job = with_script(2, "tensor w F32 9; tensor m F32 9; restore; step 4; fill 1; state_save; fill 2; restore; status; check 2; "
                         "step 5; state_save", "--resume")
    ((status, message),) = outcomes(job)
    assert status == STATE and "has given way to its own save" in message and checks(job) == ["right"] * 2
    assert next_steps(only_trial())[-1] == 6


def test_so_is_one_in_the_middle_of_a_run_that_has_no_checkpoint():
    job = trainrun(2, "tensor w F32 9; restore; for 3; end; @1 tensor m F32 9; restore; status; restore; status")
    assert [status for status, _ in outcomes(job)] == [0, STATE]
