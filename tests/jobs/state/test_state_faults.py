"""A rank is killed, the power is cut, or something fails, at each point of a save or a restore in turn."""
import re
from pathlib import Path

import pytest
from fault_sweep import RESUME, lose_unsynced, sweep
from harness import SCRIPT, TRAINRUN, Job, cluster, lines_of, mpirun
from state_files import IO, checks, flip_bit, outcomes, state_files, statuses
from trial_files import only_trial

pytestmark = [pytest.mark.long, pytest.mark.about("memory")]

TENSORS = "tensor w F32 400x400 rows; tensor m F32 90x90 fenced; tensor g U8 7 device"
SAVES = "for 3; log loss step; fence; fill step; state_save; end; state_wait; status"
WORK = f"{TENSORS}; restore; {SAVES}"


def resume_and_check(one, least_step):
    """The trial must go on from a whole checkpoint, which is no earlier than that."""
    step = int(re.search(r"restored 0 at (\d+)", one.resume(f"{TENSORS}; restore; exit 1", status=1).out)[1])
    assert step >= least_step
    job = one.resume(f"{TENSORS}; restore; check {max(step - 1, 0)}; {SAVES}")
    assert checks(job) == ["right"] or step == 0
    trial = only_trial(one.storage)
    assert not list(trial.path.glob(".scratch-*")) and trial.record["status"] == "finished"
    one.ctl("verify")
    return trial


def begin_trial():
    mpirun(2, f"{TENSORS}; restore; step 0; log loss 0; fill 0; state_save 1; state_wait; exit 1", env=RESUME, status=1)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_kill_at_any_stage_leaves_the_earlier_checkpoints_whole(rank):
    def check(one):
        trial = resume_and_check(one, 1)
        trial.check_whole("loss", [(step, step) for step in range(3)])
        assert not list(trial.path.glob("damaged*"))

    begin_trial()
    sweep(2, WORK, {"FAULT_ON": "file", "FAULT_MODE": "kill", "FAULT_RANK": rank, "FAULT_PATH": ".scratch-"}, check,
          seed="train_results", main=True)


@pytest.mark.parametrize("loss", ["cut", "names"])
def test_a_power_cut_keeps_every_save_that_was_waited_for_and_its_rows(loss):
    def check(one):
        lose_unsynced(one, loss)
        trial = resume_and_check(one, one.job.out.count("status 0 0"))
        trial.check_whole("loss", [(step, step) for step in range(3)])
        assert not list(trial.path.glob("damaged*"))

    script = WORK.replace("end; state_wait; status", "state_wait; status; end")
    sweep(1, script, {"FAULT_ON": "file", "FAULT_MODE": "power"}, check)


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("what", ["alloc", "json", "file"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_failure_on_one_rank_reaches_both_and_harms_nothing(rank, what, mode):
    def check(one):
        has_cause = "no context" in one.job.out or re.search("failed to restore|train_state_add has failed", one.job.err)
        assert one.job.status == 0 or (one.job.status == 1 and has_cause), one.job.status
        one.check_no_leak()
        is_saved = one.job.status == 0 and bool(statuses(one.job)) and outcomes(one.job) == [(0, "")]
        assert is_saved or "libtrain" in one.job.err
        assert not list(resume_and_check(one, 3 if is_saved else 1).path.glob("damaged*"))

    begin_trial()
    sweep(2, WORK, {"FAULT_ON": what, "FAULT_MODE": mode, "FAULT_RANK": rank}, check, seed="train_results", points=2)


@pytest.mark.parametrize("what, mode", [("alloc", "once"), ("file", "once"), ("file", "kill")])
def test_a_fault_while_falling_back_loses_nothing(what, mode):
    def check(one):
        assert one.job.status in (0, 1, -9)
        one.check_no_leak()
        assert resume_and_check(one, 2).curve("loss")[:2] == [(0, 0), (1, 1)]

    mpirun(2, WORK + "; exit 1", env=RESUME, status=1)
    trial = only_trial()
    flip_bit(state_files(trial.path / trial.checkpoints[-1])[0], -1)
    sweep(1, WORK, {"FAULT_ON": what, "FAULT_MODE": mode}, check, seed="train_results")


@pytest.mark.slow
def test_a_full_disk_fails_the_save_on_every_rank_and_gives_its_room_back():
    Path("disk").mkdir()
    script = ("tensor w U8 7x1048576 rows; restore; fill 1; state_save 1; fill 2; state_save 2; state_wait; status; "
              "tensor w U8 2x1048576 rows; state_save 3; state_wait; status")
    job = Job(*cluster(1), "sh", "-c", 'mount -t tmpfs -o size=10m tmpfs disk; "$@" && cp -r disk train_results', "sh",
              TRAINRUN, "-n", 3, "--storage", "disk", SCRIPT, *lines_of(script)).wait()
    (status, message), success = outcomes(job)
    assert status == IO and "No space left on device" in message and success == (0, "")
    trial = only_trial()
    assert trial.checkpoints == ["checkpoint_000000", "checkpoint_000002"] and trial.record["failed_checkpoints"] == 1
    job = mpirun(2, "tensor w U8 7x1048576; restore; check 1", env={"TRAIN_FROM_CHECKPOINT": trial.path / "checkpoint_000000"})
    assert checks(job) == ["right"] * 2
