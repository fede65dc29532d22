"""Snapshots never take memory that a job needs, and are cleared away only when that loses nothing."""
import shutil
from pathlib import Path

import pytest
from harness import TRAINRUN, cluster, run, snapshot_directories, trainrun
from snapshot_jobs import EACH_STEP, abandon_in_step, check_like_untouched, loop, starts
from state_files import said
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

LOCAL = "--local-storage", "local"
KILL = "#6 state_wait; #6 @0 once a raise 9;"


def on_small_local_storage(size, then=""):
    Path("local").mkdir(exist_ok=True)
    return [*cluster(1), "sh", "-c", f'mount -t tmpfs -o size={size} tmpfs local && {then} exec "$@"', "sh"]


@pytest.mark.parametrize("flags, size, cause", [
    ((), "8m", "local on node0 can spare it 2 MB"), (("--checkpoint-memory", "2M"), "99m", "--checkpoint-memory")])
def test_with_too_little_room_a_line_says_so_and_the_job_goes_on_without(flags, size, cause):
    tensors = "tensor w U8 3000000;"
    job = trainrun(2, loop(KILL, tensors), *EACH_STEP, *LOCAL, *flags, "--max-restarts", 1, "--checkpoint-every", "4steps",
                   on=on_small_local_storage(size))
    assert cause in said(job, "training goes on without snapshots: a rank needs 5 MB")[0]
    assert starts(only_trial())[1] == (4, "no snapshot")
    check_like_untouched(only_trial(), 2, tensors)


def test_a_local_storage_that_fills_up_meanwhile_crashes_nothing():
    filler = "{ until [ -e ready ]; do sleep 0.02; done; cat /dev/zero >local/full 2>/dev/null; touch go; } & "
    script = loop("#3 touch ready; #3 await go; #6 tensor late U8 3000000 optional; #9 state_wait; #9 @0 once a raise 9;")
    job = trainrun(2, script, *EACH_STEP, *LOCAL, "--max-restarts", 1,
                   on=[*on_small_local_storage("40m"), "sh", "-c", filler + 'exec "$@"', "sh"])
    assert said(job, "training goes on without snapshots")
    assert only_trial().record["attempts"][0]["failure"]["signal"] == "SIGKILL"
    assert starts(only_trial())[1] == (9, "no snapshot")


def test_a_local_storage_that_cannot_be_used_is_named():
    Path("local").touch()
    assert "local" in said(trainrun(1, loop(), *EACH_STEP, *LOCAL), "training goes on without snapshots")[0]
    assert "odd: " in run(TRAINRUN, "--check", *LOCAL).out


def test_the_check_says_how_much_room_there_is():
    out = run(*on_small_local_storage("61m"), TRAINRUN, "-n", 2, "--check", *LOCAL).out
    assert "has room for snapshots of up to 5 MB a rank" in out and "has only 16 MB a rank for snapshots" in out


@pytest.mark.plain
@pytest.mark.parametrize("growth, line", [("", "the job's memory"), ("#6 eat 215;", "without snapshots")])
def test_they_never_cost_a_job_its_life_under_a_memory_limit(memory_limit, growth, line):
    tensors = f"tensor w U8 {40 if growth else 110}000000;"
    script = f"{tensors} restore; for 9; log a step; {growth} state_save_if_due; end"
    job = trainrun(1, script, *EACH_STEP, "--local-storage", f"/dev/shm/{Path.cwd().name}", on=memory_limit(350 << 20))
    Path(f"/dev/shm/{Path.cwd().name}").rmdir()
    assert said(job, line) and only_trial().curve("a") == [(step, step) for step in range(9)]


def test_another_job_clears_them_only_once_they_are_superseded():
    script = abandon_in_step(6, 1, *LOCAL)
    trial, left = only_trial(), snapshot_directories("local")
    trainrun(1, loop(), *EACH_STEP, *LOCAL, "--storage", "other")
    assert snapshot_directories("local") == left != []
    shutil.move("local", "elsewhere")
    trainrun(1, script, "--resume", *LOCAL)
    shutil.move("elsewhere", "local")
    assert trial.record["status"] == "finished" and snapshot_directories("local") == left
    trainrun(1, loop(), *EACH_STEP, *LOCAL, "--storage", "other")
    assert not snapshot_directories("local")


def test_or_once_their_job_is_dead_and_the_room_is_needed():
    tensors = "tensor w U8 3000000;"
    abandon_in_step(6, 1, *LOCAL, script=loop("#6 once b await never;", tensors))
    shutil.move("local", "left")
    for lock in only_trial().path.glob(".lock-*"):  # from another host, it would look alive for 10 s
        lock.unlink()
    job = trainrun(1, loop(KILL, tensors), *EACH_STEP, *LOCAL, "--storage", "other", "--max-restarts", 1,
                   on=on_small_local_storage("22m", "cp -a left/* local &&"))
    assert said(job, "to make room, removing the snapshots that a dead job") and starts(only_trial("other"))[1] == (6, "memory")
