"""Replicas that differ: a checkpoint holds no mixture, and loses no rank's bytes."""
import json
from pathlib import Path

import pytest
from harness import TRAINCTL, run, start, trainrun, wait_until
from state_files import STATE, checks, next_steps, outcomes, pattern, read_state, said, state_files, with_script
from trial_files import only_trial

LARGE = 3_000_000  # bytes: ranks share the writing, and a fence leaves the comparison to the background


def dumps(stem, ranks):
    return [Path(f"{stem}.{rank}").read_bytes() for rank in range(ranks)]


def check_each_gets_its_own(ranks, adding, name="w"):
    """Against what the saving job has dumped as `saved`."""
    trainrun(ranks, f"{adding}; restore; dump {name} restored", "--from-checkpoint", only_trial().path, "--storage", "again")
    assert dumps("restored", ranks) == dumps("saved", ranks) and len(set(dumps("saved", ranks))) > 1


@pytest.mark.parametrize("tensor, flags, save", [
    ("F32 3", [], "state_save"), (f"U8 {LARGE}", [], "state_save"), (f"U8 {LARGE} device", [], "state_save"),
    ("F32 3 fenced", [], "state_save"), (f"U8 {LARGE}", ["--checkpoint-memory", "1000001"], "state_save"), ("F64 -", [], "save")])
def test_the_same_ranks_each_get_their_own_and_all_others_the_lowest_s(tensor, flags, save):
    adding = f"tensor w {tensor}; tensor same U8 {LARGE}"
    job = trainrun(4, f"{adding}; restore; fill 1; @1 spoil w; @3 spoil w; dump w saved; fence; {save}; fence; fill 2", *flags)
    (line,) = said(job, "differ")
    assert "ranks 1,3" in line and ": w." in line
    trial = only_trial()
    check_each_gets_its_own(4, adding)
    job = trainrun(3, f"{adding}; restore; check 1", "--from-checkpoint", trial.path, "--storage", "fewer")
    assert checks(job) == ["right"] * 3 and said(job, "only the same number of ranks")[0].endswith(": w")

    assert read_state(trial.path / trial.checkpoints[0])["w"][2] == dumps("saved", 1)[0]
    (listed,) = json.loads(run(TRAINCTL, "checkpoints", "--json").out)
    assert [tensor["name"] for tensor in listed["tensors"]] == ["same", "w"]
    run(TRAINCTL, "merge", "-o", "merged.safetensors", "--tensor", "w*")
    assert Path("merged.safetensors").read_bytes().endswith(dumps("saved", 1)[0])
    run(TRAINCTL, "verify")


def test_what_only_rank_0_knows_comes_back_to_it():
    trainrun(3, "tensor w F64 -; tensor a F32 9; tensor b F32 9; restore; fill 1; @0 spoil w; dump w saved; state_save")
    check_each_gets_its_own(3, "tensor w F64 -")


def test_holders_of_one_shard_that_differ():
    shards = "; ".join(f"@{rank} tensor w F32 8 at={rank % 2 * 4} extent=4" for rank in range(4))
    job = trainrun(4, f"{shards}; restore; fill 1; @3 spoil w; dump w saved; state_save")
    assert "on rank 3," in said(job, "differ")[0]
    check_each_gets_its_own(4, shards)
    assert read_state(only_trial().path / "checkpoint_000000")["w"][2] == pattern("w", 1, 32)


