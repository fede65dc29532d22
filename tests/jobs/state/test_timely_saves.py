"""Saves that nobody has asked for by a flag, and the save for a stop."""
import re
import signal
from pathlib import Path

import pytest
from harness import FAULTY, SANITIZERS, TRAINCTL, alone, run, start, start_in, trainrun, wait_in, wait_until
from intruders import preload
from state_files import manifest_of, next_steps, said
from trial_files import only_trial, running_trial

pytestmark = pytest.mark.slow

STATE = "tensor w F32 9; restore"


@pytest.fixture
def clock():
    if SANITIZERS:
        pytest.skip("needs a build without sanitizers, which have their own clock_gettime")
    return preload("skipping_clock")


def ten_minutes_after(*steps):
    return "".join(f"#{step} state_wait; #{step} @0 skip 601; " for step in steps)


def test_with_no_interval_a_crash_costs_ten_minutes(clock):
    script = f"{STATE}; for 9; log loss step; #1 @0 skip 500; {ten_minutes_after(3)} first #6 state_wait; first #6 @1 crash; " \
             "state_save_if_due; end"
    trainrun(2, script, "--max-restarts", 1, "--snapshot-every", "never", env=clock)
    trial = only_trial()
    assert trial.record["attempts"][1]["first_step"] == 4 and "; interim\n" in run(TRAINCTL, "show").out
    trial.check_whole("loss", [(step, step) for step in range(9)])


@pytest.mark.parametrize("flags, script", [
    (["--checkpoint-every", "Never"], STATE), (["--checkpoint-every", 0], STATE), ([], "restore")])
def test_but_not_if_that_is_never_or_there_is_no_state(clock, flags, script):
    trainrun(2, f"{script}; for 4; {ten_minutes_after(1)} state_save_if_due; end", *flags, env=clock)
    assert not only_trial().checkpoints


@pytest.mark.parametrize("flags, kept", [
    ([], [1, 6, 9]), (["--keep", 2], [1, 6, 9]), (["--keep", 1, "--keep-by", "val:min"], [6, 9])])
def test_an_interim_checkpoint_counts_towards_no_keep_runs_no_hook_and_gives_way(clock, flags, kept):
    trainrun(2, f"{STATE}; for 9; #0 log val 2; #1 log val 1; {ten_minutes_after(2, 4, 7, 8)} state_save_if_due; #0 state_save; "
                "#5 state_save; end", *flags, "--on-checkpoint", "echo $TRAIN_HOOK_STEP >>hooked", env=clock)
    assert next_steps(only_trial()) == kept and Path("hooked").read_text().split() == ["1", "6"]


def check_saved_at_the_stop(job):
    trial = only_trial()
    last_step = int(re.findall(r"after step (\d+)", job.out)[0])
    assert next_steps(trial)[-1] == last_step + 1 and trial.record["status"] == "preempted" and not said(job, "lost")


def test_the_margin_before_a_time_limit_grows_with_the_save():
    """The first job has to time a save. The second knows from the checkpoint."""
    for attempt in range(2):
        job = trainrun(2, "tensor w F32 9 rows takes=1.5; restore; for 1000000; sleep 0.01; state_save_if_due; end",
                       "--time-limit", 9, "--grace", 0.5, "--resume-same", status=75)
        check_saved_at_the_stop(job)
        assert len(only_trial().checkpoints) == attempt + 1
    assert only_trial().record["attempts"][1]["times"]["saves"] == 1


def test_and_so_it_does_for_the_program_s_own_files_and_a_slow_start():
    job = trainrun(2, "sleep 1.5; for 1000000; sleep 0.01; save_if_due 1 1.2; leave_if_told; end",
                   "--time-limit", 9, "--grace", 0.5, status=75)
    check_saved_at_the_stop(job)


@pytest.mark.parametrize("way", ["trainrun", "alone"])
def test_the_default_grace_period_waits_for_a_save(clock, way):
    job = start_in(way, 1, "tensor w F32 9 slow; restore; for 1000000; log a 1; sleep 0.01; #5 raise 15; state_save_if_due deaf; "
                           "#5 reason; #5 exit 0; end", env=clock)
    running_trial()
    run("sleep", 1.5)
    Path("clock-skip").write_text(" " * 60)
    run("sleep", 1)
    Path("copy-may-go").touch()
    wait_in(way, job, 75 if way == "trainrun" else 0)
    assert next_steps(only_trial()) == [6] and not said(job, "lost")


def test_a_stop_s_save_that_is_cut_short_is_said_to_be_lost():
    Path("copy-may-go").touch()
    job = start(2, "tensor w F32 9 rows slow; restore; for 1000000; log a 1; #1 state_save; #1 state_wait; #2 touch saved; "
                   "#2 await go; sleep 0.01; state_save_if_due; end", "--grace", 1, "-q")
    wait_until(Path("saved").exists)
    Path("copy-may-go").unlink()
    Path("go").touch()
    job.signal(signal.SIGTERM)
    assert re.search(r"the save for the stop was cut short: steps 2 to \d+ are lost", job.wait(75).err)


@pytest.mark.parametrize("loop", ["state_save_if_due", "save_if_due; leave_if_told"])
@pytest.mark.parametrize("mode", ["once", "always"])
def test_a_stop_s_failed_save_is_tried_again_in_the_documented_loops(loop, mode):
    job = trainrun(2, f"{STATE}; for 1000000; #3 @1 raise 15; sleep 0.01; {loop}; end", status=75, program=FAULTY,
                   env={"FAULT_ON": "sync", "FAULT_PATH": "state-0", "FAULT_MODE": mode, "FAULT_RANK": 1})
    assert only_trial().record["failed_checkpoints"] == (1 if mode == "once" else 3) and not said(job, "never asks")
    if mode == "once":
        check_saved_at_the_stop(job)
        assert manifest_of(only_trial().path / only_trial().checkpoints[0])["for_stop"]
    else:
        assert said(job, "no checkpoint was saved at the stop: steps 0 to ")


@pytest.mark.parametrize("ending", ["", "finalize"])
def test_a_program_on_its_own_exits_with_1_if_its_last_save_failed_unseen(ending):
    job = alone(f"tensor w F32 9 broken; restore; print hello; state_save; {ending}", status=1)
    assert job.out.endswith("hello\n") and only_trial().record["status"] == "failed"