def test_they_may_differ_in_every_step_for_one_line_and_are_stored_once_again_when_equal():
    job = trainrun(2, f"tensor w U8 {LARGE}; restore; for 12; fill 1; #1 @1 spoil w; #2 @1 spoil w; state_save; end")
    trial = only_trial()
    copies = [sum(path.stat().st_size for path in state_files(trial.path / name)) // LARGE for name in trial.checkpoints]
    assert len(said(job, "differ")) == 1 and copies[:3] == [1, 2, 2] and copies[5:] == [1] * 7


def test_equal_replicas_are_read_once():
    job = trainrun(2, f"tensor w U8 {LARGE} device; restore; fill 1; state_save; state_wait; bytes_copied")
    assert job.out.count(f"copied {LARGE}\n") == 2 and not said(job, "differ")


def test_a_fence_waits_for_no_other_rank():
    job = start(2, f"tensor w U8 {LARGE} fenced; restore; state_save 0; state_wait; @1 tensor w U8 {LARGE} fenced slow; fill 1; "
                   "fence; state_save 1; fence; print fenced; fill 2")
    wait_until(lambda: "fenced" in job.out)
    assert job.out.count("fenced") == 1
    Path("copy-may-go").touch()
    job.wait()
    assert read_state(only_trial().path / "checkpoint_000001")["w"][2][:999] == pattern("w", 1, 999)


DRIFTING = f"tensor w U8 {LARGE} fenced drifting; tensor small F32 5; tensor rows F32 9 rows"


@pytest.mark.parametrize("level", ["multiple", "single"])
def test_a_large_fenced_one_that_differs_is_saved_again_at_the_next_call(level):
    job = start(2, f"mpi {level}; {DRIFTING}; restore; state_save 0; for 100000; fence; evolve; #0 state_save; sleep 0.01; "
                   "state_save_if_due; end; mpi_finalize")
    wait_until(lambda: said(job, "is dropped") and len(only_trial().checkpoints) == 2)
    job.kill_all()
    trial = only_trial()
    _, step = next_steps(trial)
    assert "failed_checkpoints" not in trial.record
    trainrun(2, f"{DRIFTING}; restore; for {step}; evolve; end; dump w saved", "--storage", "unbroken")
    check_each_gets_its_own(2, DRIFTING)


@pytest.mark.parametrize("ending", ["state_wait; status", "finalize; status", ""])
def test_or_by_the_wait_or_the_end_from_what_was_copied(ending):
    """By the fourth save, the small one is known to differ, and is not looked at anew."""
    adding = DRIFTING.replace(" drifting", "")
    job = trainrun(2, f"{adding}; restore; evolve; @1 spoil small; for 4; fence; #3 @1 spoil w; state_save; end; dump w saved; "
                      f"dump small small; dump rows rows; spoil small; spoil rows; {ending}")
    assert not ending or outcomes(job) == [(0, "")]
    assert next_steps(only_trial()) == [1, 2, 3, 4] and said(job, "dropped") and ": w." in said(job, "replicas differ, on")[-1]
    check_each_gets_its_own(2, adding)
    trainrun(2, f"{adding}; restore; dump small small_back; dump rows rows_back", "--resume")
    assert dumps("small_back", 2) == dumps("small", 2) and dumps("rows_back", 2) == dumps("rows", 2)


def test_if_it_has_changed_by_then_the_trial_fails_and_names_it():
    job = trainrun(2, f"{DRIFTING}; restore; state_save 0; evolve; fence; state_save; fence; evolve; finalize; status", status=1)
    assert outcomes(job)[0][0] == STATE and ": w." in said(job, "replicas differ, on")[-1]
    assert only_trial().record["status"] == "failed" and next_steps(only_trial()) == [0]


def test_a_run_s_first_save_is_never_dropped():
    job = trainrun(2, f"{DRIFTING}; restore; for 3; fence; evolve; end; dump w saved; state_save; fence; evolve")
    assert not said(job, "dropped")
    check_each_gets_its_own(2, DRIFTING)


def test_a_resume_knows_that_they_differ_and_needs_no_second_save():
    with_script(2, f"{DRIFTING}; restore; for 1; evolve; state_save; end; state_wait; exit 1", status=1)
    job = with_script(2, f"{DRIFTING}; restore; for 4; fence; evolve; state_save; end; fence", "--resume")
    assert not said(job, "dropped") and next_steps(only_trial()) == [1, 2, 3, 4]
